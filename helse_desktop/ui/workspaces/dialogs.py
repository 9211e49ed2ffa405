"""Asking for a new workspace, and for a bucket to keep workspaces in."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping

from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from helse_desktop.service.core import Service
from helse_desktop.service.exports.workspaces import DEFAULT_REGION, LOCAL, Storage, checked_storage
from helse_desktop.ui.secrets.unlocking import ensure_unlocked, with_key
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.dialogs import confirm, show_dialog
from helse_desktop.ui.widgets.forms import WorkingDialog, choice_box, text_field
from helse_desktop.ui.widgets.labels import Label


def form(fields: Mapping[str, QWidget]) -> QFormLayout:
    rows = QFormLayout(horizontalSpacing=14, verticalSpacing=8)
    rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, field in fields.items():
        field.setAccessibleName(label)
        rows.addRow(Label(label, Role.MUTED), field)
    return rows


async def storage_choice(service: Service, chosen: str | None = None) -> QComboBox:
    """Each item's data is a storage's name."""
    storages, chosen = await service.storages.list(), chosen or await service.storages.default()
    buckets = [(f"{storage.name} ({storage.url})", storage.name) for storage in storages]
    return choice_box("Kept on", [("This machine", LOCAL), *buckets], chosen)


async def unlock_storage(parent: QWidget, service: Service, name: str) -> bool:
    storage = await service.storages.choose(name)
    return storage is None or await ensure_unlocked(parent, service, [storage.secret])


async def end_own_session(parent: QWidget, service: Service, workspace: str, *, asks: bool = True) -> bool:
    """This window's idle session would count as a use of the workspace. Returns whether to go on."""
    for info in await service.sessions.list():
        if info.workspace == workspace and info.is_own and not info.busy:
            detail = "Its files are saved. Its processes end, and packages installed elsewhere in the sandbox are lost."
            if asks and not await confirm(parent, f"End the session in {workspace} first?", detail, "End session"):
                return False
            await service.sessions.stop_in(workspace)
    return True


async def ask_new_workspace(parent: QWidget, service: Service) -> str | None:
    storage = await storage_choice(service)
    detail = "Scripts find it at ~/workspace, and its files are saved after every run."
    if storage.count() > 1:
        detail += " If the bucket has a workspace of this name, that one is opened."
    dialog, name, made = WorkingDialog(parent, "New workspace", detail), text_field("Name", "sales-2026"), []

    async def create() -> bool:
        if await unlock_storage(dialog, service, storage.currentData()):
            made.append((await service.workspaces.create(name.text(), storage.currentData())).name)
        return bool(made)

    is_made = await dialog.ask("Create", create, form({"Name": name, "Kept on": storage}), focus=name)
    return made[0] if is_made else None


async def ask_to_move(
    parent: QWidget, service: Service, current: str, move: Callable[[str], Awaitable[object]]
) -> None:
    storage = await storage_choice(service, current)
    detail = "In a bucket, other machines can open it too. Add buckets in Settings, under Storage."
    dialog = WorkingDialog(parent, "Move the workspace", detail)

    async def work() -> bool:
        if is_unlocked := await unlock_storage(dialog, service, storage.currentData()):
            await move(storage.currentData())
        return is_unlocked

    dialog.add(form({"Kept on": storage}))
    dialog.add_action("Move", work)
    await show_dialog(dialog)


async def ask_storage(parent: QWidget, service: Service, earlier: Storage | None = None) -> bool:
    """Add a bucket, or change the settings of `earlier`."""
    detail = "Any S3-compatible bucket. Helse checks it first, and keeps its keys among your secrets."
    dialog = WorkingDialog(parent, f"Change {earlier.name}" if earlier else "Add a bucket", detail, width=540)
    kept = "As it is" if earlier else ""
    name, url = text_field("", "team"), text_field("", "s3://bucket/folder")
    endpoint, region = text_field("", "Amazon's, or https://host:port"), text_field("", DEFAULT_REGION)
    key_id, key = text_field("", kept), text_field("", kept, hidden=True)
    if earlier:
        values = (earlier.name, earlier.url, earlier.endpoint, earlier.region)
        for field, value in zip((name, url, endpoint, region), values, strict=True):
            field.setText(value)
        name.setEnabled(False)

    async def add() -> bool:
        secret = earlier.secret if earlier else ""
        wanted = checked_storage(name.text(), url.text(), secret=secret, endpoint=endpoint.text(), region=region.text())
        keys = None if earlier and not key_id.text() and not key.text() else f"{key_id.text()}:{key.text()}"
        return await with_key(dialog, service, lambda: service.storages.add(wanted, keys))

    places = {"Name": name, "Bucket": url, "Endpoint": endpoint, "Region": region}
    fields = form({**places, "Access key ID": key_id, "Secret access key": key})
    return await dialog.ask("Check and save", add, fields, focus=url if earlier else name)
