"""A run's hold on its files and its box. Every kind of run has this one lease, made of two parts.

| Part | Kinds |
|---|---|
| `Workdir`, where the files are | `project_copy` (a copy, the project live, or an empty folder), `workspace_folder` |
| `BoxSource`, where the box comes from | `fresh_box`, `warm_pool` (started ahead), a session's `turn` (kept) |
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from helse_desktop.base.text import some_paths
from helse_desktop.boxes.base import Box, BoxSpec, Folder
from helse_desktop.files.comparing import SecretScan as SecretScan
from helse_desktop.files.staged_copy import Collected
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Emit, Notice
from helse_desktop.runs.access import Access
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.launch import names_second_name
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.working_files import WorkingFiles

NOTHING_COLLECTED = Collected((), ReviewState.NONE, ())
_NOT_KEPT = "The run wrote {} outside the project, which is not kept. Write inside it, or choose a wider project."
_LOST_WITH_FILES = "The sandbox was lost, and with it the files that had not yet been fetched from it."


class Workdir(Protocol):
    """It serves one run at a time: `begin`, `save` if the code ran, and `end` however far the run got."""

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> WorkingFiles: ...

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        """Store what the run changed, while the folder holds still. `stop` cuts short only what can wait."""

    async def end(self) -> None: ...

    async def rest(self) -> None:
        """A box that was kept on it has gone. Another may come."""

    async def close(self) -> None:
        """No other run will."""


class BoxSource(Protocol):
    """It serves one run, whose id it knows, since a box that was started ahead is labelled with one."""

    run_id: str

    def access(self, plan: Plan, controls: Controls, emit: Emit) -> Access:
        """The run's way out of this box."""

    def turn(self, plan: Plan, emit: Emit) -> contextlib.AbstractAsyncContextManager[None]:
        """Entered once the files are free for this run, and left when it is done with them."""

    async def open(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> Box: ...

    def holding_still(self, emit: Emit, *, box_answers: bool) -> contextlib.AbstractAsyncContextManager[None]:
        """Inside it, our folder has what can be had of the box's, and nothing writes to it."""

    async def give_back(self, then: Callable[[], None]) -> None:
        """Call `then` once the box no longer needs its attachments, which may be after this has returned."""

    async def see_to(self, clean_up: Coroutine[Any, Any, None]) -> None:
        """Await the lease's clean-up, or see that it is done soon."""


class Lease:
    """A run calls these in order, and `release` however far it got."""

    def __init__(self, workdir: Workdir, boxes: BoxSource, *, owns_workdir: bool = True) -> None:
        self.run_id = boxes.run_id
        self.access = boxes.access
        self._workdir = workdir
        self._boxes = boxes
        self._held = contextlib.AsyncExitStack()
        self._files: WorkingFiles | None = None
        self._box: Box | None = None
        if owns_workdir:
            self._held.push_async_callback(workdir.close)

    async def stage(self, plan: Plan, emit: Emit) -> WorkingFiles:
        await self._held.enter_async_context(self._boxes.turn(plan, emit))
        self._held.push_async_callback(self._workdir.end)
        self._files = await self._workdir.begin(plan, self.run_id, emit)
        return self._files

    async def open_box(self, plan: Plan, image: str, attachments: Mapping[str, Path], emit: Emit) -> Box:
        assert self._files
        spec = box_spec(self.run_id, plan, self._files, image, attachments)
        self._box = await self._boxes.open(plan, self._files, spec, emit)
        return self._box

    async def collect(
        self, scan: SecretScan | None, stop: asyncio.Event, emit: Emit, *, box_answers: bool, is_observed: bool
    ) -> Collected:
        """Store what the run changed. When the box does not answer, that is whatever can be had without it."""
        assert self._box
        if box_answers and not is_observed and (lost := await self._box.written_beside_project()):
            emit(Notice(_NOT_KEPT.format(some_paths(lost)), warning=True))
        async with self._boxes.holding_still(emit, box_answers=box_answers):
            collected = await self._workdir.save(scan, stop)
        if self._box.transfers and not box_answers:
            return replace(collected, notices=(*collected.notices, _LOST_WITH_FILES))
        return collected

    async def release(self, then: Callable[[], None]) -> None:
        """Each step is taken even if one before it fails: the box, the run's end, its turn, and then the files."""
        self._held.push_async_callback(self._boxes.give_back, then)
        await self._boxes.see_to(self._held.aclose())


def folder_of(files: WorkingFiles) -> Folder:
    folder = Folder(files.root, files.size_bytes, files.dependencies, files.masked, dict(files.copies))
    covered = {path for _, path, _ in files.git_mounts}
    masked = tuple(mask for mask in files.masked if mask[0] not in covered)
    return replace(folder, masked=masked, repositories=files.git_mounts)


def box_spec(run_id: str, plan: Plan, files: WorkingFiles, image: str, attachments: Mapping[str, Path]) -> BoxSpec:
    spec = BoxSpec(run_id, plan.policy, folder_of(files), plan.staged_project, image, attachments)
    spec = replace(spec, needs_second_name=names_second_name(plan), toolchains=plan.toolchains)
    return replace(spec, in_home=bool(plan.workspace), user_home=Path.home().resolve(), python=plan.python)
