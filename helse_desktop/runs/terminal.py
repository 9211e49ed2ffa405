"""A person's terminal, as the command that runs on it sees it."""

from __future__ import annotations

from dataclasses import replace

from helse_desktop.boxes.base import Box, Command, Process
from helse_desktop.model.events import Emit, ScreenSize

_MAX_SIDE = 10_000


class Terminal:
    """A command that has one is idle while nothing is typed, printed or computed. Any other is never idle."""

    def __init__(self, rows: int, columns: int, kind: str = "xterm-256color") -> None:
        self.kind = kind  # its $TERM
        self.went_idle = False  # that is why its last command was ended
        self.process: Process | None = None
        self._emit: Emit = lambda _: None
        self.resize(rows, columns)

    async def spawn(self, box: Box, command: Command, emit: Emit) -> Process:
        """Start `command` on a terminal like this one."""
        self.process = await box.spawn(replace(command, env={**command.env, "TERM": self.kind}, terminal=self.size))
        self._emit = emit
        self.resize(*self.size)  # It may have changed in the meantime.
        return self.process

    def resize(self, rows: int, columns: int) -> None:
        self.size = min(rows or 24, _MAX_SIDE), min(columns or 80, _MAX_SIDE)
        if self.process:
            self.process.resize(*self.size)
            self._emit(ScreenSize(*self.size))
