"""Copying a project's files one by one. A first run does this for each, so it deals in descriptors and tuples."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator

from helse_desktop.files.change_set import Attributes
from helse_desktop.files.metadata import attributes_of, generation_of, users_own, write_attributes
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import BY_DESCRIPTOR, CREATE_FLAGS, READ_FLAGS, Tree, User, give
from helse_desktop.guest.archive import ATIME_LEAD_NS
from helse_desktop.store.blobs import CHUNK_BYTES, digest_of, read_chunks, write_chunks

if sys.platform == "linux":
    import fcntl

# A digest or a link's target, the place in the originals or -1, the generation in the project and in the copy, the
# owner and the group, and the attributes in the project and in the copy.
Contents = tuple[str, int, int, int, int, int, Attributes, Attributes]
Copied = tuple[Contents, os.stat_result]  # with the status of the copy

_CLOCK_TICK_NS = 20_000_000
_CLONE = 0x40049409  # FICLONE
_WRITE_AND_READ = CREATE_FLAGS & ~os.O_WRONLY | os.O_RDWR


class Copier:
    """Where the file system can, the copy shares the project's blocks and takes no room."""

    def __init__(self, project: Tree, copy: Tree, keep_original: Callable[[bytes], int], user: User | None) -> None:
        """`keep_original` is given each small text file."""
        self._project, self._copy, self._keep_original, self._user = project, copy, keep_original, user
        self._can_clone = True

    def copy(self, path: str, signature: Signature, tick: Callable[[], None]) -> Copied | None:
        """None if the project's file cannot be opened."""
        try:
            with self._project.at(path) as (folder, name):
                source = os.open(name, READ_FLAGS, dir_fd=folder)
        except OSError:
            return None
        try:
            if not stat.S_ISREG((status := os.fstat(source)).st_mode):
                return None
            with self._copy.at(path) as (folder, name):
                target = os.open(name, _WRITE_AND_READ, 0o600, dir_fd=folder)
                try:
                    cloned = self._can_clone and self._clone(source, target, signature[1], status.st_ctime_ns, tick)
                    digest, place = cloned or self._read(source, target, signature[1], tick)
                    give(name, folder, self._user)
                    os.chmod(target if BY_DESCRIPTOR else name, signature[0] & 0o777)
                    shown = attributes = attributes_of(source)
                    if attributes:
                        write_attributes(target, users_own(attributes), exactly=False)
                        shown = users_own(attributes_of(target))
                    os.utime(target if BY_DESCRIPTOR else name, ns=(time.time_ns() + ATIME_LEAD_NS, signature[2]))
                    generations = generation_of(source), generation_of(target)
                finally:
                    os.close(target)
                contents = digest, place, *generations, status.st_uid, status.st_gid, attributes, shown
                return contents, os.lstat(name, dir_fd=folder)
        finally:
            os.close(source)

    def _clone(
        self, source: int, target: int, size: int, changed_ns: int, tick: Callable[[], None]
    ) -> tuple[str, int] | None:
        """As `_read`, or None. One refusal is taken to hold for all the files."""
        is_settled = time.time_ns() - changed_ns > _CLOCK_TICK_NS
        if not _share_blocks(source, target):
            self._can_clone = False
            return None
        # The clone would have to be read from the disk, and the project's file is likely to be in memory.
        found = self._read(source, None, size, tick)
        is_same = is_settled and os.fstat(source).st_ctime_ns == changed_ns
        return found if is_same else self._read(target, None, size, tick)

    def _read(self, source: int, target: int | None, size: int, tick: Callable[[], None]) -> tuple[str, int]:
        """Returns the digest of what `target` now holds, and its place in the originals."""
        if size < CHUNK_BYTES:
            if len(data := os.read(source, size + 1)) == size:
                if target is not None:
                    _write_all(target, data)
                is_text = data.find(0, 0, 8192) < 0
                return hashlib.sha256(data).hexdigest(), self._keep_original(data) if is_text else -1
            os.lseek(source, 0, os.SEEK_SET)
        with open(source, "rb", 0, closefd=False) as file:
            chunks = _ticking(read_chunks(file), tick)
            if target is None:
                return digest_of(chunks), -1
            with open(target, "wb", closefd=False) as copy:
                return write_chunks(copy, chunks), -1


def _share_blocks(source: int, target: int) -> bool:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.ioctl(target, _CLONE, source)
            return True
    return False


def _ticking(chunks: Iterator[bytes], tick: Callable[[], None]) -> Iterator[bytes]:
    for chunk in chunks:
        tick()
        yield chunk


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
