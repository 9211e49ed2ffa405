"""The rail of icons at the left, and the pane that shows the project's files or its runs."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from helse_desktop.ui.shell.actions import COMMANDS, keys_of
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.labels import SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack
from helse_desktop.ui.widgets.plain import set_tooltip

_RAIL = ("files", "steps", "runs", "workspaces", "agents", "images", "settings")  # commands


class Sidebar(Panel):
    """`rail` is placed apart from it, so that it stays when the pane is hidden."""

    def __init__(self, panes: Mapping[str, QWidget], actions: Mapping[str, QAction]) -> None:
        super().__init__(kind="window")
        self._panes = panes
        self._title = SectionLabel()
        self._stack = stack(*panes.values())
        self.setLayout(column(row(self._title, margins=(12, 11, 12, 7)), self._stack, spacing=0, grow=self._stack))
        self.setMinimumWidth(200)
        self._buttons = {name: self._button(name, actions[name]) for name in _RAIL}
        *upper, last = self._buttons.values()
        self.rail = Panel(column(*upper, STRETCH, last, spacing=4, margins=6), "window", edge="right")
        self.current = ""
        self._select("files")

    def open(self, name: str) -> None:
        self.show()
        self._select(name)

    def toggle(self) -> None:
        self.setVisible(self.isHidden())
        self._select(self.current)

    def _select(self, name: str) -> None:
        self.current = name
        self._title.setText(name.capitalize())
        self._stack.setCurrentWidget(self._panes[name])
        self.setFocusProxy(self._panes[name])
        is_shown = self.isVisible() or not self.window().isVisible()
        for other, button in self._buttons.items():
            button.setChecked(other == name and is_shown)
            button.setIcon(icon(COMMANDS[other].icon, Role.ACCENT if button.isChecked() else Role.MUTED))

    def _button(self, name: str, action: QAction) -> IconButton:
        def clicked() -> None:
            if name == self.current:
                self.toggle()
            else:
                action.trigger()

        button = IconButton(COMMANDS[name].icon, name.capitalize(), clicked, checkable=name in self._panes)
        if not action.shortcut().isEmpty():
            set_tooltip(button, f"{name.capitalize()} ({keys_of(name)})")
        button.setIconSize(QSize(18, 18))
        button.setFixedSize(32, 32)
        return button
