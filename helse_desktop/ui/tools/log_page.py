"""The Settings page of the tool calls that were made outside any run."""

from __future__ import annotations

from datetime import datetime

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.service.core import Service
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.tools.calls import CallList
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import Heading, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

_SHOWN_CALLS = 500


class LogPage(QWidget):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        notice = Banner(rounded=True, closable=True)
        self._tasks = Tasks(self, notice.show_error)
        self.calls = CallList(
            "What agents ask of the web, databases and attached servers is listed here.", first_column="When, by"
        )
        about = f"The last {_SHOWN_CALLS} calls by agents and by you. A run lists its own."
        heading = column(Heading("Tool log"), Label(about, Role.MUTED, wrap=True), spacing=2)
        refresh = IconButton("refresh", "Read the log again", self._refresh)
        clear = Button("Clear log", lambda: self._tasks.start(self._clear()), icon="trash")
        body = Panel(column(self.calls, margins=1), "card")
        self.setLayout(
            column(row(heading, refresh, clear, grow=heading), notice, body, spacing=12, margins=20, grow=body)
        )

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        self._tasks.start(self._load(), key="load")

    async def _load(self) -> None:
        entries = await self._service.tools.log(_SHOWN_CALLS)
        self.calls.clear()
        for entry in entries:
            at = datetime.fromisoformat(entry.at).astimezone()
            self.calls.add([entry.call], f"{at.day} {at:%b %H:%M}, {entry.caller}")

    async def _clear(self) -> None:
        if await confirm(self, "Clear the tool log?", "The calls of runs stay in history.", "Clear", danger=True):
            await self._service.tools.clear_log()
            await self._load()
