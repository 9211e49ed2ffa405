"""A list of tool calls: those of one run, or the log of all others."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHeaderView, QPlainTextEdit, QStackedLayout, QTreeWidget, QTreeWidgetItem, QWidget

from helse_desktop.base.text import format_duration, printable
from helse_desktop.model.events import CallStatus, ToolCall
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.notices import EmptyState

_LOOKS = {
    CallStatus.RUNNING: ("Running", "clock", Role.MUTED),
    CallStatus.OK: ("OK", "check", Role.SUCCESS),
    CallStatus.FAILED: ("Failed", "failed", Role.DANGER),
}
_WIDTHS_IN_DIGITS = {"Status": 10, "Tool": 17, "Asked": 31, "Time": 8, "Result": 10}
_SHOWN_LENGTH = 200


class CallList(QWidget):
    """Choosing a call shows all that was asked and answered."""

    count_changed = Signal(int)

    def __init__(self, when_empty: str, *, first_column: str = "") -> None:
        super().__init__()
        widths = ({first_column: 22} if first_column else {}) | _WIDTHS_IN_DIGITS
        self._status_column = int(bool(first_column))
        self._rows: dict[int, QTreeWidgetItem] = {}
        self._calls: list[ToolCall] = []
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(True)
        self.table.setAllColumnsShowFocus(True)
        self.table.setAccessibleName("Tool calls")
        self.table.setHeaderLabels(list(widths))
        self.table.header().setSectionsMovable(False)
        for section, digits in enumerate(widths.values()):
            self.table.setColumnWidth(section, digits * self.fontMetrics().horizontalAdvance("0"))
        if first_column:  # There is no room for all, and the chosen call shows its result.
            self.table.hideColumn(len(widths) - 2)
            self.table.hideColumn(len(widths) - 1)
            self.table.header().setSectionResizeMode(len(widths) - 3, QHeaderView.ResizeMode.Stretch)
        self.table.currentItemChanged.connect(self._show_chosen)
        self.whole = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.whole.setAccessibleName("The chosen call")
        self._below = Panel(column(self.whole, margins=(6, 2)), edge="top")
        self._below.setFixedHeight(76)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(EmptyState("link", "No tool calls", when_empty))
        self._pages.addWidget(Panel(column(self.table, self._below, spacing=0, grow=self.table)))
        self.clear()

    def clear(self) -> None:
        self.table.clear()
        self._rows, self._calls = {}, []
        self._below.hide()
        self._pages.setCurrentIndex(0)
        self.count_changed.emit(0)

    def add(self, calls: Iterable[ToolCall], first_cell: str = "") -> None:
        """A call that is listed already is replaced."""
        for call in calls:
            if (item := self._rows.get(call.number)) is None:
                item = self._rows[call.number] = QTreeWidgetItem(self.table, [printable(first_cell)])
                self._calls.append(call)
            else:
                self._calls[self.table.indexOfTopLevelItem(item)] = call
            word, icon_name, role = _LOOKS[call.status]
            time = "" if call.status is CallStatus.RUNNING else format_duration(call.duration_ms / 1000)
            for section, text in enumerate((word, call.tool, call.summary, time, call.detail), self._status_column):
                item.setText(section, printable(" ".join(text[:_SHOWN_LENGTH].split())))
            item.setIcon(self._status_column, icon(icon_name, role))
        self._pages.setCurrentIndex(int(bool(self._calls)))
        self._show_chosen()
        self.count_changed.emit(len(self._calls))

    def _show_chosen(self) -> None:
        if 0 <= (row := self.table.currentIndex().row()) < len(self._calls):
            call = self._calls[row]
            text = printable(f"{call.tool} {call.summary}\n{call.detail}".expandtabs(4), keep_newlines=True)
            if text != self.whole.toPlainText():
                self.whole.setPlainText(text)
            self._below.show()
