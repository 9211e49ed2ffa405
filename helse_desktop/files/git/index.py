"""Git's index: listing the real one, and writing the box's.

An entry remembers its file's inode and times. Git would read every file of a copy again to find it unchanged, and its
plumbing would call them all modified. So the box's index is written here, with the stat data of the copy.
"""

from __future__ import annotations

import hashlib
import os
import re
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from helse_desktop.files.git.program import GitError
from helse_desktop.files.git.view import View
from helse_desktop.files.scanning import Signature

SUBMODULE = 0o160000
SKIP_WORKTREE = 1 << 30
_INTENT_TO_ADD = 1 << 29
_STAGE, _ASSUME_UNCHANGED, _EXTENDED = 0x3000, 0x8000, 0x4000
_SECOND_NS = 1_000_000_000
_LOW = 0xFFFFFFFF
_LISTED = re.compile(
    rb"(\d+) (\w+) \d\t([^\0]+)\0  ctime: (\d+):(\d+)\n  mtime: (\d+):(\d+)\n"
    rb"  dev: \d+\tino: (\d+)\n  uid: \d+\tgid: \d+\n  size: (\d+)\tflags: (\w+)\n"
)
_HEADER = struct.Struct(">10I")

Stat = tuple[int, ...]  # ctime and mtime, each in seconds and nanoseconds, then the inode and the size
_UNKNOWN: Stat = (0,) * 6


class IndexEntry(NamedTuple):
    path: str
    mode: int
    object_id: str
    flags: int = 0
    stat: Stat = _UNKNOWN

    @property
    def stage(self) -> int:
        return self.flags & _STAGE


def read_index(view: View, prefix: str) -> list[IndexEntry]:
    """The entries below `prefix`, which is taken off their paths."""
    listing = view.run("ls-files", "-z", "--stage", "--debug")
    rows = _LISTED.findall(listing)
    if len(rows) != listing.count(b"\0"):
        raise GitError("this version of git lists its index in a way that Helse does not know")
    kept = _STAGE | _ASSUME_UNCHANGED | SKIP_WORKTREE | _INTENT_TO_ADD
    return [
        IndexEntry(path[len(prefix) :], int(mode, 8), object_id.decode(), int(flags, 16) & kept, tuple(map(int, stat)))
        for mode, object_id, name, *stat, flags in rows
        if (path := os.fsdecode(name)).startswith(prefix)
    ]


def read_tree(view: View, commit: str, prefix: str) -> list[IndexEntry]:
    rows = (row.split("\t", 1) for row in os.fsdecode(view.run("ls-tree", "-rz", commit)).split("\0")[:-1])
    return [
        IndexEntry(path[len(prefix) :], int(facts[:6], 8), facts.rpartition(" ")[2])
        for facts, path in rows
        if path.startswith(prefix)
    ]


def stat_in_copy(
    staged: Mapping[str, Signature], copied: Mapping[str, Signature], prefix: str
) -> Callable[[IndexEntry], Stat]:
    """The copy's stat data is given only for a file that the real index holds to be unchanged."""

    def stat_of(entry: IndexEntry) -> Stat:
        path = prefix + entry.path
        if path not in staged or path not in copied:
            return _UNKNOWN
        real, known = _stat(staged[path]), entry.stat
        # Some builds of git store no nanoseconds.
        is_same = known in (real, (real[0], 0, real[2], 0, *real[4:]))
        return _stat(copied[path]) if is_same else _UNKNOWN

    return stat_of


def index_bytes(
    entries: Iterable[IndexEntry],
    object_format: str,
    stat_of: Callable[[IndexEntry], Stat] = lambda _: _UNKNOWN,
    owner: tuple[int, int] = (0, 0),
) -> bytes:
    """Version 3 of the format, or 2 where that is enough. `entries` are in git's order."""
    rows, version = [], 2
    for entry in entries:
        name, (*times, inode, size) = os.fsencode(entry.path), stat_of(entry)
        flags, more = entry.flags & 0xFFFF | min(len(name), 0xFFF), b""
        if entry.flags >> 16:
            flags, more, version = flags | _EXTENDED, (entry.flags >> 16).to_bytes(2), 3
        row = _HEADER.pack(*times, 0, inode, entry.mode, *owner, size) + bytes.fromhex(entry.object_id)
        row += flags.to_bytes(2) + more + name
        rows.append(row + bytes(8 - len(row) % 8))
    body = b"DIRC" + struct.pack(">II", version, len(rows)) + b"".join(rows)
    return body + hashlib.new(object_format, body, usedforsecurity=False).digest()


def _stat(signature: Signature) -> Stat:
    _, size, mtime_ns, ctime_ns, inode = signature
    (changed_s, changed_ns), (written_s, written_ns) = divmod(ctime_ns, _SECOND_NS), divmod(mtime_ns, _SECOND_NS)
    return changed_s & _LOW, changed_ns, written_s & _LOW, written_ns, inode & _LOW, size & _LOW
