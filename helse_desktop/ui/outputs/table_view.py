"""The rows of a CSV output."""

from __future__ import annotations

import re
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from helse_desktop.base.text import printable
from helse_desktop.service.exports.outputs import Table, for_spreadsheet
from helse_desktop.ui.widgets.plain import plain_tooltip

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_NUMBER = re.compile(r"[-+]?\d[\d,.]{0,30}(?:e[-+]?\d{1,3})?%?")
_SHOWN_LENGTH = 200
_ROWS_MEASURED = 10


class _Rows(QAbstractTableModel):
    table = Table()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.table.header)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return section + 1 if role == Qt.ItemDataRole.DisplayRole else None
        return self._shown(self.table.header[section], section, role)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self._shown(self.table.rows[index.row()][index.column()], index.column(), role)

    def _shown(self, text: str, column: int, role: int) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            has_numbers = any(_NUMBER.fullmatch(row[column].strip()) for row in self.table.rows[:2])
            side = Qt.AlignmentFlag.AlignRight if has_numbers else Qt.AlignmentFlag.AlignLeft
            return side | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ToolTipRole and len(text) > 30:
            return plain_tooltip(text[: 5 * _SHOWN_LENGTH])
        return printable(text[:_SHOWN_LENGTH]) if role == Qt.ItemDataRole.DisplayRole else None


class RowsView(QTableView):
    def __init__(self) -> None:
        super().__init__(wordWrap=False, cornerButtonEnabled=False)
        self.setTabKeyNavigation(False)
        self._rows = _Rows(self)
        self.setModel(self._rows)
        self.setAccessibleName("Rows")
        self.setStyleSheet("QTableView::item { padding: 0 4px; }")  # in line with the header's text
        self.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setHighlightSections(False)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(26)

    def show_table(self, table: Table) -> None:
        self._rows.beginResetModel()
        self._rows.table = table
        self._rows.endResetModel()
        digit = self.fontMetrics().horizontalAdvance("0")
        for number, cells in enumerate(zip(table.header, *table.rows[:_ROWS_MEASURED], strict=True)):
            self.setColumnWidth(number, 28 + digit * max(6, min(max(map(len, cells)), 36)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy) or self.selectionModel().selection().isEmpty():
            super().keyPressEvent(event)
            return
        block = self.selectionModel().selection().first()
        rows = self._rows.table.rows[block.top() : block.bottom() + 1]
        QApplication.clipboard().setText(for_spreadsheet(row[block.left() : block.right() + 1] for row in rows))
