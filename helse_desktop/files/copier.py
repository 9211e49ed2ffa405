"""Copying a project's files, in batches that several processes can share.

A first run does this for each file, so it deals in descriptors and tuples.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

from helse_desktop.files.change_set import Attributes
from helse_desktop.files.metadata import attributes_of, generation_of, users_own, write_attributes
from helse_desktop.files.originals import Originals
from helse_desktop.files.scanning import Signature, signature_of
from helse_desktop.files.tree import BY_DESCRIPTOR, READ_FLAGS, Tree, User, give
from helse_desktop.guest.archive import ATIME_LEAD_NS
from helse_desktop.store.blobs import CHUNK_BYTES, CREATE_FLAGS, digest_of, read_chunks, write_chunks

if sys.platform == "linux":
    import fcntl

# A digest or a link's target, the place in the originals or -1, the generation in the project and in the copy, the
# owner and the group, and the attributes in the project and in the copy.
Contents = tuple[str, int, int, int, int, int, Attributes, Attributes]
Copied = tuple[Contents, Signature, Signature]  # with the signatures to remember for the project and for the copy
Batch = list[tuple[str, Signature]]

_CLOCK_TICK_NS = 20_000_000
_CLONE = 0x40049409  # FICLONE
_WRITE_AND_READ = CREATE_FLAGS & ~os.O_WRONLY | os.O_RDWR
_FILE_BYTES = 40 << 10  # Making a file takes as long as copying this much.
_BATCH_BYTES = 4 << 20
_BYTES_FOR_A_PROCESS = 100 << 20  # Less is copied before one has started.


class Copier:
    """Where the file system can, the copy shares the project's blocks and takes no room."""

    def __init__(self, project: Path, copy: Path, originals: Originals, user: User | None) -> None:
        """`originals` is given each small text file."""
        self._project, self._copy, self._originals, self._user = Tree(project), Tree(copy), originals, user
        self._can_clone = True

    def copy_all(self, files: Batch, tick: Callable[[], None]) -> Generator[dict[str, Copied | None]]:
        """Yields what has been done, by path: None if the project's file cannot be opened. Close the iterator."""
        batches, cost = list(in_batches(files)), sum(signature[1] + _FILE_BYTES for _, signature in files)
        processes = min(cost // _BYTES_FOR_A_PROCESS, len(batches) - 1)
        if processes > 0:
            from helse_desktop.base.spreading import spread

            with spread(self._copy_batch, batches, tick, processes) as results:
                yield from results
        else:
            yield from (self._copy_batch(batch, tick) for batch in batches)

    def _copy_batch(self, batch: Batch, tick: Callable[[], None]) -> dict[str, Copied | None]:
        copied: dict[str, Copied | None] = {}
        texts: dict[str, bytes] = {}
        with self._project.in_bulk(), self._copy.in_bulk():
            for path, signature in batch:
                copied[path], text = self._copy_file(path, signature, tick)
                if text is not None:
                    texts[path] = text
        for path, place in zip(texts, self._originals.add([*texts.values()]), strict=True):
            if made := copied[path]:
                copied[path] = (made[0][0], place, *made[0][2:]), made[1], made[2]
        return copied

    def _copy_file(
        self, path: str, signature: Signature, tick: Callable[[], None]
    ) -> tuple[Copied | None, bytes | None]:
        try:
            with self._project.at(path) as (folder, name):
                source = os.open(name, READ_FLAGS, dir_fd=folder)
        except OSError:
            return None, None
        try:
            if not stat.S_ISREG((status := os.fstat(source)).st_mode):
                return None, None
            with self._copy.at(path) as (folder, name):
                target = os.open(name, _WRITE_AND_READ, 0o600, dir_fd=folder)
                try:
                    cloned = self._can_clone and self._clone(source, target, signature[1], status.st_ctime_ns, tick)
                    digest, text = cloned or self._read(source, target, signature[1], tick)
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
                contents = digest, -1, *generations, status.st_uid, status.st_gid, attributes, shown
                return _as_copied(contents, signature, os.lstat(name, dir_fd=folder)), text
        finally:
            os.close(source)

    def _clone(
        self, source: int, target: int, size: int, changed_ns: int, tick: Callable[[], None]
    ) -> tuple[str, bytes | None] | None:
        """As `_read`, or None. One refusal is taken to hold for all the files."""
        is_settled = time.time_ns() - changed_ns > _CLOCK_TICK_NS
        if not _share_blocks(source, target):
            self._can_clone = False
            return None
        # The clone would have to be read from the disk, and the project's file is likely to be in memory.
        found = self._read(source, None, size, tick)
        is_same = is_settled and os.fstat(source).st_ctime_ns == changed_ns
        return found if is_same else self._read(target, None, size, tick)

    def _read(self, source: int, target: int | None, size: int, tick: Callable[[], None]) -> tuple[str, bytes | None]:
        """Returns the digest of what `target` now holds, and its bytes if it is a small text file."""
        if size < CHUNK_BYTES:
            if len(data := os.read(source, size + 1)) == size:
                if target is not None:
                    _write_all(target, data)
                is_text = data.find(0, 0, 8192) < 0
                return hashlib.sha256(data).hexdigest(), data if is_text else None
            os.lseek(source, 0, os.SEEK_SET)
        with open(source, "rb", 0, closefd=False) as file:
            chunks = _ticking(read_chunks(file), tick)
            if target is None:
                return digest_of(chunks), None
            with open(target, "wb", closefd=False) as copy:
                return write_chunks(copy, chunks), None


def in_batches(files: Iterable[tuple[str, Signature]]) -> Iterator[Batch]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        if (size := size + file[1][1] + _FILE_BYTES) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_copied(contents: Contents, signature: Signature, copy: os.stat_result) -> Copied:
    """Call it at once. A file that changed too recently to trust is remembered by a signature that never matches."""
    mode, size, mtime_ns, ctime_ns, inode = signature
    changed_ns = ctime_ns or mtime_ns
    tick_ns = _CLOCK_TICK_NS if changed_ns % 1_000_000_000 else 2_000_000_000
    if stat.S_ISREG(mode) and (size != copy.st_size or abs(time.time_ns() - changed_ns) < tick_ns):
        signature = mode, copy.st_size, mtime_ns, -1, inode
    return contents, signature, signature_of(copy)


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
