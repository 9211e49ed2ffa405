"""The interpreters that this service keeps, so that code can use the variables of earlier code."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError
from helse_desktop.model.policy import Mount
from helse_desktop.runs.earlier_cells import steps_up_to, text_of
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.sessions.interpreter import NOT_KEPT, CellTurn, Interpreter, VariablesGoneError

if TYPE_CHECKING:
    from helse_desktop.runs.lease import Workdir
    from helse_desktop.runs.sessions.session import Session
    from helse_desktop.runs.warm_pool import WarmPool

MAX_OWN_BOXES = 3
_MAX_REMEMBERED = 50
_MADE_ROOM = "The earlier code's sandbox was closed to make room for a newer one"


@dataclass(frozen=True)
class Again:
    """What brings back a cell's variables, and then runs it."""

    code: str
    after: str | None  # where its files start from, so that what the earlier code did to them is not done twice
    packages: tuple[str, ...]


class CellService:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._interpreters: list[Interpreter] = []  # the one that was used last comes last
        self._leaving: set[asyncio.Task[str]] = set()

    def latest(self, run_id: str) -> str:
        """The newest run in that run's interpreter."""
        interpreter = self._of(run_id)
        return interpreter.runs[-1] if interpreter else run_id

    def has_run(self, run_id: str) -> bool:
        """Whether it got as far as a kept interpreter."""
        return self._of(run_id) is not None

    def why_gone(self, plan: Plan) -> str:
        """Why the plan cannot have the variables of the run that it follows. It is empty when it can."""
        if not plan.script.follows:
            return ""
        interpreter = self._of(plan.script.follows)
        return interpreter.why_gone(plan) if interpreter else NOT_KEPT

    async def again(self, plan: Plan) -> Again:
        steps = await asyncio.to_thread(steps_up_to, self._parts.history, plan.script.follows)
        if not steps:
            raise InputError("The earlier code is no longer in history.", "Paste it again.")
        own = {step.id for step in steps}
        is_unbroken = plan.after in own and all(step.after in (None, steps[0].after, *own) for step in steps)
        after = steps[0].after if is_unbroken else plan.after
        return Again(text_of(steps, plan.script.code), after, plan.policy.packages)

    def check(self, plan: Plan) -> None:
        """For the door, before anything starts."""
        if plan.policy.mount is Mount.READ_WRITE and not plan.workspace:
            raise InputError(
                "Code that writes the project itself cannot keep its variables: a later write could not be undone.",
                "Let it work on a copy.",
            )
        if reason := self.why_gone(plan):
            raise VariablesGoneError(reason)

    def turn_for(
        self,
        plan: Plan,
        shared: Session | None,
        new_session: Callable[[Workdir], Session],
        pool: WarmPool | None,
    ) -> tuple[Session, CellTurn]:
        """For the door. `shared` is the session on the plan's files, if those have one box for all their runs."""
        interpreter, ahead = self._of(plan.script.follows), None
        if interpreter:
            self._interpreters.remove(interpreter)
        elif shared:
            interpreter = Interpreter(shared, has_own_box=False)
            for earlier in self._interpreters:
                if earlier.session is shared:
                    earlier.ended_because = earlier.why_gone() or "Newer code has taken the interpreter's place"
        else:
            self._make_room()
            ahead = pool.hand_over(plan) if pool else None
            copy = ahead.box.copy if ahead and ahead.box else ProjectCopy(self._parts)
            interpreter = Interpreter(new_session(copy), has_own_box=True)
        self._interpreters = [*self._interpreters[-_MAX_REMEMBERED:], interpreter]
        return interpreter.session, CellTurn(self._parts, interpreter, ahead, set(self._leaving))

    async def close(self) -> None:
        pausing = [interpreter.pausing for interpreter in self._interpreters if interpreter.pausing]
        for task in pausing:
            task.cancel()
        await asyncio.gather(*pausing, *self._leaving, return_exceptions=True)

    def _of(self, run_id: str | None) -> Interpreter | None:
        return next((each for each in self._interpreters if run_id in each.runs), None)

    def _make_room(self) -> None:
        """Only the last script is kept unasked."""
        live = [each for each in self._interpreters if each.has_own_box and not each.why_gone()]
        staying = [each for each in live if each.is_asked_for][1 - MAX_OWN_BOXES :]
        for interpreter in live:
            if interpreter not in staying and not interpreter.session.turn.locked():
                interpreter.ended_because = _MADE_ROOM
                self._leaving.add(task := asyncio.create_task(interpreter.session.shut_down(_MADE_ROOM)))
                task.add_done_callback(self._leaving.discard)
