"""When a coding agent's files are worth a step, and how many steps it may have."""

from __future__ import annotations

MAX_STEPS = 500
BURST = 20
REFILL_S = 30


class Pacing:
    """Code in the box decides when files change and when a step is asked for. So it gets an allowance."""

    def __init__(self, quiet_s: float, files: object, now: float) -> None:
        self.steps = 0
        self._quiet_s = quiet_s
        self._allowance, self._counted_at = float(BURST), now
        self._stored = self._seen = files
        self._changed_at = now
        self._is_asked = False

    @property
    def is_spent(self) -> bool:
        return self.steps >= MAX_STEPS

    def is_due(self, files: object, now: float, *, is_asked: bool) -> bool:
        """`files` is anything that differs when they do. A request that comes too soon is granted later."""
        if files != self._seen:
            self._seen, self._changed_at = files, now
        self._allowance = min(BURST, self._allowance + (now - self._counted_at) / REFILL_S)
        self._counted_at = now
        self._is_asked = (self._is_asked or is_asked) and files != self._stored
        has_ended = self._is_asked or (files != self._stored and now - self._changed_at >= self._quiet_s)
        return has_ended and self._allowance >= 1 and not self.is_spent

    def looked_at(self, files: object, *, made_a_step: bool) -> None:
        self._stored = self._seen = files
        self._is_asked = False
        self._allowance -= made_a_step
        self.steps += made_a_step
