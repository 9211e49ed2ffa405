"""Beside a running coding agent: makes a step of each turn, and moves its files when a step is rewound."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import HelseError
from helse_desktop.files.errors import disk_errors
from helse_desktop.model.events import Emit, FilesRewound, Notice, StepRecorded
from helse_desktop.model.results import RunResult
from helse_desktop.runs.coding_agents.copy import AgentCopy
from helse_desktop.runs.coding_agents.pacing import MAX_STEPS, Pacing
from helse_desktop.runs.coding_agents.rewinds import Rewinds
from helse_desktop.runs.lease import folder_of
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.sessions.kept_box import KeptBox
from helse_desktop.runs.steps import Steps

_LOOK_EVERY_S = 0.5
_FETCH_EVERY_S = 2  # from a box that has a folder of its own
_PATIENCE_PER_LOOK = 20  # so that looking at a large project takes a twentieth of the time at most


class Checkpoints:
    """Call `begin`, then `tend` over and over, and then `end`. None of them may be cancelled."""

    def __init__(
        self,
        parts: Parts,
        plan: Plan,
        run_id: str,
        copy: AgentCopy,
        kept: KeptBox,
        secrets: Callable[[], Mapping[str, str]],
        emit: Emit,
    ) -> None:
        assert plan.preset
        self._parts, self._plan, self._preset, self._run_id = parts, plan, plan.preset, run_id
        self._copy, self._kept, self._secrets, self._emit = copy, kept, secrets, emit
        self._steps = Steps(parts, plan.project)
        self._rewinds = Rewinds(parts)
        self._own: list[str] = []
        self._earlier: list[str] = []
        self._pacing = Pacing(self._preset.quiet, None, time.monotonic())
        self._look_at = 0.0
        self._said: set[str] = set()

    async def begin(self) -> None:
        if after := self._plan.after:
            self._earlier = [after, *await asyncio.to_thread(self._steps.earlier, after)]
        self._pacing.looked_at(await self._look(), made_a_step=False)
        await asyncio.to_thread(self._rewinds.publish, self._run_id, self._own, self._earlier)

    async def end(self) -> None:
        with contextlib.suppress(HelseError):
            await asyncio.to_thread(self._rewinds.withdraw, self._run_id)

    async def tend(self, *, is_asked: bool) -> bool:
        """Returns whether a step was made."""
        steps = len(self._own)
        try:
            for ticket, step in (await asyncio.to_thread(self._rewinds.take, self._run_id)).items():
                await self._answer(ticket, step)
            if await asyncio.to_thread(self._was_discarded):
                await self._take_back(None)
            if is_asked or time.monotonic() >= self._look_at:
                await self._record_if_due(is_asked=is_asked)
        except HelseError as error:
            if not self._kept.box.is_lost:
                self._say_once(f"A turn could not be recorded as a step. {error}")
        return len(self._own) > steps

    async def _record_if_due(self, *, is_asked: bool) -> None:
        began, box = time.monotonic(), self._kept.box
        if box.transfers:
            with contextlib.suppress(HelseError, OSError):  # The files were in motion. The next look makes up for it.
                await box.collect()
        files, now = await self._look(), time.monotonic()
        self._look_at = now + max(
            _FETCH_EVERY_S if box.transfers else _LOOK_EVERY_S, (now - began) * _PATIENCE_PER_LOOK
        )
        if self._pacing.is_due(files, now, is_asked=is_asked):
            step = None
            try:
                async with self._kept.holding_still():
                    files = await self._look()
                    step = await self._record("turn")
            finally:  # What could not be stored is not tried again until it has changed.
                self._pacing.looked_at(files, made_a_step=step is not None)
            if self._pacing.is_spent:
                self._say_once(f"This run has {MAX_STEPS} steps. What the agent does from now on is stored at its end.")

    async def _record(self, noun: str) -> RunResult | None:
        title = f"{self._preset.label}, {noun} {len(self._own) + 1}"
        redactor = Redactor(self._secrets) if self._secrets() else None
        if step := await asyncio.to_thread(self._copy.record, title, redactor):
            self._own.append(step.id)
            await asyncio.to_thread(self._rewinds.publish, self._run_id, self._own, self._earlier)
            self._emit(StepRecorded(step.id, title, step.message))
        return step

    async def _answer(self, ticket: str, step: str) -> None:
        outcome: list[str] | HelseError = HelseError("The agent's files could not be rewound.")
        try:
            outcome = await self._take_back(step)
        except HelseError as error:
            outcome = error
        finally:
            await asyncio.to_thread(self._rewinds.answer, ticket, outcome)

    async def _take_back(self, step: str | None) -> list[str]:
        """To a step, or else to the project. What the agent has done since its last step becomes one first."""
        label, box = self._preset.label, self._kept.box
        async with self._kept.holding_still():
            unfinished = await self._record("unfinished turn")
            await asyncio.to_thread(self._give_up, step)
            notices = await asyncio.to_thread(self._copy.go_to, step)
            assert self._copy.staged
            await box.sync(folder_of(self._copy.staged), lambda _: None)
            self._pacing.looked_at(await self._look(), made_a_step=False)
        if unfinished:
            notices.append(f"What {label} had done since its last turn is kept as step {unfinished.id}.")
        notices.append(
            f"{label} now has the files of {'the step that you went back to' if step else 'the project'}. "
            "Its own memory is not rewound, so tell it what you took back."
        )
        self._emit(FilesRewound(step))
        for notice in notices:
            self._emit(Notice(notice, warning=True))
        return notices

    def _give_up(self, step: str | None) -> None:
        history, changes = self._parts.history, self._parts.changes
        if step:
            self._steps.rewind(history.summary(step), live=self._run_id)
        # After a rewind to another attempt, the step that the agent leaves is not among the later ones.
        if (left := self._copy.step) != step and left in self._own and left and changes.state(left).is_open:
            history.set_review(left, changes.discard(left))

    def _was_discarded(self) -> bool:
        step = self._copy.step
        ledger = self._parts.changes.ledger(step) if step and step in self._own else None
        return bool(ledger and ledger.discarded)

    async def _look(self) -> object:
        with disk_errors("The agent's files could not be read"):
            return await asyncio.to_thread(self._copy.look)

    def _say_once(self, text: str) -> None:
        if text not in self._said and len(self._said) < 10:
            self._said.add(text)
            self._emit(Notice(text, warning=True))
