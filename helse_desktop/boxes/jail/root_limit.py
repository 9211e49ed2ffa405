"""The process limit of a jail that root starts. The kernel exempts root from RLIMIT_NPROC, so it takes a cgroup."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path

from helse_desktop.base.owner import Owner

_CGROUPS = Path("/sys/fs/cgroup")


class RootLimit:
    def __init__(self, prefix: str, owner: Owner) -> None:
        self._prefix = prefix
        self._owner = owner
        self._is_root = sys.platform == "linux" and os.geteuid() == 0
        self._parent = _pids_hierarchy() if self._is_root else None

    @property
    def is_missing(self) -> bool:
        return self._is_root and self._parent is None

    @property
    def is_used(self) -> bool:
        return self._parent is not None

    def make(self, tasks: int) -> Path | None:
        if self._parent is None:
            return None
        group = self._parent / f"{self._prefix}{self._owner.id}-{os.urandom(4).hex()}"
        group.mkdir()
        (group / "pids.max").write_text(str(min(tasks + 1, 1 << 22)))  # The jail tool is in it too.
        return group

    def sweep(self) -> None:
        for group in self._parent.glob(f"{self._prefix}*") if self._parent else ():
            if not self._owner.is_alive(group.name.removeprefix(self._prefix).partition("-")[0]):
                remove(group)


def joining(group: Path) -> list[str]:
    """What to put before a command so that it starts inside `group`."""
    members = group / "tasks" if (group / "tasks").exists() else group / "cgroup.procs"
    return ["/bin/sh", "-c", 'echo 0 > "$0" && exec "$@"', str(members)]


def remove(group: Path) -> None:
    for _ in range(100):  # Its last process may take a moment to leave it.
        with contextlib.suppress(OSError):
            group.rmdir()
        if not group.exists():
            return
        time.sleep(0.005)


def _pids_hierarchy() -> Path | None:
    if (_CGROUPS / "pids" / "tasks").exists():
        return _CGROUPS / "pids" if os.access(_CGROUPS / "pids", os.W_OK) else None
    with contextlib.suppress(OSError):
        if "pids" in (_CGROUPS / "cgroup.subtree_control").read_text().split() and os.access(_CGROUPS, os.W_OK):
            return _CGROUPS
    return None
