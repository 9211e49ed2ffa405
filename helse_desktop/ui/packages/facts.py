"""What the person's index says of the packages that approving a plan would install."""

from __future__ import annotations

import asyncio

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from helse_desktop.model.package_facts import details_of, warnings_of
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Plan
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import clear_layout, column, row
from helse_desktop.ui.widgets.tasks import Tasks

_TYPING_PAUSE_S = 0.4  # so that half a name is not looked up


class PackageFactsList(QWidget):
    def __init__(self, service: Service, margins: tuple[int, int, int, int] = (0, 0, 0, 0)) -> None:
        super().__init__()
        self._service = service
        self._tasks = Tasks(self)
        self._subject: object = None
        self._rows = column(spacing=7, margins=margins)
        self.setLayout(self._rows)
        self.hide()

    def show_plan(self, plan: Plan | None) -> None:
        subject = plan and (plan.packages_to_install, plan.policy.level, plan.script.language, plan.project)
        if subject == self._subject:
            return
        self._subject = subject
        self._tasks.cancel()
        self.setVisible(bool(plan and plan.packages_to_install))
        if plan and plan.packages:
            self._fill(warnings_of(plan.packages), details_of(plan.packages))
        elif plan and plan.packages_to_install:
            self._fill([], ["Asking your index…"])
            self._tasks.start(self._load(plan))

    async def _load(self, plan: Plan) -> None:
        await asyncio.sleep(_TYPING_PAUSE_S)
        packages = await self._service.packages.facts(plan)
        self._fill(warnings_of(packages), details_of(packages))

    def _fill(self, warnings: list[str], details: list[str]) -> None:
        clear_layout(self._rows)
        self._rows.addWidget(SectionLabel("Before installing"))
        for lines, icon, role in ((warnings, "warning", Role.WARNING), (details, "package", Role.MUTED)):
            for text in lines:
                words = Label(text, Role.WARNING if lines is warnings else Role.TEXT, wrap=True, scale=0.96)
                self._rows.addLayout(line := row(mark := IconLabel(icon, role, 15), words, grow=words))
                line.setAlignment(mark, Qt.AlignmentFlag.AlignTop)
