"""How a person reaches into a live run: Stop, stdin, the time limit, answers about hosts, and its servers."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Iterator

from helse_desktop.base.text import format_duration
from helse_desktop.boxes.base import BoxLostError, Process
from helse_desktop.model.events import Emit, HostAnswered, HostAsked, HostDecision, Notice
from helse_desktop.runs.servers import Servers

_STDIN_BACKLOG = 16
_LONGEST_WAIT_S = 86400  # The window's timers count milliseconds in 32 bits, which is less than a shell's limit.


class Clock:
    """The time that counts against the limit. It stands still while a person is being asked."""

    def __init__(self) -> None:
        self.limit_s = 0.0
        self._counted_s = 0.0
        self._since: float | None = None
        self._pauses = 0
        self._changed = asyncio.Event()

    def start(self, limit_s: float) -> None:
        """A limit that was set earlier outranks `limit_s`."""
        self._counted_s, self._since, self.limit_s = 0.0, time.monotonic(), self.limit_s or limit_s

    def keep_alive(self, seconds: float) -> None:
        """Leave at least this long from now. The limit moves in whole seconds, since the box is told each time."""
        if self.elapsed_s < self.limit_s < (wanted_s := self.elapsed_s + seconds):
            self.set_limit(math.ceil(wanted_s))

    def give_back(self, seconds: float) -> None:
        """Stop counting some time that has passed."""
        if not self._pauses and self.elapsed_s < self.limit_s:
            self._counted_s -= min(seconds, self.elapsed_s)
            self._changed.set()

    def set_limit(self, limit_s: float) -> None:
        self.limit_s = limit_s
        self._changed.set()

    @property
    def elapsed_s(self) -> float:
        if self._since is None or self._pauses:
            return self._counted_s
        return self._counted_s + time.monotonic() - self._since

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._counted_s = self.elapsed_s
        self._pauses += 1
        self._changed.set()
        try:
            yield
        finally:
            self._pauses -= 1
            self._since = time.monotonic()
            self._changed.set()

    async def run_out(self, process: Process) -> None:
        """Return at the limit. The box's clock is kept in step with this one, so the box then ends `process`."""
        while True:
            self._changed.clear()
            elapsed_s = self.elapsed_s
            stands_still = self._pauses and elapsed_s < self.limit_s
            process.set_clock(elapsed_s, None if stands_still else self.limit_s)
            if elapsed_s >= self.limit_s:
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if stands_still else min(self.limit_s - elapsed_s, _LONGEST_WAIT_S)):
                    await self._changed.wait()


class Stdin:
    """Holds what is typed or piped until there is a program to take it."""

    def __init__(self) -> None:
        self.writes = 0
        self._chunks: deque[bytes] = deque()
        self._closed = False
        self._changed = asyncio.Event()

    async def write(self, data: bytes) -> None:
        while len(self._chunks) >= _STDIN_BACKLOG and not self._closed:
            await self._changed.wait()
        if not self._closed:
            self._chunks.append(data)
            self.writes += 1
            self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def feed(self, process: Process) -> None:
        with contextlib.suppress(BoxLostError):
            while self._chunks or not self._closed:
                if self._chunks:
                    await process.write(self._chunks.popleft())
                    self._wake()
                else:
                    await self._changed.wait()
            process.close_stdin()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


class Questions:
    def __init__(self, clock: Clock, emit: Emit) -> None:
        self._clock = clock
        self._emit = emit
        self._open: dict[tuple[str, int], asyncio.Future[HostDecision]] = {}

    async def ask(self, host: str, port: int) -> HostDecision:
        if (host, port) in self._open:
            return await asyncio.shield(self._open[host, port])
        answer = self._open[host, port] = asyncio.Future[HostDecision]()
        self._emit(HostAsked(host, port))
        try:
            with self._clock.paused():
                return await asyncio.shield(answer)
        finally:
            self.answer(host, port, HostDecision.DENY)  # The question was withdrawn, if it is still open.
            del self._open[host, port]

    def answer(self, host: str, port: int, decision: HostDecision) -> None:
        answer = self._open.get((host, port))
        if answer and not answer.done():
            answer.set_result(decision)
            self._emit(HostAnswered(host, port, decision))


class Controls:
    def __init__(self, emit: Emit, *, can_ask: bool) -> None:
        self.stop = asyncio.Event()
        self.clock = Clock()
        self.stdin = Stdin()
        self.questions = Questions(self.clock, emit)
        self.servers = Servers(emit, self.clock.keep_alive)
        self.patience_s = 0.0  # how long a program may wait for one input without using up its limit
        self.can_ask = can_ask  # whether anyone is there to answer
        self._emit = emit
        self._is_setting_up = False
        self._ends_after_set_up = False

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        """Around the builds and installs, which later runs can use too."""
        self._is_setting_up = True
        try:
            yield
        finally:
            self._is_setting_up = False
        if self._ends_after_set_up:
            self.stop.set()
            raise asyncio.CancelledError

    def stop_after_set_up(self) -> None:
        if self._is_setting_up:
            self._ends_after_set_up = True
        else:
            self.stop.set()

    def raise_limit(self, limit_s: float) -> None:
        """History keeps the policy that was approved, so the run's notices say what became of its limit."""
        self.clock.set_limit(limit_s)
        self._emit(Notice(f"The time limit was raised to {format_duration(limit_s)}."))
