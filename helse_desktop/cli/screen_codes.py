"""Makes a shell's output fit for a person's terminal.

Full-screen programs need the cursor, colours, modes and the mouse, so those codes pass. Codes that reach beyond the
screen do not: the clipboard, the title, the window, the printer, links, and each terminal's own extensions.
"""

from __future__ import annotations

import re

_MAX_CODE_LENGTH = 4096
_CODE = re.compile(
    r"""(?P<harmless>\x1b\[[<=>?]?[0-9;:]{0,128}(?:[@A-Z`a-hlmnrsu]|[ ]q|!p) | \x1b[78=>DEHMc] | \x1b[()][0-B])
      | \x1b\[[0-?]*[ -/]*[@-~]
      | \x1b[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\)
      | (?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[\]PX^_k][^\x07\x1b\n]*\x1b?|[ -/]*)\Z)
      | \x1b[ -/]*[0-~]
      | [\x00-\x06\x10-\x1f\x7f-\x9f]""",
    re.VERBOSE,
)
_OTHER_SCREEN = re.compile(r"\x1b\[\?(?:[0-9]*;)*(?:47|1047|1049)(?:;[0-9]*)*([hl])")
_LEAVE_OTHER_SCREEN = "\x1b[?1049l"
# Plain text, a visible cursor, wrapping, ordinary keys, the whole screen to scroll in, and no mouse or paste reports.
_ORDINARY = (
    "\x0f\x1b(B\x1b[0m\x1b[?25h\x1b[?7h\x1b[4l\x1b[?1l\x1b>\x1b7\x1b[r\x1b8"
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l"
)


class ScreenFilter:
    """A code may be split between chunks."""

    def __init__(self) -> None:
        self._unfinished = ""
        self._is_on_other_screen = False

    def feed(self, untrusted_text: str) -> str:
        text, self._unfinished = self._unfinished + untrusted_text, ""
        return _CODE.sub(self._replace, text)

    def restore(self) -> str:
        """The codes that undo what a program left switched on, such as an editor that was stopped."""
        leave, self._is_on_other_screen, self._unfinished = self._is_on_other_screen, False, ""
        return (_LEAVE_OTHER_SCREEN if leave else "") + _ORDINARY

    def _replace(self, code: re.Match[str]) -> str:
        if code["unfinished"] and len(code[0]) < _MAX_CODE_LENGTH:
            self._unfinished = code[0]
        if switch := _OTHER_SCREEN.fullmatch(code["harmless"] or ""):
            self._is_on_other_screen = switch[1] == "h"
        return code["harmless"] or ""
