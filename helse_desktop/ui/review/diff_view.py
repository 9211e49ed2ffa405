"""A diff of any length. Only the rows on screen are ever laid out."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Sequence

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from helse_desktop.service.exports.reviews import ADDED, HEADER, REMOVED, Row, TextPage
from helse_desktop.ui.review.diff_painter import DiffPainter, veil
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.tasks import Tasks


class DiffView(QAbstractScrollArea):
    """Arrow keys move by row, Space ticks the row's hunk, and Copy takes the selected rows."""

    hunk_toggled = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Differences")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._tasks = Tasks(self)
        self._drawing: DiffPainter | None = None
        self._side_by_side = False
        self._ticked: Collection[int] | None = None
        self._applied: Collection[int] = ()
        self._cursor = self._anchor = -1
        self._on_old_side = False

    @property
    def rows(self) -> Sequence[Row]:
        if self._drawing is None:
            return ()
        return self._drawing.page.side_by_side if self._side_by_side else self._drawing.page.unified

    @property
    def current_hunk(self) -> int:
        """From 1, or 0 before the person has gone to any."""
        return self.rows[self._cursor][1] if self._cursor >= 0 else 0

    def show_page(self, page: TextPage | None, *, keep_place: bool = False) -> None:
        self._drawing = DiffPainter(page) if page else None
        self._ticked, self._applied = None, ()
        self._cursor = self._anchor = min(self._cursor, len(self.rows) - 1) if keep_place else -1
        self._fit_scroll_bars()
        if not keep_place:
            self.verticalScrollBar().setValue(0)
            self.horizontalScrollBar().setValue(0)
        self._tasks.cancel("colour")
        if self._drawing is not None:
            self._tasks.start(self._drawing.colouring.fill(self._coloured), key="colour")

    def set_hunks(self, ticked: Collection[int] | None, applied: Collection[int] = ()) -> None:
        """With `ticked` None, the hunks have no check boxes."""
        self._ticked, self._applied = ticked, applied
        self._announce()

    def set_side_by_side(self, side_by_side: bool) -> None:
        if side_by_side == self._side_by_side:
            return
        top = self.rows[self.verticalScrollBar().value()][1] if self.rows else 0
        current, self._side_by_side = self.current_hunk, side_by_side
        self._cursor = self._anchor = self._header_of(current) if current else -1
        self._fit_scroll_bars()
        self.verticalScrollBar().setValue(self._header_of(top))

    def next_hunk(self, backwards: bool = False) -> bool:
        """False when there is no further hunk in this file."""
        total = self.rows[-1][1] if self.rows else 0
        number = (self.current_hunk or total + 1) - 1 if backwards else self.current_hunk + 1
        if not 1 <= number <= total:
            return False
        self._move_to(row := self._header_of(number))
        self.verticalScrollBar().setValue(row)
        return True

    def selected_text(self) -> str:
        """The selected rows as code, from the side that was clicked."""
        if self._drawing is None or self._cursor < 0:
            return ""
        lines, diff = [], self._drawing.page.diff
        for kind, _, old, new in self.rows[min(self._anchor, self._cursor) : max(self._anchor, self._cursor) + 1]:
            is_new = not self._on_old_side if self._side_by_side else kind != REMOVED
            if (index := new if is_new else old) >= 0:
                lines.append((diff.new if is_new else diff.old)[index])
        return b"".join(lines).decode("utf-8", "replace")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), color(Role.SURFACE))
            if (drawing := self._drawing) is None:
                return
            first, height = self.verticalScrollBar().value(), drawing.row_height
            selected = range(min(self._anchor, self._cursor), max(self._anchor, self._cursor) + 1)
            current, tint = self.current_hunk, color(Role.ACCENT)
            tint.setAlpha(36)
            for index in range(first, min(len(self.rows), first + self._rows_in_view() + 1)):
                row, area = self.rows[index], QRect(0, (index - first) * height, self.viewport().width(), height)
                self._paint_row(painter, drawing, area, row)
                if index in selected and self.hasFocus():
                    painter.fillRect(area, tint)
                if row[1] == current:
                    painter.fillRect(0, area.y(), 2, height, color(Role.ACCENT))

    def _paint_row(self, painter: QPainter, drawing: DiffPainter, area: QRect, row: Row) -> None:
        ticked, applied = self._hunk_state(row[1])
        if row[0] == HEADER:
            drawing.header(painter, area, row[1], ticked, applied)
            return
        drawing.row(painter, area, row, self._side_by_side, self.horizontalScrollBar().value())
        if ticked is False and self._ticked:  # Only when that sets it apart from its neighbours.
            veil(painter, area)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bars()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not 0 <= (index := self._row_at(event)) < len(self.rows):
            return
        self._on_old_side = event.position().x() < self.viewport().width() / 2
        self._move_to(index, extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        if self.rows[index][0] == HEADER:
            self._toggle(by_click=True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self._cursor >= 0:
            self._move_to(self._row_at(event), extend=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        page, at = self._rows_in_view(), self._cursor if self._cursor >= 0 else self.verticalScrollBar().value() - 1
        moves: dict[int, int] = {
            Qt.Key.Key_Up: at - 1,
            Qt.Key.Key_Down: at + 1,
            Qt.Key.Key_PageUp: at - page,
            Qt.Key.Key_PageDown: at + page,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: len(self.rows),
        }
        if event.matches(QKeySequence.StandardKey.Copy):
            QGuiApplication.clipboard().setText(self.selected_text())
        elif event.matches(QKeySequence.StandardKey.SelectAll) and self.rows:
            self._anchor, self._cursor = 0, len(self.rows) - 1
            self.viewport().update()
        elif event.key() == Qt.Key.Key_Space:
            self._toggle()
        elif event.key() in moves and self.rows:
            self._move_to(moves[event.key()], extend=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        else:
            super().keyPressEvent(event)

    def _toggle(self, *, by_click: bool = False) -> None:
        if self.current_hunk and self._hunk_state(self.current_hunk)[0] is not None:
            self.hunk_toggled.emit(self.current_hunk)

    def _hunk_state(self, number: int) -> tuple[bool | None, bool]:
        applied = number in self._applied
        return None if self._ticked is None or applied else number in self._ticked, applied

    def _move_to(self, index: int, *, extend: bool = False) -> None:
        self._cursor = max(0, min(index, len(self.rows) - 1))
        if not extend or self._anchor < 0:
            self._anchor = self._cursor
        bar = self.verticalScrollBar()
        bar.setValue(min(self._cursor, max(bar.value(), self._cursor - self._rows_in_view() + 1)))
        self._announce()

    def _announce(self) -> None:
        """Repaint, and tell a screen reader about the current row."""
        self.viewport().update()
        words = ""
        if self._drawing is not None and self._cursor >= 0:
            kind, number, old, new = self.rows[self._cursor]
            if kind == HEADER:
                words = self._describe_hunk(self._drawing, number)
            else:
                is_new, index = (False, old) if kind == REMOVED else (True, new)
                label = {ADDED: "Added line", REMOVED: "Removed line"}.get(kind, "Line")
                words = f"{label} {index + 1}: {self._drawing.page.line(is_new, index)}"
        self.setAccessibleDescription(words)

    def _describe_hunk(self, drawing: DiffPainter, number: int) -> str:
        return drawing.describe(number, *self._hunk_state(number))

    def _coloured(self, lines: range) -> None:
        first = self.verticalScrollBar().value()
        if any(old in lines or new in lines for _, _, old, new in self.rows[first : first + self._rows_in_view() + 1]):
            self.viewport().update()

    def _header_of(self, number: int) -> int:
        return bisect.bisect_left(self.rows, number, key=lambda row: row[1])

    def _row_at(self, event: QMouseEvent) -> int:
        height = self._drawing.row_height if self._drawing else 1
        return self.verticalScrollBar().value() + int(event.position().y() // height)

    def _rows_in_view(self) -> int:
        return max(1, self.viewport().height() // self._drawing.row_height) if self._drawing else 1

    def _fit_scroll_bars(self) -> None:
        self.verticalScrollBar().setRange(0, max(0, len(self.rows) - self._rows_in_view()))
        self.verticalScrollBar().setPageStep(self._rows_in_view())
        overflow = 0
        if (drawing := self._drawing) is not None:
            room = drawing.text_width(self.viewport().width(), self._side_by_side)
            overflow = round((drawing.page.widest + 1) * drawing.character_width) - room
            self.horizontalScrollBar().setPageStep(room)
            self.horizontalScrollBar().setSingleStep(round(4 * drawing.character_width))
        self.horizontalScrollBar().setRange(0, max(0, overflow))
        self.viewport().update()
