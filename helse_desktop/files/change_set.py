"""A run's changes in full, and how far their review has come."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from helse_desktop.model.changes import Change, ChangeKind, ReviewState


class EntryKind(StrEnum):
    FILE = "file"
    LINK = "link"
    FOLDER = "folder"
    SPECIAL = "special"  # a pipe, socket or device: seen on disk, never part of a change


Attributes = tuple[tuple[str, str], ...]  # extended attributes in order of name, with their values in base64


class Metadata(NamedTuple):
    """What a file has besides its bytes and its mode."""

    mtime_ns: int | None = None  # None where it is not known, or is to be left to the system
    attributes: Attributes = ()
    identity: str = ""  # the same for all the names of one file, and after a move
    owner: tuple[int, int] | None = None  # None for what a run made, which has only `user.` attributes
    special_bits: int = 0  # setuid, setgid and sticky
    # Only after a run:
    origin: str = ""  # the path that this very file had before it
    is_written: bool = False  # its date is that of the run's writing, so an apply gives it a new one


NO_METADATA = Metadata()


@dataclass(frozen=True, slots=True)
class Entry:
    """What stands at a path. Two are equal when they hold the same, whatever their metadata."""

    kind: EntryKind
    mode: int = 0
    size: int = 0
    content: str = ""  # a file's digest, or a link's target
    metadata: Metadata = field(default=NO_METADATA, compare=False)

    @classmethod
    def link(cls, target: str, metadata: Metadata = NO_METADATA) -> Entry:
        return cls(EntryKind.LINK, 0, len(os.fsencode(target)), target, metadata)

    @classmethod
    def folder(cls, mode: int, metadata: Metadata = NO_METADATA) -> Entry:
        return cls(EntryKind.FOLDER, mode, metadata=metadata)

    def having(self, **metadata: Any) -> Entry:
        return Entry(self.kind, self.mode, self.size, self.content, self.metadata._replace(**metadata))

    @property
    def file(self) -> tuple[str, str] | None:
        """Equal for entries that one file on disk can stand for without being written."""
        identity = self.metadata.identity
        return (identity, self.content) if identity and self.kind is EntryKind.FILE else None


def is_exactly(now: Entry | None, wanted: Entry | None) -> bool:
    """Whether they are equal, also in whatever `wanted` says of its metadata."""
    if now is None or wanted is None or now != wanted or wanted.metadata == NO_METADATA:
        return now == wanted
    has, wants = now.metadata, wanted.metadata
    return wants.mtime_ns in (None, has.mtime_ns) and wants.attributes == has.attributes and wanted.file == now.file


def is_alike(one: Entry | None, other: Entry | None) -> bool:
    """Whether they are equal, also in their dates and attributes."""
    return one == other and (one and one.metadata[:2]) == (other and other.metadata[:2])


def is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is EntryKind.FILE


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is EntryKind.FOLDER


def parents_of(path: str) -> Iterator[str]:
    """The folders that lead to `path`, outermost first."""
    end = path.find("/")
    while end > 0:
        yield path[:end]
        end = path.find("/", end + 1)


def folders_above(paths: Iterable[str]) -> set[str]:
    """All the `parents_of` many paths, most of which share them."""
    return {parent for folder in {path[: path.rfind("/") + 1] for path in paths} for parent in parents_of(folder)}


class MetadataChange(NamedTuple):
    """What a run did on purpose to a file's metadata."""

    date_ns: int | None = None  # the date that it set
    touched: bool = False  # it set the date to the present, and wrote nothing
    attributes: tuple[str, ...] = ()  # the names of those that it set or removed
    same_file_as: str = ""  # the path that it made this a hard link to, or moved an equal file here from


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    before: Entry | None
    after: Entry | None
    old_path: str | None = None
    held_back: str = ""  # why it is applied only when chosen by name
    secrets: tuple[str, ...] = ()  # the secrets whose values the new content holds
    metadata: MetadataChange = MetadataChange()  # noqa: RUF009
    ignored: bool = field(default=False, compare=False)  # by git

    @property
    def name(self) -> str:
        """Unique in its set. A folder's ends in `/`, since a file of the same name may have made way for it."""
        return self.path + "/" if is_folder(self.after or self.before) else self.path

    @property
    def source(self) -> str:
        """Where `before` stood."""
        return self.old_path or self.path

    @property
    def kind(self) -> ChangeKind:
        if self.old_path is not None:
            return ChangeKind.RENAMED
        if self.before is None:
            return ChangeKind.ADDED
        return ChangeKind.DELETED if self.after is None else ChangeKind.MODIFIED

    @property
    def has_same_content(self) -> bool:
        old, new = self.before, self.after
        return bool(old and new and (old.kind, old.size, old.content) == (new.kind, new.size, new.content))

    @property
    def dates(self) -> tuple[datetime | None, datetime | None]:
        """Before and after, if the run set the date. After a touch there is none yet: it will be that of the apply."""
        if self.metadata.date_ns is None and not self.metadata.touched:
            return None, None
        return _moment(self.before.metadata.mtime_ns if self.before else None), _moment(self.metadata.date_ns)

    @property
    def metadata_in_words(self) -> list[str]:
        """What the lines of a diff do not show. The names in it are the run's own text."""
        old, new = (date and f"{date.astimezone():%Y-%m-%d %H:%M:%S}" for date in self.dates)
        words = [f"date {old} to {new or 'now'}"] if old else [f"dated {new}"] if new else []
        if names := self.metadata.attributes:
            words.append(f"attribute{'s' * (len(names) > 1)} {', '.join(names)}")
        return words + ([f"the same file as {self.metadata.same_file_as}"] if self.metadata.same_file_as else [])

    def summary(self) -> Change:
        return Change(self.name, self.kind, self.old_path, bool(self.held_back), self.ignored)


