"""The terminal widget: a canvas that takes keys, pastes, input methods and the mouse."""

from __future__ import annotations

from typing import Any

from PySide6.QtCore import QEvent, QRect, QSize, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QFocusEvent, QInputMethodEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QMenu

from helse_desktop.ui.terminal.canvas import Canvas
from helse_desktop.ui.terminal.emulator import Mode
from helse_desktop.ui.terminal.keys import CONTROL, Key, Keyboard, is_the_windows, modifiers_of, own_action
from helse_desktop.ui.terminal.pointer import Pointer


class TerminalView(Canvas):
    """It sends nothing unless it `is_live`."""

    sent = Signal(bytes)  # what the person typed, pasted or clicked
    location_activated = Signal(str, int)

    def __init__(self, name: str = "Terminal", *, has_locations: bool = False) -> None:
        """With `has_locations`, the places in a traceback can be clicked."""
        super().__init__()
        self.has_locations = has_locations
        self.takes_line_feed = False  # Ctrl+J, which otherwise goes to the command bar
        self.keyboard, self._pointer = Keyboard(), Pointer(self)
        self.setAccessibleName(name)
        self.setAccessibleDescription("Keys go to the program. F6 leaves, and Ctrl+Shift+C copies.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        self.viewport().setMouseTracking(True)

    def set_live(self, is_live: bool) -> None:
        self.is_live = is_live
        self.viewport().update()

    def send(self, data: bytes) -> None:
        if data and self.is_live:
            self.sent.emit(data)

    def copy(self) -> None:
        if text := self.emulator.selected_text():
            QApplication.clipboard().setText(text)

    def paste(self) -> None:
        self.paste_text(QApplication.clipboard().text())

    def paste_text(self, text: str) -> None:
        if text:
            self._type(self.emulator.paste(text))

    def select_all(self) -> None:
        self.emulator.select_all()
        self.refresh()

    def page_up(self) -> None:
        self.scroll_by(1 - self.screen_size[0])

    def page_down(self) -> None:
        self.scroll_by(self.screen_size[0] - 1)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and self._takes(event):
            if event.type() == QEvent.Type.ShortcutOverride:
                event.accept()
                return True
            if event.type() == QEvent.Type.KeyPress:  # Before Qt moves the focus on Tab.
                self._press(event)
                return True
        return super().event(event)

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self.composing = event.preeditString()
        self._type(event.commitString().encode(errors="replace"))
        self.viewport().update()

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> Any:
        if query == Qt.InputMethodQuery.ImCursorRectangle:
            return QRect(self.place_of(self.cursor_cell), QSize(self.grid.width, self.grid.height))
        return self.is_live if query == Qt.InputMethodQuery.ImEnabled else super().inputMethodQuery(query)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._report_focus(b"\x1b[I")

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._report_focus(b"\x1b[O")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer.press(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._pointer.press(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer.move(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer.release(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._pointer.turn(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse and self._pointer.is_the_programs(event.modifiers()):
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy", self.copy).setEnabled(bool(self.emulator.selected_text()))
        menu.addAction("Paste", self.paste).setEnabled(self.is_live)
        menu.addAction("Select all", self.select_all)
        menu.popup(event.globalPos())

    def _takes(self, event: QKeyEvent) -> bool:
        if (modifiers_of(event.modifiers()), event.key()) == (CONTROL, Key.Key_J):
            return self.is_live and self.takes_line_feed
        return bool(own_action(event, is_live=self.is_live)) or (self.is_live and not is_the_windows(event))

    def _press(self, event: QKeyEvent) -> None:
        held = modifiers_of(event.modifiers())
        if action := own_action(event, is_live=self.is_live):
            getattr(self, action)()
        elif (held, event.key()) == (CONTROL, Key.Key_C) and self.emulator.selected_text():
            self.copy()
            self.emulator.clear_selection()
            self.refresh()
        else:
            self._type(self.keyboard.encode(self.emulator, event.key(), held, event.text()))

    def _type(self, data: bytes) -> None:
        if data and self.is_live:
            self.emulator.clear_selection()
            self.emulator.scroll_to(None)
            self.refresh()
            self.send(data)

    def _report_focus(self, report: bytes) -> None:
        self.viewport().update()
        if self.emulator.has(Mode.FOCUS_REPORTS):
            self.send(report)
