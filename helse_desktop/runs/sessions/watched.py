"""Noticing signs of life in a command."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable

from helse_desktop.boxes.base import Exit, Process
from helse_desktop.model.events import Stream, Usage

_WINDOW_S = 5
_BUSY_SHARE = 0.1  # of one core. A server that only waits uses far less.


class WatchedProcess:
    """Calls `on_activity` when it is typed to, prints, or computes."""

    def __init__(self, process: Process, on_activity: Callable[[], None]) -> None:
        self.exit: Exit | None = None
        self.is_stopped = False
        self._process = process
        self._on_activity = on_activity
        self._since, self._cpu_s = time.monotonic(), 0.0

    @property
    def is_quiet(self) -> bool:
        return self._process.is_quiet

    async def output(self) -> AsyncIterator[tuple[Stream, bytes] | Usage]:
        async for item in self._process.output():
            if not isinstance(item, Usage) or self._has_computed(item):
                self._on_activity()
            yield item

    async def write(self, data: bytes) -> None:
        self._on_activity()
        await self._process.write(data)

    def close_stdin(self) -> None:
        self._process.close_stdin()

    def resize(self, rows: int, columns: int) -> None:
        self._process.resize(rows, columns)

    def set_clock(self, elapsed_s: float, limit_s: float | None) -> None:
        self._process.set_clock(elapsed_s, limit_s)

    def stop(self) -> None:
        self.is_stopped = True
        self._process.stop()

    async def wait(self) -> Exit:
        self.exit = await self._process.wait()
        return self.exit

    def _has_computed(self, usage: Usage) -> bool:
        has_computed = usage.cpu_s - self._cpu_s >= _BUSY_SHARE * _WINDOW_S
        if has_computed or time.monotonic() - self._since >= _WINDOW_S:
            self._since, self._cpu_s = time.monotonic(), usage.cpu_s
        return has_computed
