"""An installer's log on the command line: its newest line while it works, and all of it only if it fails."""

from __future__ import annotations

import os
import re

from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.model.events import Event, InstallFinished, InstallStarted, SetupOutput

WIPE = "\r\x1b[K"


class FoldedLog:
    def __init__(self) -> None:
        self._held: list[Event] | None = None
        self._line_is_shown = False

    def fold(self, batch: list[Event]) -> list[Event]:
        """The events to show in place of `batch`."""
        shown: list[Event] = []
        for event in batch:
            if isinstance(event, InstallStarted):
                self._held = []
            elif self._held is None:
                shown.append(event)
            elif isinstance(event, SetupOutput):
                self._held.append(event)
                shown += self._status(event.untrusted_text)
            elif isinstance(event, InstallFinished):
                shown += self._status(None) + ([] if event.succeeded else self._held)
                self._held = None
            else:
                shown += [*self._status(None), event]
        return shown

    def _status(self, untrusted_text: str | None) -> list[Event]:
        """Rewrites the one line that a terminal shows, or with None wipes it."""
        lines = without_escapes(untrusted_text or "").strip().splitlines()
        line = re.sub(r"[^ -~]", " ", lines[-1]) if lines else ""
        if not os.isatty(2) or not (line or (self._line_is_shown and untrusted_text is None)):
            return []
        self._line_is_shown = bool(line)
        return [SetupOutput(WIPE + line[: (os.get_terminal_size(2).columns or 80) - 1])]
