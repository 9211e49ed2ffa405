"""Deciding what an undo must write. Nothing here changes the project."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from helse_desktop.errors import ConflictError
from helse_desktop.files.change_set import ChangeSet, Entry, Ledger, is_exactly, is_folder, parents_of
from helse_desktop.files.draft import Draft
from helse_desktop.files.inheriting import restored
from helse_desktop.files.tree import Tree, is_unread
from helse_desktop.text import some_paths

# Given what stands at some paths now, the run that was applied over this one at each, where there is one.
LaterRuns = Callable[[Mapping[str, Entry | None]], dict[str, str]]


class UndoPlanner:
    def __init__(self, change_set: ChangeSet, ledger: Ledger, tree: Tree, later_runs: LaterRuns) -> None:
        self._set, self._ledger, self._later_runs = change_set, ledger, later_runs
        self._draft = Draft(tree, unread=(path for path, entry in ledger.written.items() if is_unread(entry)))
        self._wanted = {p: entry for p, entry in ledger.originals.items() if not is_exactly(ledger.written[p], entry)}

    def refusal(self) -> ConflictError | None:
        """Why the whole run cannot be undone just now. Its problem completes a sentence, after "because"."""
        draft, written = self._draft, self._ledger.written
        made = {path for path, entry in self._wanted.items() if entry is None and is_folder(written[path])}
        draft.targets = {path: entry for path, entry in self._wanted.items() if path not in made}
        draft.remove_folders_if_empty(made)
        paths = sorted(self._wanted.keys() - made)
        differing = {path: now for path in paths if (now := draft.now(path)) != written[path] and not is_folder(now)}
        if later := self._later_runs(differing) if differing else {}:
            run_id = later[min(later)]
            problem = f"run {run_id} has since changed {some_paths(sorted(p for p in later if later[p] == run_id))}."
            return ConflictError(problem, f"Undo that run first: `helse undo {run_id}`.", paths=later)
        if edited := [path for path in paths if self._was_edited(path)]:
            return ConflictError(
                f"you have since changed {some_paths(edited)}.", "Take your edits back first.", paths=edited
            )
        return None

    def plan(self, *, keep_edited: bool) -> tuple[Draft, Ledger]:
        """The ledger has what was left alone, so that it can still be undone."""
        draft, ledger, left = self._draft, self._ledger, set()
        while refusal := self.refusal():
            if not keep_edited:
                fix = f"{refusal.fix} Or undo only the other files (--keep-mine)."
                raise ConflictError(f"Nothing was undone, because {refusal.problem}", fix, paths=refusal.paths)
            left |= self._wanted.keys() & set(refusal.paths)
            self._wanted = {path: entry for path, entry in self._wanted.items() if path not in left}
        draft.add_parents({})
        moved_to = {entry.file: path for path, entry in ledger.written.items() if entry and entry.file}
        for path in self._wanted.keys() & draft.targets.keys():
            if original := draft.targets[path]:
                place = moved_to.get(original.file, path) if original.file else path
                draft.targets[path] = restored(original, ledger.written[place], draft.now(place))
        draft.find_others(self._set.related | ledger.written.keys())
        for path, (before, after) in ledger.folder_dates.items():
            if draft.tree.date_of(path) in (after, None):
                draft.folder_dates[path] = before
        left |= {folder for path in left for folder in parents_of(path) if ledger.originals.get(folder, True) is None}
        return draft, Ledger(
            originals={p: ledger.originals[p] for p in left}, written={p: ledger.written[p] for p in left}
        )

    def _was_edited(self, path: str) -> bool:
        draft, written = self._draft, self._ledger.written[path]
        now, original = draft.now(path), draft.targets[path]
        if original is not None and draft.obstacle_above(path):
            return True
        if is_folder(now):
            return not is_folder(original) and not (is_folder(written) and draft.empty_out(path))
        return now not in (written, original)