def in_review_order(changes: Iterable[FileChange]) -> list[FileChange]:
    """What git ignores comes last."""
    return sorted(changes, key=lambda change: change.ignored)


def _moment(time_ns: int | None) -> datetime | None:
    if time_ns is None:
        return None
    # Some disks take dates that no calendar has.
    microseconds = max(-(6 * 10**16), min(time_ns // 1000, 25 * 10**16))
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)


@dataclass(frozen=True)
class ChangeSet:
    """`changes` lists a folder only when no other change implies it. The two mappings hold every changed folder."""

    project: str | None
    changes: tuple[FileChange, ...]
    folders_before: Mapping[str, Entry] = field(default_factory=dict)
    folders_after: Mapping[str, Entry] = field(default_factory=dict)
    hard_links: tuple[str, ...] = ()  # every name that the changed files had, where they had several
    folder_dates: Mapping[str, tuple[int, int]] = field(default_factory=dict, compare=False)  # around a live run
    awaited: tuple[str, ...] = ()  # the held-back changes that its deletions wait for
    # The SQLite databases among the changes, each with the digest that folding in its log would have given it, or "".
    databases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def by_name(self) -> dict[str, FileChange]:
        return {change.name: change for change in self.changes}

    @cached_property
    def before(self) -> dict[str, Entry]:
        """What stood at each changed path before the run."""
        return {**self.folders_before, **{change.source: change.before for change in self.changes if change.before}}

    @cached_property
    def after(self) -> dict[str, Entry]:
        return {**self.folders_after, **{change.path: change.after for change in self.changes if change.after}}

    @cached_property
    def moves(self) -> dict[str, str]:
        """The moves that are two changes, as when a file replaces another or a new one takes its place.

        By the name of the change that takes the file away, the name of the one that brings it.
        """
        arrivals = {c.after.metadata.origin: c.name for c in self.changes if c.after and is_file(c.after)}
        return {
            c.name: arrivals[c.source]
            for c in self.changes
            if c.before and c.before.size and c.source in arrivals and not c.has_same_content
            if not (c.after and c.after.metadata.origin == c.source)
        }

    @cached_property
    def related(self) -> set[str]:
        """Every path at which a changed file stood, under any of its names."""
        return {*self.before, *self.hard_links, *(entry.metadata.origin for entry in self.after.values())} - {""}


class Outcome(StrEnum):
    APPLIED = "applied"
    KEPT_MINE = "kept_mine"
    SAVED_COPY = "saved_copy"


@dataclass
class Ledger:
    """What has been done with a change set so far, and what it takes to undo that."""

    settled: dict[str, Outcome] = field(default_factory=dict)  # by the change's name
    hunks: dict[str, list[int]] = field(default_factory=dict)  # the applied hunks of changes that are not settled
    copies: dict[str, str] = field(default_factory=dict)  # where the run's version was saved
    originals: dict[str, Entry | None] = field(default_factory=dict)  # by path: what the first apply found
    written: dict[str, Entry | None] = field(default_factory=dict)  # by path: what the last apply left
    discarded: bool = False
    carried_to: str = ""  # the later run that took over what was pending
    in_workspace: bool = False
    without_project: bool = False
    folder_dates: dict[str, tuple[int, int]] = field(default_factory=dict)  # before and after; the project's is ""
    # By the change's name: the run's side of a merge. `written` then holds the person's edits too.
    merged: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def of_live_run(cls, change_set: ChangeSet) -> Ledger:
        paths = change_set.before.keys() | change_set.after.keys()
        return cls(
            settled=dict.fromkeys(change_set.by_name, Outcome.APPLIED),
            originals={path: change_set.before.get(path) for path in paths},
            written={path: change_set.after.get(path) for path in paths},
            folder_dates=dict(change_set.folder_dates),
        )

    def state(self, total_changes: int) -> ReviewState:
        if not total_changes:
            return ReviewState.NONE
        if self.in_workspace:
            return ReviewState.SAVED
        if self.without_project:
            return ReviewState.OUTPUTS
        closed = self.discarded or bool(self.carried_to) or len(self.settled) == total_changes
        if self.written or Outcome.APPLIED in self.settled.values():
            return ReviewState.APPLIED if closed else ReviewState.PARTLY_APPLIED
        if self.carried_to and not self.discarded:
            return ReviewState.CARRIED
        return ReviewState.DISCARDED if closed else ReviewState.PENDING
