"""What an earlier step has to lay over the project, so that the next one goes on from there."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.files.change_set import ChangeSet, Entry, EntryKind, Ledger, Metadata, is_file, parents_of
from helse_desktop.files.tree import Tree, is_plain_path
from helse_desktop.store.blobs import Blobs, digest_of


@dataclass(frozen=True)
class Layer:
    """Both mappings have the same paths. None stands for nothing at that path."""

    blobs: Blobs
    wanted: Mapping[str, Entry | None] = field(default_factory=dict)
    expected: Mapping[str, Entry | None] = field(default_factory=dict)  # in the project, unless it was edited since
    touched: frozenset[str] = frozenset()  # those that only got a new date
    secrets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by the digest of what holds them
    unstored: Mapping[str, bytes] = field(default_factory=dict)  # by digest: contents that are not among the blobs

    @classmethod
    def of(
        cls,
        change_set: ChangeSet,
        ledger: Ledger,
        blobs: Blobs,
        chosen: Mapping[str, frozenset[int] | None] | None = None,
    ) -> Layer:
        """All that is still pending, or just what is `chosen` of that: by name, some hunks or None for all."""
        wanted: dict[str, Entry | None] = {}
        unstored: dict[str, bytes] = {}
        left = [c for c in change_set.changes if c.name not in ledger.settled and (chosen is None or c.name in chosen)]
        # A rename happens with its first hunk, and what another change has put in its place stays.
        vacated = (change.source for change in left if change.before and change.name not in ledger.hunks)
        wanted |= dict.fromkeys(path for path in vacated if not ledger.written.get(path))
        for change in (change for change in left if change.after):
            wanted[change.path] = change.after
            if chosen and (hunks := chosen[change.name]) and change.after:
                from helse_desktop.files.line_diff import diff_of

                if diff := diff_of(change, blobs):
                    data = diff.with_hunks(hunks.union(ledger.hunks.get(change.name, ())))
                    wanted[change.path] = _holding(data, change.after, unstored)
        folders = change_set.folders_before.keys() | change_set.folders_after.keys()
        for folder in folders & {parent for path in wanted for parent in parents_of(path)}:
            if folder in change_set.folders_after or folder not in wanted:
                wanted[folder] = change_set.folders_after.get(folder)
        applied = ledger.written | ledger.merged  # What a merge kept of the person's edits is still theirs.
        return cls(
            blobs,
            wanted,
            {path: applied.get(path, change_set.before.get(path)) for path in wanted},
            frozenset(change.path for change in left if change.metadata.touched),
            {change.after.content: change.secrets for change in left if change.secrets and change.after},
            unstored,
        )

    def with_edits(self, edits: Mapping[str, bytes | None], project: Tree | None) -> Layer:
        """With these files written on top, or removed where the value is None."""
        wanted, unstored = dict(self.wanted), dict(self.unstored)
        for path, data in edits.items():
            if not is_plain_path(path):
                raise InputError(f"{printable(path)} is not a path inside the project.")
            earlier = wanted[path] if path in wanted else project.entry(path, read=False) if project else None
            wanted[path] = None if data is None else _holding(data, earlier, unstored)
        return replace(self, wanted=wanted, unstored=unstored)

    def chunks(self, entry: Entry) -> Iterable[bytes]:
        return [self.unstored[entry.content]] if entry.content in self.unstored else self.blobs.chunks(entry.content)

    @cached_property
    def written_dates(self) -> frozenset[int]:
        """The dates that its files have only because a step wrote them then."""
        dates = (entry.metadata for entry in self.wanted.values() if entry)
        return frozenset(date.mtime_ns for date in dates if date.is_written and date.mtime_ns is not None)


def _holding(data: bytes, earlier: Entry | None, unstored: dict[str, bytes]) -> Entry:
    """A file with these bytes, as an edit in place of the `earlier` one leaves it."""
    unstored[digest := digest_of([data])] = data
    mode, metadata = (earlier.mode, earlier.metadata) if earlier and is_file(earlier) else (0o644, Metadata())
    attributes = tuple(pair for pair in metadata.attributes if pair[0].startswith("user."))
    written = Metadata(time.time_ns(), attributes, origin=metadata.origin, is_written=True)
    return Entry(EntryKind.FILE, mode, len(data), digest, written)
