"""File contents, each kept once under its SHA-256."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import itertools
import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from helse_desktop.base.disk import flush_folder
from helse_desktop.base.errors import HelseError
from helse_desktop.base.flushing import MANY_FILES, flush_file_systems

CHUNK_BYTES = 1 << 20
BUFFER_BYTES = 8192  # Naming a size spares `open` asking whether the file is a terminal.
CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_ZEROS = bytes(CHUNK_BYTES)


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, digest: str) -> bool:
        return os.path.isfile(self.path_of(digest))

    def put(self, chunks: Iterable[bytes]) -> str:
        """Store the bytes and return their digest. A blob appears whole or not at all."""
        chunks = iter(chunks)
        first = list(itertools.islice(chunks, 2))
        digest = digest_of(first) if len(first) == 1 else ""
        if digest and self._holds(digest, first[0]):
            return digest
        draft = f"{self._folder}{os.sep}draft-{os.urandom(8).hex()}"
        try:
            with self._create(draft) as file:
                if digest:
                    write_sparsely(file, first)
                else:
                    digest = write_chunks(file, itertools.chain(first, chunks))
            # Replacing a blob that is there already also mends one that a power cut damaged.
            os.replace(draft, self.path_of(digest))
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise
        return digest

    def _create(self, path: str) -> BinaryIO:
        try:
            descriptor = os.open(path, CREATE_FLAGS, 0o600)
        except FileNotFoundError:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(path, CREATE_FLAGS, 0o600)
        return open(descriptor, "wb", BUFFER_BYTES)

    def _holds(self, digest: str, data: bytes) -> bool:
        try:
            with open(self.path_of(digest), "rb", 0) as file:
                return file.read(len(data) + 1) == data
        except OSError:
            return False

    def move_in(self, path: Path) -> None:
        """Store a file of Helse's own by moving it, which takes no room. From another disk, it is copied."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.chmod(0o600)
        with path.open("rb") as file:
            digest = digest_of(read_chunks(file))
        try:
            path.replace(self.path_of(digest))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            with path.open("rb") as file:
                self.put(read_chunks(file))

    def chunks(self, digest: str) -> Iterator[bytes]:
        """The blob's bytes. Raises after the last chunk if they no longer match their digest."""
        hasher = hashlib.sha256()
        with contextlib.suppress(FileNotFoundError), open(self.path_of(digest), "rb", 0) as file:
            for chunk in read_chunks(file):
                hasher.update(chunk)
                yield chunk
        if hasher.hexdigest() != digest:
            raise HelseError("A file that Helse stored for this run is missing or damaged.", "Run the script again.")

    def read(self, digest: str) -> bytes:
        return b"".join(self.chunks(digest))

    def read_start(self, digest: str, most_bytes: int) -> bytes:
        with open(self.path_of(digest), "rb") as file:
            return file.read(most_bytes)

    def make_durable(self, digests: Iterable[str]) -> None:
        digests = list(digests)
        if len(digests) > MANY_FILES and flush_file_systems([self._folder]):
            return
        for digest in digests:
            with open(self.path_of(digest), "r+b") as file:
                os.fsync(file.fileno())
        flush_folder(self._folder)

    def keep_only(self, digests: Container[str]) -> int:
        """Delete every other blob, and return the bytes freed. Nobody may be storing one meanwhile."""
        freed = 0
        with contextlib.suppress(FileNotFoundError):
            for path in self._folder.iterdir():
                if path.name not in digests:
                    freed += path.stat().st_size
                    path.unlink()
        return freed

    def path_of(self, digest: str) -> str:
        return f"{self._folder}{os.sep}{digest}"


def read_chunks(file: BinaryIO) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        yield chunk


def write_chunks(file: BinaryIO, chunks: Iterable[bytes]) -> str:
    """As `write_sparsely`, and return their digest."""
    hasher = hashlib.sha256()

    def hashed(chunk: bytes) -> bytes:
        hasher.update(chunk)
        return chunk

    write_sparsely(file, map(hashed, chunks))
    return hasher.hexdigest()


def write_sparsely(file: BinaryIO, chunks: Iterable[bytes]) -> None:
    """Runs of zeros become holes, so a sparse file stays small."""
    has_holes = False
    for chunk in chunks:
        if chunk == _ZEROS:
            file.seek(len(chunk), os.SEEK_CUR)
            has_holes = True
        else:
            file.write(chunk)
    if has_holes:
        file.truncate()
    file.flush()


def digest_of(chunks: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()
