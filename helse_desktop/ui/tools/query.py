"""Seeing a database as an agent does: its tables, and what a query returns."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QTreeWidget, QTreeWidgetItem, QWidget

from helse_desktop.base.text import printable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.outputs import Table
from helse_desktop.service.exports.tools import DatabaseSource, cell_text, describe_column
from helse_desktop.ui.outputs.table_view import RowsView
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks

CALLER = "Window"


class QueryDialog(Dialog):
    def __init__(self, parent: QWidget, service: Service, source: DatabaseSource) -> None:
        super().__init__(
            parent, f"Query {source.name}", "Read-only, within this database's time and row limits.", width=820
        )
        self._service = service
        self._source = source
        self._problem = Banner(rounded=True)
        self._tasks = Tasks(self, self._problem.show_error)
        self.finished.connect(lambda: self._tasks.cancel())
        self.tables = QTreeWidget()
        self.tables.setHeaderHidden(True)
        self.tables.setUniformRowHeights(True)
        self.tables.setAccessibleName("Tables")
        self.sql = QPlainTextEdit(placeholderText="SELECT …", tabChangesFocus=True)
        self.sql.setAccessibleName("SQL")
        self.sql.setFont(mono_font())
        self.sql.setFixedHeight(96)
        self.rows = RowsView()
        self._status = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._run = Button("Run query", self._run_or_stop, kind="primary", icon="play")
        self._is_running = False
        QShortcut(QKeySequence("Ctrl+Return"), self, self._run_or_stop, context=Qt.ShortcutContext.WindowShortcut)
        side, results = (Panel(column(each, margins=1), "card") for each in (self.tables, self.rows))
        side.setFixedWidth(230)
        status = row(self._status, self._run, grow=self._status)
        main = column(Panel(column(self.sql, margins=3), "card"), status, self._problem, results, grow=results)
        self.add(row(side, main, spacing=12, grow=main), 1)
        self.add_button("Close")
        self.resize(860, 560)
        self.sql.setFocus()
        self._tasks.start(self._load_tables())

    async def _load_tables(self) -> None:
        found = (await self._service.tools.schema(self._source.name, caller=CALLER)).structured or {}
        for table in found["tables"]:
            item = QTreeWidgetItem(self.tables, [printable(table["name"])])
            item.setIcon(0, icon("table" if table["kind"] == "table" else "eye"))
            for each in table["columns"]:
                child = QTreeWidgetItem(item, [printable(f"{each['name']}  {each['type'].lower()}")])
                child.setToolTip(0, plain_tooltip(describe_column(each)))

    def _run_or_stop(self) -> None:
        if self._is_running:
            self._tasks.cancel("query")
        else:
            self._tasks.start(self._query(), key="query")

    async def _query(self) -> None:
        self._problem.hide()
        self.rows.show_table(Table())
        self._show_running(True)
        try:
            result = await self._service.tools.query(self._source.name, self.sql.toPlainText(), caller=CALLER)
        finally:
            self._show_running(False)
        found = result.structured or {}
        cells = tuple(tuple(cell_text(value, "NULL") for value in values) for values in found["rows"])
        self.rows.show_table(Table(tuple(found["columns"]), cells))
        self._status.setText(result.summary)
        if notice := found.get("notice"):
            self._problem.show_message(Tone.WARNING, notice)

    def _show_running(self, is_running: bool) -> None:
        self._is_running = is_running
        self._run.setText("Stop" if is_running else "Run query")
        self._run.set_icon("stop" if is_running else "play")
        self._status.setText("Running…" if is_running else "")
