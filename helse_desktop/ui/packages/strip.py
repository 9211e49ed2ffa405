"""The strip that offers the packages that a script imports and its level lacks."""

from __future__ import annotations

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.languages import SHELL, Installer
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Plan
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.layout import column
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

_MAX_OFFERED = 6


class PackagesStrip(QWidget):
    """It only asks. What is added shows as access, which the person approves with the run."""

    packages_requested = Signal(list)
    requirements_requested = Signal()
    science_requested = Signal()
    checked = Signal(object)  # the names of the script's packages that its level is known to have

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._tasks = Tasks(self)
        self._offer: object = None
        self._banner = Banner(closable=True)
        self.setLayout(column(self._banner))

    def show_plan(self, plan: Plan | None) -> None:
        if plan and plan.audit.needs.packages and plan.probe.available:
            self._tasks.start(self._load(plan), key="load")
        else:
            self._tasks.cancel()
            self._offer = None
            self._banner.hide()
            self.checked.emit(())

    async def _load(self, plan: Plan) -> None:
        found = await self._service.packages.suggestions(plan)
        lacking = {*found.missing, *found.unknown}
        self.checked.emit(tuple(name for name in plan.audit.needs.packages if name not in lacking))
        language = plan.script.language
        can_use_file = (
            language.traits.installer is Installer.PIP and language is not SHELL and not plan.request.requirements
        )
        has_file = can_use_file and await self._service.packages.has_requirements(plan.project)
        offer = (found, has_file, plan.policy.level)
        if offer == self._offer:
            return  # So that one which was dismissed stays away while the person types.
        self._offer = offer
        if not found.missing:
            self._banner.hide()
            return
        missing = list(found.missing[:_MAX_OFFERED])
        self._banner.show_message(
            Tone.INFO,
            f"{plan.policy.level.label} does not seem to have {', '.join(missing)}.",
            "Check each name first: models sometimes invent packages.",
            icon="package",
        )
        if has_file:
            self._banner.add_button("Use requirements.txt", self.requirements_requested.emit)
        if found.science_would_help:
            self._banner.add_button("Install the science libraries", self.science_requested.emit)
        self._banner.add_button("Add to this run", lambda: self.packages_requested.emit(missing), icon="plus")
