"""The top bar's choice of where scripts run: in the project, or in a workspace."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu

from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import ElidedButton
from helse_desktop.ui.widgets.plain import plain_caption, set_tooltip

ICON = "database"


class WorkspaceChooser(ElidedButton):
    opening = Signal()  # the time to call `offer`
    chosen = Signal(object)  # a name, or None for the project
    new_requested = Signal()

    def __init__(self) -> None:
        super().__init__(ICON, 190)
        self.setProperty("opens", True)
        self._current: str | None = ""
        self.choices = QMenu(self)
        self.choices.aboutToShow.connect(self.opening)
        self.setMenu(self.choices)
        self.show_choice(None)
        self.offer(())

    def show_choice(self, name: str | None) -> None:
        if name != self._current:
            self._current = name
            self.setText(name or "")
            self.set_icon(ICON, Role.ACCENT if name else Role.MUTED)
            self.setAccessibleName(f"Workspace: {name or 'none'}")
            set_tooltip(self, f"Scripts run in the workspace {name}" if name else "Run in a workspace")

    def offer(self, names: Sequence[str]) -> None:
        self.choices.clear()
        for name in (None, *names):
            mark = "check" if name == self._current else ICON if name else "folder"
            action = self.choices.addAction(icon(mark), plain_caption(name or "No workspace: run on the project"))
            action.triggered.connect(lambda _, name=name: self.chosen.emit(name))
        self.choices.addSeparator()
        self.choices.addAction(icon("plus"), "New workspace…").triggered.connect(self.new_requested)
