"""Keeps one box started ahead for the run that is likely to come next, and clears away boxes after their runs."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box, BoxSpec
from helse_desktop.model.events import Emit
from helse_desktop.runs.fresh_box import FreshBox
from helse_desktop.runs.lease import Lease
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.warm_box import WarmBox, can_start_ahead
from helse_desktop.runs.working_files import WorkingFiles

EXPIRY_S = 300


@dataclass(frozen=True)
class HandedOver:
    """For a run that keeps its box. No other is started ahead until it calls `done`."""

    box: WarmBox | None
    done: Callable[[], None]


class WarmPool:
    """`shared` is a copy that outlives its runs. Without one, each box comes with a copy of its own."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._expected: Plan | None = None
        self._shared: ProjectCopy | None = None
        self._warm: WarmBox | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._cleanups: set[asyncio.Task[None]] = set()
        self._leases = 0
        self._closed = False

    def expect(self, plan: Plan | None, shared: ProjectCopy | None = None) -> None:
        """Say which run is likely to come next; None if no run is."""
        self._expected = plan if plan and can_start_ahead(plan) and not self._closed else None
        self._shared = shared
        if self._expiry:
            self._expiry.cancel()
        if self._expected:
            self._expiry = asyncio.get_running_loop().call_later(EXPIRY_S, self.expect, None)
        self._adjust()

    def lease(self, plan: Plan, shared: ProjectCopy | None = None) -> Lease:
        warm = self._take(plan, shared)
        # Clean-ups hold the project's kept copy, and waiting for them is quicker than making a second one.
        boxes = _PooledBox(self._parts, plan, warm, set() if warm or shared else set(self._cleanups), self._lease_ended)
        # People often run again. This also lets go of a box that does not fit.
        self.expect(self._expected if shared else plan, shared)
        return Lease(shared or (warm.copy if warm else ProjectCopy(self._parts)), boxes, owns_workdir=not shared)

    def hand_over(self, plan: Plan) -> HandedOver:
        warm = self._take(plan, None)
        self.expect(plan)
        return HandedOver(warm, lambda: self._lease_ended(asyncio.sleep(0)))

    async def cleaned_up(self) -> None:
        while self._cleanups:
            await asyncio.wait(self._cleanups)

    async def close(self) -> None:
        self._closed = True
        self.expect(None)
        await self.cleaned_up()

    def _take(self, plan: Plan, shared: ProjectCopy | None) -> WarmBox | None:
        warm = None
        if self._warm and self._warm.fits(plan, shared):
            warm, self._warm = self._warm, None
        self._leases += 1
        return warm

    def _lease_ended(self, clean_up: Coroutine[Any, Any, None]) -> None:
        self._leases -= 1
        self._clean_up(clean_up, after_s=0.02)  # The result is about to be stored and shown, which comes first.

    def _adjust(self) -> None:
        plan = self._expected
        if self._warm and not (plan and self._warm.fits(plan, self._shared)):
            warm, self._warm = self._warm, None
            self._clean_up(warm.discard())
        if plan and self._warm:
            self._warm.expect(plan)
        elif plan and not self._leases and not self._cleanups:
            self._warm = WarmBox(self._parts, plan, self._shared)

    def _clean_up(self, work: Coroutine[Any, Any, None], after_s: float = 0) -> None:
        async def clean_up() -> None:
            await asyncio.sleep(after_s)
            try:
                await work
            except Exception:
                logging.getLogger(__name__).exception("A sandbox could not be cleared away")

        self._cleanups.add(task := asyncio.create_task(clean_up()))
        task.add_done_callback(self._cleanups.discard)
        task.add_done_callback(lambda _: self._adjust())


class _PooledBox(FreshBox):
    """The box that was started ahead if it is still right, or else a fresh one. The run does not wait for its end."""

    def __init__(
        self,
        parts: Parts,
        plan: Plan,
        warm: WarmBox | None,
        earlier: set[asyncio.Task[None]],
        later: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        super().__init__(parts)
        self.run_id = warm.run_id if warm else self.run_id
        self._level = plan.policy.level
        self._warm = warm
        self._earlier = earlier
        self._later = later

    @contextlib.asynccontextmanager
    async def turn(self, plan: Plan, emit: Emit) -> AsyncIterator[None]:
        if self._warm:
            await self._warm.ready()
        if self._earlier:
            await asyncio.wait(self._earlier)
        yield

    async def open(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> Box:
        if self._warm:
            self._box = await self._warm.take(plan, files, spec, emit)
            if self._box:
                return self._box
            await uncancellable(self._warm.close())
        return await super().open(plan, files, spec, emit)

    async def give_back(self, then: Callable[[], None]) -> None:
        try:
            await super().give_back(then)
        finally:
            if self._warm:
                await self._warm.close()

    async def see_to(self, clean_up: Coroutine[Any, Any, None]) -> None:
        self._later(clean_up)

    @property
    def _can_be_closed_later(self) -> bool:
        return self._level.traits.ends_all_processes
