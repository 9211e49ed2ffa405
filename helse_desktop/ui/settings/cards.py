"""The two cards of the General page that act rather than hold a value: freeing space, and trusting the project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.service.exports.settings import Settings
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import column, row
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


class _ActionRow(QWidget):
    def __init__(self, title: str, detail: str, button: Button) -> None:
        super().__init__()
        self._title = Label(title, wrap=True)
        self._detail = Label(detail, Role.MUTED, wrap=True, scale=SMALL, selectable=True)
        self._button = button
        self._tasks = Tasks(self)
        words = column(self._title, self._detail, spacing=2)
        self.setLayout(row(words, button, spacing=16, margins=(14, 10), grow=words))


class PruneRow(_ActionRow):
    def __init__(self, service: Service) -> None:
        super().__init__(
            "Free space",
            "Helse always keeps pinned runs, pending changes and what it needs for undo.",
            Button("Free space now", lambda: self._tasks.start(self._prune())),
        )
        self._service = service

    async def _prune(self) -> None:
        history = self._service.history
        self._button.setEnabled(False)
        try:
            pruned = await history.prune(await history.plan_prune())
        finally:
            self._button.setEnabled(True)
        self._detail.setText(f"{pruned.summary()} {pruned.plan.kept()}".strip())


class TrustRow(_ActionRow):
    changed = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__("", "", Button("Trust project", lambda: self._tasks.start(self._decide())))
        self._button.hide()  # until the settings have been read
        self._service = service
        self._project: Path | None = None
        self._settings = Settings()

    def show_settings(self, project: Path | None, settings: Settings) -> None:
        self._project, self._settings = project, settings
        if settings.untrusted:
            title = "This project's .env asks for more than you allow, so Helse ignores these lines:"
        elif settings.trusted:
            title = "You trust these lines of the project's .env, until that file changes:"
        else:
            title = "This project asks for no extra access" if project else "No project is open"
        lines = settings.untrusted or settings.trusted
        self._title.setText(title)
        self._title.set_role(Role.WARNING if settings.untrusted else Role.TEXT)
        self._detail.setText(
            "\n".join(lines)
            or "A project's .env can make your settings stricter. To allow more, it needs your approval."
        )
        self._button.setText("Trust project" if settings.untrusted else "Stop trusting")
        self._button.setVisible(bool(lines))

    async def _decide(self) -> None:
        try:
            if self._project and self._settings.untrusted:
                await self._service.settings.trust_project(self._project, self._settings.project_digest)
            elif self._project:
                await self._service.settings.distrust_project(self._project)
        finally:
            self.changed.emit()
