"""Many renames as one table, from old name to new."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTableView, QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.exports.reviews import summary_of_renames
from helse_desktop.service.reviews import ReviewItem
from helse_desktop.ui.review.choices import Choices
from helse_desktop.ui.review.nodes import Node
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_Data = Qt.ItemDataRole


class _Model(QAbstractTableModel):
    ticked = Signal()
    items: Sequence[ReviewItem] = ()
    choices = Choices()

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.items)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return 2

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Data.DisplayRole) -> Any:
        is_title = role == _Data.DisplayRole and orientation == Qt.Orientation.Horizontal
        return ("Old name", "New name")[section] if is_title else None

    def flags(self, index: _Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if self._has_box(index) else flags

    def data(self, index: _Index, role: int = _Data.DisplayRole) -> Any:
        change = self.items[index.row()].change
        path = change.name if index.column() else change.source
        if role == _Data.CheckStateRole and self._has_box(index):
            return Qt.CheckState.Checked if self.choices.is_ticked(change.name) else Qt.CheckState.Unchecked
        if role == _Data.ToolTipRole:
            return plain_tooltip(path)
        return printable(path) if role == _Data.DisplayRole else None

    def setData(self, index: _Index, value: Any, role: int = _Data.EditRole) -> bool:
        self.choices.tick(self.items[index.row()].change.name, Qt.CheckState(value) is Qt.CheckState.Checked)
        self.dataChanged.emit(index, index)
        self.ticked.emit()
        return True

    def _has_box(self, index: _Index) -> bool:
        return index.column() == 0 and self.items[index.row()].change.name in self.choices.open


class RenamesView(QWidget):
    ticked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._all: Sequence[ReviewItem] = ()
        self._model, self._tasks = _Model(self), Tasks(self)
        self.summary, self._shown = Label(wrap=True, selectable=True), ElidedLabel(role=Role.MUTED, scale=SMALL)
        self.filter = QLineEdit(placeholderText="Filter by old or new name")
        self.filter.setAccessibleName("Filter the renames")
        self.table = QTableView(wordWrap=False, cornerButtonEnabled=False, showGrid=False)
        self.table.setModel(self._model)
        self.table.setAccessibleName("Renames")
        self.table.setTabKeyNavigation(False)
        self.table.setStyleSheet("QTableView::item { padding: 0 4px; }")  # in line with the header's text
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.table.horizontalHeader().setHighlightSections(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(26)
        tick = Button("Tick these", lambda: self._tick_shown(True), small=True)
        untick = Button("Untick these", lambda: self._tick_shown(False), small=True)
        self._buttons = Panel(row(tick, untick, spacing=6))
        tools = row(self.filter, self._shown, self._buttons, grow=self.filter)
        heading = Panel(column(self.summary, tools, spacing=6, margins=(12, 8, 8, 8)), edge="bottom")
        self.setLayout(column(heading, self.table, spacing=0, grow=self.table))
        self.filter.textChanged.connect(self._narrow)
        self._model.ticked.connect(self.ticked)

    def show_group(self, group: Node, choices: Choices) -> None:
        async def describe() -> None:
            pairs = ((item.change.source, item.change.path) for item in items)
            self.summary.setText(await asyncio.to_thread(summary_of_renames, pairs))

        self._all = items = group.renames
        self._model.choices = choices
        self._buttons.setVisible(bool(group.open_names))
        self._narrow()
        self._tasks.start(describe(), key="summary")

    def _narrow(self) -> None:
        wanted = self.filter.text().strip().casefold()
        self._model.beginResetModel()
        self._model.items = [
            item for item in self._all if wanted in f"{item.change.source}\0{item.change.path}".casefold()
        ]
        self._model.endResetModel()
        self._shown.setText(f"{len(self._model.items):,} of {len(self._all):,}" if wanted else "")

    def _tick_shown(self, ticked: bool) -> None:
        for item in self._model.items:
            self._model.choices.tick(item.change.name, ticked)
        self.table.viewport().update()
        self.ticked.emit()
