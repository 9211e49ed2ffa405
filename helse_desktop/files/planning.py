"""Deciding what an apply must write. Nothing here changes the project."""

from __future__ import annotations

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import count, some_paths
from helse_desktop.files import databases
from helse_desktop.files.change_set import (
    ChangeSet,
    Entry,
    EntryKind,
    FileChange,
    Ledger,
    Metadata,
    Outcome,
    is_file,
    is_folder,
    parents_of,
)
from helse_desktop.files.draft import Draft, Targets
from helse_desktop.files.in_use import programs_using
from helse_desktop.files.inheriting import Inheritance
from helse_desktop.files.line_diff import diff_of
from helse_desktop.files.merging import FileMerge, Picks
from helse_desktop.files.moved_since import MovedSince
from helse_desktop.files.selection import Resolution, Selection
from helse_desktop.files.text_merge import CannotMergeError
from helse_desktop.files.tree import Tree, is_unread
from helse_desktop.store.blobs import Blobs


@dataclass(frozen=True)
class Conflict:
    name: str  # the change's
    path: str  # where the project differs
    reason: str
    can_overwrite: bool = True  # false when a folder with files in it, or something above the path, is in the way
    is_in_use: bool = False  # it ends when a program closes the file
    may_merge: bool = False  # both versions are files. Whether their contents can be merged is not known yet


