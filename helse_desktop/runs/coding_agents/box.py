"""Where a coding agent's lease gets its box: a session of its own, with the kept home and the checkpoints."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Command, Process
from helse_desktop.model.events import Connection, Emit, Event, Notice
from helse_desktop.model.policy import Mount
from helse_desktop.runs.coding_agents.checkpoints import Checkpoints
from helse_desktop.runs.coding_agents.copy import AgentCopy
from helse_desktop.runs.coding_agents.home import HomeInBox, KeptHomes
from helse_desktop.runs.coding_agents.hook import Hook
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.sessions.kept_box import KeptBox
from helse_desktop.runs.sessions.network import SessionAccess
from helse_desktop.runs.sessions.session import Session
from helse_desktop.runs.sessions.turn import Turn
from helse_desktop.runs.sessions.watched import WatchedProcess
from helse_desktop.runs.terminal import Terminal

_TEND_EVERY_S = 0.25
_REST_S = 0.1  # after a request from the box, so that a stream of them cannot keep Helse busy
_KEEP_HOME_EVERY_S = 15
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class AgentBox(Turn):
    """The agent is its session's one command."""

    def __init__(self, parts: Parts, session: Session, terminal: Terminal | None) -> None:
        super().__init__(parts, session, terminal)
        self._emit: Emit = lambda _: None
        self._hook = Hook()
        self._home: HomeInBox | None = None
        self._checkpoints: Checkpoints | None = None
        self._tending: asyncio.Task[None] | None = None
        self._is_over = False

    def access(self, plan: Plan, controls: Controls, emit: Emit) -> SessionAccess:
        def heard(event: Event) -> None:
            if isinstance(event, Connection) and event.allowed:  # One that only waits for its model is not idle.
                self._session.touch()
            emit(event)

        self._emit = emit
        return super().access(plan, controls, heard)

    @contextlib.asynccontextmanager
    async def holding_still(self, emit: Emit, *, box_answers: bool) -> AsyncIterator[None]:
        await self._stop_tending()
        if self._home and box_answers:
            try:
                await self._home.keep()
            except HelseError as error:
                emit(Notice(f"The latest changes to the agent's home were not kept. {error}", warning=True))
        async with super().holding_still(emit, box_answers=box_answers):
            yield

    async def give_back(self, then: Callable[[], None]) -> None:
        async with contextlib.AsyncExitStack() as last:
            last.push_async_callback(super().give_back, then)
            if self._home:
                last.push_async_callback(self._home.close)
            await self._stop_tending()

    async def _spawn(self, kept: KeptBox, plan: Plan, command: Command) -> Process:
        assert plan.preset and self._access
        session, box_files = self._session, BoxFiles(kept.box, env=dict(command.env))
        self._home = HomeInBox(KeptHomes(self._parts, plan.preset.name), kept.box, plan.policy)
        await self._home.send(plan.preset.files)
        given = {*plan.policy.set_variables, *plan.policy.passed_variables}
        variables = _expanded(plan.preset.env, {**kept.box.environment, **command.env})
        box_files.env |= {name: value for name, value in variables.items() if name not in given}
        await self._hook.install(box_files)
        await kept.box.put(box_files.files)
        if isinstance(copy := session.workdir, AgentCopy):
            secrets = self._access.secret_values
            self._checkpoints = Checkpoints(self._parts, plan, self.run_id, copy, kept, secrets, self._emit)
            await uncancellable(self._checkpoints.begin())
        self._is_box_in_doubt = True
        self._process = WatchedProcess(await kept.box.spawn(replace(command, env=box_files.env)), session.touch)
        self._is_box_in_doubt = False
        session.touch()
        session.terminal = self._terminal or Terminal(0, 0)  # Only a command that has one can go idle.
        self._tending = asyncio.create_task(self._tend(self._home, self._process))
        return self._process

    async def _tend(self, home: HomeInBox, process: WatchedProcess) -> None:
        """One thing at a time, since a box moves one folder at a time."""
        home_due = time.monotonic() + _KEEP_HOME_EVERY_S
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._hook.rung.wait(), _TEND_EVERY_S)
            if self._is_over or process.exit:
                return
            with self._hook.answering() as is_asked:
                has_stepped = bool(self._checkpoints and await self._checkpoints.tend(is_asked=is_asked))
                if has_stepped or time.monotonic() >= home_due:
                    with contextlib.suppress(HelseError):  # The next time makes up for it.
                        await home.keep()
                    home_due = time.monotonic() + _KEEP_HOME_EVERY_S
            if has_stepped:
                self._session.touch()
            if is_asked:
                await asyncio.sleep(_REST_S)

    async def _stop_tending(self) -> None:
        self._is_over, self._session.terminal = True, None
        self._hook.rung.set()
        tending, checkpoints, self._tending, self._checkpoints = self._tending, self._checkpoints, None, None
        if tending:
            await uncancellable(asyncio.wait([tending]))
            if error := tending.exception():  # The agent's work is still to be stored.
                self._emit(Notice(f"Helse stopped recording turns, because of a fault: {error!r}", warning=True))
        if checkpoints:
            await uncancellable(checkpoints.end())


def records_turns(plan: Plan) -> bool:
    return plan.workspace is None and plan.policy.mount is Mount.REVIEW


def _expanded(variables: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """With each ${NAME} filled in. A variable that names one which the box lacks is left out."""
    usable = {name: text for name, text in variables.items() if all(each in known for each in _VARIABLE.findall(text))}
    return {name: _VARIABLE.sub(lambda found: known[found[1]], text) for name, text in usable.items()}
