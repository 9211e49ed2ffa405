"""A run's hold on a folder and a box."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from helse_desktop.events import Emit, Progress
from helse_desktop.files.changes import ReviewState
from helse_desktop.files.staged_copy import Collected, StagedCopy
from helse_desktop.parts import Parts
from helse_desktop.policy import Level, Mount
from helse_desktop.runner.plan import Plan, new_run_id
from helse_desktop.runner.working_files import WorkingFiles
from helse_desktop.sandboxes.base import Box, BoxSpec, Folder
from helse_desktop.threads import cancellable

SecretScan = Callable[[bytes], Sequence[str]]
NOTHING_COLLECTED = Collected((), ReviewState.NONE, ())


class Lease(Protocol):
    """A run calls these in order, and `release` however far it got."""

    run_id: str

    async def stage(self, plan: Plan, emit: Emit) -> WorkingFiles: ...

    async def open_box(self, plan: Plan, image: str, attachments: Mapping[str, Path], emit: Emit) -> Box: ...

    async def collect(
        self, plan: Plan, scan: SecretScan | None, stop: asyncio.Event, *, box_answers: bool
    ) -> Collected:
        """Store what the run changed. When the box does not answer, that is whatever can be had without it.

        `stop` is the run's. It cuts short only what can be made up for later.
        """

    async def release(self, then: Callable[[], None]) -> None:
        """Call `then` once the box no longer needs its attachments, which may be after this has returned."""


def folder_of(copy: WorkingFiles) -> Folder:
    return Folder(copy.root, copy.size_bytes, copy.dependencies, copy.masked)


async def open_box(
    parts: Parts, run_id: str, plan: Plan, copy: WorkingFiles, image: str, attachments: Mapping[str, Path], emit: Emit
) -> Box:
    spec = BoxSpec(
        run_id, plan.policy, folder_of(copy), plan.staged_project, image, attachments, in_home=bool(plan.workspace)
    )
    return await (await parts.levels.backend(plan.policy.level)).open(spec, emit)


class OneShot:
    """A fresh copy and a fresh box, for one run."""

    def __init__(self, parts: Parts) -> None:
        self.run_id = new_run_id()
        self._parts = parts
        self._copy: StagedCopy | None = None
        self._box: Box | None = None

    async def stage(self, plan: Plan, emit: Emit) -> StagedCopy:
        policy, loop = plan.policy, asyncio.get_running_loop()
        backend = await self._parts.levels.backend(policy.level)
        live = policy.mount is Mount.READ_WRITE
        owner = None if live else await backend.folder_owner(policy)

        def progress(files: int) -> None:
            loop.call_soon_threadsafe(emit, Progress(f"Copying the project ({files:,} files)"))

        def acquire(cancel: threading.Event) -> StagedCopy:
            # Kept here at once, so that a copy which is ready just as Stop comes is still released.
            self._copy = self._parts.stages.acquire(
                plan.staged_project,
                live=live,
                link_dependencies=policy.level is Level.HOST,
                cancel=cancel,
                progress=progress,
                owner=owner,
            )
            self._copy.guard(self.run_id, policy.disk_mb << 20)
            return self._copy

        return await cancellable(acquire)

    async def open_box(self, plan: Plan, image: str, attachments: Mapping[str, Path], emit: Emit) -> Box:
        assert self._copy
        self._box = await open_box(self._parts, self.run_id, plan, self._copy, image, attachments, emit)
        return self._box

    async def collect(
        self, plan: Plan, scan: SecretScan | None, stop: asyncio.Event, *, box_answers: bool
    ) -> Collected:
        assert self._box and self._copy
        if box_answers:
            await self._box.collect()
        await self.quieten(plan, box_answers=box_answers)
        if plan.policy.mount is Mount.READ_ONLY:
            return NOTHING_COLLECTED
        return await asyncio.to_thread(self.store, plan, scan)

    def store(self, plan: Plan, scan: SecretScan | None) -> Collected:
        assert self._copy
        return self._copy.collect(self._parts.changes, self.run_id, max_bytes=plan.policy.disk_mb << 20, scan=scan)

    async def quieten(self, plan: Plan, *, box_answers: bool) -> None:
        """Make sure that nothing writes to the copy any more."""
        await self._close_box()

    async def release(self, then: Callable[[], None]) -> None:
        try:
            await self._close_box()
        finally:
            then()
            if self._copy:
                await asyncio.to_thread(self._copy.release)

    async def _close_box(self) -> None:
        if box := self._box:
            self._box = None
            await box.close()
