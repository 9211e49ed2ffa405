"""Which of a run's commits have been put on branches."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from helse_desktop.files.records import read_record, write_record

_NOTE = "branches.json"


def read_branches(stored: Path) -> dict[str, str]:
    """By a commit's id in the box, the first branch that got it. `stored` is the run's folder of commits."""
    return dict((read_record(stored / _NOTE) or {}).get("commits", {}))


def note_branch(stored: Path, name: str, commits: Iterable[str]) -> None:
    write_record(stored / _NOTE, {"commits": dict.fromkeys(commits, name) | read_branches(stored)})
