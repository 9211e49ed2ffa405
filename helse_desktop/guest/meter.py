"""How much memory, processor time and disk a command is using."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from typing import Iterator

from .tree import numbers, open_files, read, stat_fields

_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_BLOCK_BYTES = 4096
_SLICE_S = 0.003
_OCTAL = re.compile(rb"\\([0-7]{3})")


def oom_kills() -> int:
    return sum(numbers(read(path)).get(b"oom_kill", 0) for path in _OOM_COUNTERS)


class Sample:
    """One look at a set of processes."""

    def __init__(self, pids: list[int]) -> None:
        self._statuses = {pid: _status(pid) for pid in pids}
        self.tasks = self._sum(b"Threads")
        self.private_bytes = (self._sum(b"RssAnon") + self._sum(b"VmSwap")) * 1024
        self.shared_bytes = self._sum(b"RssShmem") * 1024
        self.file_bytes = self._sum(b"RssFile") * 1024

    def discount_sharing(self) -> None:
        """Count a page that forked processes share only once. This is slow, so it is for when it matters."""
        self.private_bytes = self.shared_bytes = 0
        for pid, status in self._statuses.items():
            shares = numbers(read(f"/proc/{pid}/smaps_rollup"))
            anonymous = shares.get(b"Pss_Anon", shares.get(b"Pss", status.get(b"RssAnon", 0)))
            self.private_bytes += (anonymous + shares.get(b"SwapPss", status.get(b"VmSwap", 0))) * 1024
            self.shared_bytes += shares.get(b"Pss_Shmem", status.get(b"RssShmem", 0)) * 1024

    def cpu_s(self) -> float:
        ticks = sum(int(field) for pid in self._statuses for field in stat_fields(pid)[11:15])
        return ticks / os.sysconf("SC_CLK_TCK")

    def _sum(self, key: bytes) -> int:
        return sum(status.get(key, 0) for status in self._statuses.values())


def _status(pid: int) -> dict[bytes, int]:
    status = numbers(read(f"/proc/{pid}/status"))
    if b"RssAnon" not in status and status.get(b"Threads", 0) > 1:  # Its first thread has exited; ask another.
        with contextlib.suppress(OSError, IndexError):  # The others may have just exited too.
            return numbers(read(f"/proc/{pid}/task/{os.listdir(f'/proc/{pid}/task')[-1]}/status"))
    return status


def nameless_files(pids: list[int]) -> tuple[int, int]:
    """The bytes in open files that no folder lists: those in memory, and those on disk."""
    sizes: tuple[dict[int, int], dict[int, int]] = ({}, {})
    for link, target in open_files(pids):
        if target.endswith(" (deleted)") and not target.startswith("/dev/"):
            with contextlib.suppress(OSError):
                info = os.stat(link)
                sizes[not target.startswith("/memfd:")][info.st_ino] = info.st_blocks * 512
    return sum(sizes[0].values()), sum(sizes[1].values())


def shared_memory_bytes() -> int:
    """What a box with its own /dev/shm and System V segments holds there."""
    total = 0
    with contextlib.suppress(OSError):
        shm = os.statvfs("/dev/shm")
        total += (shm.f_blocks - shm.f_bfree) * shm.f_frsize
    return total + sum(int(line.split()[14]) for line in read("/proc/sysvipc/shm").splitlines()[1:])


class DiskMeter:
    """Adds up the writable folders again and again, a slice at a time, resting longer the longer that takes."""

    def __init__(self, sizes_before: dict[str, int], skipped: list[str]) -> None:
        self.grown_bytes = 0
        self._sizes_before = sizes_before
        self._skipped = {*skipped, *sizes_before}  # One folder may lie in another, and is counted by itself.
        self._free_before = {folder: _free_bytes(folder) for folder in sizes_before}
        self._since = time.time()
        self._walk: Iterator[None] | None = None
        self._busy_s = 0.0
        self._due = time.monotonic() + 0.1

    def advance(self) -> None:
        started = time.monotonic()
        if started < self._due:
            return
        if self._walk is None:
            self._walk, self._busy_s = self._measure(list(self._sizes_before)), 0.0
        for _ in self._walk:
            if time.monotonic() - started > _SLICE_S:
                self._busy_s += _SLICE_S
                return
        self._walk, self._due = None, time.monotonic() + max(0.1, 5 * self._busy_s)

    def finish(self, stirred_bytes: float = float("inf")) -> None:
        """One last look, at the folders that began empty. The host measures the project as it collects.

        Any other folder is added up only if its disk's free space has moved by more than `stirred_bytes`.
        """
        folders = [
            folder
            for folder, size in self._sizes_before.items()
            if not size or abs(self._free_before[folder] - _free_bytes(folder)) > stirred_bytes
        ]
        for _ in self._measure(folders):
            pass

    def _measure(self, folders: list[str]) -> Iterator[None]:
        grown, skipped = 0, self._skipped | _uncounted_mounts() if folders else set()
        for folder in folders:
            size, unread, hidden = -self._sizes_before[folder], [folder], False
            while unread:
                try:
                    with os.scandir(unread.pop()) as entries:
                        for entry in entries:
                            if entry.path not in skipped:
                                size += self._charge(entry, unread)
                            # A total that is already larger need not wait for the end of a long walk.
                            self.grown_bytes = max(self.grown_bytes, grown + size)
                            yield None
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError:
                    hidden = True
            if hidden:  # A locked or very deep folder cannot be added up, so go by the disk's free space.
                size = max(size, self._free_before[folder] - _free_bytes(folder))
            grown += max(size, 0)
        self.grown_bytes = grown

    def _charge(self, entry: os.DirEntry[str], unread: list[str]) -> int:
        try:
            info = entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            return 0
        size = 0
        if stat.S_ISDIR(info.st_mode):
            unread.append(entry.path)
        else:
            size = max(info.st_size, info.st_blocks * 512 - 16 * _BLOCK_BYTES)  # Space can be reserved past the end.
        return max(size, _BLOCK_BYTES) if info.st_ctime >= self._since else size


def _uncounted_mounts() -> set[str]:
    """Those that are read-only, and the jail's overlays, whose changes are counted where they are kept.

    It tells where they are now: the code can move a mount by renaming a folder above it, and then use its old path.
    """
    rows = (line.split(b" ") for line in read("/proc/self/mountinfo").split(b"\n"))
    places = {row[4]: row for row in rows if len(row) > 5}  # The last one at a place is on top.
    escaped = (place for place, row in places.items() if b"ro" in row[5].split(b",") or _is_own_overlay(row))
    return {os.fsdecode(_OCTAL.sub(lambda code: bytes([int(code[1], 8)]), place)) for place in escaped}


def _is_own_overlay(row: list[bytes]) -> bool:
    return row[3] == b"/" and row[-3] == b"overlay" and b"userxattr" in row[-1].split(b",")


def _free_bytes(folder: str) -> int:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return 0
    return disk.f_bfree * disk.f_frsize
