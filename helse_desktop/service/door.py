"""The one way to start a run. It checks the approval, picks the lease, and does all that follows the run."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.allocator import hand_back_free_memory
from helse_desktop.base.errors import HelseError, RefusedError
from helse_desktop.base.threads import briefly
from helse_desktop.model.events import Notice
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.runs.approval import Approval, ApprovalNeededError, Unasked
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.log import EventLog
from helse_desktop.runs.plan import Plan, Request
from helse_desktop.runs.planning import Planner
from helse_desktop.runs.run import Finished, Run
from helse_desktop.service.recovery import recover_runs

if TYPE_CHECKING:
    from helse_desktop.auditing.answers.understanding import Understanding
    from helse_desktop.model.findings import Audit
    from helse_desktop.runs.batch import Batch
    from helse_desktop.runs.lease import Lease, Workdir
    from helse_desktop.runs.sessions.session import Session
    from helse_desktop.runs.shared_copy import SharedCopy
    from helse_desktop.runs.terminal import Terminal
    from helse_desktop.runs.warm_pool import WarmPool
    from helse_desktop.service.core import Service

BeforeStart = Callable[[Plan], Awaitable[None]]
_RETENTION_DELAY_S = 0.5  # The result is shown first, and runs that follow each other closely share one look.


class Door:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._parts = service.parts
        self._planner = Planner(service.parts)
        self._live: set[Run | Batch] = set()
        self._shared: dict[object, SharedCopy] = {}
        self._retention: asyncio.Task[None] | None = None
        self._retention_is_due = False
        self._closing = asyncio.Event()

    async def audit(self, request: Request) -> Audit:
        return await asyncio.to_thread(self._planner.audit, self._fit(request))

    async def explain(self, request: Request) -> tuple[Audit, tuple[str, ...]]:
        return await asyncio.to_thread(self._planner.explain, self._fit(request))

    async def understand(self, request: Request) -> Understanding:
        return await asyncio.to_thread(self._planner.understand, request)

    async def prepare(self, request: Request) -> Plan:
        return await self._planner.prepare(self._fit(request))

    def expect(self, plan: Plan | None) -> None:
        if self._service.stays_open:
            self._pool.expect(None if plan and plan.only_writes else plan)

    async def admit(self, request: Request, approval: Approval, before: BeforeStart | None = None) -> Plan:
        """Plan afresh, and hold the approval against that. A plan that cannot run is let through, to be recorded.

        The files of an approved answer become a step here, and the plan then starts from that step.
        """
        await briefly(recover_runs, self._parts)  # Another Helse may have died half-way through an undo.
        shared = await self.shared_copy(request) if request.shares_copy else None
        plan = await self.prepare(request)
        if not approval.denial:
            if plan.keeps_interpreter:
                self._service.cells.check(plan)
            if plan.preset:
                from helse_desktop.runs.coding_agents.planning import Agreed

                approval = await asyncio.to_thread(lambda: Agreed(self._parts).settle(plan, approval))
            if plan.obstacle is None and not approval.covers(plan):
                if plan.packages_to_install:
                    plan = replace(plan, packages=await self._service.packages.facts(plan))
                raise ApprovalNeededError(plan, has_changed=bool(approval.shown))
            if before:
                await before(plan)
            if plan.answer and plan.obstacle is None:
                from helse_desktop.service.answer_steps import with_answer_stored

                return await with_answer_stored(self._service, plan, shared)
        return plan

    def launch(self, plan: Plan, approval: Approval, *, can_ask: bool = False, terminal: Terminal | None = None) -> Run:
        """`plan` is one that was admitted with `approval`."""
        from helse_desktop.runs.pipeline import Pipeline

        session, refusal = None, refusal_of(plan, approval)
        if refusal is None and plan.only_writes:
            return self._stored(plan)
        if refusal is None and plan.preset:
            from helse_desktop.runs.coding_agents.box import AgentBox, records_turns
            from helse_desktop.runs.coding_agents.copy import AgentCopy

            workdir = AgentCopy(self._parts) if records_turns(plan) else self._workdir(plan, adds_up=True)
            session = self._service.sessions.session_apart(workdir)
            lease = AgentBox(self._parts, session, terminal).lease()
        elif refusal is None and plan.keeps_interpreter:
            session, lease = self._cell_lease(plan)
        elif refusal is None and self._keeps_box(plan):
            from helse_desktop.runs.sessions.turn import Turn

            session = self._service.sessions.session_for(plan, lambda: self._kept_workdir(plan))
            lease = Turn(self._parts, session, terminal).lease()
        else:
            lease = self._lease(plan, will_run=refusal is None)
        pipeline = Pipeline(
            self._parts, plan, lease, terminal, can_ask=can_ask, holds_modules=approval.unasked is not Unasked.ALL
        )
        if plan.way_back:
            pipeline.log.append(Notice(plan.way_back))
        running = pipeline.carry_out(refusal)
        if session and plan.preset:
            running = self._then_close(session.workdir, running)
        run = Run(lease.run_id, plan, pipeline.log, pipeline.controls, self._finish(plan.request, running))
        run.is_refused = refusal is not None
        if session:
            session.add(run)
        self._own(run)
        return run

    def _stored(self, plan: Plan) -> Run:
        """The step that `admit` has written, as a run that has nothing left to do."""
        step, log = plan.request.after or "", EventLog(self._parts.home.cache)
        if plan.way_back:
            log.append(Notice(plan.way_back))
        stored = self._finish(plan.request, self._service.history.get(step))
        self._own(run := Run(step, plan, log, Controls(log.append, can_ask=False), stored))
        return run

    def launch_batch(self, plan: Plan, approval: Approval) -> Batch:
        from helse_desktop.runs.batch import Batch

        batch = Batch(plan, refusal_of(plan, approval), lambda one: self.launch(one, approval), self._service.reviews)
        self._own(batch)
        return batch

    async def shared_copy(self, request: Request) -> SharedCopy:
        """The copy that requests like this one share, brought up to date."""
        if (shared := self._shared.get(request.project)) is None:
            from helse_desktop.runs.shared_copy import SharedCopy

            usual = await self._planner.prepare(request.stand_in())
            if usual.obstacle:
                raise usual.obstacle
            shared = self._shared.setdefault(request.project, SharedCopy(self._parts, self._pool, usual))
        async with self._holding_still(shared):
            await shared.catch_up()
        return shared

    def enforce_retention_soon(self) -> None:
        self._retention_is_due = True
        if self._retention is None or self._retention.done():
            self._retention = asyncio.create_task(self._enforce_retention())

    async def close(self) -> None:
        """Stop what is still going, and wait until it is in history and its boxes are gone."""
        self._closing.set()
        async with contextlib.AsyncExitStack() as last:
            for shared in self._shared.values():
                last.push_async_callback(self._close_shared, shared)
            if "_pool" in vars(self):
                last.push_async_callback(self._pool.close)
            while live := [work for work in self._live if not work.ended]:
                for work in live:
                    work.stop()
                await asyncio.gather(*(work.wait() for work in live), return_exceptions=True)
            await asyncio.sleep(0)  # The last to end has yet to ask for retention.
            if self._retention:
                await self._retention

    @cached_property
    def _pool(self) -> WarmPool:
        from helse_desktop.runs.warm_pool import WarmPool

        return WarmPool(self._parts)

    @contextlib.asynccontextmanager
    async def _holding_still(self, shared: SharedCopy) -> AsyncIterator[None]:
        """Stops the background processes of boxes that are kept on the copy, and stores what they have written."""
        async with contextlib.AsyncExitStack() as held:
            if await self._service.sessions.hold_still(shared.copy, held):
                await shared.save_background_work()
            yield

    async def _close_shared(self, shared: SharedCopy) -> None:
        try:
            with contextlib.suppress(HelseError):
                async with self._holding_still(shared):
                    pass
            await self._service.sessions.close(shared.copy)
        finally:
            await shared.copy.close()

    def _kept_workdir(self, plan: Plan) -> Workdir:
        return (
            self._shared[plan.request.project].copy if plan.request.shares_copy else self._workdir(plan, adds_up=True)
        )

    def _fit(self, request: Request) -> Request:
        shared = self._shared.get(request.project) if request.shares_copy else None
        return shared.fit(request) if shared else request

    def _keeps_box(self, plan: Plan) -> bool:
        """A face that stays open keeps a workspace's box, except for a workflow, which always gets a fresh one."""
        is_at_work = self._service.stays_open and plan.request.origin is not Origin.WORKFLOW
        return plan.request.keeps_box or (is_at_work and plan.workspace is not None)

    def _cell_lease(self, plan: Plan) -> tuple[Session, Lease]:
        """A workspace and an agent's copy have one box for all that is kept. Elsewhere an interpreter has its own."""
        sessions, shared = self._service.sessions, None
        if plan.workspace or plan.request.shares_copy or plan.request.keeps_box:
            shared = sessions.session_for(plan, lambda: self._kept_workdir(plan))
        pool = self._pool if self._service.stays_open else None
        session, turn = self._service.cells.turn_for(plan, shared, sessions.session_for_one_box, pool)
        return session, turn.lease()

    def _lease(self, plan: Plan, *, will_run: bool) -> Lease:
        from helse_desktop.runs.fresh_box import FreshBox
        from helse_desktop.runs.lease import Lease

        if will_run and plan.request.shares_copy:
            return self._pool.lease(plan, self._shared[plan.request.project].copy)
        if will_run and self._service.stays_open and not plan.workspace:
            return self._pool.lease(plan)
        return Lease(self._workdir(plan), FreshBox(self._parts))

    def _workdir(self, plan: Plan, *, adds_up: bool = False) -> Workdir:
        if plan.workspace:
            from helse_desktop.runs.workspace_folder import WorkspaceFolder

            return WorkspaceFolder(self._parts, plan.workspace)
        from helse_desktop.runs.project_copy import ProjectCopy

        return ProjectCopy(self._parts, adds_up=adds_up)

    async def _then_close(self, workdir: Workdir, running: Awaitable[RunResult]) -> RunResult:
        try:
            return await running
        finally:
            await self._service.sessions.close(workdir)

    async def _finish(self, request: Request, running: Awaitable[RunResult]) -> Finished:
        result = await running
        saved: tuple[Path, ...] = ()
        try:
            if request.artifacts is not None:
                saved = tuple(await self._service.outputs.save_all(result.artifacts, request.artifacts))
            if request.apply and result.can_be_applied_unseen:
                result = await self._service.reviews.apply(result.id)
        except HelseError as error:
            return Finished(replace(result, message=f"{result.message} {error}"), saved, error)
        return Finished(result, saved)

    def _own(self, work: Run | Batch) -> None:
        def ended() -> None:
            self._live.discard(work)
            if all(isinstance(other, Run) for other in self._live):  # A batch's rows lead to its runs until it ends.
                self.enforce_retention_soon()

        self._live.add(work)
        work.when_ended(ended)

    async def _enforce_retention(self) -> None:
        while self._retention_is_due:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _RETENTION_DELAY_S)
            self._retention_is_due = False
            for notice in await self._service.history.enforce_retention():
                self._service.on_notice(notice)
            if self._service.stays_open:
                await asyncio.to_thread(hand_back_free_memory)


def refusal_of(plan: Plan, approval: Approval) -> HelseError | None:
    return plan.obstacle or (RefusedError(approval.denial) if approval.denial else None)
