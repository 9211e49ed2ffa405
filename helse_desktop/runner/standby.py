"""Keeps one box started ahead for the run that is likely to come next, and clears away boxes after their runs."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any

from helse_desktop.errors import HelseError
from helse_desktop.events import Emit
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.files.staging import Stages
from helse_desktop.files.survey import ProjectLimits
from helse_desktop.parts import Parts
from helse_desktop.policy import Level
from helse_desktop.runner.ahead import BoxAhead, can_start_ahead
from helse_desktop.runner.lease import Lease, OneShot
from helse_desktop.runner.plan import Plan
from helse_desktop.sandboxes.base import Box
from helse_desktop.threads import cancellable, finish

EXPIRY_S = 300
# A larger project is not copied just because someone has opened it.
_SPECULATIVE_LIMITS = ProjectLimits(max_files=50_000, max_bytes=512 << 20)


class Spare:
    """A copy and a box, made and kept in step with the expected plan by one task."""

    def __init__(self, parts: Parts, plan: Plan, lent: StagedCopy | None) -> None:
        self.ahead = BoxAhead(parts, plan)
        self.copy: StagedCopy | None = lent
        self._lent = lent
        self._parts = parts
        self._plan = plan
        self._is_open = False
        self._task = asyncio.create_task(self._make_ready())

    def expect(self, plan: Plan) -> None:
        is_new, self._plan = plan is not self._plan, plan
        if is_new and self._task.done() and self._is_open:
            self._task = asyncio.create_task(self._make_ready())

    async def settle(self) -> None:
        if not self._task.done():
            await asyncio.wait([self._task])

    async def close(self) -> None:
        self._task.cancel()
        await self.settle()
        try:
            await self.ahead.close()
        finally:
            if self.copy and not self._lent:
                await asyncio.to_thread(self.copy.release)

    async def _make_ready(self) -> None:
        try:
            if not self._is_open:
                await self._open(self._plan)
            held_for = None
            while self.copy and held_for is not self._plan:
                held_for = self._plan
                await self.ahead.hold(held_for, self.copy)
        except (HelseError, OSError):  # The run itself will meet the same trouble, and say so.
            self._is_open = False
            await finish(self.ahead.close())

    async def _open(self, plan: Plan) -> None:
        owner = await (await self._parts.levels.backend(plan.policy.level)).folder_owner(plan.policy)
        stages = Stages(self._parts.home, _SPECULATIVE_LIMITS)

        def acquire(cancel: threading.Event) -> StagedCopy:
            self.copy = stages.acquire(plan.staged_project, cancel=cancel, owner=owner)
            return self.copy

        await self.ahead.open(plan, self._lent or await cancellable(acquire))
        self._is_open = True


class PromptLease(OneShot):
    """A one-shot lease that begins with a spare if there is one, and whose end the run does not wait for."""

    def __init__(self, parts: Parts, spare: Spare | None, standby: Standby) -> None:
        super().__init__(parts)
        self._spare = spare
        self._standby = standby
        self._earlier_chores = set(standby.chores)
        if spare:
            self.run_id = spare.ahead.run_id

    async def stage(self, plan: Plan, emit: Emit) -> StagedCopy:
        if spare := self._spare:
            await spare.settle()
            with contextlib.suppress(HelseError):  # Such as a project that has outgrown the speculative limits.
                if spare.copy is not None and await cancellable(spare.copy.refresh):
                    self._copy = spare.copy
                    return spare.copy
            self._spare = None
            await finish(spare.close())
        if self._earlier_chores:  # They hold the kept copy, and waiting is quicker than making a second one.
            await asyncio.wait(self._earlier_chores)
        return await super().stage(plan, emit)

    async def open_box(self, plan: Plan, image: str, attachments: Mapping[str, Path], emit: Emit) -> Box:
        if self._spare and self._copy:
            self._box = await self._spare.ahead.take(plan, self._copy, attachments, emit)
            if self._box:
                return self._box
            await finish(self._spare.ahead.close())
        return await super().open_box(plan, image, attachments, emit)

    async def quieten(self, plan: Plan, *, box_answers: bool) -> None:
        # A supervisor that is process 1 has seen every other process of its box end.
        if not box_answers or plan.policy.level is Level.HOST:
            await super().quieten(plan, box_answers=box_answers)

    async def release(self, then: Callable[[], None]) -> None:
        self._standby.lease_ended(self._clear_away(then))

    async def _clear_away(self, then: Callable[[], None]) -> None:
        await asyncio.sleep(0.02)  # The result is about to be stored and shown, which comes first.
        try:
            await super().release(then)
        finally:
            if self._spare:
                await self._spare.close()


class Standby:
    def __init__(self, parts: Parts, lent: StagedCopy | None = None) -> None:
        """With `lent`, every box is started around that copy, which stays its lender's."""
        self._lent = lent
        self.chores: set[asyncio.Task[None]] = set()
        self._parts = parts
        self._expected: Plan | None = None
        self._spare: Spare | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._leases = 0
        self._closed = False

    def expect(self, plan: Plan | None) -> None:
        """Say which run is likely to come next; None if no run is."""
        self._expected = plan if plan and can_start_ahead(plan) and not self._closed else None
        if self._expiry:
            self._expiry.cancel()
        if self._expected:
            self._expiry = asyncio.get_running_loop().call_later(EXPIRY_S, self.expect, None)
        self._tend()

    def lease(self, plan: Plan, make: Callable[[Parts, Spare | None, Standby], Lease] = PromptLease) -> Lease:
        spare = None
        if self._spare and self._spare.ahead.fits(plan):
            spare, self._spare = self._spare, None
        self._leases += 1
        self.expect(plan)  # People often run again. This also lets go of a spare that does not fit.
        return make(self._parts, spare, self)

    def lease_ended(self, clearing_away: Coroutine[Any, Any, None]) -> None:
        self._leases -= 1
        self._add_chore(clearing_away)

    async def close(self) -> None:
        self._closed = True
        self.expect(None)
        while self.chores:
            await asyncio.wait(self.chores)

    def _tend(self) -> None:
        plan = self._expected
        if self._spare and not (plan and self._spare.ahead.fits(plan)):
            spare, self._spare = self._spare, None
            self._add_chore(spare.close())
        if plan and self._spare:
            self._spare.expect(plan)
        elif plan and not self._leases and not self.chores:
            self._spare = Spare(self._parts, plan, self._lent)

    def _add_chore(self, work: Coroutine[Any, Any, None]) -> None:
        chore = asyncio.create_task(work)
        self.chores.add(chore)
        chore.add_done_callback(self.chores.discard)
        chore.add_done_callback(lambda _: self._tend())
