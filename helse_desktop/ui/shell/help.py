"""Joins the welcome page, the example and the manual to the window."""

from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import InputError
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.notices import Banner

if TYPE_CHECKING:
    from helse_desktop.ui.help.manual import ManualPage
    from helse_desktop.ui.shell.window import MainWindow

_EXAMPLE_FILES = ("report.py", "sales.csv", "unused-notes.txt")
_TOUR = "Read the warnings on the right, then choose Approve and run. Your files change only if you apply."


class Help(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._tabs = window, window.tabs
        self._welcome: QWidget | None = None
        self.manual: ManualPage | None = None
        window.documents.added.connect(self._leave_welcome)
        window.projects.changed.connect(self._leave_welcome)

    @property
    def is_welcoming(self) -> bool:
        return self._welcome is not None and self._tabs.current is self._welcome

    def greet(self, *, has_target: bool) -> None:
        """On a first start. Someone who named a file or a folder gets that first."""
        if not has_target:
            self.open_welcome()
        elif (document := self._window.documents.current) is not None:
            strip = Banner(closable=True)
            strip.show_message(Tone.INFO, "New to Helse? An example shows what it does.")
            strip.add_button("Show me", self.open_welcome)
            document.add_strip(strip)
            document.changed.connect(strip.hide)

    def open_welcome(self) -> None:
        from helse_desktop.ui.help.welcome import WelcomePage

        self._welcome = self._welcome or WelcomePage(self._window.controller, self._window.action)
        self._tabs.open(self._welcome, "Welcome", "shield-check")

    async def open_manual(self) -> ManualPage:
        from helse_desktop.ui.help.manual import ManualPage, read_manual

        if self.manual is None:
            manual = await read_manual()
            self.manual = self.manual or ManualPage(manual)  # A second request may have come first.
        self._tabs.open(self.manual, "Manual", "question")
        return self.manual

    async def open_keys(self) -> None:
        from helse_desktop.ui.help.manual import KEYS

        (await self.open_manual()).show_page(KEYS)

    async def open_example(self) -> None:
        from helse_desktop.ui.help.welcome import EXAMPLE_FOLDER

        window = self._window
        folder = Path(window.service.environ.get("HOME") or Path.home(), EXAMPLE_FOLDER)
        await asyncio.to_thread(_copy_example, folder)
        await window.projects.open(folder)
        document = await window.documents.open(folder / _EXAMPLE_FILES[0])
        if document.last_run is None:
            document.banner.show_message(Tone.INFO, "An AI might have written this script.", _TOUR, icon="chat")

            def end_tour() -> None:
                window.controller.run_started.disconnect(end_tour)
                if document in self._tabs.pages:
                    document.banner.hide()

            window.controller.run_started.connect(end_tour)

    def _leave_welcome(self) -> None:
        if self._welcome in self._tabs.pages and len(self._tabs.pages) > 1:
            self._tabs.remove(self._welcome)


def _copy_example(folder: Path) -> None:
    """A file that is there already is the person's own by now, and stays."""
    try:
        folder.mkdir(exist_ok=True)
        for name in _EXAMPLE_FILES:
            data = bundled(f"resources/example/{name}").read_bytes()
            with contextlib.suppress(FileExistsError), (folder / name).open("xb") as file:
                file.write(data)
    except OSError as error:
        raise InputError(f"The example cannot be written to {folder}: {error.strerror}.") from error
