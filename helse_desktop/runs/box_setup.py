"""Everything that one run puts into its box, gathered from the features that have a say in it."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.threads import briefly
from helse_desktop.boxes.base import Box, Command
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.model.events import Emit
from helse_desktop.model.results import Origin, Remedy
from helse_desktop.runs.access import Access
from helse_desktop.runs.bytecode import RunBytecode
from helse_desktop.runs.cells import lend_ipython
from helse_desktop.runs.git_setup import set_up_git
from helse_desktop.runs.launch import BoxFiles, Placement, command_for
from helse_desktop.runs.node_version import compare_node
from helse_desktop.runs.npm_switches import npm_switches
from helse_desktop.runs.outputs import RunOutputs
from helse_desktop.runs.packages import RunPackages
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.projects import whole_repository
from helse_desktop.runs.python_path import keep_hooks_in_environment
from helse_desktop.runs.python_version import compare_python
from helse_desktop.runs.sent_modules import offer_to_send_modules
from helse_desktop.runs.tools import RunTools
from helse_desktop.runs.variables import variables_for
from helse_desktop.runs.working_files import WorkingFiles


class BoxSetup:
    def __init__(self, parts: Parts, plan: Plan, run_id: str, access: Access, emit: Emit) -> None:
        self.access = access
        self.packages = RunPackages(parts, plan, emit)
        self.outputs = RunOutputs(parts, plan, run_id, emit)
        self.tools = RunTools(parts, plan, emit)
        self.remedies: tuple[Remedy, ...] = ()  # for what the box lacks, however the run ends
        self._bytecode = RunBytecode(parts, plan)
        self._parts = parts
        self._plan = plan
        self._run_id = run_id
        self._emit = emit

    async def provide(self, dependencies: Sequence[str]) -> tuple[str, Mapping[str, Path]]:
        """What the box is to be made of: its image and its attachments, built and installed if need be."""
        plan = self._plan
        images = self._parts.images_at(plan.policy.level)
        image = await images.provide(plan.image, plan.settings, self._emit) if images and plan.image else ""
        return image, await self.packages.provide(self._run_id, image, dependencies)

    async def install(self, box: Box, placement: Placement, files: WorkingFiles) -> Command:
        """Put the script and its hooks into `box`, and return the command that runs it."""
        box_files = BoxFiles(box)
        self.packages.install(box_files)
        await keep_hooks_in_environment(box_files, self._plan)
        self.outputs.install(box_files)
        if isinstance(files, StagedCopy):
            self.remedies = set_up_git(self._plan, files, box_files, self._emit)
            self.remedies += self._rest_of_repository()
            await self._bytecode.install(box_files, files)
        self.remedies += await offer_to_send_modules(self._parts, self._plan, box, files)
        self.remedies += await compare_node(self._plan, box, self._parts.environ, self._emit)
        await compare_python(self._plan, box, self._emit)
        await self.access.connect(box_files)
        await self.tools.install(box_files, self.access)
        await lend_ipython(self._parts.home, self._plan, box_files)
        command = await command_for(self._plan, placement, box_files)
        reading = briefly(npm_switches, self._plan.staged_project)
        _, switches = await asyncio.gather(box.put(box_files.files), reading)
        box_files.set(switches)
        box_files.set_own(variables_for(self._plan.policy, self.access.passed, self._parts.environ))
        return replace(command, env=box_files.env)

    async def disconnect(self) -> None:
        """End all that the box can reach. The tools go first, since they use the gateway."""
        try:
            await self.tools.close()
        finally:
            await self.access.close()
            await self._bytecode.finish()

    def _rest_of_repository(self) -> tuple[Remedy, ...]:
        """Git has no history in a part of one."""
        plan = self._plan
        if "git" not in plan.audit.needs.programs or plan.request.origin is Origin.AGENT:
            return ()
        remedy = whole_repository(plan.staged_project, plan.policy.cwd, self._parts.environ)
        return (remedy,) if remedy else ()
