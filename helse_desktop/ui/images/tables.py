"""The page's lists. Their cells are plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from helse_desktop.base.text import format_size, printable
from helse_desktop.service.exports.images import ImageState, ago
from helse_desktop.ui.images.rows import Row
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.plain import plain_tooltip

_Item = TypeVar("_Item")
_ROW_HEIGHT = 28
_NAME_WIDTH = 300
_ROOM_FOR_ALL_COLUMNS = 800
_STATE_ICONS = {
    None: ("circle", Role.FAINT),
    ImageState.CURRENT: ("success", Role.SUCCESS),
    ImageState.EXTERNAL: ("success", Role.SUCCESS),
    ImageState.OUT_OF_DATE: ("warning", Role.WARNING),
    ImageState.ORPHANED: ("info", Role.MUTED),
    ImageState.LEFTOVER: ("history", Role.MUTED),
}


class Table(QTreeWidget):
    """A flat list, of which one column takes the spare room."""

    def __init__(self, name: str, headings: Sequence[str], *, wide_column: int = 0) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHeaderLabels([f"{heading}    " for heading in headings])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(wide_column, QHeaderView.ResizeMode.Stretch)
        self.header().setMinimumSectionSize(76)

    def fill(self, rows: Sequence[Sequence[str]]) -> list[QTreeWidgetItem]:
        self.clear()
        items = [QTreeWidgetItem([printable(cell) for cell in cells]) for cells in rows]
        for item in items:
            item.setSizeHint(0, QSize(_NAME_WIDTH, _ROW_HEIGHT))
        self.addTopLevelItems(items)
        return items

    def current_row(self) -> int | None:
        index = self.currentIndex()
        return index.row() if index.isValid() else None

    def current_of(self, items: Sequence[_Item]) -> _Item | None:
        """The one of `items`, which are in the order of the rows, that is chosen."""
        return None if (position := self.current_row()) is None else items[position]


class ImageTable(Table):
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__("Images", ("Image", "Kind", "State", "Size", "Created", "Last used"))
        self.rows: list[Row] = []
        self.currentItemChanged.connect(self.chosen)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for column in (1, 4):  # When room is short, the name matters more than its kind or age.
            self.setColumnHidden(column, self.width() < _ROOM_FOR_ALL_COLUMNS)
        super().resizeEvent(event)

    def selected(self) -> Row | None:
        return self.current_of(self.rows)

    def show_rows(self, rows: list[Row]) -> None:
        """The selection stays on its image, or else goes to the one in use."""
        before = self.selected()
        self.blockSignals(True)
        self.rows = rows
        for item, row in zip(self.fill([_cells(row) for row in rows]), rows, strict=True):
            item.setIcon(0, icon("check", Role.ACCENT) if row.in_use else icon("layers", Role.FAINT))
            item.setIcon(2, icon(*_STATE_ICONS[row.image.state if row.image else None]))
            item.setToolTip(0, plain_tooltip(f"{row.name}\n{row.description}"))
        if not (before and self.select(before.name)):
            self.select(next(row.name for row in rows if row.in_use))
        self.blockSignals(False)
        self.chosen.emit()

    def select(self, name: str) -> bool:
        position = next((position for position, row in enumerate(self.rows) if row.name == name), None)
        if position is not None:
            self.setCurrentIndex(self.model().index(position, 0))
        return position is not None


def _cells(row: Row) -> tuple[str, ...]:
    if (image := row.image) is None:
        return row.name, row.kind, row.state, "", "", ""
    return row.name, row.kind, row.state, format_size(image.size_bytes), ago(image.created_at), ago(image.last_used_at)
