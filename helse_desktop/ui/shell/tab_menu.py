"""Renaming tabs, listing them, and closing several at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import count, some_paths
from helse_desktop.model.results import RunResult
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.history.naming import ask_for_title
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.shell.palette import PaletteEntry, offer
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.menus import Item, pop_up

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow


class TabMenu(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._tabs, self._start = window, window.tabs, window.tasks.start
        self._tabs.menu_requested.connect(self._show_menu)
        self._tabs.rename_requested.connect(self.rename)
        self._tabs.list_requested.connect(self.list_tabs)
        window.controller.runner_added.connect(self._watch)

    def rename(self, page: QWidget | None) -> None:
        if isinstance(page, Document) and page.can_be_named:
            self._start(self._rename(page))

    def list_tabs(self) -> None:
        tabs, bar = self._tabs, self._tabs.bar
        entries = [
            PaletteEntry(tabs.title_of(page), partial(self._select, page), bar.tabIcon(at), tabs.state_of(page))
            for at, page in enumerate(tabs.pages)
        ]
        entries.append(PaletteEntry("Close the other tabs", lambda: self.close_others(tabs.current)))
        self._start(
            offer(self._window, "Type a tab's name", [*entries, PaletteEntry("Close all tabs", self.close_all)])
        )

    def close_others(self, kept: QWidget | None) -> None:
        self._start(self._close([page for page in self._tabs.pages if page is not kept]))

    def close_all(self) -> None:
        self.close_others(None)

    def _watch(self, runner: Runner) -> None:
        def name_run(result: RunResult) -> None:
            if isinstance(tab := runner.tab, Document) and tab.is_scratch and tab.given_title:
                self._start(self._window.service.history.rename(result.id, tab.given_title))

        runner.run_ended.connect(name_run)

    def _select(self, page: QWidget) -> None:
        if page in self._tabs.pages:
            self._tabs.select(page)

    def _show_menu(self, page: QWidget, where: QPoint) -> None:
        later = self._tabs.pages[self._tabs.pages.index(page) + 1 :]
        items = [
            Item("Rename…", partial(self.rename, page), "edit", isinstance(page, Document) and page.can_be_named),
            None,
            Item("Close", partial(self._window.commands.close_page, page), "close"),
            Item("Close the others", partial(self.close_others, page), enabled=len(self._tabs.pages) > 1),
            Item("Close those to the right", lambda: self._start(self._close(later)), enabled=bool(later)),
            Item("Close all", self.close_all),
        ]
        pop_up(self._tabs, "Tab actions", items, where)

    async def _rename(self, document: Document) -> None:
        """Its later runs take the name, and so does the run that it shows."""
        title = await ask_for_title(self._window, "tab", document.title)
        if title is None or document not in self._tabs.pages:
            return
        document.given_title = title
        document.changed.emit()
        run = document.past_run or document.last_run
        if run is not None and not document.would_lose_text:
            await self._window.service.history.rename(run.id, title)

    async def _close(self, pages: Sequence[QWidget]) -> None:
        """A tab that is running stays. One question covers all the text that would be lost."""
        window = self._window
        idle = [page for page in pages if not window.controller.is_busy(page)]
        unsaved = [page for page in idle if isinstance(page, Document) and page.would_lose_text]
        choice: str | None = "discard"
        if unsaved:
            title = f"{count(len(unsaved), 'tab has', 'tabs have')} unsaved text"
            detail = f"{some_paths([page.title for page in unsaved], 8)}. Scripts that have run are kept under Runs."
            choices = {"discard": "Close without saving", "keep": "Keep those open"}
            if (choice := await dialogs.choose(window, title, detail, choices)) is None:
                return
        for page in idle:
            if page not in self._tabs.pages or window.controller.is_busy(page):
                continue
            if not isinstance(page, Document):
                self._tabs.remove(page)
            elif choice == "discard" or page not in unsaved:
                window.documents.discard(page)
        if running := len(pages) - len(idle):
            window.status.say(f"{count(running, 'tab is', 'tabs are')} still running, and stayed open.")
