"""The host's end of the conversation with a supervisor. Nothing that arrives is taken on trust."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable
from typing import Any, Protocol

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.guest import frames

_MAX_PAYLOAD_BYTES = 1024 * 1024
_MAX_INBOX_ITEMS = 2 * frames.WINDOW_BYTES + 1000  # two streams, a byte at a time
_NUMBERS_PER_JOB = 4


class BoxLink(Protocol):
    """The stdio of a supervisor, and the means to be rid of its box."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def why_lost(self) -> BoxLostError:
        """Called when the box has hung up by itself."""

    async def close(self) -> None: ...


# A frame's kind, number and payload, or None once the box is lost.
Inbox = asyncio.Queue[tuple[int, int, bytes] | None]


class Stream:
    """One flow-controlled stream. What the box sends on it goes to `inbox`, and is paid for by `consumed`."""

    def __init__(self, channel: Channel, number: int, inbox: Inbox) -> None:
        self.number = number
        self.inbox = inbox
        self._channel = channel
        self._window = self._credit = self._allowance = frames.WINDOW_BYTES
        self._owed = 0
        self._has_credit = asyncio.Event()
        self._dead = False

    async def write(self, data: bytes) -> bool:
        """Returns False once nobody is reading."""
        view = memoryview(data)
        while view and not self._dead:
            if not self._credit:
                self._has_credit.clear()
                await self._has_credit.wait()
                continue
            size = min(len(view), self._credit, frames.CHUNK_BYTES)
            self._channel.send(frames.DATA, self.number, bytes(view[:size]))
            self._credit -= size
            view = view[size:]
            await self._channel.drain()
        return not self._dead

    def widen(self, extra_bytes: int) -> None:
        """Let this much more be on its way, in either direction."""
        self._window += extra_bytes
        self._credit += extra_bytes
        self._allowance += extra_bytes
        self._channel.send(frames.CREDIT, self.number, frames.COUNT.pack(extra_bytes))

    def end(self) -> None:
        self._channel.send(frames.END, self.number)

    def consumed(self, size: int) -> None:
        self._owed += size
        if self._owed >= frames.CHUNK_BYTES:
            self._channel.send(frames.CREDIT, self.number, frames.COUNT.pack(self._owed))
            self._allowance += self._owed
            self._owed = 0

    def receive(self, kind: int, untrusted_payload: bytes) -> None:
        if kind == frames.CREDIT:
            if len(untrusted_payload) != frames.COUNT.size:
                raise frames.FrameError("malformed credit")
            self._credit = min(self._credit + frames.COUNT.unpack(untrusted_payload)[0], self._window)
            self._has_credit.set()
            return
        self._allowance -= max(len(untrusted_payload), 1)
        if self._allowance < -_NUMBERS_PER_JOB:  # An end or a reset needs no credit.
            raise frames.FrameError("more data than was asked for")
        if kind == frames.RESET:
            self.die()
        self.inbox.put_nowait((kind, self.number, untrusted_payload))

    def die(self) -> None:
        self._dead = True
        self._has_credit.set()


