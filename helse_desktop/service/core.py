"""The service that every face holds."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from helse_desktop.base.threads import uncancellable
from helse_desktop.model.policy import Level, Policy
from helse_desktop.runs.parts import Parts
from helse_desktop.service.recovery import Recovery

if TYPE_CHECKING:
    from helse_desktop.auditing.answers.understanding import Understanding
    from helse_desktop.boxes.base import Probe
    from helse_desktop.model.findings import Audit
    from helse_desktop.model.results import RunResult
    from helse_desktop.runs.approval import Approval
    from helse_desktop.runs.batch import Batch
    from helse_desktop.runs.plan import Plan, Request
    from helse_desktop.runs.run import Run
    from helse_desktop.runs.terminal import Terminal
    from helse_desktop.service.agents import AgentService
    from helse_desktop.service.branches import BranchService
    from helse_desktop.service.cells import CellService
    from helse_desktop.service.coding_agents import CodingAgentService
    from helse_desktop.service.door import BeforeStart, Door
    from helse_desktop.service.e2b import E2BService
    from helse_desktop.service.history import HistoryService
    from helse_desktop.service.images import ImageService
    from helse_desktop.service.network import NetworkService
    from helse_desktop.service.outputs import OutputService
    from helse_desktop.service.packages import PackageService
    from helse_desktop.service.pages import PageService
    from helse_desktop.service.reviews import ReviewService
    from helse_desktop.service.secrets import SecretService
    from helse_desktop.service.sessions import SessionService
    from helse_desktop.service.settings import SettingsService
    from helse_desktop.service.steps import StepService
    from helse_desktop.service.storages import StorageService
    from helse_desktop.service.tools import ToolService
    from helse_desktop.service.trials import TrialService
    from helse_desktop.service.window_state import WindowState
    from helse_desktop.service.workflows import WorkflowService
    from helse_desktop.service.workspaces import WorkspaceService

T = TypeVar("T")


class _OnFirstUse(Generic[T]):
    """A subject's service, from the module that has the attribute's name. Importing all would slow every start."""

    def __init__(self, class_name: str) -> None:
        self._class_name = class_name

    def __set_name__(self, _owner: object, name: str) -> None:
        self._name = name

    def __get__(self, service: Service, _owner: object) -> T:
        module = importlib.import_module(f"{__package__}.{self._name}")
        made: T = vars(service).setdefault(self._name, getattr(module, self._class_name)(service.parts))
        return made


class Service:
    """Use it with `async with`, or between `open()` and `close()`, on one event loop."""

    agents: _OnFirstUse[AgentService] = _OnFirstUse("AgentService")
    branches: _OnFirstUse[BranchService] = _OnFirstUse("BranchService")
    cells: _OnFirstUse[CellService] = _OnFirstUse("CellService")
    coding_agents: _OnFirstUse[CodingAgentService] = _OnFirstUse("CodingAgentService")
    e2b: _OnFirstUse[E2BService] = _OnFirstUse("E2BService")
    history: _OnFirstUse[HistoryService] = _OnFirstUse("HistoryService")
    images: _OnFirstUse[ImageService] = _OnFirstUse("ImageService")
    network: _OnFirstUse[NetworkService] = _OnFirstUse("NetworkService")
    outputs: _OnFirstUse[OutputService] = _OnFirstUse("OutputService")
    packages: _OnFirstUse[PackageService] = _OnFirstUse("PackageService")
    pages: _OnFirstUse[PageService] = _OnFirstUse("PageService")
    reviews: _OnFirstUse[ReviewService] = _OnFirstUse("ReviewService")
    secrets: _OnFirstUse[SecretService] = _OnFirstUse("SecretService")
    sessions: _OnFirstUse[SessionService] = _OnFirstUse("SessionService")
    settings: _OnFirstUse[SettingsService] = _OnFirstUse("SettingsService")
    steps: _OnFirstUse[StepService] = _OnFirstUse("StepService")
    storages: _OnFirstUse[StorageService] = _OnFirstUse("StorageService")
    tools: _OnFirstUse[ToolService] = _OnFirstUse("ToolService")
    trials: _OnFirstUse[TrialService] = _OnFirstUse("TrialService")
    window_state: _OnFirstUse[WindowState] = _OnFirstUse("WindowState")

    def __init__(
        self,
        environ: Mapping[str, str] | None = None,
        *,
        stays_open: bool = False,
        on_notice: Callable[[str], object] = lambda _: None,
    ) -> None:
        """A face that `stays_open` has a box started ahead, and keeps a workspace's box between runs.

        `on_notice` hears what is about no one run, such as that old runs were cleared away.
        """
        self.stays_open = stays_open
        self.on_notice = on_notice
        self.environ = dict(os.environ if environ is None else environ)
        self.parts = Parts(self.environ)
        self._door: Door | None = None
        self._recovery = Recovery(self.parts)

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Put right what a Helse that died left behind."""
        await self._recovery.start()

    async def close(self) -> None:
        """Stop the runs that are still going, and wait until they are in history."""
        try:
            await uncancellable(self._wind_down())
        finally:
            self.parts.close()

    async def probe(self, policy: Policy | None = None, *, refresh: bool = False) -> dict[Level, Probe]:
        """Every level that Helse has, with what it would enforce of `policy`."""
        levels = await asyncio.to_thread(lambda: self.parts.levels)
        return await levels.probe_all(policy or Policy(), refresh=refresh)

    async def audit(self, request: Request) -> Audit:
        """The findings alone, without asking any level whether it works."""
        return await (await self.door()).audit(request)

    async def explain(self, request: Request) -> tuple[Audit, tuple[str, ...]]:
        """As `audit`, with the notices about how the code was read."""
        return await (await self.door()).explain(request)

    async def understand(self, request: Request) -> Understanding:
        """What a chat answer would change. A block that is refused is among the items, and raises nothing."""
        return await (await self.door()).understand(request)

    async def prepare(self, request: Request) -> Plan:
        """Raises InputError for code or settings that cannot be used, and RefusedError for code that is too long."""
        return await (await self.door()).prepare(request)

    async def prepare_batch(self, plan: Plan, pattern: str, jobs: int | None = None) -> Plan:
        """The same, for each of the project's files that `pattern` matches. Raises InputError when none does."""
        from helse_desktop.runs.inputs import as_batch

        return await asyncio.to_thread(lambda: as_batch(plan, pattern, jobs, self.parts.home))

    def expect(self, plan: Plan | None) -> None:
        """Say that `plan` may be started soon, so that its box can be started now. It approves nothing."""
        if self._door:
            self._door.expect(plan)

    async def start(
        self,
        request: Request,
        approval: Approval,
        *,
        before: BeforeStart | None = None,
        can_ask: bool = False,
        terminal: Terminal | None = None,
    ) -> Run:
        """Plan `request` afresh, and run it. Raises ApprovalNeededError unless `approval` covers that plan.

        `before` then sees the plan, to show it or to unlock its secrets, and may raise to call the run off. With
        `can_ask`, a connection to an unknown host is held until `Run.answer` is called.
        """
        door = await self.door()
        return door.launch(await door.admit(request, approval, before), approval, can_ask=can_ask, terminal=terminal)

    async def start_batch(self, request: Request, approval: Approval, *, before: BeforeStart | None = None) -> Batch:
        """As `start`, for a request that has `each`."""
        door = await self.door()
        return door.launch_batch(await door.admit(request, approval, before), approval)

    async def secrets_for(self, plan: Plan) -> tuple[str, ...]:
        """All that have to be unlocked before it starts, with the keys of its workspace's bucket."""
        return (*plan.secret_names, *(await self.workspaces.secrets_of(plan.workspace.name) if plan.workspace else ()))

    async def door(self) -> Door:
        """For the other services. It is loaded in a thread, since the planner's imports would stall a window."""
        if self._door is None:
            await asyncio.to_thread(importlib.import_module, f"{__package__}.door")
            from helse_desktop.service.door import Door

            self._door = self._door or Door(self)
        return self._door

    def request_again(self, result: RunResult, options: Mapping[str, object] | None = None) -> Request:
        """The request that repeats a past run, with `options` changed. A list adds to the one that it had."""
        from helse_desktop.runs.planning import request_again

        request = request_again(result, options or {})
        if not result.is_cell:
            return request
        from helse_desktop.runs.earlier_cells import by_itself

        return replace(request, code=by_itself(self.parts.history, result))

    async def checked_project(self, folder: Path) -> Path:
        """Its real path. Raises InputError for a folder that cannot be a project."""
        from helse_desktop.runs.projects import checked_project

        return await asyncio.to_thread(checked_project, folder, self.environ)

    def default_project(self, folder: Path) -> Path | None:
        """The project for someone who is in `folder` and named none. The home and root folders are never one."""
        from helse_desktop.runs.projects import is_too_broad

        return None if is_too_broad(folder.resolve(), self.parts.environ) else folder.resolve()

    def enclosing_project(self, folder: Path) -> Path | None:
        """The repository that `folder` is in, or else its `default_project`."""
        from helse_desktop.runs.projects import enclosing_repository

        return enclosing_repository(folder.resolve(), self.environ) or self.default_project(folder)

    @cached_property
    def workspaces(self) -> WorkspaceService:
        from helse_desktop.service.workspaces import WorkspaceService

        return WorkspaceService(self.parts, self.history)

    @cached_property
    def workflows(self) -> WorkflowService:
        from helse_desktop.service.workflows import WorkflowService

        return WorkflowService(self.parts, self.workspaces, self.door)

    async def _wind_down(self) -> None:
        async with contextlib.AsyncExitStack() as last:
            last.push_async_callback(self._recovery.wait)
            if "pages" in vars(self):
                last.push_async_callback(self.pages.close)
            if "sessions" in vars(self):
                last.push_async_callback(self.sessions.close)
            if "cells" in vars(self):
                last.push_async_callback(self.cells.close)
            if self._door:
                await self._door.close()
