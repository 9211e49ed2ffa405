"""Two-way byte streams with back-pressure: plain, or TLS on top of any other.

asyncio's own TLS needs a socket's transport underneath, and a box's connections arrive over the supervisor's pipe.
"""

from __future__ import annotations

import asyncio
import contextlib
import ssl
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

CHUNK_BYTES = 128 * 1024


class Link(Protocol):
    async def read(self) -> bytes:
        """The next bytes, or b"" at the end. Cancelling it loses nothing."""

    async def write(self, data: bytes) -> None: ...

    def finish_writing(self) -> None:
        """Tell the other side that no more will come, and go on reading."""

    def close(self) -> None: ...


class PlainLink:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, is_ours: bool = False) -> None:
        self._reader = reader
        self._writer = writer
        self._is_ours = is_ours
        self.count_read: Callable[[int], None] | None = None
        self.count_written: Callable[[int], None] | None = None

    async def read(self) -> bytes:
        data = await self._reader.read(CHUNK_BYTES)
        if data and self.count_read:
            self.count_read(len(data))
        return data

    async def write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        if self.count_written:
            self.count_written(len(data))
        await self._writer.drain()

    def finish_writing(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.write_eof()

    def close(self) -> None:
        if self._is_ours:
            self._writer.transport.abort()  # A server that stops reading must not keep the socket open.
        else:
            self._writer.close()


def drop(writer: asyncio.StreamWriter) -> None:
    """End a stream now. asyncio fails to abort one whose `close` has since sent all that it held."""
    if not writer.is_closing() or writer.transport.get_write_buffer_size():
        writer.transport.abort()


class Prefixed:
    """`link`, after bytes that were already taken from it."""

    def __init__(self, taken: bytes, link: Link) -> None:
        self._taken = taken
        self._link = link

    async def read(self) -> bytes:
        taken, self._taken = self._taken, b""
        return taken or await self._link.read()

    async def write(self, data: bytes) -> None:
        await self._link.write(data)

    def finish_writing(self) -> None:
        self._link.finish_writing()

    def close(self) -> None:
        self._link.close()


class TlsLink:
    def __init__(self, link: Link, context: ssl.SSLContext, server_name: str | None) -> None:
        """With no `server_name`, this is the server's side."""
        self._link = link
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._fault: ssl.SSLError | None = None
        self._tls = context.wrap_bio(
            self._incoming, self._outgoing, server_side=server_name is None, server_hostname=server_name
        )

    async def handshake(self) -> TlsLink:
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._flush()
                if not await self._fill():
                    raise ConnectionResetError from None
            else:
                await self._flush()
                return self

    async def read(self) -> bytes:
        pieces: list[bytes] = []
        while self._fault is None:
            try:
                while piece := self._tls.read(16384):
                    pieces.append(piece)
                break
            except ssl.SSLZeroReturnError:
                break
            except ssl.SSLWantReadError:
                # Many servers hang up without TLS's goodbye. HTTP's own framing tells whether a message was cut.
                if pieces or not await self._fill():
                    break
            except ssl.SSLError as error:
                self._fault = error  # What arrived before it is delivered first.
        if self._fault and not pieces:
            raise self._fault
        return b"".join(pieces)

    async def write(self, data: bytes) -> None:
        self._tls.write(data)
        await self._flush()

    async def say_goodbye(self) -> None:
        """Without this, strict clients take the end of a reply that has no length for an attack."""
        with contextlib.suppress(ssl.SSLError):
            self._tls.unwrap()
        await self._flush()

    def finish_writing(self) -> None:
        self._link.finish_writing()

    def close(self) -> None:
        self._link.close()

    async def _fill(self) -> bool:
        data = await self._link.read()
        self._incoming.write(data)
        return bool(data)

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await self._link.write(self._outgoing.read())


async def splice(box: Link, server: Link) -> None:
    """Copy both ways until both sides have finished, or the box is gone."""
    async with Background(_upload(box, server)) as upload:
        await upload.alongside(_copy(server, box))
        await upload.task


class Background:
    """A task that lives no longer than the `async with` around it."""

    def __init__(self, work: Coroutine[Any, Any, object]) -> None:
        self.task = asyncio.create_task(work)

    async def __aenter__(self) -> Background:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.task.cancel()
        await asyncio.gather(self.task, return_exceptions=True)

    async def alongside(self, work: Coroutine[Any, Any, object]) -> None:
        """Await `work`, but end it and raise if this task fails first."""
        async with Background(work) as other:
            await asyncio.wait([self.task, other.task], return_when=asyncio.FIRST_COMPLETED)
            if not other.task.done():
                self.task.result()
            await other.task


async def _copy(source: Link, sink: Link) -> None:
    while data := await source.read():
        await sink.write(data)
    sink.finish_writing()


async def _upload(box: Link, server: Link) -> None:
    while data := await box.read():
        try:
            await server.write(data)
        except OSError:
            return  # What the server said before it stopped listening may still be on its way to the box.
    server.finish_writing()
