"""A box that is started before its run, with Python already waiting in it. It serves that one run and no other.

Nothing that a person has yet to approve runs in it: the script gets there only when the run begins.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from helse_desktop.errors import HelseError
from helse_desktop.events import Emit, Event
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.images.need import ImageAction
from helse_desktop.languages import Language
from helse_desktop.parts import Parts
from helse_desktop.policy import DEFAULT_IMAGE, Level, Mount
from helse_desktop.runner.controls import Controls
from helse_desktop.runner.furnishing import Furnishing
from helse_desktop.runner.launch import foresee_placement, hook_file
from helse_desktop.runner.lease import folder_of, open_box
from helse_desktop.runner.plan import Plan, new_run_id
from helse_desktop.runner.preload import leading_science_imports
from helse_desktop.sandboxes.base import Box, Command, Process
from helse_desktop.sandboxes.toolchain import project_environment

_GO = b"\n"


def can_start_ahead(plan: Plan) -> bool:
    """Only a closed, local box whose making needs nobody's approval."""
    policy = plan.policy
    has_image = plan.image is None or (plan.image.action is ImageAction.NONE and not plan.image.untrusted)
    is_closed = not (policy.network or policy.secrets or policy.env_secrets or policy.packages or policy.keep)
    is_local = policy.level in (Level.JAIL, Level.DOCKER) and policy.mount is not Mount.READ_WRITE
    return plan.probe.available and has_image and is_closed and plan.granted is None and is_local and not plan.workspace


class BoxAhead:
    """Call `open` once, `hold` whenever the script changes, and `take` when the run comes. Always `close` it."""

    def __init__(self, parts: Parts, plan: Plan) -> None:
        self.run_id = new_run_id()
        self._parts = parts
        self._made_of = _made_of(plan)
        self._controls = Controls(_ignore, can_ask=False)
        self._first = Furnishing(parts, plan, self.run_id, self._controls, _ignore)
        self._attachments: Mapping[str, Path] = {}
        self._dependencies: tuple[str, ...] = ()
        self._box: _WaitingBox | None = None

    def fits(self, plan: Plan) -> bool:
        return can_start_ahead(plan) and _made_of(plan) == self._made_of

    async def open(self, plan: Plan, copy: StagedCopy) -> None:
        image, self._attachments = await self._first.provide(copy.dependencies)
        self._dependencies = copy.dependencies
        self._box = _WaitingBox(await open_box(self._parts, self.run_id, plan, copy, image, self._attachments, _ignore))

    async def hold(self, plan: Plan, copy: StagedCopy) -> None:
        """Have Python wait for `plan`'s script. Not a project's own Python, whose start-up runs the project's code."""
        assert self._box
        if plan.script.language is not Language.PYTHON or project_environment(plan.staged_project, copy.dependencies):
            return
        furnishing = Furnishing(self._parts, plan, self.run_id, self._controls, _ignore)
        furnishing.packages = self._first.packages
        without_code = replace(foresee_placement(plan.script, plan.staged_project, copy), data=b"")
        command = await furnishing.equip(self._box.as_box(), without_code)
        await furnishing.access.close()  # Until the run brings its own gateway, every connection is refused.
        await self._box.hold(command, _preloads(plan))

    async def take(self, plan: Plan, copy: StagedCopy, attachments: Mapping[str, Path], emit: Emit) -> Box | None:
        """The box, if it is still right for this run. `copy` has been refreshed."""
        box = self._box
        if box is None or box.is_lost or (attachments, copy.dependencies) != (self._attachments, self._dependencies):
            return None
        box.wanted_preloads = _preloads(plan)
        try:
            await box.sync_if_idle(copy, emit)
        except HelseError:
            return None
        return box.as_box()

    async def close(self) -> None:
        box, self._box = self._box, None
        try:
            if box:
                await box.close()
        finally:
            self._first.packages.release()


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

    async def sync_if_idle(self, copy: StagedCopy, emit: Emit) -> None:
        if self._box.transfers:
            await self._dismiss()  # Files travel by a job of their own, and there is one job at a time.
        await self._box.sync(folder_of(copy), emit)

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
                self._box.release()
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
    if plan.staged_project and plan.policy.level is Level.JAIL:
        with contextlib.suppress(OSError):
            pinned = os.stat(plan.staged_project / ".python-version").st_ctime_ns
    return replace(plan.policy, timeout_s=0), plan.project, plan.image and plan.image.image_id, pinned


def _preloads(plan: Plan) -> tuple[str, ...]:
    is_our_image = plan.policy.level is Level.DOCKER and plan.policy.image == DEFAULT_IMAGE
    return leading_science_imports(plan.script.code) if is_our_image and not plan.policy.allowed_imports else ()


def _ignore(_event: Event) -> None:
    pass
