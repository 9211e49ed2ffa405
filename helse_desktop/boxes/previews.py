"""The way to a box's servers. No port on the person's loopback leads to one until it is asked for."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from helse_desktop.base.errors import HelseError, InputError

MAX_PREVIEWS = 20
_MAX_CONNECTIONS = 256
_NOBODY_THERE = (
    "HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
    "Helse: nothing in the sandbox listens on port {port}. Start the server, and load this page again.\n"
)
_KEEP_ALIVES = (b"\x89", b"\x8a")  # how a WebSocket's ping and pong begin, which a browser sends by itself

Forward = Callable[[socket.socket, int, Callable[[bytes], None] | None], Awaitable[None]]


class Previews:
    def __init__(self, forward: Forward, survey: Callable[[], Awaitable[object]]) -> None:
        self.listening: tuple[int, ...] = ()  # the ports that the box's processes listened on at its last survey
        self.local_ports: dict[int, int] = {}  # by the box's port
        self.on_use: list[Callable[[], None]] = []
        self.is_closed = False
        self.look = survey
        self._forward = forward
        self._servers: dict[int, tuple[socket.socket, asyncio.Task[None]]] = {}
        self._visitors: set[socket.socket] = set()

    def use(self) -> None:
        for callback in self.on_use:
            callback()

    async def open(self, port: int, local_port: int = 0) -> str:
        """Returns the address that leads to `port` until the box ends."""
        if local_port not in (0, self.local_ports.get(port)) or port not in self.local_ports:
            if port not in self.local_ports and len(self.local_ports) >= MAX_PREVIEWS:
                raise InputError(f"A sandbox can have {MAX_PREVIEWS} previews.", "Close one first.")
            listener, earlier = _listen(local_port), self._servers.get(port)
            self.local_ports[port] = int(listener.getsockname()[1])
            self._servers[port] = listener, asyncio.create_task(self._serve(listener, port))
            if earlier:
                await _end(*earlier)
        return preview_url(self.local_ports[port])

    async def end(self, port: int) -> None:
        if self.local_ports.pop(port, None) is None:
            raise InputError(f"Port {port} has no preview.", "`helse session list` shows those that are open.")
        await _end(*self._servers.pop(port))

    async def close(self) -> None:
        self.listening, self.is_closed = (), True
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
                self.use()
                if len(self._visitors) >= _MAX_CONNECTIONS:
                    connection.close()
                    continue
                self._visitors.add(connection)
                visits.create_task(self._visit(connection, port)).add_done_callback(partial(self._hang_up, connection))

    def _hang_up(self, connection: socket.socket, _visit: object) -> None:
        self._visitors.discard(connection)
        connection.close()

    async def _visit(self, connection: socket.socket, port: int) -> None:
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self.carry(connection, port, lambda sent: None if sent.startswith(_KEEP_ALIVES) else self.use())

    async def carry(self, connection: socket.socket, port: int, on_sent: Callable[[bytes], None] | None = None) -> None:
        """Join a connection to `port` until either side hangs up. If nothing listens there, the visitor is told."""
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError):
            try:
                await self._forward(connection, port, on_sent)
            except HelseError:
                await loop.sock_sendall(connection, _NOBODY_THERE.format(port=port).encode())
                connection.shutdown(socket.SHUT_WR)
                async with asyncio.timeout(2):  # Closing with a request unread would reset the connection.
                    while await loop.sock_recv(connection, 65536):
                        pass


def preview_url(local_port: int) -> str:
    return f"http://127.0.0.1:{local_port}/"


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
