"""Following one process to its end, under the deadline and the output limit."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.boxes.base import BoxLostError, Exit, Process
from helse_desktop.model.events import Emit, Output, Stream, Usage
from helse_desktop.model.policy import Policy
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.transcript import split_at_character
from helse_desktop.runs.waiting import Patience

_STOP_PATIENCE_S = 3
_CLOUD_PATIENCE = 4  # times as long: the request may queue on a slow uplink, and giving up loses the run's files


class Cut(Enum):
    """Why Helse ended a program."""

    STOPPED = auto()
    TIME = auto()
    OUTPUT = auto()


@dataclass
class Outcome:
    usage: Usage
    limit_s: float = 0  # the time limit at its end
    exit: Exit | None = None  # None when the box was lost, or did not obey
    cut: Cut | None = None
    lost: BoxLostError | None = None


class Execution:
    def __init__(
        self, process: Process, policy: Policy, controls: Controls, emit: Emit, secrets: Callable[[], Mapping[str, str]]
    ) -> None:
        self.is_on_screen = False  # There, a key's echo or the last letter of a code must not wait for more output.
        self._process = process
        self._policy = policy
        self._controls = controls
        self._emit = emit
        self._redactors = {stream: Redactor(secrets) for stream in Stream}
        self._unfinished = dict.fromkeys(Stream, b"")
        self._room_bytes = policy.max_output_mb << 20
        self._flooded = asyncio.Event()
        self._patience = Patience(controls)
        self._outcome = Outcome(Usage(0, 0, 0, 0))

    async def finish(self) -> Outcome:
        controls = self._controls
        controls.clock.start(self._policy.timeout_s)
        following = asyncio.create_task(self._follow())
        cuts = {
            asyncio.create_task(controls.stop.wait()): Cut.STOPPED,
            asyncio.create_task(controls.clock.run_out(self._process)): Cut.TIME,
            asyncio.create_task(self._flooded.wait()): Cut.OUTPUT,
        }
        tasks = [following, asyncio.create_task(controls.stdin.feed(self._process)), *cuts]
        try:
            await asyncio.wait([following, *cuts], return_when=asyncio.FIRST_COMPLETED)
            if not following.done():
                self._outcome.cut = next(cut for task, cut in cuts.items() if task.done())
                if self._outcome.cut is not Cut.TIME:
                    self._process.stop()
                # A box that does not obey is closed by the caller.
                times = _CLOUD_PATIENCE if self._policy.level.traits.is_remote else 1
                await asyncio.wait([following], timeout=_STOP_PATIENCE_S * times)
            if following.done():
                following.result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for stream in Stream:
            if rest := self._unfinished[stream] + self._redactors[stream].flush():
                self._emit(Output(stream, rest))
        outcome = self._outcome
        # Helse may have been suspended, so only the box knows whether the program ended in time.
        if outcome.exit and outcome.cut in (None, Cut.TIME):
            outcome.cut = Cut.TIME if outcome.exit.timed_out else None
        if self._flooded.is_set():
            outcome.cut = outcome.cut or Cut.OUTPUT
        outcome.limit_s = controls.clock.limit_s
        self._measured(outcome.exit.usage if outcome.exit else replace(outcome.usage, elapsed_s=math.inf))
        return outcome

    async def _follow(self) -> None:
        try:
            async for item in self._process.output():
                if isinstance(item, Usage):
                    self._patience.note(item)
                    self._measured(item)
                else:
                    self._printed(*item)
            self._outcome.exit = await self._process.wait()
        except BoxLostError as error:
            self._outcome.lost = error

    def _measured(self, usage: Usage) -> None:
        # The box's count runs on while a person is asked, and ours while Helse is suspended.
        self._outcome.usage = replace(usage, elapsed_s=min(usage.elapsed_s, self._controls.clock.elapsed_s))
        self._emit(self._outcome.usage)

    def _printed(self, stream: Stream, untrusted_data: bytes) -> None:
        if len(untrusted_data) > self._room_bytes:
            untrusted_data = untrusted_data[: self._room_bytes]
            self._flooded.set()
        self._room_bytes -= len(untrusted_data)
        data = self._unfinished[stream] + self._redactors[stream].feed(untrusted_data)
        if self.is_on_screen and not (self._policy.env_secrets or self._policy.passed_variables):
            data += self._redactors[stream].show_start()
        whole, self._unfinished[stream] = split_at_character(data)
        if whole:
            self._emit(Output(stream, whole))
