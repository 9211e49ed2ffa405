"""The processes below the supervisor: finding them, measuring them and ending them."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Any, Callable, Collection, Iterator

HAS_PROC = os.path.exists("/proc/self/stat")


def read(path: str) -> bytes:
    """A small file from /proc or /sys; nothing when it is gone or closed to us."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def numbers(text: bytes) -> dict[bytes, int]:
    """The numeric lines of a file such as /proc/PID/status."""
    rows = (line.split() for line in text.splitlines())
    return {row[0].rstrip(b":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def stat_fields(pid: int) -> list[bytes]:
    """/proc/PID/stat from the state on. The name before it may hold anything."""
    return read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def open_files(pids: list[int]) -> Iterator[tuple[str, str]]:
    """Each descriptor of these processes, as its link in /proc and what that leads to."""
    for pid in pids:
        with contextlib.suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    yield f"/proc/{pid}/fd/{fd}", os.readlink(f"/proc/{pid}/fd/{fd}")


class Tree:
    """Where a method takes `elders`, it leaves out those processes and their descendants."""

    def __init__(self, on_reaped: Callable[[int, int, Any], None]) -> None:
        self.has_children = False  # Orphans become our children, so no child means no descendant.
        self._on_reaped = on_reaped
        self._own = os.getpid()
        self._strangers: set[int] = set()  # A process that is not ours never becomes ours.

    def reap(self) -> None:
        while self.has_children:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self.has_children = False
                return
            if pid == 0:
                return
            self._on_reaped(pid, status, usage)

    def members(self, elders: Collection[int] = ()) -> list[int]:
        if not HAS_PROC:
            return []
        everyone = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {self._own}
        if self._own == 1 and not elders:
            return list(everyone)
        self._strangers &= everyone
        parents = {pid: int(fields[1]) for pid in everyone - self._strangers for fields in [stat_fields(pid)] if fields}
        ours = {self._own}
        while True:
            found = {pid for pid, parent in parents.items() if parent in ours and pid not in elders} - ours
            if not found:
                break
            ours |= found
        # One whose parent ended while we were reading is about to be handed to us, so it stays undecided.
        self._strangers |= {pid for pid, parent in parents.items() if parent == 0 or parent in self._strangers}
        return list(ours - {self._own})

    def signal(self, number: int, group: int, elders: Collection[int] = ()) -> None:
        """`group` is the latest command's process group, which is all that there is to go by without /proc."""
        # As process 1 of a namespace, -1 means all of the box, with no race against a fork.
        for target in [-1] if self._own == 1 and not elders else self.members(elders) if HAS_PROC else [-group]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)

    def kill(self, group: int, elders: Collection[int] = ()) -> None:
        """Return when they have gone. If some keep slipping away, the elders are not spared either."""
        patience = time.monotonic() + 1
        while self.has_children and (not elders or self.members(elders)):
            elders = elders if time.monotonic() < patience else ()
            self.signal(signal.SIGKILL, group, elders)
            time.sleep(0.001)
            self.reap()
