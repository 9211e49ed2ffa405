"""Processes for work that a thread could be neither stopped in nor bounded in: a query, or converting a page."""

from __future__ import annotations

import asyncio
import contextlib
import json
import subprocess
from asyncio.subprocess import Process
from collections.abc import Mapping
from typing import Any

from helse_desktop.access.tools import jobs
from helse_desktop.base.errors import HelseError, LimitError, UnavailableError
from helse_desktop.base.launching import NO_CONSOLE, module_command
from helse_desktop.base.text import format_duration
from helse_desktop.base.threads import uncancellable

_AT_ONCE = 4
_START_S = 60
_LEAVE_S = 2  # for telling a database to stop


class Workers:
    """A worker is started for the first job, and kept for the next."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = {name: value for name, value in environ.items() if name != "HELSE_PASSPHRASE"}
        self._idle: list[Process] = []
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._closed = False

    async def run(self, job: str, timeout_s: float, /, **arguments: object) -> Any:
        """Do one of `jobs.JOBS`. Raises what it raises, and LimitError if it is not done in time."""
        async with self._room:
            worker = await self._take()
            too_slow = LimitError(f"It was stopped after {format_duration(timeout_s)}.")
            reply = await _exchange_or_end(worker, {"job": job, "arguments": arguments}, timeout_s, too_slow)
            self._idle.append(worker)
        if self._closed:
            await self.close()
        if "error" in reply:
            raise jobs.ERRORS.get(reply["error"], HelseError)(reply["problem"], reply["fix"])
        return reply["value"]

    async def close(self) -> None:
        idle, self._idle, self._closed = self._idle, [], True
        await uncancellable(asyncio.gather(*map(_end, idle)))

    async def _take(self) -> Process:
        while self._idle:
            if (worker := self._idle.pop()).returncode is None:
                return worker
        try:
            worker = await asyncio.create_subprocess_exec(
                *module_command(jobs.__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._environ,
                start_new_session=True,  # Ctrl+C is ours to act on.
                creationflags=NO_CONSOLE,
            )
        except OSError as error:
            raise UnavailableError(f"The tool's process could not be started: {error.strerror or error}.") from error
        await _exchange_or_end(worker, None, _START_S, UnavailableError("The tool's process did not start in time."))
        return worker


async def _exchange_or_end(worker: Process, request: object, timeout_s: float, too_slow: HelseError) -> dict[str, Any]:
    try:
        async with asyncio.timeout(timeout_s):
            return await _exchange(worker, request)
    except BaseException as error:
        await uncancellable(_end(worker))
        if isinstance(error, TimeoutError):
            raise too_slow from error
        raise


async def _exchange(worker: Process, request: object) -> dict[str, Any]:
    """With no request, wait for the greeting."""
    assert worker.stdin and worker.stdout
    try:
        if request:
            worker.stdin.write(jobs.framed(request))
            await worker.stdin.drain()
        (size_bytes,) = jobs.LENGTH.unpack(await worker.stdout.readexactly(jobs.LENGTH.size))
        reply: dict[str, Any] = await asyncio.to_thread(json.loads, await worker.stdout.readexactly(size_bytes))
    except (asyncio.IncompleteReadError, ConnectionError) as error:
        raise UnavailableError(
            "The tool's process ended early, perhaps for lack of memory.", "Ask for less."
        ) from error
    return reply


async def _end(worker: Process) -> None:
    assert worker.stdin and worker.stdout
    worker.stdin.close()
    try:
        await asyncio.wait_for(worker.stdout.read(), _LEAVE_S)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            worker.kill()
        await worker.stdout.read()
    await worker.wait()
