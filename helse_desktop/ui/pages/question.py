"""The strip where a page's `alert`, `confirm` and `prompt` appear. A dialog would let a page block the whole window."""

from __future__ import annotations

from PySide6.QtCore import QEventLoop
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QFrame, QLineEdit
from shiboken6 import isValid

from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import IconLabel, Label
from helse_desktop.ui.widgets.layout import row

_MAX_LENGTH = 400
_MAX_LINES = 6


class PageQuestion(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("banner", "square")
        self.setProperty("tone", Tone.NEUTRAL.value)
        self._waiting: QEventLoop | None = None
        self._words, self._field = Label(wrap=True), QLineEdit()
        self._field.setAccessibleName("Your answer to the page")
        self._field.returnPressed.connect(lambda: self._finish(1))
        self._cancel, self._agree = Button("Cancel", self.hide), Button("OK", lambda: self._finish(1), kind="primary")
        parts = IconLabel("chat"), self._words, self._field, self._cancel, self._agree
        self.setLayout(row(*parts, margins=(12, 8), grow=self._words))
        self.hide()

    def ask(self, untrusted_words: str, action: str, *, text: str | None = None, can_cancel: bool = True) -> str | None:
        """What was typed, or None for Cancel. Qt wants it as a return value, so never call this from a coroutine."""
        if self._waiting or not (parent := self.parentWidget()) or not parent.isVisible():
            return None
        self._words.setText("\n".join(untrusted_words[:_MAX_LENGTH].splitlines()[:_MAX_LINES]))
        self._agree.setText(action)
        self._cancel.setVisible(can_cancel)
        self._field.setVisible(text is not None)
        self._field.setText(text or "")
        self.show()
        if parent.isAncestorOf(self.window().focusWidget() or self.window()):
            (self._agree if text is None else self._field).setFocus()
        self._waiting = waiting = QEventLoop()
        is_agreed = waiting.exec() == 1
        self._waiting = None
        if isValid(self):  # Its tab may have been closed meanwhile.
            self.hide()
        return self._field.text() if is_agreed else None

    def hideEvent(self, event: QHideEvent) -> None:
        self._finish(0)

    def _finish(self, code: int) -> None:
        if self._waiting:
            self._waiting.exit(code)
