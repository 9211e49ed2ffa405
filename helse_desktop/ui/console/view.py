"""The console: a screen of output that says when some of it is no longer shown."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import count
from helse_desktop.model.events import Event, Notice, Output, SetupOutput, Stream
from helse_desktop.ui.console.screen import Screen
from helse_desktop.ui.console.transcript import TextSource
from helse_desktop.ui.packages.install_log import InstallLog
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.wording import for_window


class Console(QWidget):
    """Writing never blocks, and memory stays bounded however much is written."""

    def __init__(self, name: str = "Output") -> None:
        super().__init__()
        self.display = Screen(name)
        self.cut = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self.cut_row = row(IconLabel("info", size=14), self.cut, spacing=6, margins=(12, 3), grow=self.cut)
        self._cut_strip = Panel(self.cut_row, "window", edge="bottom")
        self.install_log = InstallLog()
        self.setLayout(column(self.install_log, self._cut_strip, self.display, spacing=0))
        self.setFocusProxy(self.display)
        self._cut_strip.hide()
        self.display.advanced.connect(self._state_cut)

    def write(self, untrusted_text: str, source: TextSource = TextSource.STDOUT) -> None:
        self.display.write(source, untrusted_text)

    def notice(self, text: str, *, warning: bool = False) -> None:
        """Helse's own words. They get a mark in the gutter and a typeface that no program can ask for."""
        self.display.write(TextSource.WARNING if warning else TextSource.NOTICE, for_window(text) + "\n")

    def show_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if self.install_log.take(event):
                continue
            if isinstance(event, Output):
                self.write(event.text, TextSource.STDERR if event.stream is Stream.STDERR else TextSource.STDOUT)
            elif isinstance(event, SetupOutput):
                self.write(event.untrusted_text, TextSource.SETUP)
            elif isinstance(event, Notice):
                self.notice(event.text, warning=event.warning)

    def clear(self) -> None:
        self.display.reset()
        self.install_log.clear()
        self._cut_strip.hide()

    def text(self) -> str:
        """All that the console holds, whether or not it has been drawn yet."""
        return self.install_log.display.transcript.text() + self.display.transcript.text()

    def show_cut(self, words: str) -> None:
        self.cut.setText(words)
        self._cut_strip.show()

    def _state_cut(self) -> None:
        transcript = self.display.transcript
        if transcript.cut_lines or transcript.cut_characters:
            lines, characters = transcript.cut_lines, transcript.cut_characters
            amount = count(lines, "earlier line") if lines else count(characters, "earlier character")
            self.show_cut(f"Showing the end of the output, without {amount}.")
