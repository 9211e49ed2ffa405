"""What will leave the machine, file by file."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import format_size
from helse_desktop.service.core import Service
from helse_desktop.service.exports.e2b import Upload
from helse_desktop.service.exports.runs import Plan
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import Panel, column, tab_widget
from helse_desktop.ui.widgets.wording import for_window

_MAX_ROWS = 2000


async def ask_before_uploading(parent: QWidget, service: Service, plan: Plan) -> bool:
    """The files, if it is their first time, and whatever unlocks the key."""
    if (upload := plan.upload) is not None:
        dialog = _dialog(
            parent, f"Upload this {upload.kind} to E2B?", upload, f"Helse asks once for each {upload.kind}."
        )
        dialog.add_button("Cancel").setFocus()
        dialog.add_button("Upload and run", "yes", kind="primary").setDefault(False)
        if not await show_dialog(dialog):
            return False
    key_project = Path(plan.policy.key_project) if plan.policy.key_project else None
    return await with_key(parent, service, lambda: service.e2b.unlock_key(key_project))


async def show_upload(parent: QWidget, service: Service, plan: Plan) -> None:
    if plan.workspace:
        upload = await service.e2b.workspace_upload(plan.workspace.name)
    else:
        assert plan.project
        upload = await service.e2b.upload(plan.project)
    dialog = _dialog(parent, "What a run at E2B uploads", upload, "")
    dialog.add_button("Close", "close", kind="primary")
    await show_dialog(dialog)


def _dialog(parent: QWidget, title: str, upload: Upload, note: str) -> Dialog:
    detail = f"{upload.amount} will leave this machine, with the code, for each new sandbox. {note}"
    dialog = Dialog(parent, title, detail.strip(), width=620)
    going, staying = Table("Files that are uploaded", ("File", "Size")), Table("Paths that stay here", ("Path",))
    going.fill([(path, format_size(size)) for path, size in upload.files[:_MAX_ROWS]])
    staying.fill([(path,) for path in upload.left_out[:_MAX_ROWS]])
    pages = {f"Uploaded ({len(upload.files):,})": going, f"Stays here ({len(upload.left_out):,})": staying}
    tabs = tab_widget("Which files", pages)
    tabs.setTabVisible(1, not upload.workspace)
    tabs.setMinimumHeight(280)
    dialog.add(Panel(column(tabs, margins=4), "card"), 1)
    cut = (
        f"These are the {_MAX_ROWS:,} largest. For all, run `{upload.command}` in a terminal. "
        if len(upload.files) > _MAX_ROWS
        else ""
    )
    dialog.add(Label(f"{cut}{for_window(upload.advice)}", Role.MUTED, wrap=True, scale=SMALL))
    return dialog
