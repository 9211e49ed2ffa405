"""Saying so when no installed font can draw a character of the code, such as an emoji."""

from __future__ import annotations

import re

from PySide6.QtCore import QTimer
from PySide6.QtGui import QFontMetrics

from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.notices import Banner

_PAUSE_MS = 300
_MOST_CHECKED = 50  # Each one that is missing has Qt look through every font.
_UNCOMMON = re.compile(r"[^\0-\u24ff\ufe00-\ufe0f]")
_EAST_ASIAN = re.compile(r"[\u2e80-\ud7ff\uff00-\uffef]")


class MissingGlyphs(Banner):
    """It says so once for a tab."""

    def __init__(self, edit: CodeEdit) -> None:
        super().__init__(closable=True)
        self._edit = edit
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._look)
        edit.textChanged.connect(self._timer.start)
        self._timer.start()

    def _look(self) -> None:
        if self.text() or (code := self._edit.code()).isascii():
            return
        metrics, found = QFontMetrics(self._edit.font()), list(dict.fromkeys(_UNCOMMON.findall(code[:200_000])))
        missing = next((c for c in found[:_MOST_CHECKED] if c.isprintable() and not metrics.inFontUcs4(ord(c))), None)
        if missing:
            font = "Noto Sans CJK" if _EAST_ASIAN.match(missing) else "Noto Color Emoji"
            line = code.count("\n", 0, code.index(missing)) + 1
            self.show_message(
                Tone.INFO,
                f"Line {line} has a character that no installed font can draw, so it shows as a box.",
                f"The code is not affected. To see it, install a font such as {font}, and restart Helse.",
            )
