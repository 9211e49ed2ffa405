"""Calling a person who is looking at another window."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from helse_desktop.ui.theme.icons import app_icon
from helse_desktop.ui.widgets.tasks import Tasks

# Some desktops read markup in a notification, so it holds none of the agent's words.
TITLE, BODY = "An agent is waiting for you", "It wants to run code. Read it in Helse Desktop."
_BUS_PATIENCE_S = 2


class Notifier(QObject):
    clicked = Signal()

    def __init__(self, owner: QWidget, environ: Mapping[str, str]) -> None:
        super().__init__(owner)
        self._owner = owner
        self._bus = environ.get("DBUS_SESSION_BUS_ADDRESS", "")
        self._tasks = Tasks(self)
        self._tray: QSystemTrayIcon | None = None

    def notify(self) -> None:
        if not self._owner.window().isActiveWindow():
            QApplication.alert(self._owner.window())
            self._tasks.start(self._send(), key="send")

    def withdraw(self) -> None:
        self._tasks.cancel()
        if self._tray is not None:
            self._tray.hide()

    async def _send(self) -> None:
        # Qt can notify only through a tray icon, and GNOME has no tray.
        if sys.platform == "linux" and self._bus and await asyncio.to_thread(_send_by_bus, self._bus):
            return
        if QSystemTrayIcon.isSystemTrayAvailable():
            if self._tray is None:
                self._tray = QSystemTrayIcon(app_icon(), self)
                self._tray.setToolTip(TITLE)
                self._tray.messageClicked.connect(self.clicked)
                self._tray.activated.connect(self.clicked)
            self._tray.show()
            self._tray.showMessage(TITLE, BODY, app_icon())


def _send_by_bus(address: str) -> bool:
    from jeepney import DBusAddress, MessageType, new_method_call
    from jeepney.io.blocking import open_dbus_connection

    name = "org.freedesktop.Notifications"
    desktop = DBusAddress("/org/freedesktop/Notifications", bus_name=name, interface=name)
    hints = {"desktop-entry": ("s", "helse-desktop")}
    fields: tuple[object, ...] = ("Helse Desktop", 0, "helse-desktop", TITLE, BODY, [], hints, -1)
    try:
        with open_dbus_connection(address) as bus:
            message = new_method_call(desktop, "Notify", "susssasa{sv}i", fields)
            return bus.send_and_get_reply(message, timeout=_BUS_PATIENCE_S).header.message_type is not MessageType.error
    except (OSError, ValueError, RuntimeError):
        return False
