"""A Python that stays in a kept box with its variables, and a run's turn in it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.boxes.base import Box, BoxSpec, Command, Process
from helse_desktop.model.events import Emit
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.read_copies import ReadCopies
from helse_desktop.runs.sessions.kept_box import KeptBox
from helse_desktop.runs.sessions.session import LOST, Session
from helse_desktop.runs.sessions.turn import Turn
from helse_desktop.runs.sessions.watched import WatchedProcess
from helse_desktop.runs.warm_pool import HandedOver
from helse_desktop.runs.working_files import WorkingFiles

NOT_KEPT = "The earlier code's sandbox was not kept"
PAUSE_AFTER_S = 3  # It loads IPython meanwhile.
_ENDED = "The interpreter has ended"
_CUT_SHORT = "The interpreter was ended when its last run was cut short"


class VariablesGoneError(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}, so the variables of the earlier code are gone.", "Run that code again.")


class Interpreter:
    def __init__(self, session: Session, *, has_own_box: bool) -> None:
        self.session = session
        self.has_own_box = has_own_box  # which then ends with it
        self.runs: list[str] = []
        self.is_asked_for = False  # Otherwise it was kept only in case a follow-up comes.
        self.kept: KeptBox | None = None
        self.ended_because = ""
        self.pausing: asyncio.Task[None] | None = None

    def why_gone(self, plan: Plan | None = None) -> str:
        """Why it is not there, or not for `plan`. It is empty when it is."""
        kept = self.kept
        if self.ended_because or kept is None:
            return self.ended_because or NOT_KEPT
        if kept is not self.session.kept or kept.box.is_lost:
            return self.session.why_fresh or LOST
        if plan and plan.policy.allowed_imports != kept.policy.allowed_imports:
            return "This run has other allowed imports"
        return kept.policy.why_new_box(plan.policy) if plan else ""

    async def pause_soon(self) -> None:
        """Nobody asked for the script to outlive its run, so nothing of it goes on until somebody does."""
        await asyncio.sleep(PAUSE_AFTER_S)
        with contextlib.suppress(HelseError):
            if self.kept and not self.why_gone():
                await self.kept.box.freeze(True)


class CellTurn(Turn):
    """A first run may bring a box that was started `ahead`. Without one it waits for the copies that are `leaving`."""

    def __init__(
        self, parts: Parts, interpreter: Interpreter, ahead: HandedOver | None, leaving: Collection[asyncio.Task[str]]
    ) -> None:
        super().__init__(parts, interpreter.session, None)
        self._interpreter = interpreter
        self._ahead = ahead
        self._warm = ahead.box if ahead else None
        self._leaving = leaving
        self.run_id = self._warm.run_id if self._warm else self.run_id

    @contextlib.asynccontextmanager
    async def turn(self, plan: Plan, emit: Emit) -> AsyncIterator[None]:
        if self._warm:
            await self._warm.ready()
        elif self._leaving:
            await asyncio.wait(self._leaving)
        async with super().turn(plan, emit):
            await self._take_up(plan)
            yield

    async def open(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> Box:
        session, interpreter = self._session, self._interpreter
        if plan.script.follows and session.kept and (reason := await session.kept.why_not_made_of(spec)):
            raise VariablesGoneError(reason)
        if interpreter.has_own_box and isinstance(session.workdir, ProjectCopy):
            session.workdir.add_up_from_now_on()
        return await super().open(plan, files, spec, emit)

    async def give_back(self, then: Callable[[], None]) -> None:
        try:
            await super().give_back(then)
            await self._see_what_stays()
        finally:
            if self._ahead:
                self._ahead.done()
            if self._warm:  # The run never got as far as its box.
                await self._warm.discard()

    async def _see_what_stays(self) -> None:
        session, interpreter, process = self._session, self._interpreter, self._process
        if not self._has_turn or (kept := session.kept) is None:
            return
        if process is None:
            if interpreter.has_own_box and not interpreter.runs:
                await session.close_box(NOT_KEPT, fetch=False)
            return
        ended = process.exit
        is_cut_short = ended is None or process.is_stopped or ended.timed_out or ended.breach is not None
        with contextlib.suppress(HelseError):
            is_alone = interpreter.is_asked_for or kept.leftovers.processes <= 1
            if not is_cut_short and is_alone and await kept.box.has(_address_in(kept)):
                interpreter.kept = kept
                if not interpreter.is_asked_for:
                    await kept.gateway.close()
                    interpreter.pausing = asyncio.create_task(interpreter.pause_soon())
                return
        interpreter.ended_because = _CUT_SHORT if is_cut_short else _ENDED if interpreter.is_asked_for else NOT_KEPT
        if is_cut_short or interpreter.has_own_box:  # Stopping a command spares older processes, as this one is.
            await session.close_box(interpreter.ended_because, fetch=False)

    async def _take_up(self, plan: Plan) -> None:
        interpreter, workdir = self._interpreter, self._session.workdir
        if plan.script.follows and (reason := interpreter.why_gone(plan)):
            raise VariablesGoneError(reason)
        if plan.script.follows and interpreter.has_own_box and not plan.base and isinstance(workdir, ProjectCopy):
            await workdir.follow(plan)

    async def _new_box(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> KeptBox:
        """The interpreter makes room for installs itself, if a cell asks for one."""
        if not self._interpreter.has_own_box:
            return await super()._new_box(plan, files, spec, emit)
        if warm := self._warm:
            box = await warm.take(plan, files, spec, emit)
            if box:
                self._warm = None
                kept = self._keep(box, spec, ReadCopies(self._parts))
                kept.on_close.callback(warm.release_packages)
                return kept
            await warm.close()
            self._warm = None
        return await self._open_box(spec, emit)

    async def _spawn(self, kept: KeptBox, plan: Plan, command: Command) -> Process:
        interpreter = self._interpreter
        if pausing := interpreter.pausing:
            interpreter.pausing = None
            pausing.cancel()
            await kept.box.freeze(False)
        interpreter.is_asked_for |= plan.request.keeps_variables or plan.script.follows is not None
        self._spent, self._is_box_in_doubt = [command.env["HELSE_FIGURES"]], True
        address = _address_in(kept) if plan.script.follows else ""
        process = await kept.box.spawn(replace(command, own_scratch=not interpreter.has_own_box, interpreter=address))
        self._is_box_in_doubt = False
        self._process = WatchedProcess(process, self._session.touch)
        interpreter.runs.append(self.run_id)
        return self._process


def _address_in(kept: KeptBox) -> str:
    return f"{kept.box.paths.support}/interpreter"
