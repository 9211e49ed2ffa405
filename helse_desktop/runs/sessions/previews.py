"""Ports on the person's loopback that lead to servers in a box. None is open until it is asked for."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import socket
from collections.abc import Callable
from functools import partial

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.boxes.base import Box

MAX_PREVIEWS = 20
_MAX_CONNECTIONS = 256
_NOBODY_THERE = (
    "HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    "Helse: nothing in the sandbox listens on port {port}. Start the server, and load this page again.\n"
)


class Previews:
    def __init__(self, box: Box, on_visit: Callable[[], None]) -> None:
        self.local_ports: dict[int, int] = {}  # by the box's port
        self._box = box
        self._on_visit = on_visit
        self._servers: dict[int, tuple[socket.socket, asyncio.Task[None]]] = {}
        self._visitors: set[socket.socket] = set()

    async def open(self, port: int, local_port: int = 0) -> int:
        if local_port not in (0, self.local_ports.get(port)) or port not in self.local_ports:
            if port not in self.local_ports and len(self.local_ports) >= MAX_PREVIEWS:
                raise InputError(f"A session can have {MAX_PREVIEWS} previews.", "Close one first.")
            listener, earlier = _listen(local_port), self._servers.get(port)
            local_port = self.local_ports[port] = int(listener.getsockname()[1])
            self._servers[port] = listener, asyncio.create_task(self._serve(listener, port))
            if earlier:
                await _end(*earlier)
            return local_port
        return self.local_ports[port]

    async def end(self, port: int) -> None:
        if self.local_ports.pop(port, None) is None:
            raise InputError(f"Port {port} has no preview.", "`helse session list` shows those that are open.")
        await _end(*self._servers.pop(port))

    async def close(self) -> None:
        while self.local_ports:
            await self.end(next(iter(self.local_ports)))

    async def _serve(self, listener: socket.socket, port: int) -> None:
        loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as visits:
            while True:
                try:
                    connection, _ = await loop.sock_accept(listener)
                except OSError:  # The visitor gave up, or there is no descriptor to spare.
                    await asyncio.sleep(0.1)
                    continue
                self._on_visit()
                if len(self._visitors) >= _MAX_CONNECTIONS:
                    connection.close()
                    continue
                self._visitors.add(connection)
                visits.create_task(self._carry(connection, port)).add_done_callback(partial(self._hang_up, connection))

    def _hang_up(self, connection: socket.socket, _visit: object) -> None:
        self._visitors.discard(connection)
        connection.close()

    async def _carry(self, connection: socket.socket, port: int) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                await self._box.forward(connection, port)
            except HelseError:
                await loop.sock_sendall(connection, _NOBODY_THERE.format(port=port).encode())
                connection.shutdown(socket.SHUT_WR)
                async with asyncio.timeout(2):  # Closing with a request unread would reset the connection.
                    while await loop.sock_recv(connection, 65536):
                        pass


def _listen(local_port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", local_port))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened: {error.strerror}"
        raise InputError(f"Port {local_port} of this machine {why}.", "Choose another, or let Helse choose.") from error
    listener.setblocking(False)
    return listener


async def _end(listener: socket.socket, server: asyncio.Task[None]) -> None:
    with listener:
        server.cancel()
        await asyncio.wait([server])
