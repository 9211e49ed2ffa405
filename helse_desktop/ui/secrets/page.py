"""The Secrets page of Settings."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.service.exports.secrets import Health, Lock, LockedError, Obstacle, VaultEntry
from helse_desktop.ui.secrets.form import SecretForm
from helse_desktop.ui.secrets.unlocking import ask_new_passphrase, with_key
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import choose, confirm, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, Heading, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, divider, row, scrolling
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_ICONS = {"stored": "key", "command": "terminal", "oauth": "refresh"}


class SecretsPage(QWidget):
    """Loads when it is shown, so a Settings dialog that stays on other pages never touches the keyring."""

    changed = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._notice = Banner(rounded=True, closable=True)
        self._obstacle = Banner(rounded=True)
        self._tasks = Tasks(self, self._notice.show_error)
        self._cards = column(spacing=6)
        self._list = scrolling(Panel(column(self._cards, STRETCH)), "Secrets")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._empty = EmptyState(
            "key", "No secrets yet", "Add a key or a token, and choose it for the runs that need it."
        )
        self._empty.hide()
        self._status_icon = IconLabel("shield")
        self._status = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._rotate = Button("Rotate master key", partial(self._do, self._rotate_key), icon="refresh", small=True)
        self._rotate.hide()
        add = Button("Add secret", partial(self._do, partial(self._edit, None)), kind="primary", icon="plus")
        about = "Helse adds a secret to requests for its own hosts, so a script can use it without seeing it."
        heading = column(Heading("Secrets"), Label(about, Role.MUTED, wrap=True), spacing=2)
        body = column(self._list, self._empty)
        footer = row(self._status_icon, self._status, self._rotate, grow=self._status)
        top = row(heading, add, spacing=16, grow=heading)
        self.setLayout(
            column(top, self._obstacle, self._notice, body, divider(), footer, spacing=12, margins=20, grow=body)
        )

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def refresh(self) -> None:
        self._tasks.start(self._load(), key="load")

    async def _load(self) -> None:
        secrets = self._service.secrets
        try:
            entries, lock = await secrets.entries(), await secrets.lock()
        except LockedError:
            entries, lock = [], None  # The check says why.
        users = (await self._service.tools.setup.read()).secret_users()
        clear_layout(self._cards)
        for entry in entries:
            self._cards.addWidget(self._card(entry, users.get(entry.secret.name, "")))
        self._list.setVisible(bool(entries))
        self._empty.setVisible(not entries)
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
            self._obstacle.add_button("Unlock", partial(self._do, self._unlock), icon="unlock")
        else:
            self._obstacle.show_message(Tone.DANGER, health.message, health.fix)
        if health.obstacle in (Obstacle.PASSPHRASE, Obstacle.KEY_LOST, Obstacle.DAMAGED):
            self._obstacle.add_button("Start again", partial(self._do, self._reset), kind="ghost")

    def _card(self, entry: VaultEntry, user: str) -> QWidget:
        secret = entry.secret
        badges = [Badge("This launch only", Tone.INFO)] if entry.launch_only else []
        if not secret.hosts and not user:
            badges.append(Badge("Readable by code", Tone.WARNING))
        words = column(row(ElidedLabel(secret.name, bold=True), *badges, STRETCH), spacing=2)
        reach = f"Used on this machine, for {user}" if user and not secret.hosts else secret.reach
        for line in (reach, *([secret.origin] if secret.kind != "stored" else [])):
            words.addWidget(ElidedLabel(line, Role.MUTED, scale=SMALL))
        edit = IconButton("edit", f"Edit {secret.name}", partial(self._do, partial(self._edit, entry)))
        remove = IconButton("trash", f"Remove {secret.name}", partial(self._do, partial(self._remove, entry)))
        buttons = row(edit, remove, spacing=2)
        return Panel(
            row(IconLabel(_ICONS[secret.kind]), words, buttons, spacing=12, margins=(12, 8), grow=words), "card"
        )

    def _do(self, action: Callable[[], Awaitable[bool]]) -> None:
        """Run an action, which returns whether it changed anything. A cancelled one may still have unlocked."""

        async def act() -> None:
            self._notice.hide()
            if await action():
                self.changed.emit()
            self.refresh()

        self._tasks.start(act(), key="action")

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
        if choice == "passphrase":
            if not await ask_new_passphrase(self, partial(secrets.rotate, Lock.PASSPHRASE)):
                return False
        elif choice:
            await secrets.rotate(Lock.KEYRING if choice == "keyring" else None)
        if choice:
            self._notice.show_message(Tone.SUCCESS, "Your secrets are under a new master key.")
        return bool(choice)

    async def _reset(self) -> bool:
        detail = "You will have to add each secret again. The old file is set aside, still encrypted, and not deleted."
        if not await confirm(self, "Start again with no saved secrets?", detail, "Set them aside", danger=True):
            return False
        if aside := await self._service.secrets.reset():
            self._notice.show_message(Tone.INFO, "The old secrets were set aside.", str(aside))
        return True
