"""The line at the foot of the window in which a command such as `pytest` is typed for the open project."""

from __future__ import annotations

from PySide6.QtCore import Qt

from helse_desktop.base.text import printable
from helse_desktop.ui.running.command_field import CommandField
from helse_desktop.ui.running.controller import Controller, Phase
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label
from helse_desktop.ui.widgets.layout import Panel, row
from helse_desktop.ui.widgets.tasks import Tasks


class CommandBar(Panel):
    """A command gets a tab, so its audit, approval, console and review are those of any script."""

    def __init__(self, controller: Controller, documents: Documents, keys: str) -> None:
        super().__init__(kind="surface", edge="top")
        self._controller, self._documents = controller, documents
        self._tasks = Tasks(self)
        self._prompt = ElidedLabel(role=Role.ACCENT, mode=Qt.TextElideMode.ElideLeft, mono=True)
        self._prompt.setMaximumWidth(200)
        self.field = CommandField()
        self.field.setAccessibleName("Command for the project")
        self.field.setPlaceholderText("Run a command, such as pytest")
        self.field.setAccessibleDescription("Enter runs it in the sandbox. Up and Down recall earlier commands.")
        self._keys = Label(keys, Role.FAINT, scale=SMALL)
        self._run = Button("Run command", self._enter, kind="ghost", small=True, icon="enter", tooltip="Enter")
        parts = IconLabel("terminal", Role.MUTED, 15), 8, self._prompt, self.field, self._keys, self._run, 10
        self.setLayout(row(*parts, spacing=0, margins=(12, 0, 12, 0), grow=self.field))
        self.setFixedHeight(34)
        self.setFocusProxy(self.field)
        self.field.entered.connect(self._enter)
        self.field.approved.connect(self._approve)
        self.field.interrupted.connect(self._interrupt)
        self.field.textChanged.connect(self._show_state)
        controller.changed.connect(self._show_state)
        self._show_state()

    def project_changed(self) -> None:
        async def recall() -> None:
            self.field.set_past(await self._controller.service.history.commands(self._controller.project))

        self._tasks.start(recall(), key="recall")
        self._show_state()

    def _show_state(self) -> None:
        controller = self._controller
        place = controller.workspace or (controller.project.name if controller.project else "")
        if folder := controller.options.get("cwd"):
            place += f"/{folder}"
        self._prompt.setText(f"{printable(place)} $".lstrip())
        has_text = bool(self.field.text().strip())
        self._keys.setVisible(not has_text)
        self._run.setVisible(has_text)

    def _enter(self) -> None:
        if not (command := self.field.text().strip()):
            return
        self.field.remember(command)
        self._documents.open_command(command)
        self.field.setFocus()
        self.field.clear()
        self._controller.start()

    def _approve(self) -> None:
        if self._controller.phase is Phase.NEEDS_APPROVAL:
            self._controller.approve()

    def _interrupt(self) -> None:
        if self._controller.phase.is_busy:
            self._controller.stop()
        else:
            self.field.clear()
