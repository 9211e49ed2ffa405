"""The project as it is on disk, and as it will be after an apply or an undo."""

from __future__ import annotations

import contextlib
import posixpath
import time
from collections.abc import Iterable, Mapping, Sequence

from helse_desktop.files.change_set import Entry, Ledger, folders_above, is_exactly, is_file, is_folder, parents_of
from helse_desktop.files.exclusions import BYTECODE_FOLDER
from helse_desktop.files.transaction import Step
from helse_desktop.files.tree import Tree

_CLOCK_TICK_NS = 11_000_000  # File times lag the clock by up to this much.

Targets = dict[str, Entry | None]


class Draft:
    def __init__(self, tree: Tree, unread: Iterable[str] = ()) -> None:
        self.tree = tree
        self.targets: Targets = {}
        self.others: dict[str, Entry] = {}  # files that stay, and have another name that changes
        self.folder_dates: dict[str, int] = {}  # to set once all else is written
        self.newest_ns = 0  # the latest date that was made up for a written file
        self._unread = set(unread)
        self._disk: Targets = {}

    def now(self, path: str) -> Entry | None:
        if path not in self._disk:
            self._disk[path] = self.tree.entry(path, read=path not in self._unread)
        return self._disk[path]

    def then(self, path: str) -> Entry | None:
        return self.targets[path] if path in self.targets else self.now(path)

    def empty_out(self, folder: str) -> bool:
        """Whether nothing will be left in `folder`. Python's bytecode does not count, and is set to go too."""
        left = [path for name in self.tree.names(folder) if self.targets.get(path := f"{folder}/{name}", True)]
        if left == [cache := f"{folder}/{BYTECODE_FOLDER}"] and is_folder(self.now(cache)):
            compiled = [f"{cache}/{name}" for name in self.tree.names(cache)]
            if all(path.endswith(".pyc") and is_file(self.now(path)) for path in compiled):
                self.targets |= dict.fromkeys([cache, *compiled])
                return True
        return not left

    def remove_folders_if_empty(self, folders: Iterable[str]) -> None:
        needed = folders_above(path for path, entry in self.targets.items() if entry)
        for folder in sorted(folders, key=len, reverse=True):
            if folder not in needed and is_folder(self.then(folder)) and is_folder(self.now(folder)):  # noqa: SIM102
                if self.empty_out(folder):
                    self.targets[folder] = None

    def obstacle_above(self, path: str) -> str | None:
        for parent in parents_of(path):
            if (entry := self.then(parent)) and not is_folder(entry):
                return parent
        return None

    def add_parents(self, folders: Mapping[str, Entry]) -> None:
        for parent in sorted(folders_above(path for path, entry in self.targets.items() if entry)):
            if self.then(parent) is None:
                self.targets[parent] = folders.get(parent, Entry.folder(0o755))

    def find_others(self, candidates: Iterable[str]) -> None:
        """Note which of the candidates stay, and are another name of a file on either side of a step."""
        changing = {path for path, new in self.targets.items() if not is_exactly(self.now(path), new)}
        if not (staying := set(candidates) - changing):
            return
        sides = (entry for path in changing for entry in (self.now(path), self.targets[path]))
        files = {entry.file for entry in sides if entry and entry.file}
        inodes = {identity.partition(":")[0] for identity, _ in files}
        for path in sorted(staying) if files else ():
            status = self.tree.status(path)
            if status and str(status.st_ino) in inodes and (now := self.now(path)) and now.file in files:
                self.others[path] = now

    def steps(self) -> list[Step]:
        return [
            Step(path, self.now(path), new) for path, new in self.targets.items() if not is_exactly(self.now(path), new)
        ]

    def dates_of_folders(self, steps: Sequence[Step]) -> dict[str, int]:
        """The present dates of the folders that the steps will disturb."""
        folders = {"", *folders_above(step.path for step in steps)}
        folders |= {step.path for step in steps if is_folder(step.old)}
        return {path: date for path in folders if (date := self.tree.date_of(path)) is not None}

    def finish(self, steps: Sequence[Step], dates_before: Mapping[str, int], ledger: Ledger) -> None:
        """Once the steps are done: date the folders, and note in the ledger how to date them back."""
        # As when a file is edited in place, a folder whose names stay the same keeps its date.
        changed = {posixpath.dirname(step.path) for step in steps if not (step.old and step.new)}
        changed |= {step.path for step in steps}
        kept = {path: date for path, date in dates_before.items() if path not in changed}
        for path, date in (kept | self.folder_dates).items():
            with contextlib.suppress(OSError):  # It is gone, or someone else's.
                if not path or is_folder(self.then(path)):
                    self.tree.set_date(path, date)
        for path, before in dates_before.items() if ledger.written else ():
            first, last = ledger.folder_dates.get(path, (before, before))
            ledger.folder_dates[path] = first if last == before else before, self.tree.date_of(path) or 0
        # Whatever is written next, by anyone, must be dated later than what we wrote.
        time.sleep(max(0, self.newest_ns + _CLOCK_TICK_NS - time.time_ns()) / 1e9)
