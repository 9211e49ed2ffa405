"""All that the pages of one run can reach."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import socket
from pathlib import Path
from urllib.parse import quote

from helse_desktop.access.gateway.page_gateway import PageGateway, is_own
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import Target, normalise_host
from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Emit, Event
from helse_desktop.model.results import RunResult
from helse_desktop.runs.controls import Clock, Questions
from helse_desktop.runs.pages.files import PageFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.run import Run

_FILES = Target("files.localhost", 80)


class Site:
    """Of a live run, it has the servers. Of a result, it has the files."""

    def __init__(self, parts: Parts, source: Run | RunResult) -> None:
        self.key = secrets.token_hex(16)  # which the web engine gives with each request
        self.on_event: Emit = lambda _: None  # its connections, and its questions about hosts
        self.missing: dict[str, None] = {}  # the first few files that a page asked for in vain
        if isinstance(source, Run):
            self.policy, self.project = source.plan.policy, source.plan.project
        else:
            self.policy, self.project = source.policy, Path(source.project) if source.project else None
        self._servers = source.servers if isinstance(source, Run) else None
        self._files = None if isinstance(source, Run) else PageFiles(parts, source, self._note_missing)
        questions = Questions(Clock(), self._emit)
        self.answer = questions.answer
        self.gateway = PageGateway(
            self, self.policy, self.project, parts.grants, parts.environ, self._emit, questions.ask
        )

    def address_of(self, page: str | int) -> str:
        """Of a file by its name, or of a server by its port."""
        if isinstance(page, str):
            return f"http://{_FILES.host}/{quote(page, errors='replace')}"
        return f"http://localhost:{page}{(self._servers and self._servers.announced_path(page)) or '/'}"

    def owns(self, untrusted_host: str) -> bool:
        try:
            return is_own(normalise_host(untrusted_host))
        except ValueError:
            return False

    async def check(self, target: Target) -> None:
        """A box may share this machine's loopback, so only a port that the run itself listens on will do."""
        if self._files and target == _FILES:
            return
        if (previews := self._servers and self._servers.previews) and not previews.is_closed:
            if target.port not in previews.listening:
                with contextlib.suppress(HelseError):
                    await previews.look()
            if target.port in previews.listening:
                return
        raise RefusalError(502, f"Nothing in the sandbox listens on port {target.port}.")

    async def serve(self, target: Target, connection: socket.socket) -> None:
        if self._files:
            await self._files.serve(*await asyncio.open_connection(sock=connection.dup()))
        elif self._servers and self._servers.previews:
            connection.setblocking(False)
            await self._servers.previews.carry(connection, target.port)

    def _emit(self, event: Event) -> None:
        self.on_event(event)

    def _note_missing(self, untrusted_name: str) -> None:
        if len(self.missing) < 20:
            self.missing[untrusted_name[:200]] = None
