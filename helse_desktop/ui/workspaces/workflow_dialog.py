"""Saving a workflow, which is its approval: so all that it may do is shown first."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QSpinBox, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_duration
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Approval, Plan, Request
from helse_desktop.service.exports.scripts import check_runs_as_shown
from helse_desktop.service.exports.workspaces import TIME_LIMIT_S
from helse_desktop.ui.audit.panel import AuditPanel
from helse_desktop.ui.packages.facts import PackageFactsList
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.preflight import reach_line
from helse_desktop.ui.running.preview import reach_of
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.forms import WorkingDialog, choice_box, text_field
from helse_desktop.ui.widgets.labels import Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.wording import for_window
from helse_desktop.ui.workspaces.dialogs import form


async def ask_new_workflow(parent: QWidget, controller: Controller) -> str | None:
    """Of the script on screen, with the options that are chosen for it."""
    service, document = controller.service, controller.document
    if document is None or not document.edit.code().strip():
        raise InputError("There is no script to save as a workflow.", "Open its tab first.")
    request = replace(controller.request(document), requirements=False, after=None)
    owned = {workflow.workspace for workflow in await service.workflows.list()}
    free = [name for name in await service.workspaces.names() if name not in owned]
    detail = "It runs in a fresh sandbox each time, on the files that its last run left."
    dialog, saved = WorkingDialog(parent, "Save as a workflow", detail, width=500), []
    name = text_field("Name", "nightly-report", text=Path(document.title).stem if document.file else "")
    choices = [("A new workspace with the same name", None), *((each, each) for each in free)]
    workspace = choice_box("Workspace", choices, request.workspace)
    minutes = QSpinBox(minimum=1, maximum=TIME_LIMIT_S // 60, value=TIME_LIMIT_S // 60, suffix=" min")

    async def review() -> bool:
        if earlier := await service.workflows.find(name.text()):
            raise InputError(f"There is already a workflow {earlier.name}.", "Choose another name, or edit that one.")
        options = {**request.options, "timeout": minutes.value() * 60}
        wanted = replace(request, workspace=workspace.currentData(), options=options)
        if made := await approve_and_save(dialog, service, name.text(), wanted):
            saved.append(made)
        return bool(made)

    fields = form({"Name": name, "Workspace": workspace, "Time limit": minutes})
    return saved[0] if await dialog.ask("Review…", review, fields, focus=name) else None


async def approve_and_save(parent: QWidget, service: Service, name: str, request: Request) -> str | None:
    async with service.workflows.drafting(name, request) as draft:
        plan = await service.prepare(draft)
        if plan.obstacle:
            raise plan.obstacle
        if not plan.answer:  # The tab shows all that it writes.
            check_runs_as_shown(request, plan.script, "Choose Paste as a new script first.")
        if not await show_dialog(_approval(parent, service, name.strip(), plan)):
            return None
        return (await service.workflows.save(name, draft, Approval().of(plan))).name


def _approval(parent: QWidget, service: Service, name: str, plan: Plan) -> Dialog:
    policy = plan.policy
    limits = f"{format_duration(policy.timeout_s)} and {policy.memory_mb:,} MB"
    detail = (
        f"It will run at the {policy.level.label} level, within {limits}, and never ask again. "
        f"The workspace {policy.workspace} will belong to it."
    )
    dialog, audit = Dialog(parent, f"Approve {name}?", detail, width=520), AuditPanel()
    audit.show_audit(plan.shown_audit, policy, None)
    audit.setMinimumHeight(220)
    dialog.add(Panel(column(audit, margins=1), "card"), 1)
    if plan.answer:
        dialog.add(Label(f"Saving writes its files to the workspace. {plan.answer.summary}", wrap=True))
    dialog.add(SectionLabel("Can reach"))
    for reach in reach_of(policy, has_project=False):
        dialog.add(reach_line(reach))
    dialog.add(packages := PackageFactsList(service))
    packages.show_plan(plan)
    first_upload = [f"{plan.upload.summary}."] if plan.upload else []
    for gap in (*first_upload, *map(for_window, plan.question.cautions)):
        dialog.add(Label(gap, Role.WARNING, wrap=True))
    dialog.add_button("Cancel")
    dialog.add_button("Approve and save", "yes", kind="primary").setDefault(False)  # Enter brought us here.
    return dialog
