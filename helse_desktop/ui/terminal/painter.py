"""Draws a terminal's rows on a grid of whole pixels, in the theme's colours."""

from __future__ import annotations

import math
from functools import lru_cache

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from helse_desktop.base.terminal.styles import Color, Style
from helse_desktop.ui.console.formats import brightness, legible, to_color
from helse_desktop.ui.terminal.emulator import Cell
from helse_desktop.ui.terminal.rows import Piece, Row
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.roles import ANSI_COLORS, Role

# Blocks as left, top, width and height, in eighths of a cell. A font's own leave seams between rows.
_BLOCKS = {
    "▀": (0, 0, 8, 4),
    "▐": (4, 0, 4, 8),
    **{chr(0x2580 + eighths): (0, 8 - eighths, 8, eighths) for eighths in range(1, 9)},
    **{chr(0x2590 - eighths): (0, 0, eighths, 8) for eighths in range(1, 8)},
}
_WHITES = (7, 15)


class Grid:
    def __init__(self, font: QFont) -> None:
        metrics = QFontMetricsF(font)
        advance = metrics.horizontalAdvance("M" * 64) / 64
        self.width, self.height = max(1, round(advance)), max(1, math.ceil(metrics.height()))
        self._ascent = round(metrics.ascent())
        self._font = QFont(font)
        self._font.setKerning(False)
        self._font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, self.width - advance)
        self._fonts: dict[tuple[bool, ...], QFont] = {}

    def area(self, cell: Cell, width: int = 1) -> QRect:
        return QRect(cell.column * self.width, cell.row * self.height, width * self.width, self.height)

    def paint(self, painter: QPainter, row: Row, columns: int) -> None:
        painter.setClipRect(whole := self.area(Cell(0, row.number), columns))
        painter.fillRect(whole, color(Role.SURFACE))
        is_dark = theme().is_dark
        inked = [(piece, *_colors(piece.style, is_dark)) for piece in row.pieces]
        for piece, _, _, background in inked:
            if background is not None:
                painter.fillRect(self.area(Cell(piece.column, row.number), piece.width), background)
        if row.selected:
            selection = color(Role.ACCENT)
            selection.setAlphaF(0.3)
            painter.fillRect(self.area(Cell(row.selected.start, row.number), len(row.selected)), selection)
        for piece, exact, ink, _ in inked:
            if block := _BLOCKS.get(piece.text):
                area, across, down = self.area(Cell(piece.column, row.number)), self.width / 8, self.height / 8
                part = QRectF(block[0] * across, block[1] * down, block[2] * across, block[3] * down)
                painter.fillRect(part.translated(area.topLeft()), exact)
            else:
                self.write(painter, piece, row.number, ink)

    def write(self, painter: QPainter, piece: Piece, row: int, ink: QColor) -> None:
        style = piece.style
        if not (text := piece.text if style.underline or style.struck else piece.text.rstrip(" ")):
            return
        painter.setFont(self._font_for(style))
        painter.setPen(ink)
        painter.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        painter.drawText(QPoint(piece.column * self.width, row * self.height + self._ascent), text)

    def _font_for(self, style: Style) -> QFont:
        if (key := (style.bold, style.italic, style.underline, style.struck)) not in self._fonts:
            font = self._fonts[key] = QFont(self._font)
            font.setBold(style.bold)
            font.setItalic(style.italic)
            font.setUnderline(style.underline)
            font.setStrikeOut(style.struck)
        return self._fonts[key]


@lru_cache(maxsize=4096)
def _colors(style: Style, is_dark: bool) -> tuple[QColor, QColor, QColor | None]:
    """The colour that was asked for, one like it in which text can be read, and the background."""
    background = None if style.background is None else _background(style.background)
    behind = background or color(Role.SURFACE)
    on_dark = brightness(behind) < 128
    if style.foreground is None:
        ink = QColor((Role.MUTED if style.dim else Role.TEXT).value[on_dark])
    elif isinstance(style.foreground, int) and style.foreground < len(ANSI_COLORS):
        ink = QColor(ANSI_COLORS[style.foreground][on_dark])
    else:
        ink = to_color(style.foreground)
    if style.inverse:
        ink, background = behind, ink
    return ink, legible(ink, background or behind), background


def _background(chosen: Color) -> QColor:
    """The theme tunes its sixteen colours for text. As a background, black stays dark and white stays light."""
    if isinstance(chosen, int) and chosen < len(ANSI_COLORS):
        return QColor(ANSI_COLORS[chosen][chosen in _WHITES])
    return to_color(chosen)
