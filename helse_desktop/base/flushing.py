"""Making many files durable at once. Flushing each by itself has the disk stop and wait once for each."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

MANY_FILES = 200  # For fewer, it is not worth waiting for what other programs have written too.
# ext4, XFS, Btrfs, F2FS and tmpfs. Over FUSE or a network, only a file's own flush is sure to reach the disk.
_FLUSHED_WHOLE = (0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x01021994)


def flush_file_systems(folders: Iterable[Path]) -> bool:
    """Flush all that is written on the disks that hold `folders`. If that fails, each file needs its own flush."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return all(map(_flush_file_system, {folder.stat().st_dev: folder for folder in folders}.values()))
    return False


def _flush_file_system(folder: Path) -> bool:
    import ctypes

    system, facts, descriptor = ctypes.CDLL(None), (ctypes.c_ulong * 32)(), os.open(folder, os.O_RDONLY)
    try:
        return system.fstatfs(descriptor, facts) == 0 and facts[0] in _FLUSHED_WHOLE and system.syncfs(descriptor) == 0
    finally:
        os.close(descriptor)
