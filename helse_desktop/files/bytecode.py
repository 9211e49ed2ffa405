"""The bytecode that Python and pytest have left in the real project, packed for resources/box/helse_bytecode.py.

A copy has no `__pycache__`, and nothing that a run compiles is kept, since it could be anything. A live run can write
the real ones, so only what is newer than the last such run is trusted.
"""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import posixpath
import struct
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from helse_desktop.files.exclusions import BYTECODE_FOLDER
from helse_desktop.files.tree import Tree

_MAX_FILE_BYTES = 4 << 20
_CHECKED_BY_HASH = b"\3\0\0\0"  # The box's Python compares that, since each version has its own.
_UNENDED_NS = 100 * 365 * 86_400 * 10**9
_CLOCKS_DIFFER_NS = 2 * 10**9


class LiveRuns:
    """When each folder was last open to a live run. That is in the future while one goes on, or if Helse died in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def note(self, project: Path, *, has_ended: bool) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        note = self._folder / hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
        until_ns = time.time_ns() + (_CLOCKS_DIFFER_NS if has_ended else _UNENDED_NS)
        note.write_bytes(b"%d %b" % (until_ns, os.fsencode(project)))

    def last_ns(self, project: Path) -> int:
        times = [0]
        for note in self._folder.glob("*"):
            until_ns, _, name = os.fsdecode(note.read_bytes()).partition(" ")
            if not name:  # It is being written.
                return time.time_ns() + _UNENDED_NS
            if project.is_relative_to(name) or Path(name).is_relative_to(project):
                times.append(int(until_ns))
        return max(times)


def pack_bytecode(project: Path, staged: Iterable[str], since_ns: int, max_bytes: int) -> bytes:
    """Only that of `staged` files, since bytecode tells as much as its source. It is empty if there is none."""
    index: dict[str, tuple[str, bytes, int, int]] = {}
    body, tree = bytearray(), Tree(project)
    for path, source in _candidates(project, {path for path in staged if path.endswith(".py")}):
        with contextlib.suppress(OSError), tree.open(path) as compiled, tree.open(source) as file:
            made = os.fstat(compiled.fileno())
            if made.st_ctime_ns <= since_ns or made.st_size > min(_MAX_FILE_BYTES, max_bytes - len(body)):
                continue
            data, text = compiled.read(made.st_size), file.read(_MAX_FILE_BYTES + 1)
            written = os.fstat(file.fileno())
            # Python looks only at the size and the second, and so misses a quick edit, or a file moved into place.
            header = struct.pack("<3I", 0, int(written.st_mtime) & 0xFFFFFFFF, len(text))
            is_later = made.st_mtime_ns > written.st_mtime_ns and made.st_ctime_ns > written.st_ctime_ns
            if data[4:8] == _CHECKED_BY_HASH or (is_later and data[4:16] == header):
                digest = hashlib.blake2b(text + data).digest()
                index[f"{project}/{path}"] = f"{project}/{source}", digest, len(body), len(data)
                body += data
    listing = marshal.dumps(index, 2)
    return b"%08d%b%b" % (len(listing), listing, bytes(body)) if index else b""


def _candidates(project: Path, sources: set[str]) -> Iterator[tuple[str, str]]:
    for folder in sorted(set(map(posixpath.dirname, sources))):
        cache = posixpath.join(folder, BYTECODE_FOLDER)
        with contextlib.suppress(OSError):
            for name in os.listdir(f"{project}/{cache}"):
                source = posixpath.join(folder, f"{name.partition('.')[0]}.py")
                if name.endswith(".pyc") and source in sources:
                    yield f"{cache}/{name}", source
