"""One command's turn in a session, which is where its lease gets a box that is kept."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import replace
from typing import Any, cast

from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Box, BoxSpec, Breach, Command, Process
from helse_desktop.model.events import Emit, Notice, Progress
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import new_run_id
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.launch import hook_file
from helse_desktop.runs.lease import Lease, folder_of
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.read_copies import ReadCopies
from helse_desktop.runs.sessions.installs import make_room_for_installs
from helse_desktop.runs.sessions.kept_box import KeptBox
from helse_desktop.runs.sessions.network import SessionAccess
from helse_desktop.runs.sessions.session import LOST, Session
from helse_desktop.runs.sessions.watched import WatchedProcess
from helse_desktop.runs.terminal import Terminal
from helse_desktop.runs.working_files import WorkingFiles

EXCHANGE_EVERY_S = 15
_FRESH = "This is a fresh sandbox: the files are the same, but processes and installs are gone."
_LAST_COMMAND = "the session's last command"


class Turn:
    def __init__(self, parts: Parts, session: Session, terminal: Terminal | None) -> None:
        self.run_id = new_run_id()
        self._parts = parts
        self._session = session
        self._terminal = terminal
        self._access: SessionAccess | None = None
        self._files: WorkingFiles | None = None
        self._process: WatchedProcess | None = None
        self._exchanging: asyncio.Task[None] | None = None
        self._spent: list[str] = []  # folders in the box that only this run needs
        self._has_turn = self._opened_box = self._is_box_in_doubt = self._is_saved = False

    def lease(self) -> Lease:
        return Lease(self._session.workdir, self, owns_workdir=False)

    def access(self, plan: Plan, controls: Controls, emit: Emit) -> SessionAccess:
        self._access = SessionAccess(self._parts, plan, controls, emit)
        return self._access

    @contextlib.asynccontextmanager
    async def turn(self, plan: Plan, emit: Emit) -> AsyncIterator[None]:
        session = self._session
        if session.turn.locked():
            emit(Progress(f"Waiting for {'the open shell to end' if session.terminal else _LAST_COMMAND}"))
        async with session.turn:
            self._has_turn, session.tell = True, emit
            try:
                if (kept := session.kept) and (reason := await _why_not(kept, plan)):
                    await session.stop(reason)
                await session.wake(plan)
                yield
            finally:
                session.tell = None
                if session.kept is None:
                    await session.stop("")
                session.touch()
                await session.publish()

    async def open(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> Box:
        assert self._access
        session, self._files = self._session, files
        if session.kept and (reason := await session.kept.why_not_made_of(spec)):
            await session.close_box(reason)
        self._is_box_in_doubt = True  # A transfer or a set-up that is cut short leaves it in no known state.
        if kept := session.kept:
            await kept.send(spec.folder, emit)
        else:
            if session.why_fresh:
                emit(Notice(f"{session.why_fresh}. {_FRESH}"))
                session.why_fresh = ""
            kept = await self._new_box(plan, files, spec, emit)
        self._is_box_in_doubt = False
        kept.policy, self._access.kept = plan.policy, kept.gateway
        return cast("Box", _Spawning(kept.box, lambda command: self._spawn(kept, plan, command)))

    @contextlib.asynccontextmanager
    async def holding_still(self, emit: Emit, *, box_answers: bool) -> AsyncIterator[None]:
        assert self._session.kept
        await self._leave_terminal()
        if box_answers:
            async with self._session.kept.holding_still():
                yield
        else:
            await self._session.close_box(LOST, fetch=False)
            yield
        self._is_saved = True

    async def give_back(self, then: Callable[[], None]) -> None:
        """The box is kept only if the next command can rely on it."""
        session, process = self._session, self._process
        if self._opened_box and session.kept:
            session.kept.on_close.callback(then)
        else:
            then()
        await self._leave_terminal()
        if not self._has_turn or session.kept is None:
            return
        if process and process.exit and process.exit.breach is Breach.DISK:
            await session.close_box("The last sandbox exceeded its disk limit", fetch=False)
        elif self._is_box_in_doubt or (process and not self._is_saved):
            await session.close_box("The last sandbox was closed when its run was cut short", fetch=False)
        else:
            try:
                await session.kept.survey(self._spent)
            except HelseError:
                await session.close_box(LOST, fetch=False)

    async def see_to(self, clean_up: Coroutine[Any, Any, None]) -> None:
        await clean_up

    async def _new_box(self, plan: Plan, files: WorkingFiles, spec: BoxSpec, emit: Emit) -> KeptBox:
        kept = await self._open_box(spec, emit)
        await make_room_for_installs(kept.box, emit)
        return kept

    async def _open_box(self, spec: BoxSpec, emit: Emit) -> KeptBox:
        read = ReadCopies(self._parts)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(read.release)
            box = await read.open_box(spec, emit)
            on_failure.pop_all()
        return self._keep(box, spec, read)

    def _keep(self, box: Box, spec: BoxSpec, read: ReadCopies) -> KeptBox:
        kept = self._session.kept = KeptBox(box, spec, read, self._session.touch)
        self._opened_box = True
        return kept

    async def _spawn(self, kept: KeptBox, plan: Plan, command: Command) -> Process:
        box, terminal, env = kept.box, self._terminal, dict(command.env)
        self._spent = [env["HELSE_FIGURES"]] if "HELSE_FIGURES" in env else []
        if terminal:
            await box.put({f"{box.paths.home}/.bashrc": hook_file("helse_shell.bash")})
            env["HELSE_SHELL_LEVEL"] = plan.policy.level.value
        self._is_box_in_doubt = True
        lingers = not terminal and plan.policy.mount is not Mount.READ_WRITE  # Later live writes could not be undone.
        process = await box.spawn(replace(command, env=env, lingers=lingers, own_scratch=True))
        self._is_box_in_doubt = False
        self._process = WatchedProcess(process, self._session.touch)
        if terminal:
            self._session.touch()
            self._session.terminal, terminal.went_idle = terminal, False
            if box.transfers:
                self._exchanging = asyncio.create_task(self._keep_exchanging(kept))
        return self._process

    async def _keep_exchanging(self, kept: KeptBox) -> None:
        """A shell can be open for hours, and a lost box must not take all that work with it."""
        assert self._files
        while True:
            await asyncio.sleep(EXCHANGE_EVERY_S)
            await uncancellable(kept.exchange(folder_of(self._files)))

    async def _leave_terminal(self) -> None:
        if self._terminal and self._has_turn:
            self._session.terminal = self._terminal.process = None
        if exchanging := self._exchanging:
            self._exchanging = None
            exchanging.cancel()
            await asyncio.wait([exchanging])


async def _why_not(kept: KeptBox, plan: Plan) -> str:
    if reason := kept.policy.why_new_box(plan.policy):
        return reason
    try:
        await kept.survey()
    except HelseError:
        return LOST
    return ""


class _Spawning:
    """A box with another `spawn`."""

    def __init__(self, box: Box, spawn: Callable[[Command], Any]) -> None:
        self._box = box
        self.spawn = spawn

    def __getattr__(self, name: str) -> Any:
        return getattr(self._box, name)
