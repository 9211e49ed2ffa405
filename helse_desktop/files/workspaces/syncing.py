"""Keeping a workspace and its bucket in step. A save is always made here first, so the bucket can wait."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from helse_desktop.base.errors import ConflictError, HelseError
from helse_desktop.base.text import count, format_size, some_paths
from helse_desktop.base.threads import AbandonedError, abandon_if_set
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.records import read_record, write_record
from helse_desktop.files.workspaces.bucket import Bucket, OvertakenError
from helse_desktop.files.workspaces.journal import State
from helse_desktop.files.workspaces.manifest import FILE, Manifest, Row, delta_between, digests_of, overlay, row_of
from helse_desktop.files.workspaces.merging import merge
from helse_desktop.files.workspaces.remote import Head, Remote
from helse_desktop.files.workspaces.storages import Storage
from helse_desktop.files.workspaces.workspace import OpenWorkspace, Workspace

_ATTEMPTS = 5
_LINK = "bucket.json"


@dataclass
class BucketState:
    """What this machine last knew of the bucket's copy."""

    storage: Storage
    remote_id: str
    tag: str | None = None
    number: int = 0  # the save as of which `differing` holds
    differing: dict[str, Row | None] = field(default_factory=dict)  # what the bucket has, where we have otherwise
    sending: str = ""  # the stamp of a head that we sent, and may never hear the answer to
    sent: dict[str, Row | None] = field(default_factory=dict)  # the changes in that head

    @classmethod
    def read(cls, workspace: Workspace) -> BucketState | None:
        if (stored := read_record(workspace.place / _LINK)) is None:
            return None
        del stored["version"]
        rows = {name: {path: row_of(row) for path, row in stored[name].items()} for name in ("differing", "sent")}
        return cls(**{**stored, **rows, "storage": Storage(**stored["storage"])})

    def write(self, workspace: Workspace) -> None:
        write_record(workspace.place / _LINK, {**vars(self), "storage": self.storage.to_json()}, durable=True)

    @staticmethod
    def remove(workspace: Workspace) -> None:
        (workspace.place / _LINK).unlink(missing_ok=True)

    def catch_up(self, workspace: Workspace, state: State) -> None:
        for number in range(self.number + 1, state.number + 1):
            for path, (before, _) in workspace.journal.delta(number).items():
                self.differing.setdefault(path, before)
        self.differing = {path: row for path, row in self.differing.items() if state.manifest.get(path) != row}
        self.number = state.number

    def agree(self, state: State, tag: str | None, theirs: Manifest) -> None:
        self.tag, self.number = tag, state.number
        self.differing = {path: row for path, (row, _) in delta_between(theirs, state.manifest).items()}

    def confirm(self, workspace: Workspace, state: State, tag: str | None) -> None:
        """The head that we sent is in the bucket."""
        self.differing, self.tag, self.sending, self.sent = self.differing | self.sent, tag, "", {}
        self.catch_up(workspace, state)
        self.write(workspace)

    @property
    def not_uploaded(self) -> list[str]:
        return sorted(self.differing.keys() - {parent for path in self.differing for parent in parents_of(path)})


@dataclass
class Synced:
    uploaded: int = 0
    fetched: int = 0
    not_uploaded: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # in words
    problem: HelseError | None = None

    @property
    def summary(self) -> str:
        moved = [
            f"{verb} {count(n, 'change')}." for verb, n in (("Fetched", self.fetched), ("Uploaded", self.uploaded)) if n
        ]
        return " ".join(moved) or "The workspace is saved, and there was nothing to upload or fetch."

    def notices(self, name: str) -> list[str]:
        if self.problem is None:
            return self.conflicts
        if not self.not_uploaded:
            return [*self.conflicts, f"{self.problem} For now, {name} has the files that this machine last saw."]
        waiting = f"{count(len(self.not_uploaded), 'change')} ({some_paths(self.not_uploaded)})"
        again = f"The next run uploads them, or `helse workspace sync {name}`."
        return [*self.conflicts, f"{self.problem} Saved on this machine, but not yet uploaded: {waiting}. {again}"]


