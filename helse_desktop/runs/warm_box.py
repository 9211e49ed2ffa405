"""A box that is started before its run, with Python already waiting in it. It serves that one run and no other.

Nothing that a person has yet to approve runs in it: the script gets there only when the run begins.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box, BoxSpec, Command, Folder, Process
from helse_desktop.boxes.images.need import ImageAction
from helse_desktop.boxes.places import say_if_moved
from helse_desktop.boxes.python.environment import find_environment
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.files.survey import ProjectLimits
from helse_desktop.model.events import Emit, Event
from helse_desktop.model.results import new_run_id
from helse_desktop.runs.access import Access
from helse_desktop.runs.box_setup import BoxSetup
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.launch import foresee_placement, hook_file
from helse_desktop.runs.lease import box_spec
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.preload import leading_science_imports
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.working_files import WorkingFiles

_GO = b"\n"
# A larger project is not copied just because someone has opened it.
_SPECULATIVE_LIMITS = ProjectLimits(max_files=50_000, max_bytes=512 << 20, max_dependency_bytes=512 << 20)


def can_start_ahead(plan: Plan) -> bool:
    """Only a closed, local box whose making needs nobody's approval."""
    has_image = plan.image is None or (plan.image.action is ImageAction.NONE and not plan.image.untrusted)
    installs = plan.python and plan.python.may_install
    is_new = plan.script.follows is None
    return is_new and plan.probe.available and has_image and not installs and plan.policy.can_start_ahead


class WarmBox:
    """One task makes it, and keeps it in step with the expected plan. `take` it for the run, and always `close` it."""

    def __init__(self, parts: Parts, plan: Plan, shared: ProjectCopy | None) -> None:
        self.run_id = new_run_id()
        self.copy = shared or ProjectCopy(parts)
        self._parts = parts
        self._plan = plan
        self._shared = shared
        self._made_of = _made_of(plan)
        self._first = self._setup_for(plan)
        self._opened: tuple[_WaitingBox, StagedCopy, BoxSpec] | None = None
        self._task = asyncio.create_task(self._make_ready())

    def fits(self, plan: Plan, shared: ProjectCopy | None) -> bool:
        return shared is self._shared and can_start_ahead(plan) and _made_of(plan) == self._made_of

    def expect(self, plan: Plan) -> None:
        is_new, self._plan = plan is not self._plan, plan
        if is_new and self._task.done() and self._opened:
            self._task = asyncio.create_task(self._make_ready())

    async def ready(self) -> None:
        if not self._task.done():
            await asyncio.wait([self._task])

    async def take(self, plan: Plan, files: WorkingFiles, wanted: BoxSpec, emit: Emit) -> Box | None:
        """The box, if it is still right for this run. `files` have been brought up to date."""
        if self._opened is None:
            return None
        box, staged, spec = self._opened
        has_same_mounts = (spec.attachments, spec.folder.dependencies) == (wanted.attachments, files.dependencies)
        has_same_mounts &= spec.folder.copies.keys() == files.copies.keys()
        has_same_mounts &= not box.as_box().transfers or spec.needs_second_name == wanted.needs_second_name
        if box.is_lost or files is not staged or not has_same_mounts:
            return None
        box.wanted_preloads = _preloads(plan)
        try:
            await box.sync_if_idle(wanted.folder, emit)
        except HelseError:
            return None
        say_if_moved(box.as_box().paths, wanted, emit)
        return box.as_box()

    async def close(self) -> None:
        self._task.cancel()
        await self.ready()
        await self._close_box()

    def release_packages(self) -> None:
        """For whoever keeps its box, once that is closed."""
        self._first.packages.release()

    async def discard(self) -> None:
        """For one that no run took, and whose copy is therefore still its own."""
        try:
            await self.close()
        finally:
            if not self._shared:
                await self.copy.close()

    async def _make_ready(self) -> None:
        try:
            if self._opened is None:
                await self._open(self._plan)
            held_for = None
            while held_for is not self._plan:
                await self._hold(held_for := self._plan)
        except (HelseError, OSError):  # The run itself will meet the same trouble, and say so.
            await uncancellable(self._close_box())

    async def _open(self, plan: Plan) -> None:
        staged = await self.copy.acquire(plan, stages=CopyCache(self._parts.home, _SPECULATIVE_LIMITS))
        spec = box_spec(self.run_id, plan, staged, *await self._first.provide(staged.dependencies))
        box = await (await self._parts.levels.backend(plan.policy.level)).open(spec, _ignore)
        self._opened = _WaitingBox(box), staged, spec

    async def _hold(self, plan: Plan) -> None:
        """Have Python wait for `plan`'s script. Not a project's own Python, whose start-up runs the project's code."""
        assert self._opened
        box, staged, _ = self._opened
        has_own = plan.python or find_environment(plan.staged_project, staged.dependencies, {})
        if not plan.script.language.traits.waits_ahead or has_own:
            return
        setup = self._setup_for(plan)
        setup.packages = self._first.packages
        without_code = replace(foresee_placement(plan.script, plan.staged_project, staged), data=b"")
        command = await setup.install(box.as_box(), without_code, staged)
        await setup.access.close()  # Until the run brings its own gateway, every connection is refused.
        await box.hold(command, _preloads(plan))

    def _setup_for(self, plan: Plan) -> BoxSetup:
        access = Access(self._parts, plan, Controls(_ignore, can_ask=False), _ignore)
        return BoxSetup(self._parts, plan, self.run_id, access, _ignore)

    async def _close_box(self) -> None:
        opened, self._opened = self._opened, None
        try:
            if opened:
                await opened[0].close()
        finally:
            self.release_packages()


