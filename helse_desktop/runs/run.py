"""The handle on a live run."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Event, HostDecision
from helse_desktop.model.policy import FIELDS
from helse_desktop.model.results import RunResult
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.log import EventLog
from helse_desktop.runs.plan import Plan

_TIME_LIMIT = FIELDS["timeout_s"]


@dataclass(frozen=True)
class Finished:
    """A run's result, and what came of the request's `artifacts` and `apply`."""

    result: RunResult
    saved_outputs: tuple[Path, ...] = ()
    problem: HelseError | None = None  # why either could not be done; the result's message says so too


class Run:
    """It goes on to its end, and into history, whether or not anyone follows it."""

    def __init__(
        self, run_id: str, plan: Plan, log: EventLog, controls: Controls, work: Coroutine[Any, Any, Finished]
    ) -> None:
        self.id = run_id
        self.plan = plan
        self.is_refused = False  # from the start, so that nothing of it will run
        self.servers = controls.servers
        self._log = log
        self._controls = controls
        self._task = asyncio.create_task(work, name=f"run {run_id}")
        self._task.add_done_callback(lambda _: log.close())

    @property
    def ended(self) -> bool:
        return self._task.done()

    @property
    def finished(self) -> Finished:
        """Only once it has ended."""
        return self._task.result()

    def when_ended(self, callback: Callable[[], None]) -> None:
        self._task.add_done_callback(lambda _: callback())

    def follow(self) -> AsyncIterator[list[Event]]:
        """Every event from the first, in batches of bounded size, until the run has ended."""
        return self._log.follow()

    async def wait(self) -> RunResult:
        """Cancelling this wait leaves the run going."""
        return (await asyncio.shield(self._task)).result

    def stop(self) -> None:
        """End it at any stage. What it has printed and changed so far is kept."""
        self._controls.stop.set()

    def stop_after_set_up(self) -> None:
        """Like `stop`, but a build or an install that is under way goes on to its end. The code then never starts."""
        self._controls.stop_after_set_up()

    @property
    def time_limit_s(self) -> float:
        return self._controls.clock.limit_s or self.plan.policy.timeout_s

    def extend(self, seconds: float) -> bool:
        """Give it more time, here and in its box. Returns False if it has ended, or its time has already run out."""
        limit_s = self.time_limit_s
        wanted = _TIME_LIMIT.parse(seconds, "The extra time")
        assert isinstance(wanted, int | float)
        if self.ended or self._controls.clock.elapsed_s >= limit_s:
            return False
        self._controls.raise_limit(limit_s + wanted)
        return True

    async def write(self, data: bytes) -> None:
        """Send to the program's stdin, waiting while it is not reading. Input that comes too late is dropped."""
        await self._controls.stdin.write(data)

    def close_stdin(self) -> None:
        self._controls.stdin.close()

    def answer(self, host: str, port: int, decision: HostDecision) -> None:
        """Settle a `HostAsked` event."""
        self._controls.questions.answer(host, port, decision)
