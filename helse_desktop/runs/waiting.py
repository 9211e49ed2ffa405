"""The time that a program waits for a person to type does not count against its limit."""

from __future__ import annotations

import time

from helse_desktop.model.events import Usage
from helse_desktop.runs.controls import Controls

_IDLE_SHARE = 0.1  # of one core
_LONGEST_STEP_S = 1  # Reports come four times a second. After a longer gap, nobody knows what went on.


class Patience:
    """The time is given back after it has passed, so the box always has a deadline."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._cpu_s, self._at = 0.0, time.monotonic()
        self._waited_s, self._writes = 0.0, 0

    def note(self, usage: Usage) -> None:
        controls, now = self._controls, time.monotonic()
        passed_s, computed_s = min(now - self._at, _LONGEST_STEP_S), usage.cpu_s - self._cpu_s
        self._cpu_s, self._at = usage.cpu_s, now
        if self._writes != controls.stdin.writes:
            self._waited_s, self._writes = 0.0, controls.stdin.writes
        if usage.is_waiting and computed_s <= _IDLE_SHARE * passed_s and self._waited_s < controls.patience_s:
            self._waited_s += passed_s
            controls.clock.give_back(passed_s)
