"""Joins agents to the window: the strip, the Agents tab, and the way from a step to its run and its changes."""

from __future__ import annotations

import asyncio
import contextlib
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.ui.agents.feed import Feed
    from helse_desktop.ui.agents.page import AgentsPage
    from helse_desktop.ui.shell.window import MainWindow


class Agents(Panel):
    """The strip's place, which stays empty until `start`, so that the window opens without it."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.page: AgentsPage | None = None
        self._window = window
        self._feed: Feed | None = None
        self._tasks = Tasks(self)

    def start(self) -> Feed:
        """From now on, agents ask in this window."""
        from helse_desktop.ui.agents.feed import Feed
        from helse_desktop.ui.agents.strip import AgentStrip

        if self._feed is None:
            window = self._window
            self._feed = Feed(window.service, self)
            strip = AgentStrip(self._feed, window.service.environ)
            self.setLayout(column(strip))
            strip.steps_requested.connect(lambda: self.open().follow())
            strip.review_requested.connect(window.results.open_review)
            window.tabs.current_changed.connect(
                lambda: strip.set_redundant(self.page is not None and window.tabs.current is self.page)
            )
            window.results.changed.connect(self._feed.refresh)  # Changes may have been applied.
            self._tasks.start(self._attend(self._feed))
        return self._feed

    def open(self) -> AgentsPage:
        from helse_desktop.ui.agents.page import AgentsPage

        if self.page is None:
            self.page = AgentsPage(self.start())
            self.page.review_requested.connect(self._window.results.open_review)
            self.page.run_requested.connect(lambda run_id: self._tasks.start(self._open_run(run_id)))
            self.page.coding_agent_requested.connect(self._window.action["coding_agent"].trigger)
            self.page.setup_requested.connect(lambda: self._window.pages.open_settings("Agents"))
        self._window.tabs.open(self.page, "Agents", "agent")
        return self.page

    async def _attend(self, feed: Feed) -> None:
        """However this ends, no agent is left waiting for a window that does not listen."""
        agents = await asyncio.to_thread(lambda: self._window.service.agents)
        try:
            await feed.follow()
        finally:
            with contextlib.suppress(HelseError):
                await agents.leave()

    async def _open_run(self, run_id: str) -> None:
        self._window.results.open_past(await self._window.service.history.get(run_id))
