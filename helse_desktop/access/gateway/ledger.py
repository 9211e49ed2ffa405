"""The list of a run's attempts to leave its box, bounded however many the box makes."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from helse_desktop.access.hosts import Target
from helse_desktop.model.events import Connection, Emit, Notice

MAX_ATTEMPTS = 1000  # listed one by one
MAX_LATER_HOSTS = 250  # for each verdict, so that a flood of refusals cannot hide what did get out
OTHER_HOSTS = Target("(other hosts)", 0)
_UPDATE_INTERVAL_S = 0.5


@dataclass(eq=False)
class Line:
    """One row, which grows while its connection lives."""

    ledger: Ledger
    number: int
    target: Target
    allowed: bool
    reason: str = ""
    sent_bytes: int = 0
    received_bytes: int = 0

    def count_sent(self, size_bytes: int) -> None:
        self.sent_bytes += size_bytes
        self.ledger.changed(self)

    def count_received(self, size_bytes: int) -> None:
        self.received_bytes += size_bytes
        self.ledger.changed(self)

    def note(self, reason: str) -> None:
        self.reason = reason
        self.ledger.changed(self)

    def snapshot(self) -> Connection:
        host, port = self.target
        return Connection(self.number, host, port, self.allowed, self.reason, self.sent_bytes, self.received_bytes)


class Ledger:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._lines: list[Line] = []
        self._latest: dict[tuple[Target, bool], Line] = {}
        self._later_hosts = {True: 0, False: 0}
        self._changed: dict[int, Line] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._attempts = 0

    @property
    def connections(self) -> tuple[Connection, ...]:
        return tuple(line.snapshot() for line in self._lines)

    def add(self, target: Target, *, allowed: bool, reason: str = "") -> Line:
        self._attempts += 1
        if self._attempts == MAX_ATTEMPTS + 1:
            self._emit(Notice(f"After {MAX_ATTEMPTS:,} connections, further ones are added up by host."))
        if self._attempts > MAX_ATTEMPTS:
            if (target, allowed) not in self._latest:
                self._later_hosts[allowed] += 1
                if self._later_hosts[allowed] > MAX_LATER_HOSTS:
                    target, reason = OTHER_HOSTS, "Too many hosts to list"
            if line := self._latest.get((target, allowed)):
                return line
        line = self._latest[target, allowed] = Line(self, len(self._lines) + 1, target, allowed, reason)
        self._lines.append(line)
        self._emit(line.snapshot())
        return line

    def changed(self, line: Line) -> None:
        self._changed[line.number] = line
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_UPDATE_INTERVAL_S, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        changed, self._changed, self._timer = self._changed, {}, None
        for line in changed.values():
            self._emit(line.snapshot())
