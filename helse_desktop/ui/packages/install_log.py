"""An installer's log above a run's output. It is open while the installer works, and folds away if that goes well."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.model.events import Event, InstallFinished, InstallStarted, SetupOutput
from helse_desktop.ui.console.screen import Screen
from helse_desktop.ui.console.transcript import TextSource
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row


class InstallLog(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.display = Screen("Install log")
        self.toggle = Button("Install log", lambda: self._set_open(self._body.isHidden()), kind="ghost", small=True)
        heading = Panel(row(self.toggle, STRETCH, margins=(6, 2)), "window", edge="bottom")
        self._body = Panel(column(self.display, margins=(0, 0, 0, 1)), edge="bottom")
        self.setLayout(column(heading, self._body, spacing=0))
        self._is_installing = False
        self.hide()

    def take(self, event: Event) -> bool:
        """Returns whether `event` was the installer's."""
        if isinstance(event, InstallStarted | InstallFinished):
            self._is_installing = isinstance(event, InstallStarted)
            self._set_open(not (isinstance(event, InstallFinished) and event.succeeded))
            self.show()
        elif isinstance(event, SetupOutput) and self._is_installing:
            self.display.write(TextSource.SETUP, event.untrusted_text)
        else:
            return False
        return True

    def clear(self) -> None:
        self._is_installing = False
        self.display.reset()
        self.hide()

    def _set_open(self, is_open: bool) -> None:
        self._body.setVisible(is_open)
        self.toggle.set_icon("chevron-down" if is_open else "chevron-right")
        self.toggle.setAccessibleName("Hide the install log" if is_open else "Show the install log")
