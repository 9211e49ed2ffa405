"""The Settings page of the places where workspaces are kept."""

from __future__ import annotations

from helse_desktop.service.core import Service
from helse_desktop.service.exports.workspaces import LOCAL, Storage
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, refill, row, scrolling
from helse_desktop.ui.widgets.pages import LivePage, page_heading
from helse_desktop.ui.workspaces.dialogs import ask_storage, unlock_storage


class StoragePage(LivePage):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._cards = column(spacing=8)
        cards = scrolling(Panel(column(self._cards, STRETCH)), "Storages")
        about = "Workspaces are always saved on this machine. One that is also in a bucket opens on other machines."
        add = Button("Add a bucket…", self._action(ask_storage, self, service), icon="plus")
        self._arrange(page_heading("Storage", about, add, gap=4), self.banner, cards, grow=cards)

    async def _load(self) -> None:
        storages, default = await self._service.storages.list(), await self._service.storages.default()
        refill(self._cards, [self._card(storage, default) for storage in (None, *storages)])

    def _card(self, storage: Storage | None, default: str) -> Panel:
        name, title = (storage.name, storage.name) if storage else (LOCAL, "This machine")
        place = f"{storage.url} at {storage.endpoint}" if storage else "Helse's own folder"
        words = column(ElidedLabel(title, bold=True), ElidedLabel(place, Role.MUTED, scale=SMALL), spacing=2)
        line = row(IconLabel("cloud" if storage else "host"), words, spacing=10, margins=(12, 9), grow=words)
        if name == default:
            line.addWidget(Badge("Default", Tone.ACCENT))
        else:
            use = Button("Make default", self._action(self._service.storages.set_default, name), small=True)
            use.setAccessibleName(f"Make {title} the default")
            line.addWidget(use)
        if storage:
            line.addWidget(IconButton("search", f"List the workspaces in {name}", self._action(self._list, storage)))
            line.addWidget(
                IconButton("edit", f"Change {name}", self._action(ask_storage, self, self._service, storage))
            )
            line.addWidget(IconButton("trash", f"Forget {name}", self._action(self._forget, storage)))
        return Panel(line, "card")

    async def _list(self, storage: Storage) -> None:
        if await unlock_storage(self, self._service, storage.name):
            names = await self._service.storages.workspaces_in(storage.name)
            title = f"{storage.name} holds {', '.join(names[:50]) or 'no workspace yet'}."
            detail = "To open one here, make a new workspace of its name in this storage." if names else ""
            self.banner.show_message(Tone.INFO, title, detail)

    async def _forget(self, storage: Storage) -> None:
        detail = f"Nothing in the bucket is deleted. Its keys stay among your secrets, as {storage.secret}."
        if await confirm(self, f"Forget {storage.name}?", detail, "Forget", danger=True):
            await self._service.storages.remove(storage.name)
