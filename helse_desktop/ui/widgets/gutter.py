"""A text area with a strip at its left that the text cannot reach."""

from __future__ import annotations

from collections.abc import Iterator

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QTextBlock
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role


class GutteredText(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.gutter = _Gutter(self)
        self.updateRequest.connect(self._repaint_gutter)

    def set_gutter_width(self, width: int) -> None:
        self.gutter.setFixedWidth(width)
        self.setViewportMargins(width, 0, 0, 0)

    def paint_gutter_row(self, painter: QPainter, block: QTextBlock, area: QRect) -> None:
        raise NotImplementedError

    def visible_blocks(self) -> Iterator[tuple[QTextBlock, QRect]]:
        """Each block on screen, with its part of the gutter."""
        block = self.firstVisibleBlock()
        top = self.blockBoundingGeometry(block).translated(self.contentOffset()).top()
        margin = self.document().documentMargin()
        while block.isValid() and top < self.viewport().height():
            height = self.blockBoundingRect(block).height() - (0 if block.next().isValid() else margin)
            yield block, QRect(0, round(top), self.gutter.width(), round(height))
            top += height
            block = block.next()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.gutter.setGeometry(0, 0, self.gutter.width(), self.height())

    def _repaint_gutter(self, area: QRect, scrolled: int) -> None:
        if scrolled or area.width() > 16:  # Anything narrower is the cursor blinking.
            self.gutter.update()


class _Gutter(QWidget):
    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.parent()
        assert isinstance(text, GutteredText)
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), color(Role.SURFACE))
            for block, area in text.visible_blocks():
                text.paint_gutter_row(painter, block, area)
