"""The workspaces of one home, by name. Letter case does not tell two names apart."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.base.owner import Owner
from helse_desktop.base.text import count, format_size
from helse_desktop.files.records import write_record
from helse_desktop.files.tree import remove_tree
from helse_desktop.files.workspaces.bucket import Bucket, OvertakenError
from helse_desktop.files.workspaces.journal import now
from helse_desktop.files.workspaces.manifest import FOLDER
from helse_desktop.files.workspaces.names import checked_name, no_such
from helse_desktop.files.workspaces.remote import Head, Remote
from helse_desktop.files.workspaces.storages import LOCAL, Storage, Storages
from helse_desktop.files.workspaces.syncing import BucketState, Synced, Syncer
from helse_desktop.files.workspaces.workflows import Workflows
from helse_desktop.files.workspaces.workspace import RECORD, OpenWorkspace, Workspace, lock_path
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database

if TYPE_CHECKING:
    from helse_desktop.access.credentials.vault import Vault

_SET_ASIDE = ".gone-"


@dataclass(frozen=True)
class WorkspaceInfo:
    """As of the last save."""

    name: str
    path: str
    created_at: str
    saved_at: str
    storage: str = LOCAL
    file_count: int = 0
    size_bytes: int = 0
    not_uploaded: tuple[str, ...] = ()
    problem: str = ""

    @property
    def size(self) -> str:
        return f"{count(self.file_count, 'file')} ({format_size(self.size_bytes)})"

    @property
    def standing(self) -> str:
        """Where it is kept, and whether all of it is there."""
        waiting = f", {count(len(self.not_uploaded), 'change')} not yet uploaded" if self.not_uploaded else ""
        return self.problem or self.storage + waiting

    def loss(self, *, keep_bucket: bool = False) -> str:
        """What deleting it costs, for the person who is asked."""
        if self.storage != LOCAL and keep_bucket:
            waiting = f", but {count(len(self.not_uploaded), 'change')} never reached it" if self.not_uploaded else ""
            return f"Its saves and runs on this machine are deleted for good. The bucket's copy stays{waiting}."
        where = "" if self.storage == LOCAL else f", here and in the storage {self.storage}"
        return f"Its {self.size}, its saves and its runs are deleted for good{where}."

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Workspaces:
    """Every method blocks."""

    def __init__(self, home: Home, database: Database, owner: Owner, vault: Callable[[], Vault]) -> None:
        self.storages = Storages(database)
        self.workflows = Workflows(database)
        self._consents = Consents(database)
        self._folder = home.state / "workspaces"
        self._owner = owner
        self._vault = vault

    def all(self) -> list[Workspace]:
        found = []
        for place in sorted(self._folder.glob("[!.]*")):
            with contextlib.suppress(OSError, HelseError):
                found.append(Workspace(place, self._owner.is_alive))
        return found

    def find(self, name: str) -> Workspace | None:
        try:
            return Workspace(self._place(checked_name(name, "workspace")), self._owner.is_alive)
        except FileNotFoundError:
            return None

    def get(self, name: str) -> Workspace:
        if workspace := self.find(name):
            return workspace
        name, known = name.strip(), [workspace.name for workspace in self.all()]
        raise no_such("workspace", name, known, f"Make it with `helse workspace create {name}`.")

    def describe(self, workspace: Workspace) -> WorkspaceInfo:
        known = workspace.name, str(workspace.root), workspace.created_at
        try:
            with workspace.errors("read"):
                link = BucketState.read(workspace)  # First, so that it is not ahead of the state.
                state, newest = workspace.journal.load(), workspace.saves(1)
                if link:
                    link.catch_up(workspace, state)
        except HelseError as error:
            return WorkspaceInfo(*known, workspace.created_at, problem=str(error))
        sizes = [row[2] for row in state.manifest.values() if row[0] != FOLDER]
        saved_at = newest[0].saved_at if newest else workspace.created_at
        storage, waiting = (link.storage.name, link.not_uploaded) if link else (LOCAL, [])
        return WorkspaceInfo(*known, saved_at, storage, len(sizes), sum(sizes), tuple(waiting))

    def create(self, name: str) -> Workspace:
        name = checked_name(name, "workspace")
        place = self._place(name)
        try:
            with locked(lock_path(place, "journal")):
                if existing := self.find(name):
                    raise InputError(f"There is already a workspace {existing.name}.", "Choose another name.")
                self._folder.chmod(0o700)
                self._consents.revoke(place / "files")  # Any were given for an earlier one of this name.
                for part in ("files", "saves", "contents"):
                    (place / part).mkdir(mode=0o755, parents=True, exist_ok=True)
                record = {"name": name, "id": os.urandom(8).hex(), "created_at": now()}
                write_record(place / RECORD, record, durable=True)
        except OSError as error:
            problem = f"The workspace {name} could not be made: {error.strerror}."
            raise HelseError(problem, "Check the disk's free space and permissions.") from error
        return self.get(name)

    def delete(self, workspace: Workspace, *, from_bucket: bool) -> None:
        """It works on a damaged workspace too."""
        with workspace.errors("deleted"):
            with workspace.locked("deleted"):
                workspace.require_idle()
                if from_bucket and (link := self._link(workspace)):
                    try:
                        Remote(self.connect(link.storage), workspace.name).delete(link.remote_id)
                    except HelseError as error:
                        fix = f"{error.fix} --keep-bucket deletes only this machine's copy."
                        raise HelseError(f"{workspace.name} was not deleted. {error.problem}", fix) from error
                gone = workspace.place.rename(self._folder / f"{_SET_ASIDE}{self._owner.id}-{workspace.id}")
            remove_tree(gone)

    def sweep(self) -> None:
        """Finish the deletions that a crash cut short."""
        for left in self._folder.glob(f"{_SET_ASIDE}*"):
            if not self._owner.is_alive(left.name.split("-")[1]):
                with contextlib.suppress(OSError):
                    remove_tree(left)

    def move(self, opened: OpenWorkspace, storage: Storage | None) -> None:
        """Tie it to `storage`, joining the workspace of that name if one is there. The next sync moves the files."""
        workspace = opened.workspace
        if storage is None:
            BucketState.remove(workspace)
            return
        remote = Remote(self.connect(storage), workspace.name)
        if (head := remote.head()) is None:
            try:
                head = remote.publish(Head(os.urandom(8).hex()), {}, {})
            except OvertakenError:
                if (head := remote.head()) is None:
                    raise
        earlier = BucketState.read(workspace)
        if earlier and earlier.remote_id == head.id:
            link, earlier.storage = earlier, storage
        else:
            link = BucketState(storage, head.id)
            link.agree(opened.state, None, {})
        link.write(workspace)

    def trim(self, workspace: Workspace, keep: int) -> int:
        """Forget all but the newest saves, and return the bytes freed."""
        with workspace.locked("trimmed"):
            opened = OpenWorkspace(workspace)
            # It works out what is not yet uploaded from the saves that are to go.
            if link := BucketState.read(workspace):
                link.catch_up(workspace, opened.state)
                link.write(workspace)
            return opened.trim(keep)

    def sync(
        self,
        opened: OpenWorkspace,
        *,
        may_fetch: bool,
        only_with_changes: bool = False,
        cancel: threading.Event | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Synced:
        """`may_fetch` is for whoever has the folder to itself. Trouble with the bucket is reported, not raised."""
        if (link := self._link(opened.workspace)) is None:
            return Synced()
        link.catch_up(opened.workspace, opened.state)
        if not link.differing and (only_with_changes or not may_fetch):
            return Synced()
        syncer = Syncer(opened, link, cancel, progress)
        return syncer.sync(lambda storage: self.connect(storage, cancel), may_fetch=may_fetch)

    def connect(self, storage: Storage, cancel: threading.Event | None = None) -> Bucket:
        return Bucket(storage, asyncio.run(self._vault().bind(storage.secret, cancel).value()), cancel)

    def names_in(self, storage: Storage) -> list[str]:
        names = []
        for folder in (bucket := self.connect(storage)).folders():
            with contextlib.suppress(InputError):
                name = checked_name(folder, "workspace")
                names += [name] if Remote(bucket, name).exists() else []
        return sorted(names)

    def storage_of(self, workspace: Workspace) -> Storage | None:
        link = self._link(workspace)
        return link.storage if link else None

    def _link(self, workspace: Workspace) -> BucketState | None:
        link = BucketState.read(workspace)
        # The storage's keys or endpoint may have been corrected since.
        if link and (current := self.storages.find(link.storage.name)) and current.url == link.storage.url:
            link.storage = current
        return link

    def _place(self, name: str) -> Path:
        return self._folder / name.lower()
