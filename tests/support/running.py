"""Small verbs for running code through the service and the command line."""

import asyncio
import json
import os
import subprocess
import sys
import time
from dataclasses import replace

from helse_desktop.model.events import Output
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request


class Runner:
    def __init__(self, service, project):
        self.service = service
        self.project = project

    async def start(self, code, *, path=None, args=(), can_ask=False, trust_project=False, **options):
        """A live run, with its stdin open."""
        request = Request(
            code, path=path, project=self.project, args=tuple(args), options=options, trust_project=trust_project
        )
        return await self.service.start(request, APPROVED_AHEAD, can_ask=can_ask)

    async def __call__(self, code, *, stdin=b"", **options):
        run = await self.start(code, **options)
        await run.write(stdin)
        run.close_stdin()
        return await run.wait()


async def result_of(service, request, **changed):
    """Approve and run a request, with no input."""
    run = await service.start(replace(request, **changed), APPROVED_AHEAD)
    run.close_stdin()
    return await run.wait()


class CommandLine:
    def __init__(self, folder):
        self.folder = folder

    def argv(self, *arguments):
        program = os.environ.get("HELSE_TEST_PROGRAM")
        return [*([program] if program else [sys.executable, "-m", "helse_desktop"]), *map(str, arguments)]

    def __call__(self, *arguments, stdin="", env=None, cwd=None):
        return subprocess.run(
            self.argv(*arguments),
            input=stdin,
            capture_output=True,
            text=isinstance(stdin, str),
            cwd=cwd or self.folder,
            env={**os.environ, **(env or {})},
            start_new_session=True,
            check=False,
        )

    def json(self, command, *arguments, **options):
        """The value that the command prints with `--json`. Give a subcommand as "image list"."""
        return json.loads(self(*command.split(), "--json", *arguments, **options).stdout)


async def printed(run, text):
    """Wait until a live run has printed `text`, and return all that it has printed so far."""
    seen = ""
    async for batch in run.follow():
        seen += "".join(event.text for event in batch if isinstance(event, Output))
        if text in seen:
            return seen
    raise AssertionError(f"The run ended without printing {text!r}: {(await run.wait()).message} {seen!r}")


def wait_until(condition, patience_s=30):
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.02)
    return value


async def eventually(condition, patience_s=30):
    return await asyncio.to_thread(wait_until, condition, patience_s)
