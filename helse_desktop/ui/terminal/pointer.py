"""The mouse over a terminal. It selects and scrolls, unless the program has asked for it and Shift is not held."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from pyghostty import ffi, lib
from pyghostty.core import init_sized
from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QClipboard, QMouseEvent, QSinglePointEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from helse_desktop.ui.console.locations import Location, find_location
from helse_desktop.ui.terminal.emulator import Cell, Mode, Unit
from helse_desktop.ui.terminal.keys import SHIFT, modifiers_of
from helse_desktop.ui.terminal.native import constant, encoded, make

if TYPE_CHECKING:
    from helse_desktop.ui.terminal.view import TerminalView

_Button = Qt.MouseButton
_BUTTONS = {_Button.LeftButton: "LEFT", _Button.RightButton: "RIGHT", _Button.MiddleButton: "MIDDLE"}
_UNITS: tuple[Unit, ...] = ("cell", "word", "line")
_NOTCH, _ROWS_A_NOTCH = 120, 3


class Pointer(QObject):
    def __init__(self, view: TerminalView) -> None:
        super().__init__(view)
        self._view = view
        self._encoder = make("GhosttyMouseEncoder", "mouse_encoder")
        self._event = make("GhosttyMouseEvent", "mouse_event")
        self._cell = Cell(0, 0)
        self._clicks, self._clicked_at, self._turned = 0, 0.0, 0
        self._is_selecting = self._has_moved = False
        self._creep = QTimer(self, interval=40)  # while a selection is dragged past the top or the bottom
        self._creep.timeout.connect(self._drag)

    def is_the_programs(self, held: Qt.KeyboardModifier) -> bool:
        return self._view.is_live and self._view.emulator.wants_mouse and not modifiers_of(held) & SHIFT

    def press(self, event: QMouseEvent) -> None:
        view, cell = self._view, self._view.cell_at(event.position())
        if self.is_the_programs(event.modifiers()):
            self._report(event, "PRESS", _BUTTONS.get(event.button()))
        elif event.button() == _Button.MiddleButton:
            view.paste_text(QApplication.clipboard().text(QClipboard.Mode.Selection))
        elif event.button() == _Button.LeftButton:
            is_soon = (time.monotonic() - self._clicked_at) * 1000 < QApplication.doubleClickInterval()
            self._clicks = (self._clicks + 1) % len(_UNITS) if is_soon and cell == self._cell else 0
            self._cell, self._clicked_at, self._is_selecting, self._has_moved = cell, time.monotonic(), True, False
            view.emulator.begin_selection(cell)
            if self._clicks:
                self._drag()
            view.refresh()

    def move(self, event: QMouseEvent) -> None:
        view, cell = self._view, self._view.cell_at(event.position())
        if cell == self._cell:
            return
        self._cell, shape = cell, Qt.CursorShape.IBeamCursor
        if self._is_selecting:
            self._has_moved = True
            self._drag()
        elif self.is_the_programs(event.modifiers()):
            shape = Qt.CursorShape.ArrowCursor
            self._report(event, "MOTION", next((name for key, name in _BUTTONS.items() if event.buttons() & key), None))
        elif self._location():
            shape = Qt.CursorShape.PointingHandCursor
        view.viewport().setCursor(shape)

    def release(self, event: QMouseEvent) -> None:
        if not self._is_selecting:
            if self.is_the_programs(event.modifiers()):
                self._report(event, "RELEASE", _BUTTONS.get(event.button()))
            return
        self._is_selecting = False
        self._creep.stop()
        if self._has_moved or self._clicks:
            if QApplication.clipboard().supportsSelection():
                QApplication.clipboard().setText(self._view.emulator.selected_text(), QClipboard.Mode.Selection)
        elif location := self._location():
            self._view.location_activated.emit(location.untrusted_path, location.line)

    def turn(self, event: QWheelEvent) -> None:
        view, is_reported = self._view, self.is_the_programs(event.modifiers())
        step = _NOTCH if is_reported else _NOTCH // _ROWS_A_NOTCH
        self._turned += event.angleDelta().y()
        up = int(self._turned / step)
        self._turned -= up * step
        if is_reported:
            for _ in range(abs(up)):
                self._report(event, "PRESS", "FOUR" if up > 0 else "FIVE")
        elif view.emulator.is_on_other_screen and view.emulator.has(Mode.WHEEL_AS_ARROWS):
            view.send(view.keyboard.encode(view.emulator, Qt.Key.Key_Up if up > 0 else Qt.Key.Key_Down) * abs(up))
        else:
            view.scroll_by(-up)

    def _drag(self) -> None:
        view, row = self._view, self._cell.row
        if beyond := min(row, 0) or max(row - view.emulator.size[0] + 1, 0):
            view.scroll_by(beyond)
            self._creep.start()
        else:
            self._creep.stop()
        view.emulator.select_to(self._cell, _UNITS[self._clicks])
        view.refresh()

    def _location(self) -> Location | None:
        if not self._view.has_locations:
            return None
        line, at = self._view.emulator.line_at(self._cell)
        location = find_location(line)
        return location if location and location.start <= at < location.end else None

    def _report(self, source: QSinglePointEvent, action: str, button: str | None) -> None:
        view, event, encoder = self._view, self._event, self._encoder
        size, (rows, columns) = init_sized("GhosttyMouseEncoderSize"), view.emulator.size
        size.cell_width, size.cell_height = view.grid.width, view.grid.height
        size.screen_width, size.screen_height = columns * view.grid.width, rows * view.grid.height
        is_held = ffi.new("bool*", source.buttons() != _Button.NoButton)
        lib.ghostty_mouse_encoder_setopt_from_terminal(encoder, view.emulator.handle)
        lib.ghostty_mouse_encoder_setopt(encoder, constant("MOUSE_ENCODER_OPT_SIZE"), size)
        lib.ghostty_mouse_encoder_setopt(encoder, constant("MOUSE_ENCODER_OPT_ANY_BUTTON_PRESSED"), is_held)
        lib.ghostty_mouse_event_set_action(event, constant(f"MOUSE_ACTION_{action}"))
        lib.ghostty_mouse_event_set_mods(event, modifiers_of(source.modifiers()))
        middle = view.grid.area(view.cell_at(source.position())).center()
        lib.ghostty_mouse_event_set_position(event, (middle.x(), middle.y()))
        if button:
            lib.ghostty_mouse_event_set_button(event, constant(f"MOUSE_BUTTON_{button}"))
        else:
            lib.ghostty_mouse_event_clear_button(event)
        view.send(encoded(lambda *out: lib.ghostty_mouse_encoder_encode(encoder, event, *out)))
