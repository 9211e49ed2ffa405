"""A commit that a run made in its private repository."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str  # the run's own words

    @property
    def line(self) -> str:
        return f"{self.id[:8]} {self.subject}"
