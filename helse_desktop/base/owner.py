"""Which Helse process something belongs to, so that another can tell when it has been orphaned.

An owner holds a lock on a file for as long as it lives. The system drops the lock however the process ends,
and unlike a process id, a lock is never mistaken for a newer process.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from helse_desktop.base.locks import take_lock

_OWNER_ID = re.compile(r"[0-9a-f]{16}")


class Owner:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder
        # Another process may take a new file for an orphan's and remove it before we have locked it.
        while True:
            self.id = os.urandom(8).hex()
            self._descriptor = os.open(folder / self.id, os.O_CREAT | os.O_RDWR, 0o600)
            if _try_lock(self._descriptor) and (folder / self.id).exists():
                break
            os.close(self._descriptor)

    def is_alive(self, owner_id: str) -> bool:
        """Whether that owner, of the same home, still runs."""
        if owner_id == self.id:
            return True
        if not _OWNER_ID.fullmatch(owner_id):
            return False
        with self._if_dead(owner_id) as is_dead:
            return not is_dead

    def dead(self) -> list[str]:
        """The owners that ended without closing. Each is named until it is forgotten, whoever has looked meanwhile."""
        return [name for name in os.listdir(self._folder) if _OWNER_ID.fullmatch(name) and not self.is_alive(name)]

    def forget(self, owner_id: str) -> None:
        """For a dead owner that has been swept up after."""
        path = self._folder / owner_id
        with self._if_dead(owner_id) as is_dead, contextlib.suppress(OSError):
            if is_dead:
                path.unlink()  # Under the lock, since a new owner looks dead until it has taken its own.
        if is_dead and sys.platform == "win32":  # An open file cannot be removed there, so a living owner's is safe.
            with contextlib.suppress(OSError):
                path.unlink()

    @contextlib.contextmanager
    def _if_dead(self, owner_id: str) -> Iterator[bool]:
        try:
            descriptor = os.open(self._folder / owner_id, os.O_RDWR)
        except FileNotFoundError:
            yield True
            return
        try:
            # Shared, or two who look at the same moment would each take the other for the owner.
            yield _try_lock(descriptor, shared=True)
        finally:
            os.close(descriptor)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
            (self._folder / self.id).unlink(missing_ok=True)


def _try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        take_lock(descriptor, shared=shared)
    except OSError:
        return False
    return True
