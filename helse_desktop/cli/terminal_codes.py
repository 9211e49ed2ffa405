"""Makes a program's output fit for a person's terminal.

Text, colours and carriage-return progress bars pass. Codes that would move the cursor, rewrite Helse's own lines,
set the clipboard or the title, or make the terminal type an answer do not.
"""

from __future__ import annotations

import re

_MAX_CODE_LENGTH = 4096
_CODE = re.compile(
    r"""(?P<harmless>\x1b\[[0-9;:]{0,64}m | \x1b\[[0-2]?K)
      | \x1b\[[0-?]*[ -/]*[@-~]
      | \x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)
      | (?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z)
      | \x1b[ -/]*[0-~]
      | [\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]""",
    re.VERBOSE,
)


class TerminalFilter:
    """One for each stream: a code may be split between chunks."""

    def __init__(self) -> None:
        self._unfinished = ""
        self._coloured = False

    def feed(self, untrusted_text: str) -> str:
        text, self._unfinished = self._unfinished + untrusted_text, ""
        return _CODE.sub(self._replace, text)

    def take_coloured(self) -> bool:
        """Whether a colour may have been left switched on since this was last asked."""
        coloured, self._coloured = self._coloured, False
        return coloured

    def _replace(self, code: re.Match[str]) -> str:
        if code["unfinished"] and len(code[0]) < _MAX_CODE_LENGTH:
            self._unfinished = code[0]
        self._coloured |= bool(code["harmless"])
        return code["harmless"] or ""
