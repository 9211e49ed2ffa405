"""One process's boxes on one set of files: one box at a time, and one command in it at a time."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import math
import os
import time
from functools import partial

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import format_duration
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.events import Emit, Notice
from helse_desktop.runs.lease import Workdir
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.run import Run
from helse_desktop.runs.sessions.info import SessionInfo
from helse_desktop.runs.sessions.kept_box import KeptBox
from helse_desktop.runs.sessions.registry import Registry, SessionReply, SessionRequest
from helse_desktop.runs.terminal import Terminal

_log = logging.getLogger(__name__)
_LOOK_EVERY_S = 0.25
_SURVEY_EVERY_S = 1
STOPPED = "The session was stopped"
LOST = "The last sandbox was lost"


class Session:
    """It is live, and listed, from `wake` to `stop`. Whoever holds `turn` may call those, and change `kept`."""

    def __init__(self, registry: Registry, workdir: Workdir, *, is_for_one_box: bool = False) -> None:
        self.workdir = workdir
        self.is_for_one_box = is_for_one_box  # Its files are then let go with that box.
        self.turn = asyncio.Lock()
        self.kept: KeptBox | None = None
        self.why_fresh = ""  # what became of the last box, for the next command to say
        self.tell: Emit | None = None  # reaches the command whose turn it is
        self.terminal: Terminal | None = None  # that command's, once it has started
        self._registry = registry
        self._runs: set[Run] = set()
        self._live: tuple[str, float] | None = None  # its id, and when it began
        self._plan: Plan | None = None  # of the latest command
        self._active_at = 0.0  # by the wall's clock, so that a machine's sleep counts
        self._published: SessionInfo | None = None
        self._publishing = asyncio.Lock()
        self._pollers: set[asyncio.Task[None]] = set()
        self._surveying: asyncio.Task[None] | None = None
        self._over = asyncio.Event()

    @property
    def info(self) -> SessionInfo | None:
        if not (self._live and (plan := self._plan)):
            return None
        kept, expires_at = self.kept, self._expires_at
        return SessionInfo(
            id=self._live[0],
            workspace=plan.workspace.name if plan.workspace else None,
            project=str(plan.staged_project) if plan.staged_project else None,
            level=plan.policy.level,
            origin=plan.request.origin,
            started_at=self._live[1],
            expires_at=expires_at and math.ceil(expires_at),  # Typing then changes it only once a second.
            processes=kept.leftovers.processes if kept else 0,
            ports=kept.leftovers.ports if kept else (),
            previews=dict(kept.box.previews.local_ports) if kept else {},
            is_own=True,
        )

    @property
    def is_spent(self) -> bool:
        return self.is_for_one_box and not (self._live or self._runs or self._pollers)

    def add(self, run: Run) -> None:
        self._runs.add(run)
        run.when_ended(partial(self._runs.discard, run))

    def touch(self) -> None:
        self._active_at = time.time()

    async def wake(self, plan: Plan) -> None:
        self._plan = plan
        self.touch()
        if not self._live:
            self._live, self._over = (os.urandom(4).hex(), time.time()), asyncio.Event()
            for work in (self._poll(self._live[0], self._over), self._keep_surveying(self._over)):
                self._pollers.add(task := asyncio.create_task(work))
                task.add_done_callback(self._pollers.discard)
            self._surveying = task
        await self.publish()

    async def publish(self) -> None:
        async def write() -> None:
            async with self._publishing:
                info, earlier = self.info, self._published
                with contextlib.suppress(HelseError):  # A full disk must not end the session. The next look retries.
                    if earlier and (info is None or info.id != earlier.id):
                        await asyncio.to_thread(self._registry.withdraw, earlier.id)
                    if info and info != earlier:
                        await asyncio.to_thread(self._registry.publish, info)
                    self._published = info

        if self.info != self._published:
            await uncancellable(write())

    async def close_box(self, reason: str, *, fetch: bool = True) -> None:
        if kept := self.kept:
            self.kept, self.why_fresh = None, reason
            await uncancellable(kept.close(fetch=fetch))

    async def stop(self, reason: str) -> str:
        """End the box, save what it left, and let go of the workspace. Returns what went wrong, if anything did."""

        async def work() -> str:
            trouble = ""
            for step in (
                partial(self.close_box, reason),
                self.workdir.close if self.is_for_one_box else self.workdir.rest,
            ):
                try:
                    await step()
                except (HelseError, OSError) as error:
                    trouble = f"What its background processes wrote last was not saved: {str(error).rstrip('.')}"
            if trouble:
                _log.warning("A session has ended. %s.", trouble)
                self.why_fresh = f"{reason}. {trouble}" if reason else trouble
            self._live = None
            self._over.set()
            if self._surveying:
                self._surveying.cancel()
            await self.publish()
            return trouble

        return await uncancellable(work())

    async def shut_down(self, reason: str) -> str:
        """Commands that are under way or waiting are stopped. Those that come later get a fresh box."""
        if self.tell:
            self.tell(Notice(f"{reason}."))
        for run in self._runs:
            run.stop()
        async with self.turn:
            return await self.stop(reason)

    async def close(self) -> None:
        self.tell = None
        await self.shut_down(STOPPED)
        await asyncio.gather(*self._pollers, return_exceptions=True)
        await self.workdir.close()

    async def grant(self, request: SessionRequest) -> int:
        """Returns the local port of a preview that it opened."""
        local_port = 0
        if request.action == "stop":
            if trouble := await self.shut_down(STOPPED):
                raise HelseError(f"{STOPPED}. {trouble}.")
        elif self.kept is None:
            raise InputError("The session's sandbox has not started yet.", "Try again in a moment.")
        elif request.action == "preview":
            self.touch()
            await self.kept.box.previews.open(request.port, request.local_port)
            local_port = self.kept.box.previews.local_ports.get(request.port, 0)
        else:
            await self.kept.box.previews.end(request.port)
        await self.publish()
        return local_port

    @property
    def _expires_at(self) -> float | None:
        is_busy = self.tell is not None and self.terminal is None
        return None if is_busy or self._plan is None else self._active_at + self._plan.settings.idle_timeout_s

    async def _poll(self, session_id: str, over: asyncio.Event) -> None:
        while not await _is_set_within(over, _LOOK_EVERY_S):
            with contextlib.suppress(HelseError):
                for ticket, request in (await asyncio.to_thread(self._registry.requests, session_id)).items():
                    await asyncio.to_thread(self._registry.answer, ticket, await self._answer(request))
            if over.is_set():
                return
            is_quiet = not self.turn.locked() and all(run.ended for run in self._runs)
            if is_quiet and self.kept and self.kept.box.is_lost:
                await self.shut_down(LOST)
            elif (is_quiet or self.terminal) and self._plan and time.time() >= (self._expires_at or math.inf):
                if self.terminal:
                    self.terminal.went_idle = True
                idle = format_duration(self._plan.settings.idle_timeout_s)
                await self.shut_down(f"The sandbox was shut down after {idle} idle")
            await self.publish()

    async def _keep_surveying(self, over: asyncio.Event) -> None:
        while not await _is_set_within(over, _SURVEY_EVERY_S):
            if (kept := self.kept) and (kept.leftovers.processes or self.tell):
                with contextlib.suppress(HelseError):  # The next command finds out what is wrong with the box.
                    await kept.survey()

    async def _answer(self, request: SessionRequest) -> SessionReply:
        try:
            return SessionReply(await self.grant(request))
        except HelseError as error:
            return SessionReply(problem=error.problem, fix=error.fix)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
