"""Named workspaces: making them, working with their files, rolling them back, and keeping them in a bucket."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count
from helse_desktop.base.threads import cancellable, uncancellable
from helse_desktop.files.workspaces import browsing, editing
from helse_desktop.files.workspaces.browsing import FileInfo, Match
from helse_desktop.files.workspaces.catalog import WorkspaceInfo
from helse_desktop.files.workspaces.journal import Save
from helse_desktop.files.workspaces.names import checked_path
from helse_desktop.files.workspaces.syncing import Synced
from helse_desktop.files.workspaces.workspace import OpenWorkspace, Workspace
from helse_desktop.model.events import Status
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.runs.parts import Parts
from helse_desktop.service.history import HistoryService

T = TypeVar("T")


@dataclass(frozen=True)
class Edited:
    paths: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # what the person should hear, such as that a bucket was out of reach


class WorkspaceService:
    """Workspaces go by name. A path is from a workspace's top, and never leads through a link."""

    def __init__(self, parts: Parts, history: HistoryService) -> None:
        self._parts = parts
        self._history = history

    async def names(self) -> Sequence[str]:
        return await asyncio.to_thread(lambda: [workspace.name for workspace in self._parts.workspaces.all()])

    async def list(self) -> Sequence[WorkspaceInfo]:
        return await asyncio.to_thread(lambda: [*map(self._parts.workspaces.describe, self._parts.workspaces.all())])

    async def get(self, name: str) -> Workspace:
        return await self._with(name, lambda workspace: workspace)

    async def describe(self, name: str) -> WorkspaceInfo:
        return await self._with(name, lambda workspace: self._parts.workspaces.describe(workspace))

    async def create(self, name: str, storage: str | None = None) -> WorkspaceInfo:
        """In `storage`, or else the default one. If that bucket has a workspace of this name, this opens it."""

        def work(cancel: threading.Event) -> WorkspaceInfo:
            catalog = self._parts.workspaces
            chosen = catalog.storages.choose(storage)
            workspace = catalog.create(name)
            try:
                with workspace.open("made") as opened:
                    catalog.move(opened, chosen)
                    if problem := catalog.sync(opened, may_fetch=True, cancel=cancel).problem:
                        raise problem
            except BaseException:
                catalog.delete(workspace, from_bucket=False)
                raise
            return catalog.describe(workspace)

        return await cancellable(work)

    async def secrets_of(self, name: str) -> Sequence[str]:
        """The secret that holds the keys of its bucket, if it has one."""
        storage = await self._with(name, lambda workspace: self._parts.workspaces.storage_of(workspace))
        return [storage.secret] if storage else []

    async def require_deletable(self, name: str) -> None:
        if owner := await self._with(name, lambda found: self._parts.workspaces.workflows.owner_of(found.name)):
            raise InputError(
                f"The workspace {owner.workspace} belongs to the workflow {owner.name}.",
                f"`helse workflow rm {owner.name}` deletes both, and with --keep-workspace only the workflow.",
            )

    async def abandon(self, name: str) -> None:
        """Take back a `create`. What it found in a bucket stays there."""
        await self.delete(name, keep_bucket=bool(await self.saves(name, 1)))

    async def delete(self, name: str, *, keep_bucket: bool = False, with_workflow: bool = False) -> None:
        """For good, and with its runs, since their diffs and outputs hold its files too. Ask the person first."""
        workspace = await self.get(name)
        if not with_workflow:
            await self.require_deletable(name)
        await uncancellable(
            asyncio.to_thread(lambda: self._parts.workspaces.delete(workspace, from_bucket=not keep_bucket))
        )
        runs = await self._history.list(RunFilter(workspace=workspace.name))
        await self._history.delete([run for run in runs if run.status is not Status.RUNNING])

    async def files(self, name: str, path: str = "", *, recursive: bool = False) -> Sequence[FileInfo]:
        return await self._with(name, lambda workspace: browsing.list_files(workspace, path, recursive=recursive))

    async def read(self, name: str, path: str, max_bytes: int = browsing.MAX_READ_BYTES) -> bytes:
        return await self._with(name, lambda workspace: browsing.read_file(workspace, path, max_bytes))

    async def search(self, name: str, text: str) -> Sequence[Match]:
        return await cancellable(lambda cancel: browsing.search(self._parts.workspaces.get(name), text, cancel))

    async def download(self, name: str, path: str, target: Path, *, replace: bool = False) -> Sequence[str]:
        """Copy a file or a folder to `target`. Returns the links and special files, which are left behind."""
        return await self._with(name, lambda workspace: browsing.download(workspace, path, target, replace=replace))

    async def upload(self, name: str, sources: Sequence[Path], into: str = editing.UPLOADS) -> Edited:
        upload = await self._with(name, lambda _: editing.plan_upload(sources, into))
        _, notices = await self.edit(name, "written to", lambda opened: editing.carry_out(opened, upload))
        return Edited(tuple(sorted(upload.sources)), (*upload.notices(), *notices))

    async def write(
        self, name: str, path: str, data: bytes, *, expected: bytes | None = None, is_new: bool = False
    ) -> Edited:
        """With `expected`, raises ConflictError unless the file still holds those bytes."""
        write = partial(editing.write_file, path=path, data=data, expected=expected, is_new=is_new)
        _, notices = await self.edit(name, "saved", write)
        return Edited((checked_path(path),), notices)

    async def remove(self, name: str, path: str) -> Edited:
        _, notices = await self.edit(name, "changed", lambda opened: editing.remove_path(opened, path))
        return Edited((path,), notices)

    async def saves(self, name: str, limit: int | None = None) -> Sequence[Save]:
        """Newest first."""

        def work(workspace: Workspace) -> Sequence[Save]:
            with workspace.errors("read"):
                return workspace.saves(limit)

        return await self._with(name, work)

    async def roll_back(self, name: str, reference: str) -> tuple[Save | None, Sequence[str]]:
        """To before a save (by its number) or a run (by its id, or `last`). Returns the new save, and any notices."""
        return await self.edit(name, "rolled back", lambda opened: opened.roll_back(reference))

    async def trim(self, name: str, keep: int) -> int:
        """Forget all but the newest `keep` saves, and return the bytes freed."""
        return await self._with(name, lambda workspace: self._parts.workspaces.trim(workspace, keep))

    async def sync(self, name: str) -> Synced:
        """Save, fetch and upload. Trouble with the bucket is in the answer."""
        return await cancellable(lambda cancel: self._sync(name, cancel, lambda _: None))

    async def move(self, name: str, storage: str) -> Synced:
        """To a storage, or to `local`. What an earlier bucket holds stays there."""

        def move(opened: OpenWorkspace) -> None:
            opened.workspace.require_idle()
            self._parts.workspaces.move(opened, self._parts.workspaces.storages.choose(storage))

        return await cancellable(lambda cancel: self._sync(name, cancel, move))

    def _sync(self, name: str, cancel: threading.Event, first: Callable[[OpenWorkspace], None]) -> Synced:
        catalog = self._parts.workspaces
        with catalog.get(name).open("saved", cancel) as opened:
            first(opened)
            if is_idle := opened.is_idle:
                opened.save()
            return catalog.sync(opened, may_fetch=is_idle, cancel=cancel)

    async def edit(self, name: str, verb: str, change: Callable[[OpenWorkspace], T]) -> tuple[T, tuple[str, ...]]:
        """Make a change between a fetch from its bucket and an upload. Returns what came of it, and notices."""

        def work(cancel: threading.Event) -> tuple[T, tuple[str, ...]]:
            catalog = self._parts.workspaces
            with catalog.get(name).open(verb, cancel) as opened:
                is_idle = opened.is_idle
                before = catalog.sync(opened, may_fetch=is_idle, cancel=cancel) if is_idle else Synced()
                outcome = change(opened)
                after = catalog.sync(opened, may_fetch=is_idle, cancel=cancel, only_with_changes=True)
            fetched = (
                [f"{count(before.fetched, 'change')} from another machine arrived first."] if before.fetched else []
            )
            return outcome, (*fetched, *before.conflicts, *after.notices(opened.workspace.name))

        return await cancellable(work)

    async def _with(self, name: str, work: Callable[[Workspace], T]) -> T:
        return await uncancellable(asyncio.to_thread(lambda: work(self._parts.workspaces.get(name))))
