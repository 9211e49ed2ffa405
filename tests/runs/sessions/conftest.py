from dataclasses import replace

import pytest

from helse_desktop.model.events import Notice
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request


class Desk:
    """Someone who gives commands to the session of the workspace `notes`."""

    def __init__(self, service):
        self.service = service
        self.sessions = service.sessions
        self.options = {}
        self.notices = []

    async def start(self, code, *, can_ask=False, terminal=None, workspace="notes", **options):
        request = Request(code, workspace=workspace, options={"language": "bash", **self.options, **options})
        request = replace(request, keeps_box=True)
        return await self.service.start(request, APPROVED_AHEAD, can_ask=can_ask, terminal=terminal)

    async def __call__(self, code, **options):
        run = await self.start(code, **options)
        run.close_stdin()
        self.notices = [e.text async for batch in run.follow() for e in batch if isinstance(e, Notice)]
        return await run.wait()

    async def says(self, code, **options):
        result = await self(code, **options)
        assert result.exit_code == 0, (result.message, result.stderr, self.notices)
        return result.stdout

    async def read(self, path):
        return (await self.service.workspaces.read("notes", path)).decode()


@pytest.fixture
async def do(service):
    await service.workspaces.create("notes")
    return Desk(service)
