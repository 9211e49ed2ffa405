"""Settings > E2B: the key, and the sandboxes that are being billed to it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from PySide6.QtGui import QHideEvent, QShowEvent

from helse_desktop.service.core import Service
from helse_desktop.service.e2b import KeyStatus
from helse_desktop.ui.e2b.sandboxes import LiveSandboxes
from helse_desktop.ui.secrets.unlocking import with_key
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.forms import text_field
from helse_desktop.ui.widgets.labels import SMALL, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, divider, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.pages import LivePage


class E2BPage(LivePage):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._e2b = service.e2b
        self._status = KeyStatus("", False, None)
        self._in_file = Banner(rounded=True)
        self._source = Label(wrap=True)
        self._hint = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._check = Button("Check", lambda: self._do(self._check_key))
        self._remove = Button("Remove", lambda: self._do(self._remove_key))
        self._field = text_field("E2B key", "Paste a key from E2B's dashboard", hidden=True)
        self._field.returnPressed.connect(lambda: self._do(self._save_key))
        save = Button("Check and save", lambda: self._do(self._save_key), kind="primary")
        words = column(self._source, self._hint, spacing=2)
        in_force = row(words, self._check, self._remove, margins=(14, 10), grow=words)
        entry = row(self._field, save, margins=(14, 10), grow=self._field)
        self._card = Panel(column(in_force, divider(), entry, spacing=0), "card")
        self.sandboxes = LiveSandboxes(service)
        listing = Panel(column(self.sandboxes, margins=4), "card")
        key = (SectionLabel("Key"), self._card, self._in_file, self.banner)
        self.setLayout(column(*key, 8, SectionLabel("Live sandboxes"), listing, margins=(20, 18), grow=listing))
        self._show_status()

    def set_project(self, project: Path | None) -> None:
        self.sandboxes.set_project(project)
        super().set_project(project)

    def showEvent(self, event: QShowEvent) -> None:
        self.banner.hide()
        self.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._field.clear()

    async def _load(self) -> None:
        self._status = await self._e2b.key_status(self._project)
        self._show_status()

    def _show_status(self) -> None:
        status = self._status
        self._source.setText(f"Key in use: {status.source}" if status.source else "There is no key yet")
        usual = "A key that you save is kept in the system's keyring, and never goes into a sandbox."
        self._hint.setText(
            "Helse uses that key instead of the one that you saved here." if status.is_outranked else usual
        )
        self._check.setVisible(bool(status.source))
        self._remove.setVisible(status.is_saved)
        self._in_file.hide()
        if status.in_file:
            self._in_file.show_message(Tone.WARNING, "A file holds a key in plain text.", str(status.in_file))
            self._in_file.add_button("Move to the keyring", lambda: self._do(self._move_key), icon="key")

    def _do(self, work: Callable[[], Awaitable[str]]) -> None:
        """`work` returns what to say of it, or nothing if it was cancelled."""

        async def carry_out() -> None:
            self.banner.hide()
            self._set_busy(True)
            try:
                done = await work()
            finally:
                self._set_busy(False)
                self.refresh()
            if done:
                self.banner.show_message(Tone.SUCCESS, done)
                self.sandboxes.refresh()
                self.changed.emit()

        self._tasks.start(carry_out())

    def _set_busy(self, is_busy: bool) -> None:
        for part in (self._card, self._in_file):
            part.setEnabled(not is_busy)

    async def _save_key(self) -> str:
        pasted = self._field.text()

        async def for_launch() -> bool:
            await self._e2b.set_key(pasted, launch_only=True)
            return True

        if not await with_key(self, self._service, lambda: self._e2b.set_key(pasted), for_launch):
            return ""
        self._field.clear()
        return "E2B accepts the key."

    async def _check_key(self) -> str:
        is_good = await with_key(self, self._service, lambda: self._e2b.check_key(self._project))
        return "E2B accepts the key." if is_good else ""

    async def _remove_key(self) -> str:
        if not await confirm(self, "Remove the saved key?", "The key stays valid at E2B.", "Remove", danger=True):
            return ""
        await self._e2b.delete_key()
        return "Removed the key."

    async def _move_key(self) -> str:
        status, detail = self._status, "Runs at the E2B level will then go to the account of the key in that file."
        if status.is_saved and not await confirm(self, "Replace the saved key?", detail, "Replace"):
            return ""
        is_moved = await with_key(self, self._service, lambda: self._e2b.move_key(self._project))
        return "Saved the key, and took it out of the file." if is_moved else ""
