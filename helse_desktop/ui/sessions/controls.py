"""One live session: how it stands, its ports, and Stop. The list and the command line each arrange these parts."""

from __future__ import annotations

from collections.abc import Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.base.threads import uncancellable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.sessions import SessionInfo, preview_url
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import ask_text, confirm, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.tasks import Tasks

_PREVIEW = "The sandbox's code makes these pages, and Helse cannot limit what they do in your browser."


class SessionControls(QObject):
    changed = Signal()

    def __init__(self, view: QWidget, service: Service) -> None:
        super().__init__(view)
        self.info: SessionInfo | None = None
        self._view = view
        self._service = service
        self._tasks = Tasks(self)
        self._stopping = ""
        self.countdown = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self.stop = Button("Stop", lambda: self._act(self._stop()), small=True, icon="stop")
        set_tooltip(self.stop, "End the sandbox, with its processes and installs. The files are kept.")
        self.ports = Button("Preview", self._offer_ports, kind="ghost", small=True, icon="external")
        set_tooltip(self.ports, "Show a server of the sandbox")
        self.menu = QMenu(view)

    def show_info(self, info: SessionInfo | None) -> None:
        self.info = info
        for part in (self.countdown, self.stop, self.ports):
            part.setVisible(info is not None)
        if info is None:
            return
        is_stopping = info.id == self._stopping
        standing = "Running a command" if info.busy else f"Shuts down in {info.time_left()}"
        self.countdown.setText("Saving and stopping…" if is_stopping else standing)
        self.stop.setEnabled(not is_stopping)
        self.stop.setAccessibleName(printable(f"Stop the session of {info.title}"))
        known = info.ports
        self.ports.setText(f"Port {known[0]}" if len(known) == 1 else count(len(known), "port") if known else "Preview")
        self.ports.set_icon("external", Role.ACCENT if info.previews.keys() & known else Role.MUTED)
        self.ports.setAccessibleName(printable(f"Preview a port of {info.title}"))

    def _act(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.start(work).add_done_callback(lambda task: None if task.cancelled() else self.changed.emit())

    async def _stop(self) -> None:
        if (info := self.info) is None:
            return
        if not info.is_own:
            detail = f"It belongs to {info.opener}. Whatever runs in it is ended, and its files are kept."
            if not await confirm(self._view, f"Stop the session of {info.title}?", detail, "Stop", danger=True):
                return
        self._stopping = info.id
        self.show_info(self.info)
        try:
            await uncancellable(self._service.sessions.stop_seen(info))  # Its card may be removed meanwhile.
        finally:
            self._stopping = ""

    def _offer_ports(self) -> None:
        if (info := self.info) is None:
            return
        self.menu.clear()
        choices = []
        for port in sorted({*info.ports, *info.previews}):
            local = info.previews.get(port)
            if port in info.ports:
                label = f"Open port {port}, at {preview_url(local)}" if local else f"Preview port {port} in the browser"
                choices.append(("globe", label, partial(self._preview, info, port)))
                choices.append(("eye", f"Show port {port} here", partial(self._show_here, info, port)))
            if local:
                choices.append(("close", f"Close the preview of port {port}", partial(self._end_preview, info, port)))
        choices.append(("plus", "Preview another port…" if info.ports else "Preview a port…", partial(self._ask, info)))
        for mark, label, work in choices:
            self.menu.addAction(icon(mark), label).triggered.connect(lambda _, work=work: self._act(work()))
        self.menu.popup(self.ports.mapToGlobal(self.ports.rect().bottomLeft()))

    async def _ask(self, info: SessionInfo) -> None:
        text = await ask_text(self._view, "Which port does the server listen on?", _PREVIEW, action="Preview")
        if text is not None:
            if not ((text := text.strip().removeprefix(":")).isdecimal() and len(text) < 6):
                raise InputError("A port is a number from 1 to 65535.")
            await self._preview(info, int(text))

    async def _show_here(self, info: SessionInfo, port: int) -> None:
        from helse_desktop.ui.pages.preview import LargePreview

        large = LargePreview(self._view.window(), self._service)
        large.preview.offer(info, [port])
        await show_dialog(large)

    async def _preview(self, info: SessionInfo, port: int) -> None:
        if not QDesktopServices.openUrl(QUrl(url := await self._service.sessions.preview(info.id, port))):
            raise InputError("No browser could be opened.", f"Port {port} of the sandbox is at {url}")

    async def _end_preview(self, info: SessionInfo, port: int) -> None:
        await self._service.sessions.end_preview(info.id, port)
