"""A second copy of a project's small text files, compressed, in one file.

A run may overwrite a file in its copy while the person edits it in the project. The diff and the merge then take their
"before" side from here. Each pass of copying appends blocks of whole files, so one that was cut short spoils no other.
"""

from __future__ import annotations

import contextlib
import os
import struct
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20
_HEADER = struct.Struct("<II")  # a block's size as it is stored, and its own. If they are equal, it is not compressed.
_MAX_PASS_BYTES = 1 << 48


class Originals:
    """A file's place is one number: where its pass begins, and how many bytes that pass added before it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._block = b""  # the one that was read last
        self._block_place, self._block_end = -1, 0

    @contextlib.contextmanager
    def adding(self) -> Iterator[Callable[[bytes], int]]:
        """Gives a function that takes a file's bytes and returns their place. Another thread compresses them."""
        self._block_place = -1
        with self.path.open("ab") as file, ThreadPoolExecutor(1) as thread:
            writer = _Writer(file, thread)
            try:
                yield writer.add
            finally:
                writer.finish()

    def read(self, place: int, size: int) -> bytes:
        """Quickest in order of place. If the file is damaged, so is the result: check it against its digest."""
        if place >= 0 and not (self._block_place >= 0 and 0 <= place - self._block_place < len(self._block)):
            with contextlib.suppress(OSError, struct.error), self.path.open("rb") as file:
                self._read_block(file, place)
        start = place - self._block_place
        return self._block[start : start + size]

    def _read_block(self, file: BinaryIO, place: int) -> None:
        offset = place // _MAX_PASS_BYTES
        at = offset * _MAX_PASS_BYTES
        if at <= self._block_place < place:
            offset, at = self._block_end, self._block_place + len(self._block)
        self._block_place, self._block = -1, b""
        file.seek(offset)
        while True:
            stored, size = _HEADER.unpack(file.read(_HEADER.size))
            if not 0 < stored <= size <= 2 * _BLOCK_BYTES:
                return
            if at + size > place:
                break
            at += size
            file.seek(stored, os.SEEK_CUR)
        block = file.read(stored)
        if stored < size and (zstd := _zstd()):
            with contextlib.suppress(zstd.ZstdError, EOFError):
                block = zstd.ZstdDecompressor().decompress(block, size)
        if len(block) == size:
            self._block, self._block_place, self._block_end = block, at, file.tell()


class _Writer:
    def __init__(self, file: BinaryIO, thread: ThreadPoolExecutor) -> None:
        self._file, self._thread = file, thread
        self._place = self._block_place = file.tell() * _MAX_PASS_BYTES
        self._files: list[bytes] = []
        self._writing: Future[None] | None = None

    def add(self, data: bytes) -> int:
        if self._place - self._block_place >= _BLOCK_BYTES:
            self._wait()
            self._writing = self._thread.submit(self._write, self._files, _zstd())
            self._files, self._block_place = [], self._place
        self._files.append(data)
        self._place += len(data)
        return self._place - len(data)

    def finish(self) -> None:
        """The last block stays as it is, so that a run that copies little needs neither the thread nor the library."""
        self._wait()
        self._write(self._files, None)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, files: list[bytes], zstd: ModuleType | None) -> None:
        if block := b"".join(files):
            stored = min(block, zstd.compress(block, 1), key=len) if zstd else block
            self._file.writelines((_HEADER.pack(len(stored), len(block)), stored))


def _zstd() -> ModuleType | None:
    """Python can be built without it."""
    with contextlib.suppress(ImportError):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return zstd
    return None
