"""The metadata that an apply or an undo gives each file: what it has in the project, with what the run did to that."""

from __future__ import annotations

import os
import posixpath
import stat
import time
from collections.abc import Mapping
from dataclasses import dataclass

from helse_desktop.files.change_set import (
    NO_METADATA,
    ChangeSet,
    Entry,
    FileChange,
    Ledger,
    Metadata,
    folders_above,
    is_exactly,
    is_file,
    is_folder,
)
from helse_desktop.files.draft import Draft
from helse_desktop.files.metadata import merge_attributes, users_own

_LAST = 1 << 63
_DATES_SPAN_NS = 10_000_000
_LEAST_STEP_NS = 1000


@dataclass(frozen=True)
class Inheritance:
    change_set: ChangeSet
    ledger: Ledger
    draft: Draft

    def settle(self, changes: Mapping[str, FileChange]) -> None:
        """Give the draft's targets their metadata. `changes` are those being applied, by path."""
        draft, order = self.draft, {}
        for path, target in sorted(draft.targets.items()):
            if target is None:
                continue
            if path in changes and is_file(target) and self._was_done_by_hand(changes[path], target):
                draft.targets[path] = draft.now(path)
                continue
            draft.targets[path] = settled = self._inherit(path, target, changes.get(path))
            if settled.metadata.mtime_ns is None and not is_folder(target):
                order[path] = target.metadata.mtime_ns or _LAST
        self._share_files()
        self._date_in_order(order)
        for folder in folders_above(draft.targets) & self.change_set.folders_after.keys():
            date = self.change_set.folders_after[folder].metadata
            if date.mtime_ns is not None and not date.is_written and folder in self.ledger.written:
                draft.folder_dates[folder] = date.mtime_ns  # An earlier apply dated it, and this one adds to it.

    def _was_done_by_hand(self, change: FileChange, target: Entry) -> bool:
        is_untouched_by_us = change.path not in self.ledger.written
        return is_untouched_by_us and self.draft.now(change.path) == target != self.change_set.before.get(change.path)

    def _mine(self, path: str) -> Entry | None:
        """What the project had at `path`, apart from earlier applies of this run."""
        now, written = self.draft.now(path), self.ledger.written
        return self.ledger.originals[path] if path in written and written[path] == now else now

    def _inherit(self, path: str, target: Entry, change: FileChange | None) -> Entry:
        """The result has no date if it is to be dated now."""
        run = target.metadata
        source = run.origin or (change.source if change else path)
        if (mine := self._mine(source)) is None or mine.kind is not target.kind:
            mine = None
        has = mine.metadata if mine else NO_METADATA
        is_unedited = mine is not None and mine.content == target.content
        staged = self.change_set.before.get(source)
        base = staged.metadata if staged and mine else run if mine and run.origin else NO_METADATA
        if run == NO_METADATA:  # some hunks, or a change from before metadata was recorded
            base, run = run, Metadata(origin=source, is_written=not is_unedited)
        mtime_ns = None if run.is_written else run.mtime_ns
        if is_file(target) and is_unedited and not run.is_written and run.mtime_ns == base.mtime_ns:
            mtime_ns = has.mtime_ns
        attributes = merge_attributes(users_own(base.attributes), users_own(run.attributes), has.attributes)
        only_moves = mine == target and (mtime_ns, attributes) == (has.mtime_ns, has.attributes)
        is_same_file = is_unedited and bool(run.origin) and (only_moves or _may_alter(has))
        keeps_privileges = is_same_file and mine is not None and mine.mode == target.mode
        if not keeps_privileges:
            attributes = tuple(pair for pair in attributes if pair[0] != "security.capability")
        identity = has.identity if is_same_file else _label(target)
        metadata = Metadata(mtime_ns, attributes, identity, has.owner, has.special_bits if keeps_privileges else 0)
        if not is_folder(target):
            return Entry(target.kind, target.mode, target.size, target.content, metadata)
        # A run cannot see these bits. A new folder takes setgid from its parent, as it would from `mkdir`.
        inherited = mine.mode & 0o7000 if mine else self._mode_of(posixpath.dirname(path)) & stat.S_ISGID
        return Entry.folder(target.mode | inherited, metadata._replace(special_bits=0))

    def _mode_of(self, folder: str) -> int:
        if not folder:
            return self.draft.tree.root.stat().st_mode
        return entry.mode if (entry := self.draft.then(folder)) else 0

    def _share_files(self) -> None:
        """Find the files that stay and get a further name. None of those may be altered through that name."""
        draft, after = self.draft, self.change_set.after
        labels = {path: _label(entry) for path, entry in after.items()}
        draft.find_others(self.change_set.related | self.ledger.written.keys())
        holders = {entry.file: path for path, entry in draft.others.items()}
        # The names of one file can be applied one at a time.
        applied = {
            labels[p]: p for p, e in self.ledger.written.items() if e and labels.get(p) and p not in draft.targets
        }
        for path, target in list(draft.targets.items()):
            if (
                target is None
                or not is_file(target)
                or not (label := labels.get(path))
                or target.content != after[path].content
            ):
                continue
            twin = applied.get(label, "")
            if twin and (now := draft.now(twin)) and now == target:
                draft.targets[path] = draft.others[twin] = now
            elif holder := holders.get(target.file):
                becomes_another = is_file(after.get(holder)) and labels[holder] != label
                if becomes_another or target.metadata.mtime_ns is None or not is_exactly(draft.others[holder], target):
                    draft.targets[path] = target.having(identity=label)

    def _date_in_order(self, order: dict[str, int]) -> None:
        """`order` has the time at which the run wrote each. Tools such as make go by which of two files is newer."""
        draft, first = self.draft, min(order.values(), default=_LAST)
        for path, written in self.ledger.written.items():  # applied earlier, though the run wrote it later
            run = self.change_set.after[path].metadata if path in self.change_set.after else NO_METADATA
            is_later = run.is_written and (run.mtime_ns or 0) >= first
            if is_later and is_file(written) and path not in draft.targets and draft.now(path) == written:
                draft.targets[path], order[path] = draft.now(path), run.mtime_ns or 0
                draft.others.pop(path, None)
        moments, start = sorted(set(order.values())), time.time_ns()
        step = max(_LEAST_STEP_NS, _DATES_SPAN_NS // max(len(moments), 10))
        dates = {moment: start + number * step for number, moment in enumerate(moments)}
        shared = {entry.file for entry in draft.others.values()}
        for path, moment in order.items():
            if (target := draft.targets[path]) and target.file not in shared:
                draft.targets[path] = target.having(mtime_ns=dates[moment])
        draft.newest_ns = max(dates.values(), default=0)


def _label(after: Entry) -> str:
    """The identity of a file that the run made, which no file in the project has."""
    return after.metadata.identity and f"run:{after.metadata.identity}"


def _may_alter(metadata: Metadata) -> bool:
    return not hasattr(os, "geteuid") or metadata.owner is None or os.geteuid() in (0, metadata.owner[0])


def restored(original: Entry, written: Entry | None, now: Entry | None) -> Entry:
    """What an undo puts back. Attributes that the person has set since the apply stay."""
    if written is None or now is None or now.kind is not original.kind:
        return original
    if original.metadata == NO_METADATA:  # stored before metadata was recorded
        return original.having(attributes=now.metadata.attributes, owner=now.metadata.owner)
    since = users_own(written.metadata.attributes), users_own(now.metadata.attributes)
    result = original.having(attributes=merge_attributes(*since, original.metadata.attributes))
    return result.having(mtime_ns=None) if is_folder(now) else result  # The ledger's `folder_dates` date a folder.
