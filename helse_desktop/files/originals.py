"""A second copy of a project's small text files, compressed, in one file.

A run may overwrite a file in its copy while the person edits it in the project. The diff and the merge then take their
"before" side from here. Each pass appends blocks of whole files in one write, so several processes can add at once,
and a pass that was cut short spoils no other.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

_BLOCK_BYTES = 1 << 20
_HEADER = struct.Struct("<II")  # a block's size as it is stored, and its own. If they are equal, it is not compressed.
_MAX_PASS_BYTES = 1 << 48
_WORTH_COMPRESSING_BYTES = 128 << 10  # A run that copies less does not load the library.


class Originals:
    """A file's place is one number: where its pass begins, and how many bytes that pass added before it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._block = b""  # the one that was read last
        self._block_place, self._block_end = -1, 0

    def add(self, files: Sequence[bytes]) -> list[int]:
        """Returns their places. None may be larger than a block."""
        starts = [0, *itertools.accumulate(map(len, files))]
        zstd = _zstd() if starts[-1] >= _WORTH_COMPRESSING_BYTES else None
        parts: list[bytes] = []
        for block in _blocks(files):
            stored = min(block, zstd.compress(block, 1), key=len) if zstd else block
            parts += _HEADER.pack(len(stored), len(block)), stored
        self._block_place = -1
        with self.path.open("ab", buffering=0) as file:
            if file.write(data := b"".join(parts)) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self.path)
            begins = (file.tell() - len(data)) * _MAX_PASS_BYTES
        return [begins + start for start in starts[:-1]]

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


def _blocks(files: Sequence[bytes]) -> Iterator[bytes]:
    first = size = 0
    for end, data in enumerate(files, 1):
        if (size := size + len(data)) >= _BLOCK_BYTES or (size and end == len(files)):
            yield b"".join(files[first:end])
            first, size = end, 0


def _zstd() -> ModuleType | None:
    """Python can be built without it."""
    with contextlib.suppress(ImportError):
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        return zstd
    return None
