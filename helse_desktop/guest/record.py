"""What a command was seen to do, kept until Helse asks for it: each thing once, and only so much of each kind.

A row is a kind, the number of the program that did it, and what it was done to. boxes/sightings.py lists the kinds.
"""

from __future__ import annotations

import _thread
from collections import deque
from typing import Any

from .processes import Program

SCRATCH = "scratch"  # the place of a temporary folder's files. Nobody misses those that there is no room for.
# Kinds and places have a share each, so that a flood of one leaves room for the others.
_MOST = {"run": 2000, "read": 10_000, "write": 1000, "host": 1000, "command": 200}
_MOST_OTHERS = 10_000
_MOST_CHARACTERS = 1024 * 1024
_MOST_IN_SCRATCH = 200
_REPLY_LENGTH = 70_000  # JSON can make twelve bytes of one character.


class Record:
    """One command's rows. The listener's thread and the main loop both add to it."""

    def __init__(self) -> None:
        self.is_truncated = False
        self.sought: list[str] = []  # outside the project
        self.written: list[str] = []
        self._rows: deque[tuple[int, list[Any]]] = deque()
        self._known: set[tuple[str, str, int]] = set()
        self._numbers: dict[Program, int] = {}
        self._used: dict[tuple[str, str], tuple[int, int]] = {}
        self._lock = _thread.RLock()

    def add(self, kind: str, program: Program | None, subject: str, place: str = "", *, climbs: bool = False) -> bool:
        """`climbs` says that a path led out of the project by `..`. Returns whether the row is new, and was kept."""
        with self._lock:
            key = kind, subject, self.number_of(program) if kind == "host" or place == "hidden" else 0
            if key in self._known or not self._has_room(kind, place, len(subject)):
                return False
            self._known.add(key)
            self._rows.append((len(subject), [kind, self.number_of(program), subject, climbs]))
            return True

    def number_of(self, program: Program | None) -> int:
        """0 if it is not known. A program gets its row when it is first named, after those of its ancestors."""
        with self._lock:
            line: list[Program] = []
            while program and program not in self._numbers and len(line) < 100:
                line.append(program)
                program = program.parent
            number = self._numbers.get(program, 0) if program else 0
            for each in reversed(line):
                size = len(each.path) + sum(map(len, each.argv))
                if not self._has_room("run", "", size):
                    return 0
                row = ["run", number, each.path, each.is_cut, *each.argv]
                self._rows.append((size + len(row), row))
                number = self._numbers[each] = len(self._numbers) + 1
            return number

    def take(self) -> dict[str, Any]:
        rows, room = [], _REPLY_LENGTH
        while self._rows and room > 0:
            size, row = self._rows.popleft()
            rows.append(row)
            room -= size + 8
        return {"rows": rows, "more": bool(self._rows), "truncated": self.is_truncated}

    def _has_room(self, kind: str, place: str, size: int) -> bool:
        rows, used = self._used.get((kind, place), (0, 0))
        most = _MOST_IN_SCRATCH if place == SCRATCH else _MOST.get(kind, _MOST_OTHERS)
        if rows >= most or used + size > _MOST_CHARACTERS:
            self.is_truncated |= place != SCRATCH
            return False
        self._used[kind, place] = rows + 1, used + size
        return True
