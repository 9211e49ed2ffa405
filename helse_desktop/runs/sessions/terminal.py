"""A person's terminal, as the command that runs on it sees it."""

from __future__ import annotations

from helse_desktop.boxes.base import Process

_MAX_SIDE = 10_000


class Terminal:
    """A command that has one is idle while nothing is typed, printed or computed. Any other is never idle."""

    def __init__(self, rows: int, columns: int, kind: str = "xterm-256color") -> None:
        self.kind = kind  # its $TERM
        self.went_idle = False  # that is why its last command was ended
        self.process: Process | None = None
        self.resize(rows, columns)

    def resize(self, rows: int, columns: int) -> None:
        self.size = min(rows or 24, _MAX_SIDE), min(columns or 80, _MAX_SIDE)
        if self.process:
            self.process.resize(*self.size)
