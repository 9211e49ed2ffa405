"""Spares a command that starts Python the compiling of a project that has been compiled outside."""

from __future__ import annotations

import asyncio
import contextlib
import re

from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.model.policy import Mount
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan

_MAX_BYTES = 32 << 20
_STARTS_PYTHON = re.compile(r"python[\d.]*|py\.?test|coverage|tox|nox|uv|poetry|pdm|hatch|pipenv|make|.+\.py")


class RunBytecode:
    """Call `install` before the command, and `finish` once it has ended."""

    def __init__(self, parts: Parts, plan: Plan) -> None:
        self._notes = parts.home.state / "live-runs"
        self._plan = plan
        self._is_live = False

    async def install(self, box_files: BoxFiles, copy: StagedCopy) -> None:
        plan, box, project = self._plan, box_files.box, self._plan.staged_project
        if project is None:
            return
        if plan.policy.mount is Mount.READ_WRITE:
            self._is_live = True
            await asyncio.to_thread(self._note, has_ended=False)
            return
        # Bytecode names its source by the whole path, and sending it to another machine costs more than it saves.
        is_of_use = box.paths.project == str(project) and not box.transfers and self._starts_python()
        if is_of_use and (bundle := await asyncio.to_thread(self._pack, copy)):
            box_files.add_python_hook("helse_bytecode")
            box_files.set({"HELSE_BYTECODE": (place := f"{box.paths.support}/bytecode")})
            box_files.files[place] = bundle

    async def finish(self) -> None:
        if self._is_live:
            self._is_live = False
            with contextlib.suppress(OSError):  # The note then goes on saying that it has not ended.
                await asyncio.to_thread(self._note, has_ended=True)

    def _starts_python(self) -> bool:
        return any(map(_STARTS_PYTHON.fullmatch, self._plan.audit.needs.programs))

    def _note(self, *, has_ended: bool) -> None:
        from helse_desktop.files.bytecode import LiveRuns

        assert self._plan.project
        LiveRuns(self._notes).note(self._plan.project, has_ended=has_ended)

    def _pack(self, copy: StagedCopy) -> bytes:
        from helse_desktop.files.bytecode import LiveRuns, pack_bytecode

        project, policy = self._plan.project, self._plan.policy
        assert project
        room = min(policy.disk_mb, policy.memory_mb) << 16  # It counts against the run's limits: a sixteenth at most.
        return pack_bytecode(project, copy.paths, LiveRuns(self._notes).last_ns(project), min(room, _MAX_BYTES))
