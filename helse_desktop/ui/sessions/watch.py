"""Keeps a view up to date with the live sessions, for as long as it is on screen."""

from __future__ import annotations

import asyncio
import contextlib

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.service.core import Service
from helse_desktop.ui.widgets.tasks import Tasks

_EVERY_S = 0.5


class SessionWatch(QObject):
    seen = Signal(object)  # list[SessionInfo], twice a second, so that a countdown moves

    def __init__(self, view: QWidget, service: Service) -> None:
        super().__init__(view)
        self._view = view
        self._service = service
        self._tasks = Tasks(self)
        view.installEventFilter(self)

    def refresh(self) -> None:
        if self._view.isVisible():
            self._tasks.start(self._follow(), key="follow")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self._tasks.start(self._follow(), key="follow")
        elif event.type() == QEvent.Type.Hide:
            self._tasks.cancel()
        return False

    async def _follow(self) -> None:
        while True:
            with contextlib.suppress(HelseError):  # The history shows what is wrong with the database.
                self.seen.emit(await self._service.sessions.list())
            await asyncio.sleep(_EVERY_S)
