"""The pages of runs, for the window's web engine or for the person's browser."""

from __future__ import annotations

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.base.errors import InputError
from helse_desktop.boxes.previews import preview_url
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult
from helse_desktop.runs.pages import entrance
from helse_desktop.runs.pages.files import PageFiles
from helse_desktop.runs.pages.own_servers import OwnBox, OwnFiles, OwnSession
from helse_desktop.runs.pages.site import Site
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.run import Run
from helse_desktop.runs.sessions.info import SessionInfo
from helse_desktop.service.sessions import SessionService
from helse_desktop.service.subservice import SubService

Source = Run | RunResult | SessionInfo
_Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class PageService(SubService):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._sessions = SessionService(parts)  # It owns none, so it asks for a preview as another process would.
        self._gateways: dict[str, Gateway] = {}
        self._servers: dict[str, asyncio.Future[asyncio.Server]] = {}
        self._tasks: set[asyncio.Future[None]] = set()
        self._prefix = secrets.token_urlsafe(12)  # Other users of this machine cannot guess a file's address.

    @property
    def proxy_port(self) -> int:
        """The port on loopback that a web engine must send everything to. It is the same for the whole process."""
        return int(entrance.listener().getsockname()[1])

    def open_site(self, source: Source) -> Site:
        """The proxy takes its `key` as a password until `close_site`."""
        if "proxy" not in self._servers:
            self._serve("proxy", partial(entrance.let_in, self._gateways), entrance.listener().dup())
        site = self._site_of(source)
        self._gateways[site.key] = site.gateway
        return site

    def close_site(self, site: Site) -> None:
        if gateway := self._gateways.pop(site.key, None):
            site.on_event = lambda _: None
            self._keep(gateway.close())

    async def address_for_browser(self, source: Source, page: str | int) -> str:
        """Of a result's file, or of a port. No policy holds there."""
        if isinstance(source, SessionInfo):
            return await self._sessions.preview(source.id, int(page))
        if isinstance(source, Run):
            if not source.servers.previews or page not in source.servers.ports:
                raise InputError("That server has stopped.", "Run it again.")
            address = await source.servers.previews.open(int(page))
            return address.rstrip("/") + (source.servers.announced_path(int(page)) or "/")
        if source.id not in self._servers:
            serve = partial(PageFiles(self._parts, source).serve, prefix=f"/{self._prefix}/")
            self._serve(source.id, serve, socket.create_server(("127.0.0.1", 0)))
        server = await asyncio.shield(self._servers[source.id])
        return f"{preview_url(server.sockets[0].getsockname()[1])}{self._prefix}/{quote(str(page), errors='replace')}"

    async def close(self) -> None:
        for server in await asyncio.gather(*self._servers.values(), return_exceptions=True):
            if isinstance(server, asyncio.Server):
                server.close()
        await asyncio.gather(*(gateway.close() for gateway in self._gateways.values()))
        self._gateways.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _site_of(self, source: Source) -> Site:
        if isinstance(source, Run):
            return Site(self._parts, OwnBox(source.servers), source.plan.policy, source.plan.project, [])
        project = Path(source.project) if source.project else None
        if isinstance(source, SessionInfo):  # Only its own process knows which hosts it has, so each is asked about.
            return Site(self._parts, OwnSession(partial(self._local_port_of, source.id)), Policy(), project, [])
        files = PageFiles(self._parts, source)
        return Site(self._parts, OwnFiles(files), source.policy, project, files.missing)

    async def _local_port_of(self, session_id: str, port: int) -> int:
        if port not in (info := await self._sessions.find(session_id)).ports:
            return 0
        return info.previews.get(port) or urlsplit(await self._sessions.preview(session_id, port)).port or 0

    def _serve(self, name: str, handler: _Handler, listener: socket.socket) -> None:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._keep(handler(reader, writer)).add_done_callback(lambda _: writer.close())

        self._servers[name] = asyncio.ensure_future(asyncio.start_server(accept, sock=listener))

    def _keep(self, work: Awaitable[None]) -> asyncio.Future[None]:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)
        return task
