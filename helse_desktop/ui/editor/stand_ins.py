"""Visible stand-ins for characters that would make the editor show something other than what runs.

Qt breaks lines at some of them, where an interpreter does not. Others are invisible, or reverse the text around them.
Each is swapped for one unused character on the way in, and back on the way out.
"""

from __future__ import annotations

import re
from itertools import chain

_MISLEADING = "\r\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ufdd0\ufdd1\ufffc\U000e0000-\U000e007f"
# Unicode sets these aside for use within a program. They are drawn as empty boxes.
_SPARE = (range(0xFDD2, 0xFDF0), range(0xF600, 0xF8FF), range(0xE000, 0xF600))


class StandIns:
    def __init__(self) -> None:
        self._originals: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._originals)

    def hide(self, text: str, beside: str = "") -> str:
        """`beside` is the rest of the editor's text, whose own characters cannot serve as stand-ins."""

        def stand_in(match: re.Match[str]) -> str:
            if match[0] not in self._stand_ins:
                taken = {*text, *beside, *self._originals}
                spare = next((chr(code) for code in chain(*_SPARE) if chr(code) not in taken), match[0])
                self._stand_ins[match[0]], self._originals[spare] = spare, match[0]
            return self._stand_ins[match[0]]

        if text.isascii() and "\r" not in text:
            return text
        return re.sub(f"[{_MISLEADING}{''.join(self._originals)}]", stand_in, text)

    def reveal(self, shown: str) -> str:
        return shown.translate(str.maketrans(self._originals)) if self._originals else shown

    def positions(self, shown: str) -> list[int]:
        return [at for at, character in enumerate(shown) if character in self._originals] if self._originals else []