class Syncer:
    """One attempt, under the journal's lock."""

    def __init__(
        self, opened: OpenWorkspace, link: BucketState, cancel: threading.Event | None, progress: Callable[[str], None]
    ) -> None:
        self._progress = progress
        self._opened = opened
        self._workspace = opened.workspace
        self._link = link
        self._tick = lambda: abandon_if_set(cancel)
        self._synced = Synced()

    def sync(self, connect: Callable[[Storage], Bucket], *, may_fetch: bool) -> Synced:
        link = self._link
        try:
            self._exchange(Remote(connect(link.storage), self._workspace.name), may_fetch=may_fetch)
        except HelseError as error:
            self._synced.problem = error
        except AbandonedError:
            self._synced.problem = HelseError("The exchange with the bucket was stopped.")
        self._synced.not_uploaded = link.not_uploaded
        return self._synced

    def _exchange(self, remote: Remote, *, may_fetch: bool) -> None:
        link, name = self._link, self._workspace.name
        for attempts_left in reversed(range(_ATTEMPTS)):
            head = remote.head()
            if head is None or head.id != link.remote_id:
                raise ConflictError(
                    f"The workspace {name} has been deleted from the bucket {link.storage.bucket}.",
                    f"Keep it here with `helse workspace move {name} local`, or delete it here too.",
                )
            if link.sending and head.stamp == link.sending:
                link.confirm(self._workspace, self._opened.state, head.tag)
            if head.tag != link.tag and not may_fetch:
                raise ConflictError(f"Another machine has changed {name}, which is in use here.")
            if head.tag != link.tag:
                self._fetch(remote, head)
            try:
                if link.differing:
                    self._upload(remote, head)
                return
            except OvertakenError:
                if not attempts_left:
                    raise

    def _fetch(self, remote: Remote, head: Head) -> None:
        link, opened, contents = self._link, self._opened, self._workspace.contents
        theirs = remote.manifest(head)
        sizes = {row[3]: row[2] for row in theirs.values() if row[0] == FILE and not contents.has_whole(row[3], row[2])}
        if (needed := 2 * sum(sizes.values())) > shutil.disk_usage(self._workspace.place).free:
            raise HelseError(f"The disk is too full to fetch from the bucket: that takes {format_size(needed)}.")
        self._progress(f"Fetching {count(len(sizes), 'file')} from {link.storage.name}")
        remote.download(head, sizes, contents, self._tick)
        opened.save()
        link.catch_up(self._workspace, opened.state)
        ours = opened.state.manifest
        merged = merge(overlay(dict(ours), link.differing), ours, theirs)
        if save := opened.change_to(merged.manifest, f"Fetched from {link.storage.name}"):
            self._synced.fetched += save.change_count
        link.agree(opened.state, head.tag, theirs)
        link.write(self._workspace)
        if merged.set_aside:
            self._synced.conflicts.append(
                f"Another machine also changed {some_paths(list(merged.set_aside))}. Both versions are kept: "
                f"see {some_paths(list(merged.set_aside.values()))}."
            )
        if merged.revived:
            self._synced.conflicts.append(
                f"Helse kept these, which one machine deleted and another changed: {some_paths(merged.revived)}."
            )

    def _upload(self, remote: Remote, head: Head) -> None:
        link, manifest = self._link, self._opened.state.manifest
        changes = {path: manifest.get(path) for path in link.differing}
        there = digests_of(overlay(dict(manifest), link.differing).values())
        self._progress(f"Uploading {count(len(changes), 'change')} to {link.storage.name}")
        remote.upload(head, digests_of(changes.values()) - there, self._workspace.contents, self._tick)
        link.sending, link.sent = os.urandom(8).hex(), changes
        link.write(self._workspace)
        tag = remote.publish(replace(head, stamp=link.sending), changes, manifest).tag
        self._synced.uploaded += len(link.not_uploaded)
        link.confirm(self._workspace, self._opened.state, tag)
