"""Asks about a host while a program draws on the terminal, on the screen that the program is not using."""

from __future__ import annotations

import re

from helse_desktop.cli.terminal_codes import ENTER_OTHER_SCREEN, LEAVE_OTHER_SCREEN

_CLEAR = "\x1b[H\x1b[2J"
_MAX_HELD = 4 << 20
_REPORTS = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")


class Aside:
    """The program's output waits meanwhile. A terminal has two screens, and keeps the usual one under the other."""

    def __init__(self, *, is_on_other_screen: bool) -> None:
        self.needs_redrawing = is_on_other_screen  # Nothing keeps that one, but a program there can draw it again.
        self.opening = _CLEAR if is_on_other_screen else ENTER_OTHER_SCREEN + _CLEAR
        self._closing = _CLEAR if is_on_other_screen else LEAVE_OTHER_SCREEN
        self._held: list[str] = []
        self._length = 0

    @property
    def is_full(self) -> bool:
        return self._length > _MAX_HELD

    def hold(self, untrusted_text: str) -> None:
        self._held.append(untrusted_text)
        self._length += len(untrusted_text)

    def close(self) -> tuple[str, str]:
        """The codes that bring the program's screen back, and what it has printed since."""
        return self._closing, "".join(self._held)


def keys_and_replies(typed: bytes) -> tuple[bytes, bytes]:
    """What the person typed, and what the terminal answered to the program. Mouse and focus reports are neither."""
    return _REPORTS.sub(b"", typed), b"".join(code for code in _REPORTS.findall(typed) if code[-1:] in b"Rcn")
