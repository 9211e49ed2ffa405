"""Handing what steps installed from one copy of a project to the next."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from helse_desktop.base.text import format_size, printable
from helse_desktop.files.changed_files import mark_time
from helse_desktop.files.dependency_copies import DependencyCopies
from helse_desktop.files.installs import MAX_KEPT_BYTES, Installs
from helse_desktop.files.tree import Tree, User

_NOTE = "installed.json"


def take_installed(slot: Path, wanted: Mapping[str, str]) -> dict[str, str]:
    """Those of the `wanted` installs that the last run left in this slot. The note is used up, in case of a crash."""
    with contextlib.suppress(OSError, ValueError):
        note = (slot / _NOTE).read_bytes()
        (slot / _NOTE).unlink()
        return {folder: key for folder, key in json.loads(note).items() if wanted.get(folder) == key}
    return {}


class InstalledInCopy:
    """Installs are given by dependency folder, as keys of `Installs`."""

    def __init__(
        self, store: Installs, copy: Tree, dependencies: DependencyCopies, user: User | None, present: dict[str, str]
    ) -> None:
        self.present = present  # what the copy is known to hold; nothing, while a run may be writing
        self.size_bytes = 0
        self._store, self._copy, self._dependencies, self._user = store, copy, dependencies, user
        self._began_with: Mapping[str, str] = {}
        self._unseen: dict[str, str] = {}  # what this copy cannot hold, and hands on untouched
        self._since_ns = 0

    def lay(self, installs: Mapping[str, str], tick: Callable[[int], None]) -> list[str]:
        """Returns notices. Raises OSError."""
        notices, self._unseen, self.size_bytes = [], {}, 0
        present, self.present = self.present, {}
        for folder, key in installs.items():
            what = f"What earlier steps installed in {printable(folder)}"
            if (size_bytes := self._store.size_bytes(key)) is None:
                notices.append(f"{what} has been cleared from Helse's cache. Install it again.")
            elif not self._dependencies.can_hold(folder):
                self._unseen[folder] = key
                notices.append(f"{what} cannot be used at this level. Later steps at another level still get it.")
            else:
                if present.get(folder) != key or self._copy.status(folder) is None:
                    self._store.lay(key, self._copy, self._user, tick)
                self.present[folder] = key
                self.size_bytes += size_bytes
        self._note_the_time()
        return notices

    def begin_run(self) -> None:
        self._began_with, self.present = self.present or self._began_with, {}

    def save(self, new_folders: Iterable[str]) -> tuple[dict[str, str], list[str]]:
        """After a run. Returns the installs for the next step, and notices."""
        found, notices = {}, []
        for folder, all_written in self._dependencies.written(new_folders).items():
            written, what = all_written.without_caches(), f"What the run installed in {printable(folder)}"
            if written.size_bytes > MAX_KEPT_BYTES:
                notices.append(f"{what} is over {format_size(MAX_KEPT_BYTES)}, so later steps do not get it.")
            elif written.entries or written.removed:
                try:
                    found[folder] = self._store.save(
                        self._copy, written, self._began_with.get(folder, ""), self._since_ns
                    )
                except OSError as error:
                    notices.append(f"{what} could not be kept for later steps: {error.strerror}.")
        self.present, self._began_with = found, {}
        self._note_the_time()
        return found | self._unseen, notices

    def leave_note(self) -> None:
        """So that the next step on this copy need not lay them again."""
        if self.present:
            with contextlib.suppress(OSError):
                (self._copy.root.parent / _NOTE).write_text(json.dumps(self.present), encoding="ascii")

    def _note_the_time(self) -> None:
        self._since_ns = mark_time(self._copy.root.with_name("installs-clock")) if self.present else 0
