"""Working in one workspace, and looking at what it holds."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

from helse_desktop.model.events import Notice
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from tests.files.workspaces.dying import parts_at
from tests.support.folders import held_in


class Place:
    def __init__(self, service, name):
        self.service, self.name, self.workspaces = service, name, service.workspaces
        self.root = service.parts.workspaces.get(name).root

    @property
    def held(self):
        return held_in(self.root)

    async def start(self, code, level="host", **options):
        request = Request(code, options={"level": level, "language": "bash", **options}, workspace=self.name)
        return await self.service.start(request, APPROVED_AHEAD)

    async def run(self, code, level="host", **options):
        run = await self.start(code, level, **options)
        run.close_stdin()
        return await run.wait()

    async def notices(self, result):
        events = await self.service.history.events(result.id)
        return "\n".join(event.text for event in events if isinstance(event, Notice))

    async def write(self, path, text):
        return await self.workspaces.write(self.name, path, text.encode())

    async def sync(self):
        return await self.workspaces.sync(self.name)

    async def roll_back(self, reference):
        return (await self.workspaces.roll_back(self.name, reference))[0]

    async def info(self):
        return await self.workspaces.describe(self.name)


def homes_after_deaths(act, folder, *bucket, keys=None):
    """Yields the parts of a Helse home for each step of `act` at which it was killed, and one where it was not."""
    argv = [sys.executable, "-m", "tests.files.workspaces.dying", act, folder, *bucket]
    subprocess.run(argv, cwd=Path(__file__).parents[3], env={**os.environ, "KEYS": keys or ""}, check=True)
    homes = sorted(folder.iterdir())
    assert len(homes) > 3
    for home in homes:
        with contextlib.closing(parts_at(home, keys)) as parts:
            yield parts
