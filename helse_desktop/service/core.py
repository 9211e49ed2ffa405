"""Preparing, starting and owning runs."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from helse_desktop.parts import Parts
from helse_desktop.policy import Level, Policy
from helse_desktop.service.recovery import Recovery
from helse_desktop.threads import finish

if TYPE_CHECKING:
    from helse_desktop.auditing.findings import Audit
    from helse_desktop.results import RunResult
    from helse_desktop.runner.lease import Lease
    from helse_desktop.runner.plan import Plan, Request
    from helse_desktop.runner.planning import Planner
    from helse_desktop.runner.run import Run
    from helse_desktop.runner.standby import Standby
    from helse_desktop.sandboxes.base import Probe
    from helse_desktop.service.agents import AgentService
    from helse_desktop.service.batch import BatchService
    from helse_desktop.service.e2b import E2BService
    from helse_desktop.service.history import HistoryService
    from helse_desktop.service.images import ImageService
    from helse_desktop.service.network import NetworkService
    from helse_desktop.service.outputs import OutputService
    from helse_desktop.service.packages import PackageService
    from helse_desktop.service.reviews import ReviewService
    from helse_desktop.service.secrets import SecretService
    from helse_desktop.service.sessions import SessionService
    from helse_desktop.service.settings import SettingsService
    from helse_desktop.service.storages import StorageService
    from helse_desktop.service.tools import ToolService
    from helse_desktop.service.workflows import WorkflowService
    from helse_desktop.service.workspaces import WorkspaceService


class Service:
    """Use it with `async with`, or between `open()` and `close()`, on one event loop."""

    def __init__(self, environ: Mapping[str, str] | None = None, *, starts_ahead: bool = False) -> None:
        """`starts_ahead` is for a face that stays open: a box is then kept ready, and cleared away after its run."""
        self._starts_ahead = starts_ahead
        self.parts = Parts(dict(os.environ if environ is None else environ))
        self._runs: set[Run] = set()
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
        batches = self.batches.stop_all() if "batches" in vars(self) else []
        for run in self._runs:
            run.stop()
        ends = [*(run.wait() for run in self._runs), *(batch.wait() for batch in batches)]
        pending = [*ends, self._recovery.wait()]
        try:
            await finish(self._wind_down(pending))
        finally:
            self.parts.close()

    async def probe(self, policy: Policy | None = None, *, refresh: bool = False) -> dict[Level, Probe]:
        """Every level that Helse has, with what it would enforce of `policy`."""
        levels = await asyncio.to_thread(lambda: self.parts.levels)
        return await levels.probe_all(policy or Policy(), refresh=refresh)

    async def audit(self, request: Request) -> Audit:
        """The findings alone, without asking any level whether it works."""
        return await asyncio.to_thread(lambda: self._planner.audit(request))

    async def prepare(self, request: Request) -> Plan:
        """Raises InputError for code or settings that cannot be used, and RefusedError for code that is too long."""
        planner = await asyncio.to_thread(lambda: self._planner)
        return await planner.prepare(request)

    def expect(self, plan: Plan | None) -> None:
        """Say that `plan` may be started soon, so that its box can be started now. It approves nothing."""
        if self._starts_ahead:
            self._standby.expect(plan)

    def start(self, plan: Plan, approval: str | None, *, can_ask: bool = False, lease: Lease | None = None) -> Run:
        """Run `plan`. `approval` is the digest of the plan that a person approved, if one did.

        Without a matching approval, a plan that needs one ends as refused. With `can_ask`, a connection to an
        unknown host is held until `Run.answer` is called.
        """
        from helse_desktop.runner.pipeline import start_run

        if lease is None and plan.workspace:
            from helse_desktop.runner.workspace_lease import InWorkspace

            lease = InWorkspace(self.parts, plan.workspace)
        elif lease is None and self._starts_ahead:
            lease = self._standby.lease(plan)
        return self._adopt(start_run(self.parts, plan, approval, can_ask=can_ask, lease=lease))

    def request_again(self, result: RunResult, options: Mapping[str, object] | None = None) -> Request:
        """The request that repeats a past run, with `options` changed. A list adds to the one that it had."""
        from helse_desktop.runner.planning import request_again

        return request_again(result, options or {})

    def default_project(self, folder: Path) -> Path | None:
        """The project for someone who is in `folder` and named none. The home and root folders are never one."""
        from helse_desktop.runner.projects import is_too_broad

        return None if is_too_broad(folder.resolve(), self.parts.environ) else folder.resolve()

    @cached_property
    def agents(self) -> AgentService:
        from helse_desktop.service.agents import AgentService

        return AgentService(self.parts)

    @cached_property
    def reviews(self) -> ReviewService:
        from helse_desktop.service.reviews import ReviewService

        return ReviewService(self.parts)

    @cached_property
    def history(self) -> HistoryService:
        from helse_desktop.service.history import HistoryService

        return HistoryService(self.parts)

    @cached_property
    def settings(self) -> SettingsService:
        from helse_desktop.service.settings import SettingsService

        return SettingsService(self.parts)

    @cached_property
    def tools(self) -> ToolService:
        from helse_desktop.service.tools import ToolService

        return ToolService(self.parts)

    @cached_property
    def images(self) -> ImageService:
        from helse_desktop.service.images import ImageService

        return ImageService(self.parts)

    @cached_property
    def secrets(self) -> SecretService:
        from helse_desktop.service.secrets import SecretService

        return SecretService(self.parts)

    @cached_property
    def network(self) -> NetworkService:
        from helse_desktop.service.network import NetworkService

        return NetworkService(self.parts)

    @cached_property
    def packages(self) -> PackageService:
        from helse_desktop.service.packages import PackageService

        return PackageService(self.parts)

    @cached_property
    def outputs(self) -> OutputService:
        from helse_desktop.service.outputs import OutputService

        return OutputService()

    @cached_property
    def workspaces(self) -> WorkspaceService:
        from helse_desktop.service.workspaces import WorkspaceService

        return WorkspaceService(self.parts, self.history)

    @cached_property
    def storages(self) -> StorageService:
        from helse_desktop.service.storages import StorageService

        return StorageService(self.parts)

    @cached_property
    def workflows(self) -> WorkflowService:
        from helse_desktop.service.workflows import WorkflowService

        return WorkflowService(self.parts, self.workspaces, self.prepare)

    @cached_property
    def sessions(self) -> SessionService:
        from helse_desktop.service.sessions import SessionService

        return SessionService(self.parts, self._adopt)

    @cached_property
    def _planner(self) -> Planner:
        from helse_desktop.runner.planning import Planner

        return Planner(self.parts)

    @cached_property
    def e2b(self) -> E2BService:
        from helse_desktop.service.e2b import E2BService

        return E2BService(self.parts)

    @cached_property
    def batches(self) -> BatchService:
        from helse_desktop.service.batch import BatchService

        return BatchService(self.parts, self.start, self.reviews)

    @cached_property
    def _standby(self) -> Standby:
        from helse_desktop.runner.standby import Standby

        return Standby(self.parts)

    def _adopt(self, run: Run) -> Run:
        self._runs.add(run)
        run.when_ended(self._runs.discard)
        return run

    async def _wind_down(self, pending: Sequence[Awaitable[object]]) -> None:
        await asyncio.gather(*pending, return_exceptions=True)
        if "sessions" in vars(self):
            await self.sessions.close()
        if "_standby" in vars(self):
            await self._standby.close()
