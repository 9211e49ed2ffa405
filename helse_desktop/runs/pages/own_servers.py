"""What a page finds on its localhost: a result's files, a live run's servers, or those of another process's session."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from helse_desktop.access.gateway.links import PlainLink, splice
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.resolver import dial
from helse_desktop.access.hosts import Target
from helse_desktop.base.errors import HelseError
from helse_desktop.runs.pages.files import PageFiles
from helse_desktop.runs.servers import Servers

_FILES = Target("files.localhost", 80)


class OwnFiles:
    def __init__(self, files: PageFiles) -> None:
        self._files = files

    def address_of(self, page: str | int) -> str:
        return f"http://{_FILES.host}/{quote(str(page), errors='replace')}"

    async def check(self, target: Target) -> None:
        if target != _FILES:
            raise _nobody_at(target)

    async def serve(self, target: Target, connection: socket.socket) -> None:
        await self._files.serve(*await asyncio.open_connection(sock=connection.dup()))


class OwnBox:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def address_of(self, page: str | int) -> str:
        return f"http://localhost:{page}{self._servers.announced_path(int(page)) or '/'}"

    async def check(self, target: Target) -> None:
        """A box may share this machine's loopback, so only a port that the run itself listens on will do."""
        if target.port not in self._servers.ports and (previews := self._servers.previews) and not previews.is_closed:
            with contextlib.suppress(HelseError):
                await previews.look()
        if target.port not in self._servers.ports:
            raise _nobody_at(target)

    async def serve(self, target: Target, connection: socket.socket) -> None:
        if self._servers.previews:
            connection.setblocking(False)
            await self._servers.previews.carry(connection, target.port)


class OwnSession:
    """`local_port_of` gives the preview on this machine of a port that the session listens on, or else 0."""

    def __init__(self, local_port_of: Callable[[int], Awaitable[int]]) -> None:
        self._local_port_of = local_port_of
        self._local_ports: dict[int, int] = {}

    def address_of(self, page: str | int) -> str:
        return f"http://localhost:{page}/"

    async def check(self, target: Target) -> None:
        with contextlib.suppress(HelseError):
            if local_port := await self._local_port_of(target.port):
                self._local_ports[target.port] = local_port
                return
        raise _nobody_at(target)

    async def serve(self, target: Target, connection: socket.socket) -> None:
        page = PlainLink(*await asyncio.open_connection(sock=connection.dup()))
        with contextlib.closing(page), contextlib.suppress(OSError):
            server = await dial(["127.0.0.1"], self._local_ports[target.port])
            with contextlib.closing(server):
                await splice(page, server)


def _nobody_at(target: Target) -> RefusalError:
    return RefusalError(502, f"Nothing in the sandbox listens on port {target.port}.")
