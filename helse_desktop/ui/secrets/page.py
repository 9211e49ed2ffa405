"""The Secrets page of Settings."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from helse_desktop.service.exports.secrets import Health, Lock, LockedError, Obstacle, VaultEntry
from helse_desktop.ui.secrets.form import SecretForm
from helse_desktop.ui.secrets.unlocking import ask_new_passphrase, with_key
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import choose, confirm, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, Badge, IconLabel, Label
from helse_desktop.ui.widgets.layout import divider, row
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.pages import CardList, LivePage, card, page_heading
from helse_desktop.ui.widgets.wording import for_window

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_ICONS = {"stored": "key", "command": "terminal", "oauth": "refresh"}


class SecretsPage(LivePage):
    """Loads when it is shown, so a Settings dialog that stays on other pages never touches the keyring."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._obstacle = Banner(rounded=True)
        empty = EmptyState("key", "No secrets yet", "Add a key or a token, and choose it for the runs that need it.")
        self._list = CardList("Secrets", empty)
        self._status_icon = IconLabel("shield")
        self._status = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._rotate = Button("Rotate master key", self._action(self._rotate_key), icon="refresh", small=True)
        self._rotate.hide()
        add = Button("Add secret", self._action(self._edit, None), kind="primary", icon="plus")
        about = "Helse adds a secret to requests for its own hosts, so a script can use it without seeing it."
        top = page_heading("Secrets", about, add, spacing=16)
        footer = row(self._status_icon, self._status, self._rotate, grow=self._status)
        self._arrange(top, self._obstacle, self.banner, self._list, divider(), footer, grow=self._list)

    async def _load(self) -> None:
        secrets = self._service.secrets
        try:
            entries, lock = await secrets.entries(), await secrets.lock()
        except LockedError:
            entries, lock = [], None  # The check says why.
        users = (await self._service.tools.setup.read()).secret_users()
        self._list.show_cards([self._card(entry, users.get(entry.secret.name, "")) for entry in entries])
        self._rotate.setVisible(lock is not None)
        if not self._status.text():
            self._status.setText("Checking the keyring…")
        self._show_health(await secrets.check())

    def _show_health(self, health: Health) -> None:
        self._obstacle.hide()
        self._status_icon.set_icon(*(("shield-check", Role.SUCCESS) if health.works else ("lock", Role.MUTED)))
        if health.works:
            self._status.setText(health.message)
        elif health.obstacle is Obstacle.NO_STORE:
            self._status.setText(f"{health.message} A secret can be saved with a passphrase, or kept for this launch.")
        else:
            self._status.setText("Saved secrets cannot be used until they are unlocked.")
            self._show_obstacle(health)

    def _show_obstacle(self, health: Health) -> None:
        if health.obstacle in (Obstacle.PASSPHRASE, Obstacle.KEYRING):
            self._obstacle.show_message(Tone.WARNING, health.message, icon="lock")
            self._obstacle.add_button("Unlock", self._action(self._unlock), icon="unlock")
        else:
            self._obstacle.show_message(Tone.DANGER, health.message, for_window(health.fix))
        if health.obstacle in (Obstacle.PASSPHRASE, Obstacle.KEY_LOST, Obstacle.DAMAGED):
            self._obstacle.add_button("Start again", self._action(self._reset), kind="ghost")

    def _card(self, entry: VaultEntry, user: str) -> QWidget:
        secret = entry.secret
        badges = [Badge("This launch only", Tone.INFO)] if entry.launch_only else []
        if not secret.hosts and not user:
            badges.append(Badge("Readable by code", Tone.WARNING))
        reach = f"Used on this machine, for {user}" if user and not secret.hosts else secret.reach
        lines = [reach] if secret.kind == "stored" else [reach, secret.origin]
        edit = IconButton("edit", f"Edit {secret.name}", self._action(self._edit, entry))
        remove = IconButton("trash", f"Remove {secret.name}", self._action(self._remove, entry))
        return card(_ICONS[secret.kind], secret.name, badges, lines, (edit, remove), Qt.TextElideMode.ElideRight)

    def _action(self, work: Callable[..., Awaitable[object]], *arguments: object) -> Callable[[], object]:
        """Here `work` returns whether it changed anything. A cancelled one may still have unlocked."""

        async def act() -> None:
            self.banner.hide()
            if await work(*arguments):
                self.changed.emit()
            self.refresh()

        return lambda: self._tasks.start(act(), key="action")

    async def _edit(self, entry: VaultEntry | None) -> bool:
        return await show_dialog(SecretForm(self, self._service, entry))

    async def _remove(self, entry: VaultEntry) -> bool:
        name = entry.secret.name
        detail = "Helse forgets it for good. The key itself stays valid until you revoke it at its service."
        if agreed := await confirm(self, f"Remove {name}?", detail, "Remove", danger=True):
            await self._service.secrets.remove(name)
        return agreed

    async def _unlock(self) -> bool:
        return await with_key(self, self._service, self._service.secrets.unlock)

    async def _rotate_key(self) -> bool:
        secrets = self._service.secrets
        if not await self._unlock():
            return False
        if await secrets.lock() is Lock.KEYRING:
            choices = {"passphrase": "Use a passphrase", "same": "Rotate"}
        else:
            choices = {"keyring": "Move to the keyring", "passphrase": "New passphrase", "same": "Rotate"}
        detail = "Every secret is put under a new master key, and the old key is dropped. Their values stay the same."
        choice = await choose(self, "Rotate the master key?", detail, choices)
        if choice is None:
            return False
        if choice == "passphrase":
            if not await ask_new_passphrase(self, partial(secrets.rotate, Lock.PASSPHRASE)):
                return False
        else:
            await secrets.rotate(Lock.KEYRING if choice == "keyring" else None)
        self.banner.show_message(Tone.SUCCESS, "Your secrets are under a new master key.")
        return True

    async def _reset(self) -> bool:
        detail = "You will have to add each secret again. The old file is set aside, still encrypted, and not deleted."
        if not await confirm(self, "Start again with no saved secrets?", detail, "Set them aside", danger=True):
            return False
        if aside := await self._service.secrets.reset():
            self.banner.show_message(Tone.INFO, "The old secrets were set aside.", str(aside))
        return True
