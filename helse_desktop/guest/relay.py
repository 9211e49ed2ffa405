"""Carries the box's pipes and sockets over the supervisor's stdio, without ever blocking."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import time
from typing import Callable

from . import frames

_READABLE = select.POLLIN | select.POLLHUP | select.POLLERR
_STDIN, _STDOUT = 0, 1
# Past this many small reads in a row, pause a moment so that a flood of tiny writes travels in fewer frames.
_BURST_READS = 200


class _Stream:
    def __init__(self, fd: int, reads: bool, writes: bool, half_close: Callable[[], None] | None) -> None:
        self.fd = fd
        self.reads = reads
        self.writes = writes
        self.half_close = half_close
        self.credit = frames.WINDOW_BYTES
        self.pending = bytearray()
        self.ending = False
        self.on_read: Callable[[bytes], None] | None = None
        self.owed_bytes: int | None = None  # what is still to be sent before it is abandoned


class Relay:
    def __init__(self, on_request: Callable[[int, bytes], None]) -> None:
        self.connected = True
        self._on_request = on_request
        self._decoder = frames.Decoder(1 << 31)
        self._outgoing = bytearray()
        self._streams: dict[int, _Stream] = {}
        self._watched: dict[int, Callable[[], object]] = {}
        self._small_reads = 0
        self._incoming = memoryview(bytearray(4 * frames.CHUNK_BYTES))
        os.set_blocking(_STDOUT, False)

    @property
    def is_backed_up(self) -> bool:
        return bool(self._outgoing)

    @property
    def connections(self) -> int:
        return sum(number >= frames.FIRST_CONNECTION for number in self._streams)

    def spent_connection(self) -> int | None:
        """The oldest one that has had all that Helse will send, and is open only because its client keeps it."""
        spent = (number for number, stream in self._streams.items() if not stream.writes)
        return next((number for number in spent if number >= frames.FIRST_CONNECTION), None)

    def make_room(self) -> bool:
        """Whether one more connection can be carried, if need be in place of a spent one."""
        if self.connections >= frames.MAX_CONNECTIONS:
            self.reset(self.spent_connection() or 0)
        return self.connections < frames.MAX_CONNECTIONS

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        self._outgoing += frames.encode(kind, number, payload)

    def add(
        self, number: int, fd: int, *, reads: bool, writes: bool, half_close: Callable[[], None] | None = None
    ) -> None:
        """Relay `fd` as stream `number`, and close it when both directions have ended."""
        os.set_blocking(fd, False)
        self._streams[number] = _Stream(fd, reads, writes, half_close)

    def on_read(self, number: int, look: Callable[[bytes], None] | None) -> None:
        self._streams[number].on_read = look

    def is_open(self, number: int) -> bool:
        return number in self._streams

    def watch(self, fd: int, on_readable: Callable[[], object] | None) -> None:
        if on_readable is None:
            self._watched.pop(fd, None)
        else:
            self._watched[fd] = on_readable

    def reset(self, number: int) -> None:
        if number in self._streams:
            os.close(self._streams.pop(number).fd)
            self.send(frames.RESET, number)

    def abandon(self, number: int) -> bool:
        """Stop relaying a pipe that a background process still writes to, once what it holds has been sent.

        Its later output is dropped, since closing the pipe would end that process.
        """
        import fcntl
        import termios

        stream = self._streams[number]
        if stream.owed_bytes is None:
            stream.owed_bytes = int.from_bytes(fcntl.ioctl(stream.fd, termios.FIONREAD, bytes(4)), sys.byteorder)
        if stream.owed_bytes > 0:
            return False
        del self._streams[number]

        def drop() -> None:
            with contextlib.suppress(OSError):
                if os.read(stream.fd, frames.CHUNK_BYTES):
                    return
            self.watch(stream.fd, None)
            os.close(stream.fd)

        self.watch(stream.fd, drop)
        return True

    def turn(self, timeout_s: float | None) -> None:
        """Wait until there is something to move, and move it."""
        self._flush()
        if not self.connected:
            return
        poller = select.poll()
        for fd in (_STDIN, *self._watched):
            poller.register(fd, select.POLLIN)
        if self._outgoing:
            poller.register(_STDOUT, select.POLLOUT)
        for stream in self._streams.values():
            mask = (select.POLLIN if stream.reads and stream.credit else 0) | (select.POLLOUT if stream.pending else 0)
            if mask:
                poller.register(stream.fd, mask)
        if self._small_reads > _BURST_READS:
            time.sleep(0.002)
        ready = dict(poller.poll(None if timeout_s is None else timeout_s * 1000))
        if not ready:
            self._small_reads = 0
        # Streams go in the order of their making, so stdout is relayed before stderr.
        for number, stream in list(self._streams.items()):
            if stream.fd in ready:
                self._move(number, stream, readable=bool(ready[stream.fd] & _READABLE))
        for fd, on_readable in list(self._watched.items()):
            if fd in ready:
                on_readable()
        if _STDIN in ready:
            self._receive()

    def _flush(self) -> None:
        try:
            while self._outgoing:
                del self._outgoing[: os.write(_STDOUT, self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self.connected = False

    def _receive(self) -> None:
        try:
            data = bytes(self._incoming[: os.readv(_STDIN, [self._incoming])])
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.connected = bool(data)
        for kind, number, payload in self._decoder.feed(data):
            stream = self._streams.get(number)
            if kind == frames.REQUEST:
                self._on_request(number, payload)
            elif stream is None:
                continue
            elif kind == frames.RESET:
                os.close(self._streams.pop(number).fd)
            else:
                if kind == frames.DATA:
                    stream.pending += payload
                elif kind == frames.CREDIT:
                    stream.credit += frames.COUNT.unpack(payload)[0]
                elif kind == frames.END:
                    stream.ending = True
                self._move(number, stream, readable=False)

    def _move(self, number: int, stream: _Stream, *, readable: bool) -> None:
        try:
            with contextlib.suppress(BlockingIOError):
                if readable and stream.reads and stream.credit:
                    self._read(number, stream)
            with contextlib.suppress(BlockingIOError):
                if stream.pending:
                    written = os.write(stream.fd, stream.pending)
                    del stream.pending[:written]
                    self.send(frames.CREDIT, number, frames.COUNT.pack(written))
            if stream.writes and stream.ending and not stream.pending:
                stream.writes = False
                if stream.half_close:
                    stream.half_close()
        except OSError:
            self.reset(number)
            return
        if not stream.reads and not stream.writes:
            os.close(self._streams.pop(number).fd)

    def _read(self, number: int, stream: _Stream) -> None:
        data = os.read(stream.fd, min(stream.credit, frames.CHUNK_BYTES))
        stream.credit -= len(data)
        stream.reads = bool(data)
        if stream.on_read:
            stream.on_read(data)
        if stream.owed_bytes is not None:
            stream.owed_bytes -= len(data)
        self.send(frames.DATA if data else frames.END, number, data)
        if number < frames.FIRST_CONNECTION:
            self._small_reads = self._small_reads + 1 if len(data) < 16384 else min(self._small_reads, _BURST_READS)
