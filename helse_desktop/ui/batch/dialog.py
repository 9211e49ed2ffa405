"""Choosing a batch's files, and approving it."""

from __future__ import annotations

import asyncio
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSpinBox, QWidget

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import count
from helse_desktop.service.core import Service
from helse_desktop.service.exports.batches import MAX_JOBS, Batch
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Plan
from helse_desktop.ui.packages.facts import PackageFactsList
from helse_desktop.ui.running.controller import Controller, Phase
from helse_desktop.ui.running.questions import CalledOffError, ask_before_running
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.forms import text_field
from helse_desktop.ui.widgets.labels import Label
from helse_desktop.ui.widgets.layout import row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

_TYPING_PAUSE_S = 0.2


class BatchDialog(Dialog):
    """Once it is accepted, `batch` is what was on screen."""

    def __init__(self, parent: QWidget, service: Service, plan: Plan) -> None:
        detail = "Each run gets one file as its first argument, and a copy of the project to itself."
        if plan.answer:
            detail = (
                "Each run gets a copy of the project with the answer's files in it, and one file in place of any "
                "arguments that the answer gives."
            )
        super().__init__(parent, f"Run this {'answer' if plan.answer else 'script'} for each file", detail, width=560)
        self.batch: Plan | None = None
        self._service, self._plan = service, plan
        self._tasks = Tasks(self)
        self._pattern = text_field("Files", "Such as data/**/*.csv")
        self._jobs = QSpinBox(minimum=0, maximum=MAX_JOBS)
        self._jobs.setSpecialValueText("Auto")
        self._jobs.setAccessibleName("Runs at once")
        self._found = Label("Give a pattern, relative to the project.", Role.MUTED, wrap=True)
        self._found.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._found.setMinimumHeight(3 * self._found.fontMetrics().lineSpacing())
        self.add(row(Label("Files"), self._pattern, 6, Label("At once"), self._jobs, grow=self._pattern))
        self.add(self._found)
        if plan.needs_attention:
            risks = [f"Line {one.line}: {one.message}" for one in plan.shown_audit.findings if one.severity != "info"]
            more = [f"and {count(len(risks) - 4, 'more finding')}"] if len(risks) > 4 else []
            self.add(terms := Banner(rounded=True))
            terms.show_message(Tone.WARNING, "This approves, for every run:", "\n".join(plan.access + risks[:4] + more))
        self.add(packages := PackageFactsList(service))
        packages.show_plan(plan)
        self.add_button("Cancel")
        self._go = self.add_button("Approve and run" if plan.needs_attention else "Run", "yes", kind="primary")
        self._go.setEnabled(False)
        self._pattern.textChanged.connect(self._edited)
        self._jobs.valueChanged.connect(self._edited)
        self._pattern.setFocus()

    def _edited(self) -> None:
        self.batch = None
        self._go.setEnabled(False)
        self._tasks.start(self._look(), key="look")

    async def _look(self) -> None:
        await asyncio.sleep(_TYPING_PAUSE_S)
        try:
            batch = await self._service.prepare_batch(self._plan, self._pattern.text(), self._jobs.value() or None)
        except HelseError as error:
            self._found.setText(for_window(str(error)))
            self._found.set_role(Role.MUTED)
            return
        assert batch.batch
        self.batch = batch
        self._found.setText(for_window("\n".join([batch.batch.summary, *batch.batch.notices])))
        self._found.set_role(Role.TEXT)
        self._go.setEnabled(True)


async def start_batch(parent: QWidget, controller: Controller) -> Batch | None:
    """Of the script that is on screen. None if the person cancels."""
    service, shown = controller.service, controller.preview.plan
    if shown is None or controller.phase_of(shown) not in (Phase.READY, Phase.NEEDS_APPROVAL):
        raise InputError("This script cannot run yet.", "The audit, to the right of the script, says why.")
    if shown.staged_project is None:
        raise InputError("A batch takes its files from the project, and this script runs without one.")
    dialog = BatchDialog(parent, service, shown)
    if not await show_dialog(dialog) or (batch := dialog.batch) is None:
        return None
    before = partial(ask_before_running, parent, service)
    try:
        return await service.start_batch(batch.request, Approval().of(batch), before=before)
    except CalledOffError:
        return None
    except ApprovalNeededError:
        controller.refresh()
        raise
