"""Turns a connection made inside a box into an ordinary asyncio stream on the host."""

from __future__ import annotations

import asyncio
import contextlib
import socket

from helse_desktop.guest import frames
from helse_desktop.sandboxes.base import ConnectionHandler
from helse_desktop.sandboxes.channel import Channel, Stream


class Connections:
    def __init__(self, channel: Channel, handler: ConnectionHandler) -> None:
        self._channel = channel
        self._handler = handler
        self._tasks: set[asyncio.Task[None]] = set()
        channel.on_accepted = self._accept

    async def close(self) -> None:
        self._channel.on_accepted = self._hang_up
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, stream: Stream) -> None:
        # The box counts a connection as gone a little before we do.
        if len(self._tasks) >= 2 * frames.MAX_CONNECTIONS:
            self._hang_up(stream)
            return
        task = asyncio.create_task(self._serve(stream))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _hang_up(self, stream: Stream) -> None:
        self._channel.send(frames.RESET, stream.number)
        self._channel.forget(stream.number)

    async def _serve(self, stream: Stream) -> None:
        # A real socket, unlike a transport of our own, can be upgraded to TLS by the handler.
        try:
            with contextlib.ExitStack() as sockets:
                near, far = (sockets.enter_context(end) for end in socket.socketpair())
                near.setblocking(False)
                reader, writer = await asyncio.open_connection(sock=far, limit=2 * frames.CHUNK_BYTES)
                sockets.callback(writer.transport.abort)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._handler(reader, writer)).add_done_callback(lambda _: writer.close())
                    tasks.create_task(_from_box(stream, near))
                    tasks.create_task(_to_box(near, stream))
        except* OSError:
            self._hang_up(stream)
        finally:
            self._channel.forget(stream.number)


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


async def _to_box(near: socket.socket, stream: Stream) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionResetError):
        while data := await loop.sock_recv(near, frames.CHUNK_BYTES):
            if not await stream.write(data):
                raise BrokenPipeError
    stream.end()
