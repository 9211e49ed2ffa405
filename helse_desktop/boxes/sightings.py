"""What a supervisor says that it saw. guest/record.py makes the rows."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple

_MAX_TEXT = 8192
_MAX_WORDS = 200


class Act(StrEnum):
    RUN = "run"
    READ = "read"
    OPEN = "open"  # what is not there
    LOOK = "look"  # whether it is there, and it is not
    COMMAND = "command"  # looked for along PATH, in vain
    WRITE = "write"  # outside the project
    REFUSED = "refused"  # the same, where nothing can be written
    HOST = "host"
    INTERRUPTED = "interrupted"  # a signal has made one of its held calls fail
    MADE = "made"  # at the end: a path that was missed is there now
    LEFT = "left"  # at the end: a file that was written is still there


class Sighting(NamedTuple):
    act: Act
    process: int  # the number of the program that did it. Each RUN takes the next number, from 1
    untrusted_subject: str  # a full path in the box, a command's name, or HOST:PORT
    is_marked: bool = False  # a path was reached from the project by `..`, or a command line is cut
    untrusted_argv: tuple[str, ...] = ()


class Sightings(NamedTuple):
    rows: tuple[Sighting, ...] = ()
    has_more: bool = False
    is_truncated: bool = False
    untrusted_obstacle: str = ""  # why the box cannot observe


def read_sightings(untrusted_reply: dict[str, Any]) -> Sightings:
    """A row that makes no sense is dropped: evidence is not worth a run."""
    rows = untrusted_reply.get("rows")
    rows = rows if isinstance(rows, list) else []
    kept = tuple(Sighting(Act(row[0]), row[1], row[2], row[3], tuple(row[4:])) for row in rows if _is_sound(row))
    is_truncated = untrusted_reply.get("truncated") is True or len(kept) < len(rows)
    obstacle = str(untrusted_reply.get("unobserved") or "")[:200]
    return Sightings(kept, untrusted_reply.get("more") is True, is_truncated, obstacle)


def _is_sound(row: object) -> bool:
    if not isinstance(row, list) or not 4 <= len(row) <= 4 + _MAX_WORDS or row[0] not in tuple(Act):
        return False
    has_texts = all(
        isinstance(text, str) and len(text) <= _MAX_TEXT and "\0" not in text for text in (row[2], *row[4:])
    )
    return has_texts and type(row[1]) is int and isinstance(row[3], bool)