class _WaitingBox:
    """A box whose `spawn` hands over the interpreter that is already waiting, when that is the same command."""

    def __init__(self, box: Box) -> None:
        self.wanted_preloads: tuple[str, ...] = ()
        self._box = box
        self._files: dict[str, bytes] = {}
        self._held: tuple[Command, tuple[str, ...], Process] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._box, name)

    def as_box(self) -> Box:
        return cast("Box", self)

    async def sync_if_idle(self, folder: Folder, emit: Emit) -> None:
        if self._box.transfers:
            await self._dismiss()  # Files travel by a job of their own, and there is one job at a time.
        await self._box.sync(folder, emit)

    async def put(self, untrusted_files: Mapping[str, bytes]) -> None:
        if fresh := {path: data for path, data in untrusted_files.items() if self._files.get(path) != data}:
            await self._box.put(fresh)
            self._files |= fresh

    async def hold(self, command: Command, preloads: tuple[str, ...]) -> None:
        if self._box.transfers or (self._held and self._held[:2] == (command, preloads)):
            return
        await self._dismiss()
        await self.put({f"{self._box.paths.support}/hooks/helse_held.py": hook_file("helse_held.py")})
        env = {**command.env, "HELSE_HELD": " ".join(preloads)}
        self._held = command, preloads, await self._box.spawn(replace(command, env=env, held=True))

    async def spawn(self, command: Command) -> Process:
        if self._held:
            held_for, preloads, process = self._held
            if held_for == command and preloads == self.wanted_preloads[: len(preloads)] and process.is_quiet:
                self._held = None
                self._box.start_watching()
                await process.write(_GO)
                return process
        await self._dismiss()
        return await self._box.spawn(command)

    async def _dismiss(self) -> None:
        if self._held:
            process, self._held = self._held[2], None
            process.stop()
            await process.wait()


def _made_of(plan: Plan) -> object:
    """What a box cannot change once it is open."""
    pinned = None
    if plan.staged_project and plan.policy.level.traits.uses_host_tools:
        with contextlib.suppress(OSError):
            pinned = os.stat(plan.staged_project / ".python-version").st_ctime_ns
    image = plan.image and plan.image.image_id
    return plan.policy.made_of, plan.project, image, pinned, plan.python, plan.installs, plan.toolchains


def _preloads(plan: Plan) -> tuple[str, ...]:
    is_our_image = plan.policy.has_default_image
    return leading_science_imports(plan.script.code) if is_our_image and not plan.policy.allowed_imports else ()


def _ignore(_event: Event) -> None:
    pass
