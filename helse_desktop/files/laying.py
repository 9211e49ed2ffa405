"""Making a project's copy what a step left it. Files move and link as they did, so that the changes add up truly."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field

from helse_desktop.base.errors import ConflictError
from helse_desktop.base.text import some_paths
from helse_desktop.files import databases
from helse_desktop.files.change_set import Entry, EntryKind, Metadata, is_file, is_folder, parents_of
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.layer import Layer
from helse_desktop.files.metadata import write_attributes
from helse_desktop.files.tree import Tree, User, is_real_folder, is_unread, remove_tree
from helse_desktop.guest.archive import ATIME_LEAD_NS
from helse_desktop.store.blobs import write_chunks

_READY = "laying"  # beside the copy, where no box can reach it


@dataclass
class Laid:
    """What was laid on a copy, for whoever compares that copy with the project afterwards."""

    entries: dict[str, Entry | None] = field(default_factory=dict)
    # Where the project has been edited since: what the step found there, which stays the change's "before".
    bases: dict[str, Entry | None] = field(default_factory=dict)
    # What has been applied from under the run. If the run takes one of these back, that is a change.
    applied: dict[str, Entry | None] = field(default_factory=dict)
    written_dates: frozenset[int] = frozenset()
    installs: Mapping[str, str] = field(default_factory=dict)  # as in `StepRecord`
    secrets: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by the digest of what holds them

    @property
    def size_bytes(self) -> int:
        return sum(entry.size for entry in self.entries.values() if entry)

    def keep_only(self, paths: Container[str]) -> None:
        self.entries = {path: entry for path, entry in self.entries.items() if path in paths}
        self.bases = {path: base for path, base in self.bases.items() if path in paths}
        self.applied = {path: entry for path, entry in self.applied.items() if path in paths}

    @property
    def edited_since(self) -> list[str]:
        return sorted(path for path, base in self.bases.items() if not is_folder(base or self.entries[path]))


def lay(layer: Layer, kept: KeptCopy, user: User | None, tick: Callable[[int], None]) -> Laid:
    """The copy must be as it was staged. Raises OSError, and ConflictError when the project no longer has room."""
    laid = Laid(written_dates=layer.written_dates, secrets=dict(layer.secrets))
    for path, entry in layer.wanted.items():
        staged = kept.entry(path)
        expected = layer.expected.get(path, staged)
        if is_unread(entry) or (staged != expected and (staged == entry or (is_folder(staged) and is_folder(entry)))):
            continue  # The project has it already.
        laid.entries[path] = entry
        if staged != expected:
            laid.bases[path] = expected
    strays = dict.fromkeys(_newer_logs(layer, kept))
    laid.entries |= strays
    laid.bases |= strays
    if laid.entries:
        _Laying(layer, kept, user, laid.entries).carry_out(tick)
    return laid


def _newer_logs(layer: Layer, kept: KeptCopy) -> Iterator[str]:
    """SQLite would play a log that the project has gained into the step's version of its database."""
    for path, entry in layer.wanted.items():
        beside = [name for name in databases.files_of(path)[1:] if name in kept.source and name not in layer.wanted]
        has_log = any(kept.source[name][1] for name in beside if not name.endswith(databases.INDEX))
        if has_log and entry != kept.entry(path) and databases.is_database(kept.tree, path):
            yield from beside


