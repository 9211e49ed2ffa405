"""A container's stdin and stdout as asyncio streams, with back-pressure both ways."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
from collections.abc import Iterator
from urllib.parse import quote

from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import lost_contact, reason_in, refusal

_DOING = "attach to the container"
_HANDSHAKE_TIMEOUT_S = 60
_MAX_HEAD_BYTES = 1 << 16
_BUFFER_BYTES = 1 << 20
_STDERR_TAIL_BYTES = 8192
_FRAME_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1


class Demultiplexer:
    """Splits what the engine sends into (stream number, bytes), wherever its chunks happen to end."""

    def __init__(self) -> None:
        self._header = b""
        self._stream = 0
        self._remaining = 0

    def feed(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        position = 0
        while position < len(data):
            wanted = self._remaining or _FRAME_HEADER.size - len(self._header)
            piece = data[position : position + wanted]
            position += len(piece)
            if self._remaining:
                self._remaining -= len(piece)
                yield self._stream, piece
            elif len(piece) < wanted:
                self._header += piece
            else:
                self._stream, self._remaining = _FRAME_HEADER.unpack(self._header + piece)
                self._header = b""


class Attached(asyncio.StreamReaderProtocol):
    """`reader` is the container's stdout and `writer` its stdin. Over TLS, only `close` can end stdin."""

    writer: asyncio.StreamWriter

    def __init__(self) -> None:
        self.reader = asyncio.StreamReader(_BUFFER_BYTES)
        super().__init__(self.reader)
        self.answered = asyncio.Event()
        self.accepted = False
        self.answer = b""
        self.stderr_tail = b""
        self._frames = Demultiplexer()

    def data_received(self, data: bytes) -> None:
        if not self.accepted:
            data = self._read_answer(data)
        for stream, piece in self._frames.feed(data):
            if stream == _STDOUT:
                super().data_received(piece)
            else:
                self.stderr_tail = (self.stderr_tail + piece)[-_STDERR_TAIL_BYTES:]

    def _read_answer(self, data: bytes) -> bytes:
        """Returns what follows an accepting answer. After a refusal, the engine hangs up."""
        self.answer += data
        head, complete, rest = self.answer.partition(b"\r\n\r\n")
        self.accepted = bool(complete) and head[9:12] in (b"101", b"200")
        if self.accepted or rest or len(self.answer) > _MAX_HEAD_BYTES:
            self.answered.set()
        return rest if self.accepted else b""

    def eof_received(self) -> bool | None:
        self.answered.set()
        return super().eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self.answered.set()
        # A container that exits with input unread resets the connection. What it wrote must stay readable.
        super().connection_lost(None)

    async def close(self) -> None:
        """Hang up at once, dropping whatever is still unsent."""
        self.writer.transport.abort()
        await self.writer.wait_closed()


async def attach(engine: Engine, container_id: str) -> Attached:
    """Attach to a container that has no terminal. Do so before starting it, so that no output is missed."""
    request = (
        f"POST /v{engine.api_version}/containers/{quote(container_id, safe='')}/attach"
        "?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
        "Host: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n"
    )
    loop = asyncio.get_running_loop()
    attached, tls = Attached(), engine.dialer.tls
    async with contextlib.AsyncExitStack() as on_failure:
        try:
            transport, _ = await loop.create_connection(
                lambda: attached,
                sock=await _dial(engine),
                ssl=tls,
                server_hostname=engine.dialer.endpoint.address.hostname if tls else None,
            )
            attached.writer = asyncio.StreamWriter(transport, attached, attached.reader, loop)
            on_failure.push_async_callback(attached.close)
            transport.write(request.encode())
            await asyncio.wait_for(attached.answered.wait(), _HANDSHAKE_TIMEOUT_S)
        except OSError as error:
            raise lost_contact(_DOING) from error
        if not attached.accepted:
            raise refusal(_DOING, _reason(attached.answer)) if attached.answer else lost_contact(_DOING)
        on_failure.pop_all()
    return attached


async def _dial(engine: Engine) -> socket.socket:
    dialing = asyncio.ensure_future(asyncio.to_thread(engine.dialer.open))
    try:
        return await uncancellable(dialing)
    except asyncio.CancelledError:
        if not dialing.cancelled() and dialing.exception() is None:
            dialing.result().close()
        raise


def _reason(answer: bytes) -> str:
    head, _, body = answer.partition(b"\r\n\r\n")
    return reason_in(body) or head.partition(b"\r\n")[0].decode(errors="replace")
