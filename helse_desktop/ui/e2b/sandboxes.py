"""The sandboxes that are being billed, each with its age and a way to end it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, format_duration
from helse_desktop.service.core import Service
from helse_desktop.service.exports.e2b import LiveSandbox, SandboxUse
from helse_desktop.ui.e2b.obstacles import show_obstacle
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

_LOOK_EVERY_S = 5
_AGE, _BUTTON = 3, 4


class LiveSandboxes(QStackedWidget):
    """It asks E2B only while it is on screen."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._project: Path | None = None
        self._live: list[LiveSandbox] = []
        self._tasks = Tasks(self, self._show_error)
        self._empty = EmptyState("cloud", "Looking for sandboxes…")
        self.table = Table("Live sandboxes", ("Sandbox", "Run", "State", "Age", ""))
        hint = ElidedLabel("A sandbox expires within two minutes after Helse stops using it.", Role.MUTED, scale=SMALL)
        kill_all = Button("Kill all", lambda: self._tasks.start(self._kill(self._live)), small=True)
        bar = row(hint, kill_all, margins=(10, 6), grow=hint)
        self._listing = Panel(column(self.table, bar, spacing=0, grow=self.table))
        self.addWidget(self._empty)
        self.addWidget(self._listing)

    def set_project(self, project: Path | None) -> None:
        self._project = project
        self.refresh()

    def refresh(self) -> None:
        if self.isVisible():
            self._tasks.start(self._watch(), key="watch")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._tasks.cancel("watch")

    async def _watch(self) -> None:
        while True:
            self._show(await self._service.e2b.sandboxes(self._project))
            for _ in range(_LOOK_EVERY_S):
                self._show_ages()
                await asyncio.sleep(1)

    def _show(self, live: list[LiveSandbox]) -> None:
        # Drawing the same rows again would take the keyboard from a button.
        if [(one.id, one.use) for one in live] != [(one.id, one.use) for one in self._live]:
            items = self.table.fill([(one.id, one.run_id, one.use.label, "", "") for one in live])
            for item, sandbox in zip(items, live, strict=True):
                kill = Button("Kill", partial(self._begin_kill, sandbox), icon="stop", small=True)
                kill.setAccessibleName(f"Kill {sandbox.id}")
                self.table.setItemWidget(item, _BUTTON, Panel(row(STRETCH, kill, margins=(6, 0))))
        self._live = live
        self._empty.show_message("cloud", "No sandbox is running", "Nothing that Helse started is being billed.")
        self.setCurrentWidget(self._listing if live else self._empty)

    def _show_ages(self) -> None:
        for position, sandbox in enumerate(self._live):
            if item := self.table.topLevelItem(position):
                item.setText(_AGE, format_duration(sandbox.age_s(datetime.now(UTC))))

    def _begin_kill(self, sandbox: LiveSandbox) -> None:
        self._tasks.start(self._kill([sandbox]))

    async def _kill(self, chosen: Sequence[LiveSandbox]) -> None:
        title = "Kill this sandbox?" if len(chosen) == 1 else f"Kill {count(len(chosen), 'sandbox', 'sandboxes')}?"
        detail = "Any run in the sandbox ends, and loses the files that it has written."
        if all(one.use is SandboxUse.ORPHANED for one in chosen) or await confirm(
            self, title, detail, "Kill", danger=True
        ):
            await self._service.e2b.kill(chosen, self._project)
            self.refresh()

    def _show_error(self, error: HelseError) -> None:
        self._tasks.cancel("watch")
        show_obstacle(self._empty, error, self._service, self._project, self._tasks, self.refresh)
        self.setCurrentWidget(self._empty)
