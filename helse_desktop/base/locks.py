"""Locks that hold between processes and between threads, and that the system drops when their holder dies."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path


def take_lock(descriptor: int, *, shared: bool = False) -> None:
    """Raises OSError rather than wait."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


def try_lock(path: Path, *, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None when someone else holds it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        take_lock(descriptor, shared=shared)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError | PermissionError):
            return None
        raise
    return descriptor


@contextlib.contextmanager
def locked(
    path: Path, *, shared: bool = False, timeout_s: float = math.inf, while_waiting: Callable[[], None] | None = None
) -> Iterator[None]:
    """Wait for the lock, or raise TimeoutError. `while_waiting` is called between tries, and may raise to give up."""
    deadline = time.monotonic() + timeout_s
    while (descriptor := try_lock(path, shared=shared)) is None:
        if while_waiting:
            while_waiting()
        if time.monotonic() > deadline:
            raise TimeoutError(errno.ETIMEDOUT, f"another Helse holds {path}")
        time.sleep(0.01)
    try:
        yield
    finally:
        os.close(descriptor)
