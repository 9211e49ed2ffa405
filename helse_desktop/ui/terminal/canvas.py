"""The part of a terminal that shows output. It parses and draws for a few milliseconds at a time."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QPoint, QPointF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from helse_desktop.base.terminal.styles import Style
from helse_desktop.ui.terminal.emulator import Cell, Emulator, Mode
from helse_desktop.ui.terminal.painter import Grid
from helse_desktop.ui.terminal.rows import Cursor, Piece, Row, Snapshot
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role

_MARGIN = QPoint(12, 6)
_FRAME_MS = 12
_PARSING_S, _DRAWING_S = 0.004, 0.008
_PIECE_BYTES = 192  # A few bytes can ask for a screenful of work.
_LONGEST_HOLD_S = 0.25  # for a program that has asked not to be drawn half-way through a change
_MIN_ROWS, _MIN_COLUMNS = 2, 20


class Canvas(QAbstractScrollArea):
    resized = Signal(int, int)  # rows and columns
    answered = Signal(bytes)  # what the emulator says to the program

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.is_live = False
        self.composing = ""  # what an input method has not committed yet
        self.grid = Grid(mono_font(0.95))
        self.screen_size = 24, 80
        self._queue: deque[memoryview | Callable[[], None]] = deque()
        self._answers = bytearray()
        self._picture = QPixmap()
        self._drawn_at, self._columns = 0.0, 0
        self._is_stale = self._is_behind = self._is_syncing = False
        self._parsing = QTimer(self, singleShot=True, interval=0)
        self._parsing.timeout.connect(self._parse)
        self._frame = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._frame.timeout.connect(self._draw)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)  # Or the width would follow the output.
        self.verticalScrollBar().valueChanged.connect(self._scroll_to)
        theme().changed.connect(self._recolor)
        self.clear()

    @property
    def is_drawn(self) -> bool:
        return not (self._queue or self._frame.isActive())

    def clear(self) -> None:
        self._queue.clear()
        self.emulator = Emulator(*self.screen_size, self._answers.extend)
        self._snapshot = Snapshot()
        self._undrawn: Iterator[Row] | None = None
        self._cursor: Cursor | None = None
        self._pieces: dict[int, list[Piece]] = {}
        self._recolor()

    def write(self, untrusted_data: bytes) -> None:
        self._later(memoryview(untrusted_data))

    def write_at_size(self, rows: int, columns: int) -> None:
        """For a recording: what follows was made for a screen of this size. `fit` wraps it to this one again."""
        self._later(partial(self.emulator.resize, rows, columns))

    def fit(self) -> None:
        self._later(lambda: self.emulator.resize(*self.screen_size))

    def after_output(self, callback: Callable[[], None]) -> None:
        self._later(callback)

    def text(self) -> str:
        """All that it holds, whether or not that has been drawn yet."""
        while self._queue:
            self._parse()
        return self.emulator.text()

    def refresh(self) -> None:
        if not self._frame.isActive():
            self._frame.start(_FRAME_MS)

    def cell_at(self, point: QPointF) -> Cell:
        return Cell(int(point.x() - _MARGIN.x()) // self.grid.width, int(point.y() - _MARGIN.y()) // self.grid.height)

    def place_of(self, cell: Cell) -> QPoint:
        return self.grid.area(cell).topLeft() + _MARGIN

    @property
    def cursor_cell(self) -> Cell:
        return self._cursor.cell if self._cursor else Cell(0, 0)

    def scroll_by(self, rows: int) -> None:
        self._scroll_to(max(0, self.emulator.scroll_range()[0] + rows))

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = self.viewport().size() - QSize(_MARGIN.x(), 2 * _MARGIN.y())
        size = max(room.height() // self.grid.height, _MIN_ROWS), max(room.width() // self.grid.width, _MIN_COLUMNS)
        if size != self.screen_size:
            self.screen_size = size
            self.fit()
            self.resized.emit(*size)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.refresh()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), color(Role.SURFACE))
            painter.translate(_MARGIN)
            painter.drawPixmap(0, 0, self._picture)
            if self.is_live and self.composing:
                self._paint_composing(painter)
            elif self.is_live and self._cursor:
                self._paint_cursor(painter, self._cursor)
        if self._picture.devicePixelRatio() != self.devicePixelRatio():
            self.refresh()

    def _paint_composing(self, painter: QPainter) -> None:
        cell, width = self.cursor_cell, sum(1 if character.isascii() else 2 for character in self.composing)
        painter.fillRect(self.grid.area(cell, width), color(Role.SELECTION))
        piece = Piece(cell.column, width, self.composing, Style(underline=True))
        self.grid.write(painter, piece, cell.row, color(Role.TEXT))

    def _paint_cursor(self, painter: QPainter, cursor: Cursor) -> None:
        column, row = cursor.cell
        under = next((piece for piece in self._pieces.get(row, ()) if 0 <= column - piece.column < piece.width), None)
        area = self.grid.area(cursor.cell, under.width if under and not under.text.isascii() else 1)
        if not self.hasFocus():
            painter.setPen(color(Role.MUTED))
            painter.drawRect(area.adjusted(0, 0, -1, -1))
            return
        if cursor.shape == "bar":
            area.setWidth(2)
        elif cursor.shape == "underline":
            area.setTop(area.bottom() - 1)
        painter.fillRect(area, color(Role.ACCENT))
        if under and cursor.shape == "block":
            painter.setClipRect(area)
            self.grid.write(painter, under, row, color(Role.SURFACE))

    def _later(self, work: memoryview | Callable[[], None]) -> None:
        self._queue.append(work)
        self._parsing.start()

    def _parse(self) -> None:
        deadline, queue = time.perf_counter() + _PARSING_S, self._queue
        while queue and time.perf_counter() < deadline:
            if not isinstance(work := queue.popleft(), memoryview):
                work()
                continue
            self.emulator.feed(bytes(work[:_PIECE_BYTES]))
            if len(work) > _PIECE_BYTES:
                queue.appendleft(work[_PIECE_BYTES:])
        if self._answers:
            self.answered.emit(bytes(self._answers))
            self._answers.clear()
        if queue:
            self._parsing.start()
        self.refresh()

    def _draw(self) -> None:
        if not self.isVisible():
            return
        now = time.perf_counter()
        if self._undrawn is None:
            if self.is_live and self.emulator.has(Mode.HOLD_DRAWING) and now - self._drawn_at < _LONGEST_HOLD_S:
                self.refresh()
                return
            self._begin_frame()
        assert self._undrawn
        with QPainter(self._picture) as painter:
            for row in self._undrawn:
                self.grid.paint(painter, row, self._columns)
                self._pieces[row.number] = row.pieces
                if time.perf_counter() > now + _DRAWING_S:
                    self._is_behind = True
                    self._frame.start(0)
                    break
            else:
                self._undrawn, self._drawn_at = None, now
                if self._is_behind:  # The screen may have changed while this picture of it was drawn.
                    self.refresh()
        self.viewport().update()

    def _begin_frame(self) -> None:
        (rows, self._columns), ratio = self.emulator.size, self.devicePixelRatio()
        size = QSize(self._columns * self.grid.width, rows * self.grid.height) * ratio
        if self._picture.size() != size or self._picture.devicePixelRatio() != ratio:
            self._picture, self._is_stale = QPixmap(size), True
            self._picture.setDevicePixelRatio(ratio)
            self._picture.fill(color(Role.SURFACE))
        self._undrawn = self._snapshot.take(self.emulator, whole=self._is_stale)
        self._cursor, self._is_stale, self._is_behind = self._snapshot.cursor(), False, False
        first, highest = self.emulator.scroll_range()
        self._is_syncing, bar = True, self.verticalScrollBar()
        bar.setRange(0, highest)
        bar.setPageStep(rows)
        bar.setValue(first)
        self._is_syncing = False

    def _scroll_to(self, row: int) -> None:
        if not self._is_syncing:
            self.emulator.scroll_to(row if row < self.emulator.scroll_range()[1] else None)
            self.refresh()

    def _recolor(self) -> None:
        text, background = color(Role.TEXT), color(Role.SURFACE)
        self.emulator.set_colors(*((shade.red(), shade.green(), shade.blue()) for shade in (text, background)))
        self._is_stale = True
        self.refresh()
