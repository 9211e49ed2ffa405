"""The field in which commands are typed, with the keys that a shell has."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent

from helse_desktop.ui.console.stdin_line import CONTROL, TerminalField

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class CommandField(TerminalField):
    entered = Signal()
    approved = Signal()
    interrupted = Signal()

    def __init__(self) -> None:
        super().__init__("Command")
        self._past: list[str] = []
        self._place = 0
        self._draft = ""

    def remember(self, command: str) -> None:
        self._past += [command] if self._past[-1:] != [command] else []
        self._place = len(self._past)

    def set_past(self, commands: Sequence[str]) -> None:
        """Oldest first."""
        self._past, self._place = list(commands), len(commands)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and self.meaning_of(event):
            event.accept()  # Here these keys are not the window's.
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if meaning := self.meaning_of(event):
            if not event.isAutoRepeat():
                getattr(self, meaning).emit()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._recall(-1 if event.key() == Qt.Key.Key_Up else 1)
        else:
            super().keyPressEvent(event)

    def meaning_of(self, event: QKeyEvent) -> str:
        """The name of the signal that a key stands for."""
        key, has_control = Qt.Key(event.key()), bool(event.modifiers() & CONTROL)
        has_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if key in _ENTER:
            if has_control and has_shift:
                return "approved"
            return "" if has_control and not self.text().strip() else "entered"  # With no command, it is Run's key.
        if not has_control or has_shift or (key == Qt.Key.Key_C and self.hasSelectedText()):
            return ""
        return "interrupted" if key in (Qt.Key.Key_C, Qt.Key.Key_Period) else ""

    def _recall(self, step: int) -> None:
        if self._place == len(self._past):
            self._draft = self.text()
        self._place = min(max(self._place + step, 0), len(self._past))
        self.setText([*self._past, self._draft][self._place])
