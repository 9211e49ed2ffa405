"""The programs that a command has started, and what a waiting thread of theirs has in its memory."""

from __future__ import annotations

import os
import struct

from .calls import POINTER_BITS
from .tree import read

_MAX_OPEN = 64
_MAX_REMEMBERED = 4000
_MAX_WORDS = 200
_MAX_COMMAND_LENGTH = 2000
_MAX_PATH_BYTES = 4096


class Program:
    def __init__(self, parent: Program | None, path: str, argv: list[str]) -> None:
        self.parent = parent
        self.path = path
        self.open_signals: set[int] = set()  # Its handlers for these make a held call fail.
        self.argv: list[str] = []
        room = _MAX_COMMAND_LENGTH
        for word in argv[:_MAX_WORDS]:
            if room > 0:
                self.argv.append(word[:room])
                room -= len(word) + 1
        self.is_cut = self.argv != argv

    def is_continued_by(self, argv: list[str]) -> bool:
        """Whether its own process starts `argv` only to run this very program, as `#!/usr/bin/env node` does."""
        names = [os.path.basename(word) for word in argv[1:3]]
        return bool(self.parent) and os.path.basename(self.path) in names


class Memory:
    """Reading raises OSError if the thread has gone, or keeps others out."""

    def __init__(self) -> None:
        self._open: dict[int, int] = {}

    def text(self, thread: int, pointer: int) -> str:
        try:  # The usual case, which decides what observing costs.
            data = os.pread(self._open[thread], 256, pointer)
            return data[: data.index(0)].decode()
        except (KeyError, ValueError, OSError, OverflowError):
            return self.read(thread, pointer, _MAX_PATH_BYTES).partition(b"\0")[0].decode("utf-8", "surrogateescape")

    def words(self, thread: int, pointer: int) -> list[str]:
        table = self.read(thread, pointer, 8 * (_MAX_WORDS + 1)) if pointer else b""
        words: list[str] = []
        room = _MAX_COMMAND_LENGTH
        for (place,) in struct.iter_unpack("Q", table[: len(table) // 8 * 8]):
            if not place:
                break
            words.append(self.text(thread, place) if room > 0 else "")
            room -= len(words[-1]) + 1
        return words

    def read(self, thread: int, pointer: int, size: int) -> bytes:
        if thread in self._open:
            data = os.pread(self._open[thread], size, pointer & POINTER_BITS)
            if data:
                return data
            self.forget(thread)  # The number is another thread's by now.
        if len(self._open) >= _MAX_OPEN:
            self.forget(next(iter(self._open)))
        self._open[thread] = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
        return os.pread(self._open[thread], size, pointer & POINTER_BITS)

    def forget(self, thread: int) -> None:
        if fd := self._open.pop(thread, 0):
            os.close(fd)


class Processes:
    def __init__(self) -> None:
        self._running: dict[int, Program | None] = {}  # by process; None once there are too many to tell

    def start(self, pid: int, program: Program | None) -> None:
        self._running.pop(pid, None)
        self._running[pid] = program
        if len(self._running) > _MAX_REMEMBERED:
            self._running.pop(next(iter(self._running)), None)

    def started_by(self, pid: int) -> Program | None:
        return self._running.get(pid)

    def program_of(self, thread: int) -> Program | None:
        """A process that has only forked runs what its parent does."""
        pid = thread
        while pid > 1 and pid not in self._running:
            status = read(f"/proc/{pid}/status")
            pid = field(status, b"PPid" if field(status, b"Tgid") == pid else b"Tgid")
        return self._running.get(pid)


def field(status: bytes, name: bytes, base: int = 10) -> int:
    return int(status.partition(b"\n%b:" % name)[2].partition(b"\n")[0] or b"0", base)