class Channel:
    def __init__(self, link: BoxLink) -> None:
        self.lost: BoxLostError | None = None
        self.on_accepted: Callable[[Stream, int], None] | None = None
        self.on_dialled: Callable[[Stream, bytes], None] | None = None
        self._link = link
        self._streams: dict[int, Stream] = {}
        self._jobs: dict[int, Inbox] = {}
        self._next_number = _NUMBERS_PER_JOB
        self._replies: dict[int, asyncio.Future[bytes | None]] = {0: asyncio.get_running_loop().create_future()}
        self._reading = asyncio.create_task(self._read())

    @property
    def is_idle(self) -> bool:
        """Whether the box still answers, and has reported the end of every job."""
        return not self.lost and not self._jobs

    async def greet(self, bundle: bytes) -> None:
        self._link.writer.write(bundle)
        await self._reply(0)

    def new_number(self) -> int:
        """A request's number. The three after it are free for the streams of the job that it may start."""
        self._next_number += _NUMBERS_PER_JOB
        return self._next_number

    async def request(self, do: str, *, number: int = 0, data: bytes = b"", **fields: object) -> dict[str, Any]:
        number = number or self.new_number()
        self._replies[number] = asyncio.get_running_loop().create_future()
        self.tell(do, number=number, data=data, **fields)
        return await self._reply(number)

    def tell(self, do: str, *, number: int = 0, data: bytes = b"", **fields: object) -> None:
        """A request whose reply is of no interest."""
        self.send(frames.REQUEST, number or self.new_number(), json.dumps({"do": do, **fields}).encode() + b"\0" + data)

    def open_stream(self, number: int) -> Stream:
        self._streams[number] = Stream(self, number, Inbox())
        return self._streams[number]

    def open_job(self, number: int) -> tuple[Stream, Stream, Stream]:
        """Its stdin, stdout and stderr. They share one inbox with its reports, which keeps their order."""
        inbox = self._jobs[number] = Inbox()
        stdin, stdout, stderr = (Stream(self, number + offset, inbox) for offset in (1, 2, 3))
        self._streams.update({stream.number: stream for stream in (stdin, stdout, stderr)})
        return stdin, stdout, stderr

    def close_job(self, number: int) -> None:
        self._jobs.pop(number, None)
        for offset in (1, 2, 3):
            self.forget(number + offset)

    def forget(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            stream.die()

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        if not self.lost and not self._link.writer.is_closing():
            self._link.writer.write(frames.encode(kind, number, payload))

    async def drain(self) -> None:
        with contextlib.suppress(OSError):  # The reader will notice too, and say why.
            await self._link.writer.drain()

    async def close(self) -> None:
        self._reading.cancel()
        await asyncio.wait([self._reading])
        self._lose(BoxLostError("The sandbox was closed."))
        await self._link.close()

    async def _reply(self, number: int) -> dict[str, Any]:
        try:
            payload = None if self.lost else await self._replies[number]
        finally:
            del self._replies[number]
        if payload is None:
            assert self.lost
            raise self.lost
        reply = parse_fields(payload)
        if "error" in reply:
            raise HelseError(f"The sandbox could not be set up: {str(reply['error'])[:500]}.")
        return reply

    async def _read(self) -> None:
        decoder = frames.Decoder(_MAX_PAYLOAD_BYTES)
        try:
            with contextlib.suppress(OSError):
                while data := await self._link.reader.read(2 * frames.CHUNK_BYTES):
                    for frame in decoder.feed(data):
                        self._dispatch(*frame)
                    await asyncio.sleep(0)
            self._lose(await self._link.why_lost())
        except frames.FrameError as error:
            self._lose(garbled(str(error)))

    def _dispatch(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.REPLY:
            if (reply := self._replies.get(number)) and not reply.done():
                reply.set_result(payload)
        elif kind in (frames.USAGE, frames.EXITED):
            if inbox := self._jobs.get(number):
                if len(payload) > 1000 or inbox.qsize() > _MAX_INBOX_ITEMS:
                    raise frames.FrameError("a flood of reports")
                inbox.put_nowait((kind, number, payload))
        elif kind in (frames.ACCEPTED, frames.DIALLED):
            is_new = number >= frames.FIRST_CONNECTION and number not in self._streams
            if is_new and kind == frames.ACCEPTED and self.on_accepted:
                self.on_accepted(self.open_stream(number), int.from_bytes(payload[:4]))
            elif is_new and kind == frames.DIALLED and self.on_dialled:
                self.on_dialled(self.open_stream(number), payload)
            else:
                raise frames.FrameError("a connection that was not expected")
        elif kind == frames.REQUEST:
            raise frames.FrameError("a request")
        elif stream := self._streams.get(number):
            stream.receive(kind, payload)

    def _lose(self, error: BoxLostError) -> None:
        self.lost = self.lost or error
        for reply in self._replies.values():
            if not reply.done():
                reply.set_result(None)
        for stream in self._streams.values():
            stream.die()
            stream.inbox.put_nowait(None)


def garbled(what: str) -> BoxLostError:
    return BoxLostError(
        f"The sandbox sent something that Helse cannot accept ({what}), so it was shut down.",
        "The code or the image may have interfered with Helse's supervisor.",
    )


def parse_fields(untrusted_payload: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(untrusted_payload)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise garbled("a malformed message")
    return fields