class _Laying:
    def __init__(self, layer: Layer, kept: KeptCopy, user: User | None, entries: dict[str, Entry | None]) -> None:
        self._layer, self._kept, self._user, self._entries = layer, kept, user, entries
        self._copy, self._slot = kept.tree, Tree(kept.tree.root.parent)
        self._folders: set[str] = set()  # those that are known to be there

    def carry_out(self, tick: Callable[[int], None]) -> None:
        remove_tree(ready := self._slot.root / _READY)
        ready.mkdir(mode=0o700)
        try:
            files = self._prepare_files(tick)
            self._clear_the_way()
            for path, entry in sorted(self._entries.items()):
                if entry is not None:
                    self._place(path, entry, files.get(path))
            for path, entry in self._entries.items():
                if entry is not None and not is_file(entry):
                    date_ns = None if entry.metadata.is_written and is_folder(entry) else entry.metadata.mtime_ns
                    self._copy.set_metadata(path, entry.having(**Metadata(date_ns, entry.metadata[1])._asdict()))
        finally:
            remove_tree(ready)

    def _prepare_files(self, tick: Callable[[int], None]) -> dict[str, str]:
        """Before anything moves, get each file ready beside the copy. Returns where, by its path in the project."""
        by_identity: dict[object, str] = {}
        files, taken = {}, set[str]()
        for path, entry in self._entries.items():
            if entry is None or not is_file(entry):
                continue
            if (key := entry.file or path) not in by_identity:
                tick(0)
                by_identity[key] = f"{_READY}/{len(by_identity)}"
                self._prepare(path, entry, by_identity[key], taken)
            files[path] = by_identity[key]
        return files

    def _prepare(self, path: str, entry: Entry, name: str, taken: set[str]) -> None:
        origin, location = entry.metadata.origin, self._slot.root / name
        staged = None if origin in taken else self._kept.entry(origin)
        status = self._copy.status(origin) if is_file(staged) else None
        has_content = staged is not None and staged.content == entry.content
        # A file that keeps another name in the copy cannot be written in place.
        if status and (has_content or (status.st_nlink == 1 and origin in self._entries)):
            taken.add(origin)
            self._slot.make_hard_link(f"{self._copy.root.name}/{origin}", name)
            if not os.path.samestat(status, location.lstat()):
                raise OSError(0, "It changed meanwhile", origin)
            location.chmod(0o600)
            if not has_content:
                with location.open("wb") as file:
                    write_chunks(file, self._layer.chunks(entry))
        else:
            self._slot.create(name, self._layer.chunks(entry), 0o600, user=self._user)
        if entry.metadata.attributes or (staged and staged.metadata.attributes):
            with location.open("rb") as reader:
                write_attributes(reader.fileno(), entry.metadata.attributes, exactly=False)
        location.chmod(entry.mode)
        mtime_ns = time.time_ns() if entry.metadata.mtime_ns is None else entry.metadata.mtime_ns
        os.utime(location, ns=(mtime_ns if path in self._layer.touched else time.time_ns() + ATIME_LEAD_NS, mtime_ns))

    def _clear_the_way(self) -> None:
        for path, entry in sorted(self._entries.items(), reverse=True):  # What a folder holds comes before it.
            if (status := self._copy.status(path)) is None:
                continue
            if not is_real_folder(status):
                self._copy.unlink(path)
            elif not is_folder(entry):
                with contextlib.suppress(OSError):  # A folder that has gained files stays.
                    self._copy.remove_empty_folder(path)

    def _place(self, path: str, entry: Entry, file: str | None) -> None:
        for folder in (folder for folder in parents_of(path) if folder not in self._folders):
            self._folders.add(folder)
            if (status := self._copy.status(folder)) is None:
                self._copy.make_folder(folder, 0o755, user=self._user)
            elif not is_real_folder(status):
                raise _in_the_way(folder)
        if self._copy.status(path):
            if not is_folder(entry):
                raise _in_the_way(path)
        elif file:
            self._slot.make_hard_link(file, f"{self._copy.root.name}/{path}")
        elif entry.kind is EntryKind.LINK:
            self._copy.make_link(path, entry.content, user=self._user)
        else:
            self._copy.make_folder(path, 0o700, user=self._user)


def _in_the_way(path: str) -> ConflictError:
    return ConflictError(
        f"The step's changes no longer fit your project: {some_paths([path])} is a folder in one and not in the other.",
        "Move your version away, or apply or discard the step first.",
        paths=[path],
    )
