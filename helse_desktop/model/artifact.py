"""A file that a run made, kept with the run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Artifact:
    name: str
    media_type: str
    path: str  # where it is stored
