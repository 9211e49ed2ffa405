"""A still picture of the rows in sight, read as pieces of styled text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pyghostty import ffi, lib
from pyghostty._ffi import check
from pyghostty.core import init_sized

from helse_desktop.base.terminal.styles import PLAIN, Color, Style
from helse_desktop.ui.terminal.emulator import Cell, Emulator
from helse_desktop.ui.terminal.native import constant, make

# A cell is 64 bits, laid out as `ghostty_type_json` says. Asking the library for each field would be ten times slower.
_CLUSTER, _NUMBERED_BACKGROUND, _RGB_BACKGROUND = 1, 2, 3
_CONTENT_AT, _STYLE_AT, _WIDTH_AT = 2, 26, 42
_CONTENT_MASK = 0xFFFFFF << _CONTENT_AT
_BEYOND_ASCII = _CONTENT_MASK & ~(0x7F << _CONTENT_AT) | 3
_WIDE = 1
_MAX_CLUSTER = 12  # characters; a longer pile of accents would only be slow to draw
_SHAPES: tuple[Shape, ...] = ("bar", "block", "underline", "block")

Shape = Literal["bar", "block", "underline"]


class Piece(NamedTuple):
    """Some ASCII, or one other character with its accents."""

    column: int
    width: int
    text: str
    style: Style


class Row(NamedTuple):
    number: int
    pieces: list[Piece]
    selected: range


class Cursor(NamedTuple):
    cell: Cell
    shape: Shape


class Snapshot:
    def __init__(self) -> None:
        self._state = make("GhosttyRenderState", "render_state")
        self._rows = make("GhosttyRenderStateRowIterator", "render_state_row_iterator")
        self._cells = make("GhosttyRenderStateRowCells", "render_state_row_cells")
        self._style = init_sized("GhosttyStyle")

    def take(self, emulator: Emulator, *, whole: bool) -> Iterator[Row]:
        """The rows that have changed since the last time. They can be read while the emulator moves on."""
        check(lib.ghostty_render_state_update(self._state, emulator.handle), "update")
        self._get("ROW_ITERATOR", ffi.new("GhosttyRenderStateRowIterator*", self._rows))
        dirty = self._get("DIRTY", ffi.new("GhosttyRenderStateDirty*"))[0]
        return self._read(whole or dirty == constant("RENDER_STATE_DIRTY_FULL"))

    def cursor(self) -> Cursor | None:
        cursor = self._get("CURSOR", init_sized("GhosttyRenderStateCursor"))
        if not (cursor.visible and cursor.viewport_has_value):
            return None
        return Cursor(Cell(cursor.viewport_x, cursor.viewport_y), _SHAPES[cursor.visual_style])

    def _read(self, whole: bool) -> Iterator[Row]:
        number, is_dirty, chosen = 0, ffi.new("bool*"), init_sized("GhosttyRenderStateRowSelection")
        while lib.ghostty_render_state_row_iterator_next(self._rows):
            self._row_get("DIRTY", is_dirty)
            if whole or is_dirty[0]:
                has_selection = self._row_get("SELECTION", chosen)
                selected = range(chosen.start_x, chosen.end_x + 1) if has_selection else range(0)
                yield Row(number, list(self._pieces()), selected)
            number += 1
        lib.ghostty_render_state_clean(self._state)

    def _pieces(self) -> Iterator[Piece]:
        self._row_get("CELLS", ffi.new("GhosttyRenderStateRowCells*", self._cells))
        self._row_get("CELLS_RAW", view := ffi.new("GhosttyCellsView*"))
        column, styles = 0, {0: PLAIN}
        used = (len(ffi.buffer(view.ptr, view.len * 8)[:].rstrip(b"\0")) + 7) // 8
        for kind, group in groupby(ffi.unpack(view.ptr, used), _kind):
            cells, style_id = list(group), kind >> _STYLE_AT & 0xFFFF
            if style_id not in styles:
                styles[style_id] = self._style_at(column)
            style, content, width = styles[style_id], _content(kind), kind >> _WIDTH_AT & 3
            if kind & 3 >= _NUMBERED_BACKGROUND:
                rgb = content & 255, content >> 8 & 255, content >> 16
                background = rgb if kind & 3 == _RGB_BACKGROUND else content & 255
                yield Piece(column, len(cells), "", Style(background=background))
            elif kind & _BEYOND_ASCII:
                for at in range(column, column + len(cells)):
                    text = self._cluster_at(at) if kind & 3 == _CLUSTER else chr(content)
                    yield Piece(at, 2 if width == _WIDE else 1, text, style)
            elif not width:  # The rest fill the room beside a wide character.
                yield Piece(column, len(cells), bytes([_content(cell) or 32 for cell in cells]).decode(), style)
            column += len(cells)

    def _style_at(self, column: int) -> Style:
        self._cell_get(column, "STYLE", style := self._style)
        switches = style.bold, style.faint, style.italic, bool(style.underline), style.inverse
        return Style(_color(style.fg_color), _color(style.bg_color), *switches, struck=style.strikethrough)

    def _cluster_at(self, column: int) -> str:
        self._cell_get(column, "GRAPHEMES_LEN", length := ffi.new("uint32_t*"))
        self._cell_get(column, "GRAPHEMES_BUF", characters := ffi.new("uint32_t[]", length[0]))
        return "".join(map(chr, characters[0 : min(length[0], _MAX_CLUSTER)]))

    def _get(self, name: str, out: Any) -> Any:
        check(lib.ghostty_render_state_get(self._state, constant(f"RENDER_STATE_DATA_{name}"), out), name)
        return out

    def _row_get(self, name: str, out: Any) -> bool:
        return not lib.ghostty_render_state_row_get(self._rows, constant(f"RENDER_STATE_ROW_DATA_{name}"), out)

    def _cell_get(self, column: int, name: str, out: Any) -> None:
        lib.ghostty_render_state_row_cells_select(self._cells, column)
        lib.ghostty_render_state_row_cells_get(self._cells, constant(f"RENDER_STATE_ROW_CELLS_DATA_{name}"), out)


def _kind(cell: int) -> int:
    """The same for neighbours that can be drawn together."""
    return cell if cell & _BEYOND_ASCII else cell & ~_CONTENT_MASK


def _content(cell: int) -> int:
    return (cell & _CONTENT_MASK) >> _CONTENT_AT


def _color(color: Any) -> Color | None:
    if color.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        rgb = color.value.rgb
        return rgb.r, rgb.g, rgb.b
    return int(color.value.palette) if color.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE else None
