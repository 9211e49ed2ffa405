"""Deciding what an undo must write. Nothing here changes the project."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from helse_desktop.base.errors import ConflictError
from helse_desktop.base.text import some_paths
from helse_desktop.files import databases
from helse_desktop.files.change_set import (
    ChangeSet,
    Entry,
    Ledger,
    is_alike,
    is_exactly,
    is_file,
    is_folder,
    parents_of,
)
from helse_desktop.files.draft import Draft
from helse_desktop.files.in_use import programs_using
from helse_desktop.files.inheriting import restored
from helse_desktop.files.tree import Tree, is_unread

# Given what stands at some paths now, the run that was applied over this one at each, where there is one.
LaterRuns = Callable[[Mapping[str, Entry | None]], dict[str, str]]


class UndoPlanner:
    def __init__(self, change_set: ChangeSet, ledger: Ledger, tree: Tree, later_runs: LaterRuns) -> None:
        self._set, self._ledger, self._later_runs = change_set, ledger, later_runs
        self._draft = Draft(tree, unread=(path for path, entry in ledger.written.items() if is_unread(entry)))
        self._wanted = {p: entry for p, entry in ledger.originals.items() if not is_exactly(ledger.written[p], entry)}
        files = {path for path, entry in self._wanted.items() if is_file(entry) or is_file(ledger.written[path])}
        mains = sorted(set(map(databases.main_file, files)))
        self._databases = {path for path in mains if path in change_set.databases or databases.is_database(tree, path)}
        staying = {entry.file for entry in self._wanted.values() if entry} - {None}
        rewritten = {path for path in files if (entry := ledger.written[path]) and entry.file not in staying}
        self._users = programs_using(tree, rewritten, self._databases)

    def refusal(self) -> ConflictError | None:
        """Why the whole run cannot be undone just now. Its problem completes a sentence, after "because"."""
        draft, written = self._draft, self._ledger.written
        made = {path for path, entry in self._wanted.items() if entry is None and is_folder(written[path])}
        draft.targets = {path: entry for path, entry in self._wanted.items() if path not in made}
        draft.remove_folders_if_empty(made)
        paths = sorted(self._wanted.keys() - made)
        if busy := [path for path in paths if self._unit(path) in self._users]:
            problem = f"{some_paths([self._unit(busy[0])])} is in use by {self._users[self._unit(busy[0])]}."
            return ConflictError(problem, "Close that program and undo again.", paths=busy)
        differing = {p: now for p in paths if not (is_alike(now := draft.now(p), written[p]) or is_folder(now))}
        if later := self._later_runs(differing) if differing else {}:
            run_id = later[min(later)]
            problem = f"run {run_id} has since changed {some_paths(sorted(p for p in later if later[p] == run_id))}."
            return ConflictError(problem, f"Undo that run first: `helse undo {run_id}`.", paths=later)
        edited = {path for path in paths if self._unit(path) not in self._databases and self._was_edited(path)}
        edited |= {
            database
            for database in self._databases.intersection(map(self._unit, paths))
            if self._database_was_edited(database)
        }
        if edited:
            return ConflictError(
                f"you have since changed {some_paths(sorted(edited))}.",
                "Take your edits back first.",
                paths=sorted(edited),
            )
        return None

    def plan(self, *, keep_edited: bool) -> tuple[Draft, Ledger]:
        """The ledger has what was left alone, so that it can still be undone."""
        draft, ledger, left = self._draft, self._ledger, set()
        while refusal := self.refusal():
            if not keep_edited:
                fix = f"{refusal.fix} Or undo only the other files (--keep-mine)."
                raise ConflictError(f"Nothing was undone, because {refusal.problem}", fix, paths=refusal.paths)
            units = set(map(self._unit, refusal.paths))
            left |= {path for path in self._wanted if self._unit(path) in units}
            self._wanted = {path: entry for path, entry in self._wanted.items() if path not in left}
        draft.add_parents({})
        moved_to = {entry.file: path for path, entry in ledger.written.items() if entry and entry.file}
        for path in self._wanted.keys() & draft.targets.keys():
            if original := draft.targets[path]:
                place = moved_to.get(original.file, path) if original.file else path
                draft.targets[path] = restored(original, ledger.written[place], draft.now(place))
        draft.find_others(self._set.related | ledger.written.keys())
        for path, (before, after) in ledger.folder_dates.items():
            if draft.tree.date_of(path) == after or (path and not is_folder(draft.now(path))):
                draft.folder_dates[path] = before
        left |= {folder for path in left for folder in parents_of(path) if ledger.originals.get(folder, True) is None}
        return draft, Ledger(
            originals={p: ledger.originals[p] for p in left}, written={p: ledger.written[p] for p in left}
        )

    def _unit(self, path: str) -> str:
        """The database that `path` is part of, or else itself."""
        return main if (main := databases.main_file(path)) in self._databases else path

    def _database_was_edited(self, database: str) -> bool:
        """Its index does not count, nor does an empty log."""
        draft, written = self._draft, self._ledger.written
        beside = {path: draft.now(path) for path in (database + databases.LOG, database + databases.JOURNAL)}
        for path, now in beside.items():
            if now != written.get(path) and any(entry and entry.size for entry in (now, written.get(path))):
                return True
        if database in draft.targets:
            return self._was_edited(database)
        return database in written and draft.now(database) != written[database]

    def _was_edited(self, path: str) -> bool:
        draft, written = self._draft, self._ledger.written[path]
        now, original = draft.now(path), draft.targets[path]
        if original is not None and draft.obstacle_above(path):
            return True
        if is_folder(now):
            return not is_folder(original) and not (is_folder(written) and draft.empty_out(path))
        return now not in (written, original)
