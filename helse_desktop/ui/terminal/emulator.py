"""The state of a terminal: its screens, scroll-back, modes and selection.

The emulator reaches nothing by itself. The clipboard, the title, the bell and notifications each need a callback, and
none is given. Pictures, which can name a file of this machine, are switched off.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from pyghostty import Terminal, ffi, lib
from pyghostty._ffi import check
from pyghostty.core import init_sized

from helse_desktop.ui.terminal.native import constant, encoded, scroll_viewport, track

SCROLL_BACK_LINES = 10_000
_SCROLL_BACK_BYTES = 64 << 20

Rgb = tuple[int, int, int]
Unit = Literal["cell", "word", "line"]


class Mode(IntEnum):
    FOCUS_REPORTS = 1004
    WHEEL_AS_ARROWS = 1007
    BRACKETED_PASTE = 2004
    HOLD_DRAWING = 2026


class Cell(NamedTuple):
    """A place among the rows that are in sight."""

    column: int
    row: int


class Emulator:
    def __init__(self, rows: int, columns: int, reply: Callable[[bytes], None]) -> None:
        """`reply` gets the answers to a program's questions, such as where the cursor is."""
        self._terminal = Terminal(columns, rows, SCROLL_BACK_LINES)
        self._terminal.on_reply(reply)
        self.handle = self._terminal._t[0]
        self._anchor: Any = None
        self._set("SCROLLBACK_MAX_BYTES", ffi.new("size_t*", _SCROLL_BACK_BYTES))
        self._set("KITTY_IMAGE_STORAGE_LIMIT", ffi.new("uint64_t*", 0))
        self._set("GLYPH_PROTOCOL", ffi.new("bool*", False))

    def feed(self, untrusted_data: bytes) -> None:
        self._terminal.feed(untrusted_data)

    @property
    def is_full(self) -> bool:
        """Whether lines may have left the scroll-back, which drops them some hundreds at a time."""
        return self.scroll_range()[1] > 0.9 * SCROLL_BACK_LINES

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns."""
        columns, rows = self._terminal.size
        return rows, columns

    def resize(self, rows: int, columns: int) -> None:
        self._terminal.resize(columns, rows)

    def set_colors(self, text: Rgb, background: Rgb) -> None:
        """Programs ask for these, to choose between a light and a dark look."""
        self._set("COLOR_FOREGROUND", ffi.new("GhosttyColorRgb*", text))
        self._set("COLOR_BACKGROUND", ffi.new("GhosttyColorRgb*", background))

    def has(self, mode: Mode) -> bool:
        return bool(self._terminal.mode(mode))

    @property
    def is_on_other_screen(self) -> bool:
        return bool(self._terminal.get("active_screen", "GhosttyTerminalScreen"))

    @property
    def wants_mouse(self) -> bool:
        return bool(self._terminal.get("mouse_tracking", "bool"))

    @property
    def wants_every_key(self) -> bool:
        """Whether the program has asked for the Kitty keyboard protocol."""
        return bool(self._terminal.get("kitty_keyboard_flags", "uint8_t"))

    def paste(self, text: str) -> bytes:
        """Control characters become spaces, so that a text cannot end the bracket around it."""
        data = text.replace("\r\n", "\n").encode(errors="replace")
        source, is_bracketed = ffi.new("char[]", data), self.has(Mode.BRACKETED_PASTE)
        return encoded(lambda *out: lib.ghostty_paste_encode(source, len(data), is_bracketed, *out), len(data) + 16)

    def text(self) -> str:
        """The scroll-back and the screen, with wrapped lines joined."""
        return str(self._terminal.contents())

    def scroll_range(self) -> tuple[int, int]:
        """The first row in sight, and the highest that it can be."""
        bar = self._terminal.get("scrollbar", "GhosttyTerminalScrollbar")
        return bar.offset, bar.total - bar.len

    def scroll_to(self, row: int | None) -> None:
        """With None, to the end, where it then stays."""
        where = constant("SCROLL_VIEWPORT_BOTTOM" if row is None else "SCROLL_VIEWPORT_ROW")
        scroll_viewport(self.handle, ffi.new("HelseScroll*", (where, row or 0))[0])

    def begin_selection(self, cell: Cell) -> None:
        """The anchor moves with its text."""
        point, anchor = ffi.new("GhosttyPointS*"), ffi.new("GhosttyTrackedGridRef*")
        point.tag, (point.value.x, point.value.y) = constant("POINT_TAG_VIEWPORT"), self._within(cell)
        check(track(self.handle, point[0], anchor), "track")
        self._anchor = ffi.gc(anchor[0], lib.ghostty_tracked_grid_ref_free)
        self.clear_selection()

    def select_to(self, cell: Cell, unit: Unit = "cell") -> None:
        anchor, place = init_sized("GhosttyGridRef"), ffi.new("GhosttyPointCoordinate*")
        if self._anchor is None or lib.ghostty_tracked_grid_ref_snapshot(self._anchor, anchor):
            return  # Its text has left the scroll-back.
        if lib.ghostty_terminal_point_from_grid_ref(self.handle, anchor, constant("POINT_TAG_SCREEN"), place):
            return  # It is on the other screen.
        cell = self._within(cell)
        ends = [anchor, self._terminal.ref(*cell, "viewport")]
        if (place.y, place.x) > (self.scroll_range()[0] + cell.row, cell.column):
            ends.reverse()
        selection, last = (self._around(end, unit) for end in ends)
        selection.end = last.end
        self._set("SELECTION", selection)

    def select_all(self) -> None:
        if not lib.ghostty_terminal_select_all(self.handle, selection := init_sized("GhosttySelection")):
            self._set("SELECTION", selection)

    def clear_selection(self) -> None:
        self._set("SELECTION", ffi.NULL)

    def selected_text(self) -> str:
        selection = init_sized("GhosttySelection")
        if lib.ghostty_terminal_get(self.handle, constant("TERMINAL_DATA_SELECTION"), selection):
            return ""
        return str(self._terminal._format_sel(selection, unwrap=True))

    def line_at(self, cell: Cell) -> tuple[str, int]:
        """The whole line that a cell is in, and how many of its characters come before the cell."""
        here = self._terminal.ref(*self._within(cell), "viewport")
        line = self._around(here, "line")
        whole = self._terminal._format_sel(line, unwrap=True)
        line.end = here[0]
        return whole, len(self._terminal._format_sel(line, unwrap=True)) - 1

    def _around(self, place: Any, unit: Unit) -> Any:
        selection = init_sized("GhosttySelection")
        if unit != "cell":
            options = init_sized(f"GhosttyTerminalSelect{unit.title()}Options")
            options.ref = place[0]
            if not getattr(lib, f"ghostty_terminal_select_{unit}")(self.handle, options, selection):
                return selection
        selection.start = selection.end = place[0]
        return selection

    def _within(self, cell: Cell) -> Cell:
        rows, columns = self.size
        return Cell(min(max(cell.column, 0), columns - 1), min(max(cell.row, 0), rows - 1))

    def _set(self, option: str, value: Any) -> None:
        check(lib.ghostty_terminal_set(self.handle, constant(f"TERMINAL_OPT_{option}"), value), option)
