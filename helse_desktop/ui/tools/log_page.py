"""The Settings page of the tool calls that were made outside any run."""

from __future__ import annotations

from datetime import datetime

from helse_desktop.service.core import Service
from helse_desktop.ui.tools.calls import CallList
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.pages import LivePage, page_heading

_SHOWN_CALLS = 500


class LogPage(LivePage):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.calls = CallList(
            "What agents ask of the web, databases and attached servers is listed here.", first_column="When and who"
        )
        about = f"The last {_SHOWN_CALLS} calls by agents and by you. A run's calls are in its Tools tab."
        refresh = IconButton("refresh", "Read the log again", self.refresh)
        clear = Button("Clear log", lambda: self._tasks.start(self._clear()), icon="trash")
        body = Panel(column(self.calls, margins=1), "card")
        self._arrange(page_heading("Tool log", about, refresh, clear), self.banner, body, grow=body)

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
