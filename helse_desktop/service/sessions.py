"""Commands in boxes that are kept, and the live sessions of every Helse process."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError, UnavailableError
from helse_desktop.base.text import printable
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.boxes.previews import preview_url
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.sessions.info import SessionInfo
from helse_desktop.runs.sessions.registry import Registry, SessionReply, SessionRequest

if TYPE_CHECKING:
    from helse_desktop.runs.lease import Workdir
    from helse_desktop.runs.plan import Plan
    from helse_desktop.runs.sessions.session import Session

_ANSWER_PATIENCE_S = {"stop": 120, "preview": 15, "end_preview": 15}  # To stop includes to save and to upload.


class SessionService:
    """A `reference` is a session's id, or the name of its workspace."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._sessions: dict[object, Session] = {}

    def session_for(self, plan: Plan, make_workdir: Callable[[], Workdir]) -> Session:
        """For the door: the session that this service keeps on the plan's files."""
        from helse_desktop.runs.sessions.session import Session

        if _files_of(plan) not in self._sessions:
            self._sessions[_files_of(plan)] = Session(self._registry, make_workdir())
        return self._sessions[_files_of(plan)]

    def session_apart(self, workdir: Workdir) -> Session:
        """For the door: one that no other run shares. Close it by its `workdir`."""
        from helse_desktop.runs.sessions.session import Session

        session = self._sessions[workdir] = Session(self._registry, workdir)
        return session

    def session_for_one_box(self, workdir: Workdir) -> Session:
        """For the door: one that no other request finds, and that lasts as long as its first box."""
        from helse_desktop.runs.sessions.session import Session

        session = Session(self._registry, workdir, is_for_one_box=True)
        self._sessions = {key: each for key, each in self._sessions.items() if not each.is_spent} | {session: session}
        return session

    def own(self, plan: Plan) -> SessionInfo | None:
        """This service's live session on the plan's files."""
        session = self._sessions.get(_files_of(plan))
        return session.info if session else None

    async def list(self) -> builtins.list[SessionInfo]:
        """Those of every Helse process, oldest first."""
        return await asyncio.to_thread(lambda: self._registry.sessions())

    async def find(self, reference: str) -> SessionInfo:
        wanted, live = reference.strip().lower(), await self.list()
        found = [info for info in live if info.id == wanted] or _in_workspace(live, wanted)
        if not found:
            problem = f'There is no live session "{printable(reference[:80])}".'
            raise InputError(problem, "`helse session list` lists the live ones.")
        return found[0]

    async def stop(self, reference: str) -> SessionInfo:
        """Returns once its files are saved, and its workspace is free."""
        return (await self._stop_each([await self.find(reference)]))[0]

    async def stop_seen(self, seen: SessionInfo) -> None:
        """For a view that may be a moment behind: a change of level ends a workspace's session and begins another."""
        live = await self.list()
        if seen.is_own and seen.workspace:
            await self._stop_each([info for info in live if info.is_own and info.workspace == seen.workspace])
        else:
            await self._stop_each([info for info in live if info.id == seen.id])

    async def stop_in(self, workspace: str) -> bool:
        """Returns whether the workspace had a session."""
        return bool(await self._stop_each(_in_workspace(await self.list(), workspace.strip().lower())))

    async def stop_all(self) -> builtins.list[SessionInfo]:
        return await self._stop_each(await self.list())

    async def preview(self, reference: str, port: int, local_port: int = 0) -> str:
        """The address, on this machine's loopback, that leads to a port of the box until that box ends."""
        if not 0 < port < 65536 or not 0 <= local_port < 65536:
            raise InputError("A port is a number from 1 to 65535.")
        info = await self.find(reference)
        return preview_url(await self._ask(info, SessionRequest(info.id, "preview", port, local_port)))

    async def end_preview(self, reference: str, port: int) -> None:
        info = await self.find(reference)
        await self._ask(info, SessionRequest(info.id, "end_preview", port))

    async def hold_still(self, workdir: Workdir, held: contextlib.AsyncExitStack) -> bool:
        """For the door: freeze the boxes on `workdir` until `held` closes. Returns whether there is any."""
        is_any = False
        for session in [session for session in self._sessions.values() if session.workdir is workdir]:
            await held.enter_async_context(session.turn)
            if kept := session.kept:
                try:
                    await held.enter_async_context(kept.holding_still())
                    is_any = True
                except BoxLostError:
                    await session.close_box("The last sandbox was lost", fetch=False)
        return is_any

    async def close(self, workdir: Workdir | None = None) -> None:
        """All of them, or those on `workdir`."""
        closing = [key for key, session in self._sessions.items() if workdir in (None, session.workdir)]
        await asyncio.gather(*(self._sessions.pop(key).close() for key in closing))

    @cached_property
    def _registry(self) -> Registry:
        return Registry(self._parts.database, self._parts.owner)

    async def _stop_each(self, live: builtins.list[SessionInfo]) -> builtins.list[SessionInfo]:
        """One that does not answer holds up none of the others."""
        asked = (self._ask(info, SessionRequest(info.id, "stop")) for info in live)
        for outcome in await asyncio.gather(*asked, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        return live

    async def _ask(self, info: SessionInfo, request: SessionRequest) -> int:
        for session in self._sessions.values():
            if session.info and session.info.id == info.id:
                return await uncancellable(session.grant(request))
        ticket = await uncancellable(asyncio.to_thread(self._registry.make_request, request))
        try:
            answer = await self._await_answer(ticket, info, request)
        finally:
            await uncancellable(asyncio.to_thread(self._registry.forget, ticket))
        if answer.problem:
            raise InputError(answer.problem, answer.fix)
        return answer.local_port

    async def _await_answer(self, ticket: str, info: SessionInfo, request: SessionRequest) -> SessionReply:
        deadline = time.monotonic() + _ANSWER_PATIENCE_S[request.action]
        while (answer := await asyncio.to_thread(self._registry.answer_to, ticket)) is None:
            if all(other.id != info.id for other in await self.list()):
                return SessionReply() if request.action == "stop" else SessionReply(problem="The session has ended.")
            if time.monotonic() > deadline:
                problem = f"The session belongs to {info.opener}, which does not answer."
                raise UnavailableError(problem, "If it is suspended, resume it. Closing it ends the session too.")
            await asyncio.sleep(0.05)
        return answer


def _files_of(plan: Plan) -> object:
    """Plans with the same answer share a session."""
    return plan.workspace.id if plan.workspace else (plan.project, plan.policy.mount, plan.policy.level)


def _in_workspace(live: list[SessionInfo], lowered_name: str) -> list[SessionInfo]:
    return [info for info in live if info.workspace and info.workspace.lower() == lowered_name]
