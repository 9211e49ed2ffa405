"""Writing a file whole or not at all, measuring folders, and telling a full disk from other faults."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Replace a file whole. The caller holds whatever lock makes it the only writer."""
    draft = path.with_name(path.name + ".draft")
    with draft.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
    if durable:
        flush_folder(path.parent)


def replace_users_file(path: Path, data: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Replace a file whole, in a folder that no lock of ours guards. It keeps its mode, unless it is to be private."""
    draft = path.with_name(f".helse-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if not private and path.exists():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def flush_folder(folder: Path) -> None:
    # Windows and some network file systems cannot flush a folder.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def folder_size(path: str | Path) -> int:
    """The bytes that a folder or a file takes on disk. Links are not followed, and what has gone counts as 0."""
    total, waiting = 0, [os.fspath(path)]
    while waiting:
        with contextlib.suppress(OSError):
            if stat.S_ISDIR((status := os.lstat(place := waiting.pop())).st_mode):
                waiting += (os.path.join(place, name) for name in os.listdir(place))
            else:
                total += min(status.st_size, getattr(status, "st_blocks", status.st_size) * 512)
    return total


def sizes_in(folder: Path) -> dict[str, int]:
    """The `folder_size` of each thing in a folder, by name."""
    return {path.name: folder_size(path) for path in folder.glob("*")}


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)
