"""The Settings page of attached MCP servers."""

from __future__ import annotations

from PySide6.QtWidgets import QCheckBox, QWidget

from helse_desktop.base.text import count
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import Server, Setup
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.tools.page import CardsPage
from helse_desktop.ui.tools.server_form import ServerForm
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import Dialog, confirm, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, Badge, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, scrolling
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import card
from helse_desktop.ui.widgets.plain import plain_caption


class ServersPage(CardsPage):
    def __init__(self, service: Service) -> None:
        about = "The tools that you choose are offered to agents, and to runs that you give them to. Calls are logged."
        empty = EmptyState("link", "No servers attached", "Attach an MCP server, by its command or its URL.")
        super().__init__(service, "Attached servers", about, empty, "Attach server")

    async def add(self, server: Server | None = None) -> None:
        secrets = [entry.secret.name for entry in await self._service.secrets.entries()]
        dialog = ServerForm(self, self._service, server, secrets)
        if await show_dialog(dialog) and dialog.saved:
            await self._choose(dialog.saved)

    def cards(self, setup: Setup) -> list[QWidget]:
        return [self._card(server) for server in setup.servers.values()]

    def _card(self, server: Server) -> QWidget:
        choose = Button("Choose tools", self._action(self._choose, server), small=True)
        choose.setAccessibleName(f"Choose the tools of {server.name}")
        edit = IconButton("edit", f"Edit or refresh {server.name}", self._action(self.add, server))
        remove = IconButton("trash", f"Detach {server.name}", self._action(self._remove, server))
        chosen = f"{len(server.chosen)} of {count(len(server.tools), 'tool')}"
        lines = [server.place, *([f"With {', '.join(server.secret_names)}"] if server.secret_names else [])]
        badge = Badge(chosen, Tone.ACCENT if server.chosen else Tone.NEUTRAL)
        return card("globe" if server.url else "terminal", server.name, [badge], lines, (choose, edit, remove))

    async def _choose(self, server: Server) -> None:
        dialog = ToolChooser(self, server)
        if await show_dialog(dialog):
            await self._service.tools.setup.save_server(server.choosing(dialog.chosen()))

    async def _remove(self, server: Server) -> None:
        detail = "Its tools are no longer offered. Its secrets stay."
        if await confirm(self, f"Detach {server.name}?", detail, "Detach", danger=True):
            await self._service.tools.setup.remove_server(server.name)


class ToolChooser(Dialog):
    """Descriptions are shown whole, because an agent will read every word of them."""

    def __init__(self, parent: QWidget, server: Server) -> None:
        detail = (
            f"An agent calls a chosen tool without asking you, as {server.name}__NAME. It runs outside the sandbox."
        )
        super().__init__(parent, f"The tools of {server.name}", detail, width=600)
        self._boxes: dict[str, QCheckBox] = {}
        listed = column(spacing=10, margins=12)
        for tool in server.tools:
            box = self._boxes[tool.name] = QCheckBox(plain_caption(tool.name[:80]))
            box.setAccessibleName(plain_caption(tool.name))
            box.setChecked(tool.name in server.chosen)
            words = row(Label(tool.description.strip() or "No description.", Role.MUTED, wrap=True, scale=SMALL))
            words.setContentsMargins(24, 0, 0, 0)
            badge = [Badge("Read-only, according to its server")] if tool.read_only else []
            listed.addLayout(column(row(box, *badge, STRETCH), words, spacing=1))
        if not server.tools:
            listed.addWidget(Label("This server has no tools.", Role.MUTED))
        self.add(Panel(column(scrolling(Panel(column(listed, STRETCH)), "Tools"), margins=1), "card"), 1)
        self.buttons.insertWidget(0, Button("All", lambda: self._set_all(True), kind="ghost"))
        self.buttons.insertWidget(1, Button("None", lambda: self._set_all(False), kind="ghost"))
        self.add_button("Cancel")
        self.add_button("Offer these", "offer", kind="primary")
        self.resize(600, 520)

    def chosen(self) -> list[str]:
        return [name for name, box in self._boxes.items() if box.isChecked()]

    def _set_all(self, checked: bool) -> None:
        for box in self._boxes.values():
            box.setChecked(checked)
