"""Installed sets of packages on disk, shared by every Helse process of one home.

A set is built under another name and renamed when it is whole. Whoever uses or builds one holds a shared lock on it,
which is what keeps pruning away; building also takes an exclusive lock of its own.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import os
import re
import stat
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.base.locks import try_lock
from helse_desktop.files.tree import remove_tree

_FORMAT = 1
_KEY = re.compile(r"[0-9a-f]{24}")
_RECORD = "set.json"


@dataclass(frozen=True)
class PackageSet:
    key: str
    installer: str
    requirements: Sequence[str]
    interpreter: str  # in words
    installed: Sequence[str]  # everything in it, each as "name version"
    size_bytes: int = 0
    science: bool = False  # Jail and Host always get it, and pruning leaves it
    last_used: float = 0
    environment: str = ""  # the one that it is a rebuild of

    @property
    def title(self) -> str:
        if self.environment:
            return f"The rebuilt environment {self.environment}"
        return "Science libraries" if self.science else ", ".join(self.requirements)


def key_of(*identity: object) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, *identity]).encode()).hexdigest()[:24]


class PackageCache:
    def __init__(self, home: Home) -> None:
        self._folder = home.cache / "packages" / str(_FORMAT)

    def files(self, key: str) -> Path:
        return self._folder / key / "files"

    def draft(self, key: str) -> Path:
        """An empty folder, for the holder of the building lock. What it puts in `files` there becomes the set."""
        draft = self._folder / f"{key}.draft"
        remove_tree(draft)
        (draft / "files").mkdir(parents=True)
        return draft

    def get(self, key: str) -> PackageSet | None:
        record = self._folder / key / _RECORD
        try:
            found = PackageSet(**{**json.loads(record.read_bytes()), "last_used": record.stat().st_mtime})
        except (OSError, ValueError, TypeError):
            return None
        return found if self.files(key).is_dir() else None

    def list(self) -> Sequence[PackageSet]:
        """The most recently used comes first."""
        found = [each for key in self._keys() if (each := self.get(key))]
        return sorted(found, key=lambda each: -each.last_used)

    def note_use(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._folder / key / _RECORD)

    def publish(self, draft: Path, description: PackageSet) -> None:
        record = {**asdict(description), "size_bytes": _seal(draft / "files")}
        whole = self._folder / description.key
        remove_tree(whole)  # what is left of a damaged one
        whole.mkdir()
        (draft / "files").rename(whole / "files")
        (whole / "files").chmod(0o555)
        (draft / _RECORD).write_text(json.dumps(record))
        (draft / _RECORD).rename(whole / _RECORD)

    async def hold(self, key: str, holds: contextlib.ExitStack) -> None:
        """Keep the set from being removed until `holds` closes."""
        if sys.platform != "win32":  # Windows has no shared locks.
            await _acquire(self._folder / f"{key}.using", holds, shared=True)

    async def lock_for_building(self, key: str, holds: contextlib.ExitStack, waiting: Callable[[], None]) -> None:
        await _acquire(self._folder / f"{key}.building", holds, shared=False, waiting=waiting)

    def remove(self, key: str) -> int | None:
        """The bytes freed, or None when a run is using it."""
        if (lock := try_lock(self._folder / f"{key}.using")) is None:
            return None
        try:
            (self._folder / key / _RECORD).unlink(missing_ok=True)
            return remove_tree(self._folder / key) + remove_tree(self._folder / f"{key}.draft")
        finally:
            os.close(lock)

    def prune(self) -> int:
        """Remove every set that is not in use, the science libraries aside, and return the bytes freed."""
        kept = {each.key for each in self.list() if each.science}
        return sum(self.remove(key) or 0 for key in self._keys() - kept)

    def _keys(self) -> set[str]:
        names = (path.name.removesuffix(".draft") for path in self._folder.glob("*"))
        return {name for name in names if _KEY.fullmatch(name)}


async def _acquire(
    path: Path, holds: contextlib.ExitStack, *, shared: bool, waiting: Callable[[], None] | None = None
) -> None:
    while (descriptor := try_lock(path, shared=shared)) is None:
        if waiting:
            waiting()
            waiting = None
        await asyncio.sleep(0.05)
    holds.callback(os.close, descriptor)


def _seal(top: Path) -> int:
    """Make all below `top` readable by a container's user and writable by none, and return its size."""
    size_bytes = 0
    top.chmod(0o755)
    for folder, folders, files in os.walk(top):
        for name in (*folders, *files):
            status = os.lstat(path := os.path.join(folder, name))
            if not stat.S_ISLNK(status.st_mode):
                os.chmod(path, 0o555 if stat.S_ISDIR(status.st_mode) or status.st_mode & 0o100 else 0o444)
                size_bytes += status.st_size if stat.S_ISREG(status.st_mode) else 0
    return size_bytes
