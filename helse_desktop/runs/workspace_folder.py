"""A named workspace as a box works on it. What a run changes is saved, with no apply step."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import posixpath
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import cancellable, uncancellable
from helse_desktop.files.dependency_copies import DependencyCopy
from helse_desktop.files.staged_copy import Collected
from helse_desktop.files.workspaces.browsing import read_file
from helse_desktop.files.workspaces.run_changes import store_changes
from helse_desktop.files.workspaces.workspace import Workspace
from helse_desktop.model.events import Emit, Notice, Progress
from helse_desktop.model.policy import Policy
from helse_desktop.runs.history.listing import title_of
from helse_desktop.runs.lease import NOTHING_COLLECTED, SecretScan
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, draft_result

_UPLOAD_GRACE_S = 10  # for the upload after a run that was stopped, and at a session's end
_SAVED_IN_PART = "What had changed by then is saved, with no diff. `helse workspace rollback {} {}` takes it back."


class WorkspaceFolder:
    """It keeps other boxes out of the workspace from its first `begin` to `rest` or `close`."""

    dependencies: tuple[str, ...] = ()
    masked: tuple[tuple[str, bool], ...] = ()
    git_mounts: tuple[tuple[Path, str, int], ...] = ()

    def __init__(self, parts: Parts, workspace: Workspace) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.size_bytes = 0
        self.copies: dict[str, DependencyCopy] = {}
        self._parts = parts
        self._claim: int | None = None
        self._run_id: str | None = None  # of a run that has begun, and is not yet saved
        self._emit: Emit | None = None  # that run's
        self._gave_up = False  # on the last upload

    async def _acquire(self, policy: Policy) -> None:
        """Raises InUseError while another box has it."""
        owner = await (await self._parts.levels.backend(policy.level)).folder_owner(policy)

        def work(cancel: threading.Event) -> None:
            with self.workspace.open("opened", cancel) as opened:
                self._claim = self.workspace.claim()
                opened.hand_over(owner)

        await cancellable(work)

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> Self:
        """Save what has changed since the last command, and fetch what other machines have saved."""
        if self._claim is None:
            await self._acquire(plan.policy)
        label, progress = title_of(draft_result(plan, run_id)), _progress_to(emit)

        def work(cancel: threading.Event) -> list[str]:
            from helse_desktop.access.credentials.patterns import redact_patterns

            with self.workspace.open("opened", cancel) as opened:
                self.size_bytes = opened.save().size_bytes
                synced = self._parts.workspaces.sync(opened, may_fetch=True, cancel=cancel, progress=progress)
                if synced.fetched:
                    self.size_bytes = opened.save().size_bytes
                opened.begin_run(run_id, redact_patterns(label), self._parts.owner.id)
                self._run_id, self._emit = run_id, emit
            return synced.notices(self.workspace.name)

        for notice in await cancellable(work):
            emit(Notice(notice, warning=True))
        return self

    def place(self, relative: str, data: bytes) -> str:
        """Put the script among the files until the next save, and return its path. No file makes way for it."""
        with contextlib.suppress(HelseError):
            if read_file(self.workspace, relative) == data:
                return relative
        with self.workspace.open("opened") as opened:
            tree = opened.folder.tree
            stem, suffix = posixpath.splitext(relative if tree.status(relative) else posixpath.basename(relative))
            names = itertools.chain([stem + suffix], (f"{stem}-helse{number}{suffix}" for number in itertools.count(1)))
            opened.place_script(path := next(name for name in names if tree.status(name) is None), data)
        return path

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        return await self._save(scan, stop)

    async def _save(
        self, scan: SecretScan | None = None, stop: asyncio.Event | None = None, *, keeps_diff: bool = True
    ) -> Collected:
        """Save the folder, which must hold still, and upload what changed. With no run begun, there is no diff.

        The upload ends when `stop` is set. If it was set before, or there is none, the upload has a short time.
        """
        run_id, self._run_id = self._run_id, None
        emit, self._emit = self._emit or (lambda _: None), None
        progress = _progress_to(emit)
        loop, is_saved, give_up = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

        async def limit_upload(is_stoppable: bool) -> None:
            if stop and is_stoppable:
                await stop.wait()
            elif run_id or not self._gave_up:  # A session that is ending does not wait for the same upload twice.
                await is_saved.wait()
                await asyncio.sleep(_UPLOAD_GRACE_S)
            give_up.set()

        def work() -> Collected:
            collected = NOTHING_COLLECTED
            with self.workspace.open() as opened:
                saved = opened.save()
                self.size_bytes = saved.size_bytes
                if run_id and keeps_diff:
                    collected = store_changes(self.workspace, saved.delta, self._parts.changes, run_id, scan)
                elif run_id and saved.delta:
                    collected = replace(collected, notices=(_SAVED_IN_PART.format(self.workspace.name, run_id),))
                loop.call_soon_threadsafe(is_saved.set)
                synced = self._parts.workspaces.sync(
                    opened, may_fetch=True, only_with_changes=True, cancel=give_up, progress=progress
                )
            notices = (*saved.notices, *collected.notices, *synced.notices(self.workspace.name))
            return replace(collected, notices=notices)

        limit = asyncio.create_task(limit_upload(bool(stop and not stop.is_set())))
        try:
            collected = await uncancellable(asyncio.to_thread(work))
        finally:
            limit.cancel()
            self._gave_up = give_up.is_set()
        for notice in () if keeps_diff else collected.notices:  # Nobody else will say them.
            emit(Notice(notice, warning=True))
        return collected

    async def end(self) -> None:
        if self._run_id:  # It never came to its save. If this one fails too, the next finds the same files.
            with contextlib.suppress(HelseError):
                await self._save(keeps_diff=False)

    async def rest(self) -> None:
        """Saves what background processes wrote last. Between two boxes, the workspace is free for anyone."""
        try:
            if self._claim is not None:
                await self._save(keeps_diff=False)
        finally:
            await self.close()

    async def close(self) -> None:
        if self._claim is not None:
            claim, self._claim = self._claim, None
            os.close(claim)


def _progress_to(emit: Emit) -> Callable[[str], None]:
    """What it returns can be called from any thread."""
    loop = asyncio.get_running_loop()

    def progress(words: str) -> None:
        loop.call_soon_threadsafe(emit, Progress(words))

    return progress
