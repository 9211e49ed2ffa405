"""The text area that shows a transcript, catching up with it for a few milliseconds a frame."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QResizeEvent,
    QShowEvent,
    QTextBlock,
    QTextCursor,
    QTextOption,
)

from helse_desktop.ui.console.formats import pieces
from helse_desktop.ui.console.locations import Location, find_location
from helse_desktop.ui.console.transcript import Line, TextSource, Transcript
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.gutter import GutteredText

_FRAME_MS = 16
_BUDGET_S = 0.005  # for parsing, and as much again for drawing
_MAX_BACKLOG = 400  # rows; further behind than this, it jumps to the end and fills in the rest later
_Move = QTextCursor.MoveOperation
_MARKS = {TextSource.NOTICE: ("shield", Role.ACCENT), TextSource.WARNING: ("warning", Role.WARNING)}
_BARS = {TextSource.STDERR: Role.DANGER, TextSource.SETUP: Role.BORDER_STRONG}


class Screen(GutteredText):
    location_activated = Signal(str, int)
    advanced = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setFont(mono_font(0.95))
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance(" " * 8))
        self.document().setDocumentMargin(6)
        self.set_gutter_width(26)
        self.viewport().setMouseTracking(True)
        self.transcript = Transcript()
        self._first = self._end = 0  # the transcript's rows that the document holds
        self._following = True
        self._moves_itself = False
        self._left_at = (0, 0)  # the `_top` where it last put itself
        self._frame = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._frame.timeout.connect(self._draw_frame)
        self.verticalScrollBar().valueChanged.connect(self._scrolled)
        # Not at once: Qt is about to set the bar itself, and would then seem to scroll back.
        self.verticalScrollBar().rangeChanged.connect(self._schedule)
        theme().changed.connect(self._redraw)

    @property
    def is_drawn(self) -> bool:
        return not self._frame.isActive()

    def write(self, source: TextSource, untrusted_text: str) -> None:
        self.transcript.write(source, untrusted_text)
        self._schedule()

    def reset(self) -> None:
        self.transcript = Transcript()
        self._redraw()

    def paint_gutter_row(self, painter: QPainter, block: QTextBlock, area: QRect) -> None:
        source = TextSource(max(0, block.userState()))
        if source in _MARKS:
            paint_icon(painter, QRect(12, area.top(), 14, min(16, area.height())), *_MARKS[source])
        elif source in _BARS:
            painter.fillRect(18, area.top(), 2, area.height(), color(_BARS[source]))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._schedule()

    def resizeEvent(self, event: QResizeEvent) -> None:
        with self._moving_itself():
            super().resizeEvent(event)
            self._keep_following()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        over_link = self._location_at(event.position().toPoint()) is not None
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if over_link else Qt.CursorShape.IBeamCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and not self.textCursor().hasSelection():
            self._activate(self._location_at(event.position().toPoint()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._activate(_location_in(self.textCursor().block()))
        else:
            super().keyPressEvent(event)

    def _activate(self, location: Location | None) -> None:
        if location is not None:
            self.location_activated.emit(location.untrusted_path, location.line)

    def _location_at(self, point: QPoint) -> Location | None:
        cursor = self.cursorForPosition(point)
        location = _location_in(cursor.block())
        on_its_row = abs(self.cursorRect(cursor).center().y() - point.y()) < self.fontMetrics().height()
        is_over = location and on_its_row and location.start <= cursor.positionInBlock() < location.end
        return location if is_over else None

    def _schedule(self) -> None:
        if not self._frame.isActive():
            self._frame.start()

    def _redraw(self) -> None:
        self.clear()
        self._first = self._end = self.transcript.end
        self._following = True
        self._schedule()

    def _scrolled(self) -> None:
        """Qt wraps rows as they come into sight, which moves the bar too. Only a person moves the text back."""
        if not self._moves_itself:
            bar = self.verticalScrollBar()
            self._following = bar.value() >= bar.maximum() or (self._following and self._top() >= self._left_at)
            self._schedule()

    def _top(self) -> tuple[int, int]:
        """The transcript's row at the top of the view, and how many of its wrapped lines are above that."""
        block = self.firstVisibleBlock()
        return self._first + block.blockNumber(), self.verticalScrollBar().value() - block.firstLineNumber()

    def _keep_following(self) -> None:
        if self._following:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    @contextlib.contextmanager
    def _moving_itself(self) -> Iterator[None]:
        before, self._moves_itself = self._moves_itself, True
        try:
            yield
        finally:
            self._moves_itself, self._left_at = before, self._top()

    def _draw_frame(self) -> None:
        transcript = self.transcript
        in_time = _for_a_moment()
        changed = transcript.is_behind
        while transcript.is_behind and in_time():
            transcript.advance()
        with self._moving_itself():
            unfinished = self.isVisible() and self._catch_up()
            self._keep_following()
        if unfinished or transcript.is_behind:
            self._schedule()
        if changed:
            self.advanced.emit()

    def _catch_up(self) -> bool:
        """Returns whether there is more to draw."""
        transcript = self.transcript
        top_number, rows_into_top = self._top()
        if not self._following and top_number < transcript.first:
            return False  # Someone is reading rows that have been cut since. It goes on when they scroll to the end.
        if self._following and (self._end < transcript.first or transcript.end - self._end > _MAX_BACKLOG):
            self.clear()
            self._first = self._end = transcript.end
        cursor = QTextCursor(self.document())
        in_time = _for_a_moment()
        # An edit block is laid out from its first change to its last, so each end of the document gets its own.
        for step in (self._append, self._prepend, self._trim):
            cursor.beginEditBlock()
            step(cursor, in_time)
            cursor.endEditBlock()
        if not self._following:
            top = self.document().findBlockByNumber(max(0, top_number - self._first))
            self.verticalScrollBar().setValue(top.firstLineNumber() + rows_into_top)
        return self._end < transcript.end or self._first > transcript.first

    def _append(self, cursor: QTextCursor, in_time: Callable[[], bool]) -> None:
        cursor.movePosition(_Move.End)
        if self._end > max(self._first, self.transcript.first):
            last = self._line(self._end - 1)
            if cursor.block().text() != last.text:  # A prompt or a progress bar has gone on.
                cursor.movePosition(_Move.StartOfBlock, QTextCursor.MoveMode.KeepAnchor)
                cursor.removeSelectedText()
                _insert(cursor, last)
        while self._end < self.transcript.end and in_time():
            if self._end > self._first:
                cursor.insertBlock()
            _insert(cursor, self._line(self._end))
            self._end += 1

    def _prepend(self, cursor: QTextCursor, in_time: Callable[[], bool]) -> None:
        while self._first > self.transcript.first and in_time():
            cursor.movePosition(_Move.Start)
            if self._end > self._first:
                state = cursor.block().userState()
                cursor.insertBlock()
                cursor.block().setUserState(state)
                cursor.movePosition(_Move.Start)
            self._first -= 1
            _insert(cursor, self._line(self._first))

    def _trim(self, cursor: QTextCursor, _: Callable[[], bool]) -> None:
        surplus = min(self.transcript.first, self._end - 1) - self._first
        if surplus > 0:
            kept = self.document().findBlockByNumber(surplus)
            state = kept.userState()
            cursor.movePosition(_Move.Start)
            cursor.setPosition(kept.position(), QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
            cursor.block().setUserState(state)
            self._first += surplus

    def _line(self, number: int) -> Line:
        return self.transcript.lines[number - self.transcript.first]


def _insert(cursor: QTextCursor, line: Line) -> None:
    for text, text_format in pieces(line):
        cursor.insertText(text, text_format)
    cursor.block().setUserState(line.source)


def _location_in(block: QTextBlock) -> Location | None:
    return find_location(block.text()) if block.userState() in (TextSource.STDOUT, TextSource.STDERR) else None


def _for_a_moment() -> Callable[[], bool]:
    deadline = time.perf_counter() + _BUDGET_S
    return lambda: time.perf_counter() < deadline
