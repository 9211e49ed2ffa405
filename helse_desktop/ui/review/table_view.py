"""The changed rows of a CSV file, or of a sheet."""

from __future__ import annotations

from collections import Counter
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.model.changes import ChangeKind
from helse_desktop.service.exports.outputs import for_spreadsheet
from helse_desktop.service.exports.reviews import TablePage
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.plain import plain_tooltip

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Data = Qt.ItemDataRole
_SIGNS = {ChangeKind.ADDED: "+", ChangeKind.DELETED: "\N{MINUS SIGN}", ChangeKind.MODIFIED: "\N{NOT EQUAL TO}"}
_WORDS = {ChangeKind.MODIFIED: "changed", ChangeKind.ADDED: "added", ChangeKind.DELETED: "removed"}
_MAX_CELL_CHARACTERS = 200
_COLUMNS_IN_SIGHT = 4


def summary_of(table: TablePage) -> str:
    rows = [f"{count(table.totals[kind], 'row')} {word}" for kind, word in _WORDS.items() if table.totals[kind]]
    kinds = Counter(kind for _, kind in table.columns)
    columns = [f"{count(kinds[kind], 'column')} {word}" for kind, word in _WORDS.items() if kinds[kind]]
    cut = f". The first {len(table.rows):,} are shown" if table.totals.total() > len(table.rows) else ""
    if not rows and not columns:
        return "No cell changed; only the file's layout did"
    return ", ".join(rows + columns) + (cut or _edited_columns(table))


def _edited_columns(table: TablePage) -> str:
    """In a wide table they may be out of sight."""
    if len(table.columns) <= _COLUMNS_IN_SIGHT:
        return ""
    pairs = [(row.before, row.after) for row in table.rows if row.before and row.after]
    names = [
        name or f"column {place + 1}"
        for place, (name, kind) in enumerate(table.columns)
        if not kind and any(old[place] != new[place] for old, new in pairs)
    ]
    return f". Cells changed in {some_paths(names)}" if names else ""


class _Model(QAbstractTableModel):
    table = TablePage((), (), Counter())

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(self.table.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Data.DisplayRole) -> Any:
        if role != _Data.DisplayRole:
            return None
        if orientation == Qt.Orientation.Vertical:
            return f"{_SIGNS[self.table.rows[section].kind]} {self.table.rows[section].number}"
        name, kind = self.table.columns[section]
        return printable(name[:_MAX_CELL_CHARACTERS]) + (f" ({_WORDS[kind]})" if kind else "")

    def data(self, index: _Index, role: int = _Data.DisplayRole) -> Any:
        if role == _Data.DisplayRole:
            return printable(self.cell(index.row(), index.column())[0][:_MAX_CELL_CHARACTERS])
        if role == _Data.BackgroundRole:
            fill = self.cell(index.row(), index.column())[1]
            return color(fill) if fill else None
        return plain_tooltip(self.cell(index.row(), index.column())[0]) if role == _Data.ToolTipRole else None

    def cell(self, row: int, column: int) -> tuple[str, Role | None]:
        changed, column_kind = self.table.rows[row], self.table.columns[column][1]
        old, new = (cells[column] if cells else "" for cells in (changed.before, changed.after))
        if ChangeKind.DELETED in (changed.kind, column_kind):
            return old, Role.DIFF_REMOVED
        if ChangeKind.ADDED in (changed.kind, column_kind):
            return new, Role.DIFF_ADDED
        return (new, None) if old == new else (f"{old or '(empty)'}  →  {new or '(empty)'}", Role.WARNING_SOFT)


class TableView(QTableView):
    def __init__(self) -> None:
        super().__init__(wordWrap=False, cornerButtonEnabled=False)
        self._model = _Model(self)
        self.setModel(self._model)
        self.setAccessibleName("Changed rows")
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(26)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy) and (index := self.currentIndex()).isValid():
            QApplication.clipboard().setText(for_spreadsheet([[self._model.cell(index.row(), index.column())[0]]]))
        else:
            super().keyPressEvent(event)

    def show_table(self, table: TablePage) -> None:
        self._model.beginResetModel()
        self._model.table = table
        self._model.endResetModel()
        # By counting characters, since measuring each cell would stall the window on a wide table.
        character = self.fontMetrics().horizontalAdvance("0")
        for column in range(len(table.columns)):
            measured = range(min(len(table.rows), 2000 // len(table.columns), 50))
            texts = [self._model.cell(row, column)[0] for row in measured]
            longest = max(map(len, [self._model.headerData(column, Qt.Orientation.Horizontal), *texts]))
            self.setColumnWidth(column, 24 + character * min(max(longest, 5), 40))
