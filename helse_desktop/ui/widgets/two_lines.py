"""Drawing a list's row as a card: an icon, a title, and a smaller line under it."""

from __future__ import annotations

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from helse_desktop.base.text import printable
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.icons import paint_icon
from helse_desktop.ui.theme.roles import Role, Tone

Index = QModelIndex | QPersistentModelIndex

_ROW_HEIGHT = 48
_LINE_HEIGHT = 18
_GAP = 6


class TwoLineDelegate(QStyledItemDelegate):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._title_font = ui_font(1, QFont.Weight.Medium)
        self._small_font = ui_font(0.88)
        self._mark_font = ui_font(0.82, QFont.Weight.DemiBold)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, _ROW_HEIGHT)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        card = option.rect.adjusted(6, 1, -6, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._background(painter, card, option.state)
        top = QRect(card.left() + 32, card.top() + 5, card.width() - 40, _LINE_HEIGHT)
        self.paint_lines(painter, index.row(), top, top.translated(0, _LINE_HEIGHT))
        painter.restore()

    def paint_lines(self, painter: QPainter, row: int, top: QRect, bottom: QRect) -> None:
        raise NotImplementedError

    def _icon(self, painter: QPainter, line: QRect, name: str, role: Role) -> None:
        """In the margin before `line`."""
        paint_icon(painter, QRect(line.left() - 24, line.top(), 16, _LINE_HEIGHT), name, role)

    def _end_icon(self, painter: QPainter, room: QRect, name: str, role: Role) -> None:
        paint_icon(painter, QRect(room.right() - 12, room.top(), 13, _LINE_HEIGHT), name, role)
        room.setRight(room.right() - 13 - _GAP)

    def _background(self, painter: QPainter, card: QRect, state: QStyle.StateFlag) -> None:
        selected = bool(state & QStyle.StateFlag.State_Selected)
        by_keyboard = state & QStyle.StateFlag.State_HasFocus and state & QStyle.StateFlag.State_KeyboardFocusChange
        if selected or by_keyboard or state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(color(Role.ACCENT if by_keyboard else Role.SELECTED if selected else Role.HOVER))
            painter.setBrush(color(Role.SELECTED if selected else Role.HOVER))
            painter.drawRoundedRect(card.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)

    def _text(self, painter: QPainter, room: QRect, text: str, font: QFont, role: Role, *, right: bool = False) -> None:
        """Draw at one end of `room`, and take that part out of it."""
        metrics = QFontMetrics(font)
        shown = metrics.elidedText(printable(text).replace("\t", " "), Qt.TextElideMode.ElideRight, room.width())
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        painter.setFont(font)
        painter.setPen(color(role))
        painter.drawText(room, side | Qt.AlignmentFlag.AlignVCenter, shown)
        used = metrics.horizontalAdvance(shown)
        room.adjust(0 if right else used + 4, 0, -used - _GAP if right else 0, 0)

    def _mark(self, painter: QPainter, room: QRect, text: str, tone: Tone) -> None:
        width = QFontMetrics(self._mark_font).horizontalAdvance(text) + 12
        pill = QRect(room.right() - width + 1, room.top() + 1, width, room.height() - 1)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color(tone.soft_role))
        painter.drawRoundedRect(pill, 8, 8)
        painter.setFont(self._mark_font)
        painter.setPen(color(tone.role))
        painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)
        room.setRight(pill.left() - _GAP)