class ApplyPlanner:
    def __init__(self, change_set: ChangeSet, ledger: Ledger, tree: Tree, blobs: Blobs) -> None:
        self._set, self._blobs = change_set, blobs
        self._ledger = ledger
        self._begun = set(ledger.hunks)
        self._vacated: set[str] = set()
        self._merges: dict[str, FileMerge] = {}
        self._moved = MovedSince(change_set, tree)
        self._followed: dict[str, str] = {}  # by the change's name: where a merge found that its file has moved
        self._draft = Draft(tree)

    @cached_property
    def _databases(self) -> dict[str, list[str]]:
        """Each SQLite database that the changes touch, with the names of those changes."""
        candidates = defaultdict(list)
        for change in self._set.changes:
            for path in {change.path, change.source} if is_file(change.before) or is_file(change.after) else ():
                candidates[databases.main_file(path)].append(change.name)
        return {
            path: names
            for path, names in candidates.items()
            if path in self._set.databases
            or databases.is_database(self._draft.tree, path)
            or self._becomes_database(path)
        }

    def _becomes_database(self, path: str) -> bool:
        entry = self._set.after.get(path)
        if not (entry and is_file(entry) and databases.has_size_of_one(entry.size) and self._blobs.has(entry.content)):
            return False
        return self._blobs.read_start(entry.content, len(databases.HEADER)) == databases.HEADER

    @cached_property
    def _users(self) -> dict[str, str]:
        """A file that only moves is still the one that its program is writing, so that does no harm."""
        rewritten = {c.source for c in self._set.changes if is_file(c.before) and not c.has_same_content}
        return programs_using(self._draft.tree, rewritten, self._databases)

    def conflicts(self) -> list[Conflict]:
        """What would stand in the way of applying all that is left."""
        waiting = [change for change in self._set.changes if change.name not in self._ledger.settled]
        return self._lay_out({change.name: change.after for change in waiting})

    def plan(self, selection: Selection) -> Draft:
        """Also brings the ledger up to date, as it must be stored once the steps are done."""
        ledger, draft = self._ledger, self._draft
        chosen = {n: hunks for n, hunks in selection.choose(self._set).items() if n not in ledger.settled}
        resolutions = dict(selection.resolutions)
        for names in self._databases.values():  # What is chosen for one file of a database holds for all.
            if not chosen.keys().isdisjoint(names):
                chosen |= {name: None for name in names if name not in ledger.settled and name not in chosen}
            if named := resolutions.keys() & names:
                resolutions |= dict.fromkeys(names, resolutions[min(named)])
        results = {name: self._result(self._set.by_name[name], hunks) for name, hunks in chosen.items()}
        copies, overwritten = {}, set()
        while conflicts := [c for c in self._lay_out(results) if not (c.can_overwrite and c.name in overwritten)]:
            self._require_companions(conflicts, chosen)
            choices = {c: resolutions.get(c.name, selection.on_conflict) for c in conflicts}
            to_merge = [conflict for conflict, how in choices.items() if how is Resolution.MERGE]
            unmerged = self._merge(to_merge, results, selection.picks)
            if len(unmerged) < len(to_merge):
                continue  # Other conflicts may have hung on those.
            if unsettled := unmerged + [
                c for c, how in choices.items() if not how or (how is Resolution.USE_RUN and not c.can_overwrite)
            ]:
                raise _refusal(unsettled)
            for conflict, how in choices.items():
                if how is Resolution.USE_RUN:
                    overwritten.add(conflict.name)
                    continue
                result = results.pop(conflict.name)
                ledger.hunks.pop(conflict.name, None)
                ledger.settled[conflict.name] = Outcome.KEPT_MINE
                if how is Resolution.SAVE_COPY and result is not None and not is_folder(result):
                    copies[conflict.name] = result
        for name, result in sorted(copies.items()):
            ledger.settled[name] = Outcome.SAVED_COPY
            draft.targets[ledger.copies.setdefault(name, self._free_name(name))] = result
        for name, result in results.items():
            ledger.merged.pop(name, None)
            if name in self._merges:
                ledger.merged[name] = self._merges[name].run
            if ledger.merged.get(name, result) == self._set.by_name[name].after:
                ledger.hunks.pop(name, None)
                ledger.settled[name] = Outcome.APPLIED
        draft.add_parents({**self._set.folders_before, **self._set.folders_after})
        changes = {self._place_of(name): self._set.by_name[name] for name in results}
        Inheritance(self._set, ledger, draft).settle(changes)
        for path, entry in draft.targets.items():
            # What the person wrote over an earlier apply is what an undo must bring back.
            if path not in ledger.written or ledger.written[path] != draft.now(path):
                ledger.originals[path] = draft.now(path)
            ledger.written[path] = entry
        return draft

    def merge_of(self, name: str, result: Entry | None) -> FileMerge:
        change, draft = self._set.by_name[name], self._draft
        if any(name in names for names in self._databases.values()):
            raise CannotMergeError("A database cannot be merged")
        source = change.source if self._moves(change) else change.path
        path = source if draft.now(source) else change.path  # The person may have renamed it just as the run did.
        if moved := self._moved_to(change):
            if result != change.after:
                raise CannotMergeError(f"You moved it to {some_paths([moved])}, so it can only be merged as a whole")
            path = moved
        base = self._expected(change, source) if change.before or not self._moves(change) else None
        return FileMerge.of(path, base, draft.now(path), result, draft.tree, self._blobs)

    def _merge(self, conflicts: list[Conflict], results: Targets, picks: Mapping[str, Picks]) -> list[Conflict]:
        """Put each merged file among the results. Returns the conflicts that stay, each with its reason."""
        left = []
        for conflict in conflicts:
            name = conflict.name
            if name in self._merges or conflict.is_in_use or not conflict.can_overwrite:
                left.append(replace(conflict, may_merge=False))
                continue
            try:
                merge = self.merge_of(name, results[name])
                if not conflict.may_merge:
                    raise CannotMergeError(conflict.reason)
                results[name], self._merges[name] = merge.result(picks.get(name), self._blobs), merge
                if merge.path not in (self._set.by_name[name].source, self._set.by_name[name].path):
                    self._followed[name] = merge.path
            except CannotMergeError as error:
                left.append(replace(conflict, reason=str(error), may_merge=False))
        return left

    def _moved_to(self, change: FileChange) -> str:
        is_gone = self._draft.now(change.path) is None and change.path not in self._ledger.written
        return self._moved.place_of(change) if is_gone and change.before else ""

    def _place_of(self, name: str) -> str:
        return self._followed.get(name) or self._set.by_name[name].path

    def _expected(self, change: FileChange, path: str) -> Entry | None:
        """What `path` holds unless the person has edited it. Their edits in an earlier merge still count as such."""
        if path == change.path and change.name in self._ledger.merged:
            return self._ledger.merged[change.name]
        return self._ledger.written.get(path, self._set.before.get(path))

    def _may_merge(self, change: FileChange, path: str) -> bool:
        """`path` differs. A merge can settle that only if it is the one place where the person has the file."""
        source = change.source if self._moves(change) else change.path
        at_source, at_path = self._draft.now(source), self._draft.now(change.path)
        is_alone = path == source or at_source is None
        return is_alone and all(map(is_file, (at_source or at_path, change.after, change.before or change.after)))

    def _result(self, change: FileChange, hunks: frozenset[int] | None) -> Entry | None:
        """What the change's path should hold once these hunks are added to those already applied."""
        if is_unread(change.after):
            raise InputError(f"{some_paths([change.name])} was too large to keep.", "Run the script again to make it.")
        if hunks is None:
            return change.after
        if (diff := diff_of(change, self._blobs)) is None:
            raise InputError(f"{some_paths([change.name])} has no hunks to choose from.", "Apply the whole file.")
        every = set(range(1, len(diff.hunks) + 1))
        if unknown := hunks - every:
            problem = (
                f"{some_paths([change.name])} has {count(len(every), 'hunk')}, so there is no hunk {min(unknown)}."
            )
            raise InputError(problem, "`helse diff RUN --hunks` numbers them.")
        applied = hunks.union(self._ledger.hunks.get(change.name, ()))
        if applied == every or change.after is None:
            return change.after
        self._ledger.hunks[change.name] = sorted(applied)
        data = diff.with_hunks(applied)
        return replace(change.after, size=len(data), content=self._blobs.put([data]), metadata=Metadata())

    def _lay_out(self, results: Targets) -> list[Conflict]:
        """Set the draft's targets from each change's result, and return the conflicts."""
        draft, changes = self._draft, [self._set.by_name[name] for name in results]
        self._vacated = {c.source for c in changes if c.before and not is_folder(c.before) and self._moves(c)}
        draft.targets = dict.fromkeys(self._vacated)
        draft.targets |= {self._place_of(c.name): results[c.name] for c in changes if c.after}
        removed = self._set.folders_before.keys() - self._set.folders_after.keys()
        emptied = {path for c in changes for path in (*parents_of(c.source), c.source)} & removed
        draft.remove_folders_if_empty(emptied)
        conflicts = {change.name: conflict for change in changes if (conflict := self._conflict(change))}
        for change in changes:
            if user := self._users.get(change.source):
                conflicts.setdefault(
                    change.name, Conflict(change.name, change.path, f"It is in use by {user}", True, True)
                )
        shared: dict[str, Conflict] = {}
        for database, every_name in self._databases.items():
            if names := results.keys() & every_name:
                own = [conflict for name in sorted(names) if (conflict := conflicts.pop(name, None))]
                if conflict := self._database_conflict(database, own):
                    shared |= {name: replace(conflict, name=name, may_merge=False) for name in names}
        conflicts |= shared
        self._add_stranded(results, conflicts)
        return sorted(conflicts.values(), key=lambda conflict: conflict.name)

    def _add_stranded(self, results: Targets, conflicts: dict[str, Conflict]) -> None:
        """A file must not leave its old path when it may never reach its new one."""
        leaving = {arriving: name for name, arriving in self._set.moves.items() if name in results}
        stuck = [name for name in leaving if name in conflicts or self._ledger.settled.get(name) is Outcome.KEPT_MINE]
        while stuck:
            change = self._set.by_name[leaving.pop(arriving := stuck.pop())]
            if self._draft.now(change.source) == change.before:
                reason = f"The run moved what it holds to {some_paths([arriving])}, where your version is in the way"
                unit = self._databases.get(databases.main_file(change.source), [change.name])
                for name in (results.keys() & unit) - conflicts.keys():
                    conflicts[name] = Conflict(name, change.source, reason)
                    stuck += [name] * (name in leaving and name not in stuck)

    def _database_conflict(self, database: str, own: list[Conflict]) -> Conflict | None:
        """`own` are the conflicts of its single files. Also clears away the files of the project's version."""
        draft, files = self._draft, databases.files_of(database)
        if user := self._users.get(database):
            return Conflict("", database, f"The database is in use by {user}", False, True)
        strays = [path for path in files[1:] if path not in draft.targets and is_file(draft.now(path))]
        draft.targets |= dict.fromkeys(strays if database in draft.targets else ())
        if blocking := [conflict for conflict in own if not conflict.can_overwrite or conflict.path not in files]:
            return blocking[0]
        expected = {path: self._ledger.written.get(path, self._set.before.get(path)) for path in files}
        now = {path: draft.now(path) for path in files}
        journal = now[database + databases.JOURNAL]
        is_interrupted = journal is not None and journal.size and journal != expected[database + databases.JOURNAL]
        is_unedited = databases.holds_the_same(database, expected, now, self._set.databases.get(database, ""))
        has_new_log = any(entry.size for path in strays if not path.endswith(databases.INDEX) and (entry := now[path]))
        if is_interrupted or has_new_log or (own and not is_unedited):
            return own[0] if own else Conflict("", database, "The database was changed since the run")
        return None

    def _moves(self, change: FileChange) -> bool:
        """A rename happens with its first hunk. What stands at the old path afterwards is none of its business."""
        return change.name not in self._begun

    def _conflict(self, change: FileChange) -> Conflict | None:
        draft = self._draft
        if change.name in self._followed:
            return None
        if change.after is None and is_folder(change.before):
            return None  # A folder that has gained files simply stays.
        if change.after is not None and (obstacle := draft.obstacle_above(change.path)):
            return Conflict(change.name, obstacle, f"{some_paths([obstacle])} is not a folder in your project", False)
        if is_folder(change.after):
            # A file that makes way for it is another change, which answers for its own conflicts.
            if change.path in self._vacated or (now := draft.now(change.path)) is None or is_folder(now):
                return None
            return Conflict(change.name, change.path, "It is not a folder in your project", False)
        for path in dict.fromkeys([change.path, *([change.source] if self._moves(change) else [])]):
            now, target = draft.now(path), draft.targets.get(path)
            expected, merge = self._expected(change, path), self._merges.get(change.name)
            if (is_folder(now) and is_folder(target)) or (merge and merge.path == path):
                continue
            if is_folder(now) and not draft.empty_out(path):
                return Conflict(change.name, path, "It is a folder with other files in your project", False)
            if now is not None and now.kind is EntryKind.SPECIAL:
                return Conflict(change.name, path, "It is a pipe, socket or device in your project", False)
            if now not in (expected, target) and not (is_folder(expected) and (now is None or is_folder(now))):
                if now is None and (moved := self._moved_to(change)):
                    reason = f"It was moved to {some_paths([moved])} since the run"
                    return Conflict(change.name, path, reason, may_merge=True)
                reason = f"It was {'edited' if now else 'deleted'} since the run"
                reason = reason if expected else "Your project has a file here that the run never saw"
                return Conflict(change.name, path, reason, may_merge=self._may_merge(change, path))
        return None

    def _require_companions(self, conflicts: list[Conflict], chosen: Iterable[str]) -> None:
        """When a file and a folder swap places, the one cannot arrive unless the other is chosen to go."""
        others = [self._set.by_name[name] for name in self._set.by_name.keys() - chosen - self._ledger.settled.keys()]
        for conflict in conflicts:
            if conflict.can_overwrite:
                continue
            needed = sorted(c.name for c in others if c.before and (c.source + "/").startswith(conflict.path + "/"))
            if needed:
                problem = f"{some_paths([conflict.name])} cannot be applied without {some_paths(needed)}."
                raise InputError(problem, "Choose them together.")

    def _free_name(self, path: str) -> str:
        if (database := databases.main_file(path)) != path and database in self._ledger.copies.keys() & self._databases:
            return self._ledger.copies[database] + path.removeprefix(database)
        if obstacle := self._draft.obstacle_above(path):
            path = posixpath.join(posixpath.dirname(obstacle), posixpath.basename(path))
        folder, name = posixpath.split(path)
        stem, suffix = posixpath.splitext(name)
        labels = itertools.chain([".from-run"], (f".from-run-{number}" for number in itertools.count(2)))
        candidates = (posixpath.join(folder, stem[:50] + label + suffix[:10]) for label in labels)
        return next(
            c for c in candidates if not any(self._draft.then(p) or p in self._set.after for p in databases.files_of(c))
        )


def _refusal(conflicts: list[Conflict]) -> ConflictError:
    names = [conflict.name for conflict in conflicts]
    ways = "keep-mine, use-run or save-copy" if all(c.can_overwrite for c in conflicts) else "keep-mine or save-copy"
    ways = "merge, " * any(conflict.may_merge for conflict in conflicts) + ways
    first = "Close that program and apply again" if conflicts[0].is_in_use else "Apply other paths"
    return ConflictError(
        f"Nothing was written, because of a conflict in {some_paths(names)}. {conflicts[0].reason}.",
        f"{first}, or settle it with --on-conflict {ways}.",
        paths=names,
    )
