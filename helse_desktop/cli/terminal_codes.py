"""Makes a program's output fit for a person's terminal, which would obey whatever the output holds."""

from __future__ import annotations

import re
import sys

from helse_desktop.base.terminal.codes import Code, Tokenizer
from helse_desktop.base.text import printable
from helse_desktop.cli.pen import Pen

_WITHIN_A_LINE = re.compile(r"[\r\x08]|\x1b\[[0-2]?K")
_WITHIN_THE_SCREEN = re.compile(
    r"[\x07-\x0f]|\x1b\[[<=>?]?[0-9;:]*(?:[@A-Z`a-hlnrsu]|[ ]q|!p)|\x1b\[>[0-9;]*m|\x1b[78=>DEHMc]|\x1b[()][0-B]"
)
_OTHER_SCREEN = re.compile(r"\x1b\[\?(?:[0-9]*;)*(?:47|1047|1049)(?:;[0-9]*)*([hl])")
ENTER_OTHER_SCREEN, LEAVE_OTHER_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
# Plain letters, a visible cursor, wrapping, ordinary keys, the whole screen to scroll in, no mouse or paste reports.
_ORDINARY = (
    "\x0f\x1b(B\x1b[?25h\x1b[?7h\x1b[4l\x1b[?1l\x1b>\x1b7\x1b[r\x1b8"
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
)


class TerminalFilter:
    """For one stream of a run. Text, readable colours and progress bars that redraw their own line pass.

    Codes that would move the cursor, rewrite Helse's own lines, set the clipboard or the title, or make the terminal
    type an answer do not. Characters that are invisible or reorder text are spelled out.
    """

    def __init__(self, pen: Pen | None = None) -> None:
        self._pen = pen or Pen()
        self._tokenizer = Tokenizer()

    def feed(self, untrusted_text: str) -> str:
        return "".join(map(self._shown, self._tokenizer.feed(untrusted_text)))

    def _shown(self, token: str | Code) -> str:
        if isinstance(token, str):
            return token if token.isascii() else printable(token, keep_newlines=True)
        return self._pen.change(token.parameters) if token.is_style else self._other(token.text)

    def _other(self, code: str) -> str:
        return code if _WITHIN_A_LINE.fullmatch(code) else ""


class ScreenFilter(TerminalFilter):
    """For a shell. Full-screen programs need the cursor, modes and the mouse, so those codes pass too.

    Codes that reach beyond the screen do not: the clipboard, the title, the window, the printer and links.
    """

    is_on_other_screen = False

    def restore(self) -> str:
        """The codes that undo what a program left switched on, such as an editor that was stopped."""
        leave, self.is_on_other_screen, self._tokenizer = self.is_on_other_screen, False, Tokenizer()
        return (LEAVE_OTHER_SCREEN if leave else "") + self._pen.reset() + _ORDINARY

    def _other(self, code: str) -> str:
        if switch := _OTHER_SCREEN.fullmatch(code):
            self.is_on_other_screen = switch[1] == "h"
        if code in ("\x1bc", "\x1b[!p"):
            self._pen.reset()
        return code if _WITHIN_THE_SCREEN.fullmatch(code) else ""


def write_output(untrusted_text: str) -> None:
    """A pipe or a file gets the exact text."""
    if sys.stdout.isatty():
        pen = Pen()
        untrusted_text = TerminalFilter(pen).feed(untrusted_text) + (pen.reset() if pen.is_used else "")
    sys.stdout.write(untrusted_text)
