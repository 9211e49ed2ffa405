"""A run's connections as rows of a table."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from helse_desktop.base.text import format_size, printable
from helse_desktop.model.events import Connection
from helse_desktop.service.exports.hosts import Target
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.two_lines import Index

COLUMNS = ("Verdict", "Host", "Sent", "Received", "Details")
VERDICT, HOST, SENT, RECEIVED, DETAILS = range(len(COLUMNS))
_ROOT = QModelIndex()


class ConnectionsModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.connections: list[Connection] = []
        self._rows: dict[int, int] = {}  # by the connection's number

    def clear(self) -> None:
        self.beginResetModel()
        self.connections, self._rows = [], {}
        self.endResetModel()

    def update(self, connections: Iterable[Connection]) -> None:
        """Add the new ones, and replace those that are listed already."""
        added = []
        for connection in {connection.number: connection for connection in connections}.values():
            if (row := self._rows.get(connection.number)) is None:
                added.append(connection)
            else:
                self.connections[row] = connection
                self.dataChanged.emit(self.index(row, VERDICT), self.index(row, DETAILS))
        if added:
            first = len(self.connections)
            self.beginInsertRows(_ROOT, first, first + len(added) - 1)
            self.connections += added
            self._rows |= {connection.number: row for row, connection in enumerate(added, first)}
            self.endInsertRows()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.connections)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(section)
        return COLUMNS[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        connection, column = self.connections[index.row()], index.column()
        verdict_role = Role.SUCCESS if connection.allowed else Role.DANGER
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return _text(connection, column)
            case Qt.ItemDataRole.ToolTipRole if column in (HOST, DETAILS):
                return plain_tooltip(_text(connection, column))
            case Qt.ItemDataRole.DecorationRole if column == VERDICT:
                return icon("check" if connection.allowed else "blocked", verdict_role)
            case Qt.ItemDataRole.ForegroundRole if column != HOST:
                return color(verdict_role if column == VERDICT else Role.MUTED)
            case Qt.ItemDataRole.TextAlignmentRole:
                return _alignment(column)
        return None


class HostDelegate(QStyledItemDelegate):
    """Keeps the end, which tells whose host it is: api.github.com.example.org is not GitHub's."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        option.textElideMode = Qt.TextElideMode.ElideLeft


def _text(connection: Connection, column: int) -> str:
    if column == VERDICT:
        return "Allowed" if connection.allowed else "Blocked"
    if column == HOST:
        return printable(str(Target(connection.host, connection.port)) if connection.port else connection.host)
    if column == DETAILS:
        return printable(connection.reason)
    size_bytes = connection.sent_bytes if column == SENT else connection.received_bytes
    return format_size(size_bytes) if connection.allowed else ""


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column in (SENT, RECEIVED) else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter
