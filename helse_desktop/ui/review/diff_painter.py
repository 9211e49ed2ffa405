"""Drawing the rows of a diff."""

from __future__ import annotations

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter, QTextLayout, QTextLine, QTextOption

from helse_desktop.service.exports.reviews import ADDED, CONTEXT, REMOVED, Row, TextPage, changed_words
from helse_desktop.ui.review.colouring import Colouring
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import mono_font, ui_font
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import format_ranges, utf16_length

_FILLS = {False: (Role.DIFF_REMOVED, Role.DIFF_REMOVED_STRONG), True: (Role.DIFF_ADDED, Role.DIFF_ADDED_STRONG)}
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_SIGN_WIDTH = 22
_SMALL = 0.88


class DiffPainter:
    def __init__(self, page: TextPage) -> None:
        self.page = page
        self.colouring = Colouring(page)
        self.font, self._small = mono_font(0.95), ui_font(_SMALL)
        metrics = QFontMetricsF(self.font)
        self.character_width = metrics.horizontalAdvance("0")
        self.row_height = round(metrics.height()) + 3
        digits = max(2, len(str(max(len(page.diff.old), len(page.diff.new)))))
        self._number_width = round(digits * self.character_width) + 14
        self._option = QTextOption()
        self._option.setWrapMode(QTextOption.WrapMode.NoWrap)
        self._option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        self._option.setTabStopDistance(4 * self.character_width)

    def text_width(self, width: int, side_by_side: bool) -> int:
        """The room for code in a view of this width."""
        return (width // 2 - self._number_width if side_by_side else width - 2 * self._number_width) - _SIGN_WIDTH

    def header(self, painter: QPainter, area: QRect, number: int, ticked: bool | None, applied: bool) -> None:
        """`ticked` is None when the hunk has no check box."""
        header_with_box(painter, area, self.describe(number, ticked, applied), ticked, applied)

    def describe(self, number: int, ticked: bool | None, applied: bool) -> str:
        hunks = self.page.diff.hunks
        span = hunks[number - 1].span
        start, end = span[2:] if span.new_end else span[:2]
        lines = f"lines {start + 1:,} to {end:,}" if end - start > 1 else f"line {end:,}"
        state = ["applied"] if applied else ["left out"] if ticked is False else []
        return "  ·  ".join([f"Hunk {number:,} of {len(hunks):,}", lines, *state])

    def row(self, painter: QPainter, area: QRect, row: Row, side_by_side: bool, scroll: int) -> None:
        kind, _, old, new = row
        painter.setFont(self.font)
        if not side_by_side:
            numbers = (old if kind != ADDED else -1, new if kind != REMOVED else -1)
            self._cell(painter, area, row, kind != REMOVED, numbers, scroll)
            return
        half = area.width() // 2
        left, right = area.adjusted(0, 0, half - area.width(), 0), area.adjusted(half, 0, 0, 0)
        for is_new, index, cell in ((False, old, left), (True, new, right)):
            if index < 0:
                painter.fillRect(cell, color(Role.CURRENT_LINE))
            else:
                self._cell(painter, cell, row, is_new, (index,), scroll)
        painter.fillRect(right.x(), right.y(), 1, right.height(), color(Role.BORDER))

    def _cell(
        self, painter: QPainter, area: QRect, row: Row, is_new: bool, numbers: tuple[int, ...], scroll: int
    ) -> None:
        kind, _, old, new = row
        index, is_change = new if is_new else old, kind != CONTEXT
        if is_change:
            painter.fillRect(area, color(_FILLS[is_new][0]))
        x, y, height = area.x(), area.y(), area.height()
        painter.setPen(color(Role.MUTED if is_change else Role.FAINT))
        for number in numbers:
            if number >= 0:
                painter.drawText(QRect(x, y, self._number_width - 4, height), _RIGHT, str(number + 1))
            x += self._number_width
        if is_change:
            painter.setPen(color(Role.SUCCESS if is_new else Role.DANGER))
            painter.drawText(QRect(x + 6, y, _SIGN_WIDTH, height), _LEFT, "+" if is_new else "\N{MINUS SIGN}")
        x += _SIGN_WIDTH
        text = self.page.line(is_new, index)
        layout, line = self._lay_out(text, is_new, index)
        painter.save()
        painter.setClipRect(QRect(x, y, area.right() + 1 - x, height))
        if is_change and min(old, new) >= 0:
            for span in changed_words(self.page.line(False, old), self.page.line(True, new))[is_new]:
                start, end = (line.cursorToX(utf16_length(text[:place]))[0] for place in span)  # type: ignore[index]
                painter.fillRect(QRectF(x - scroll + start, y + 1, end - start, height - 2), color(_FILLS[is_new][1]))
        painter.setPen(color(Role.TEXT))
        layout.draw(painter, QPointF(x - scroll, y + (height - line.height()) / 2))
        if is_change and self.page.lacks_newline(is_new, index):
            painter.setFont(self._small)
            painter.setPen(color(Role.FAINT))
            note = QRect(round(x - scroll + line.naturalTextWidth()) + 12, y, 400, height)
            painter.drawText(note, _LEFT, "no newline at the end")
        painter.restore()

    def _lay_out(self, text: str, is_new: bool, index: int) -> tuple[QTextLayout, QTextLine]:
        layout = QTextLayout(text, self.font)
        layout.setTextOption(self._option)
        layout.setCacheEnabled(True)
        layout.setFormats(format_ranges(self.colouring.spans(is_new, index)[:60]))
        layout.beginLayout()
        line = layout.createLine()
        layout.endLayout()
        return layout, line


def header_with_box(painter: QPainter, area: QRect, words: str, ticked: bool | None, applied: bool = False) -> None:
    painter.fillRect(area, color(Role.DIFF_HUNK))
    box = QRect(area.x() + 10, area.center().y() - 6, 14, 14)
    if applied:
        paint_icon(painter, box, "check", Role.SUCCESS)
    elif ticked is not None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(color(Role.ACCENT_FILL if ticked else Role.FAINT))
        painter.setBrush(color(Role.ACCENT_FILL if ticked else Role.SURFACE))
        painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), 3.5, 3.5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        if ticked:
            paint_icon(painter, box.adjusted(1, 1, -1, -1), "check", Role.ON_ACCENT)
    painter.setFont(ui_font(_SMALL))
    painter.setPen(color(Role.MUTED))
    indent = 32 if applied or ticked is not None else 10
    painter.drawText(area.adjusted(indent, 0, 0, 0), _LEFT, words)


def veil(painter: QPainter, area: QRect) -> None:
    """Fade lines that are left out."""
    shade = color(Role.SURFACE)
    shade.setAlpha(120)
    painter.fillRect(area, shade)
