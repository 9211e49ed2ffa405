"""The line in which a person types to a running program."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import IconLabel
from helse_desktop.ui.widgets.layout import Panel, row

CONTROL = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.MetaModifier  # macOS calls Control "Meta".
_MAX_LENGTH = 1_000_000


class TerminalField(QLineEdit):
    def __init__(self, name: str) -> None:
        super().__init__(maxLength=_MAX_LENGTH)
        self.setProperty("bare", True)
        self.setFont(mono_font(0.95))
        self.setAccessibleName(name)


class StdinLine(Panel):
    sent = Signal(str)
    ended = Signal()

    def __init__(self) -> None:
        super().__init__(kind="surface", edge="top")
        self.field = TerminalField("Input for the program")
        self.field.setPlaceholderText("Input for the program")
        self.field.returnPressed.connect(self._send)
        end = Button(
            "End input",
            self._end,
            kind="ghost",
            small=True,
            tooltip="Tell the program that there is no more input (Ctrl+D)",
        )
        prompt = IconLabel("chevron-right", Role.ACCENT, 14)
        self.setLayout(row(prompt, self.field, end, spacing=0, margins=(11, 2, 8, 2)))
        self.setFocusProxy(self.field)
        self.field.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and _is_end_of_input(event):
            self._end()
            return True
        return False

    def _send(self) -> None:
        self.sent.emit(self.field.text() + "\n")
        self.field.clear()

    def _end(self) -> None:
        if self.field.text():
            self._send()
        self.ended.emit()


def _is_end_of_input(event: QEvent) -> bool:
    return isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_D and bool(event.modifiers() & CONTROL)
