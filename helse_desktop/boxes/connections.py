"""Connections between a box's loopback and the host, carried over the supervisor's channel."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Callable

from helse_desktop.access.gateway.links import drop
from helse_desktop.boxes.base import ConnectionHandler
from helse_desktop.boxes.channel import Channel, Stream, garbled
from helse_desktop.boxes.tunnels import REFUSED, request_tunnel
from helse_desktop.guest import frames

OnSent = Callable[[bytes], None] | None


class Connections:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._ports: dict[str, int] = {}
        self._handlers: dict[int, ConnectionHandler] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        channel.on_accepted = self._accept

    @property
    def takes_direct(self) -> bool:
        return self._channel.on_dialled is not None

    async def listen(self, handler: ConnectionHandler, name: str, *, take_direct: bool = False) -> int:
        """With `take_direct`, a connection that a program makes to any other machine reaches `handler` as a CONNECT."""
        if name not in self._ports:
            reply = await self._channel.request("listen", takes_direct=take_direct)
            port = reply.get("port")
            if not isinstance(port, int):
                raise garbled("no port")
            self._ports[name] = port
            if take_direct and reply.get("takes_direct"):
                self._channel.on_dialled = lambda stream, target: self._accept(stream, port, target)
        self._handlers[self._ports[name]] = handler
        return self._ports[name]

    async def forward(self, connection: socket.socket, port: int, on_sent: OnSent = None) -> None:
        stream = self._channel.open_stream(self._channel.new_number())
        try:
            await self._channel.request("connect", number=stream.number, port=port)
            connection.setblocking(False)
            if await _relay(stream, connection, on_sent):
                self._channel.forget(stream.number)  # The box may still be passing on our last bytes.
                return
        except BaseException:
            self._hang_up(stream)
            raise
        self._hang_up(stream)

    async def close(self) -> None:
        self._handlers.clear()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, stream: Stream, port: int, untrusted_target: bytes | None = None) -> None:
        # The box counts a connection as gone a little before we do.
        if port not in self._handlers or len(self._tasks) >= 2 * frames.MAX_CONNECTIONS:
            if untrusted_target is not None:
                self._channel.tell("answer_dial", stream=stream.number, error=REFUSED)
            self._hang_up(stream)
            return
        task = asyncio.create_task(self._serve(stream, self._handlers[port], untrusted_target))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _hang_up(self, stream: Stream) -> None:
        self._channel.send(frames.RESET, stream.number)
        self._channel.forget(stream.number)

    async def _open_tunnel(self, stream: Stream, near: socket.socket, untrusted_target: bytes) -> bool:
        """Returns whether the program that waits in the box is now connected."""
        error = REFUSED
        try:
            error = await request_tunnel(near, untrusted_target)
        finally:
            self._channel.tell("answer_dial", stream=stream.number, error=error)
        arrival = None if error else await stream.inbox.get()
        return arrival is not None and arrival[0] == frames.DATA

    async def _serve(self, stream: Stream, handler: ConnectionHandler, untrusted_target: bytes | None) -> None:
        # A real socket, unlike a transport of our own, can be upgraded to TLS by the handler.
        try:
            with contextlib.ExitStack() as sockets:
                near, far = (sockets.enter_context(end) for end in socket.socketpair())
                near.setblocking(False)
                reader, writer = await asyncio.open_connection(sock=far, limit=2 * frames.CHUNK_BYTES)
                sockets.callback(drop, writer)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(handler(reader, writer)).add_done_callback(lambda _: writer.close())
                    is_open = untrusted_target is None or await self._open_tunnel(stream, near, untrusted_target)
                    if not is_open or not await _relay(stream, near):
                        raise ConnectionResetError
        except* OSError:
            self._hang_up(stream)
        finally:
            self._channel.forget(stream.number)


async def _relay(stream: Stream, near: socket.socket, on_sent: OnSent = None) -> bool:
    """Returns whether both sides ended in good order."""
    orderly = True
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_from_box(stream, near))
            tasks.create_task(_to_box(near, stream, on_sent))
    except* OSError:
        orderly = False
    return orderly


async def _from_box(stream: Stream, near: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    while (frame := await stream.inbox.get()) and frame[0] == frames.DATA:
        # After the handler has hung up, the rest is dropped, so that the box can still read its answer.
        with contextlib.suppress(OSError):
            await loop.sock_sendall(near, frame[2])
        stream.consumed(len(frame[2]))
    if frame is None or frame[0] == frames.RESET:
        raise ConnectionResetError
    with contextlib.suppress(OSError):
        near.shutdown(socket.SHUT_WR)


async def _to_box(near: socket.socket, stream: Stream, on_sent: OnSent) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionResetError):
        while data := await loop.sock_recv(near, frames.CHUNK_BYTES):
            if on_sent:
                on_sent(data)
            if not await stream.write(data):
                raise BrokenPipeError
    stream.end()
