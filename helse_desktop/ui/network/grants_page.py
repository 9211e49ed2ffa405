"""The Settings page of remembered hosts."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.network import Grant
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, Heading, IconLabel, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, divider, row, scrolling
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks


class GrantsPage(QWidget):
    """Reads the grants whenever it is shown, since a run or the command line may have changed them."""

    grants_changed = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._project: Path | None = None
        self._banner = Banner(rounded=True, closable=True)
        self._tasks = Tasks(self, on_error=self._show_error)
        self._entry = QLineEdit()
        self._entry.setAccessibleName("Host to allow")
        self._entry.setPlaceholderText("example.org, *.example.org or example.org:8443")
        self._entry.returnPressed.connect(self._allow_typed)
        self._adding = Panel(row(self._entry, Button("Allow for this project", self._allow_typed, icon="plus")))
        self._cards = column(spacing=12)
        self._list = scrolling(Panel(column(self._cards, STRETCH)), "Remembered hosts")
        self._empty = EmptyState(
            "globe", "No remembered hosts", 'When a run asks about a host, "Always for this project" puts it here.'
        )
        about = Label("Runs in a project may contact these hosts without asking.", Role.MUTED, wrap=True)
        body = column(self._list, self._empty)
        heading = column(Heading("Remembered hosts"), about, spacing=4)
        self.setLayout(column(heading, self._adding, self._banner, body, spacing=12, margins=20, grow=body))
        self._list.hide()
        self.set_project(None)

    def set_project(self, project: Path | None) -> None:
        self._project = project
        self._adding.setVisible(project is not None)
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        self._tasks.start(self._load(), key="load")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    async def _load(self) -> None:
        grants = await self._service.network.grants()
        current = str(self._project)
        clear_layout(self._cards)
        ordered = sorted(grants, key=lambda grant: grant.project != current)
        for folder, its_grants in groupby(ordered, lambda grant: grant.project):
            self._cards.addWidget(self._card(folder, list(its_grants), is_current=folder == current))
        self._list.setVisible(bool(grants))
        self._empty.setVisible(not grants)

    def _card(self, folder: str, grants: Sequence[Grant], *, is_current: bool) -> Panel:
        place = ElidedLabel(folder, Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL)
        title = row(IconLabel("folder"), ElidedLabel(Path(folder).name, bold=True), place, margins=(12, 9), grow=place)
        if is_current:
            title.addWidget(Badge("This project", Tone.ACCENT))
        lines = column(title, spacing=0)
        for grant in grants:
            lines.addWidget(divider())
            lines.addWidget(self._line(grant))
        return Panel(lines, "card")

    def _line(self, grant: Grant) -> Panel:
        host = ElidedLabel(grant.host, mode=Qt.TextElideMode.ElideLeft, mono=True)
        day = datetime.fromisoformat(grant.granted_at).astimezone()
        since = Label(f"since {day.day} {day:%b %Y}", Role.MUTED, scale=SMALL)
        revoke = Button("Revoke", lambda: self._tasks.start(self._revoke(grant)), small=True)
        revoke.setAccessibleName(printable(f"Revoke {grant.host} for {Path(grant.project).name}"))
        return Panel(row(host, since, revoke, spacing=12, margins=(12, 6), grow=host))

    def _allow_typed(self) -> None:
        if self._project and (hosts := self._entry.text().replace(",", " ").split()):
            self._tasks.start(self._allow(self._project, hosts, typed=True))

    async def _allow(self, project: Path, hosts: Sequence[str], *, typed: bool = False) -> None:
        await self._service.network.allow(project, hosts)
        if typed:
            self._entry.clear()
        self._banner.hide()
        self._changed()

    async def _revoke(self, grant: Grant) -> None:
        await self._service.network.revoke([grant])
        self._banner.show_message(Tone.NEUTRAL, f"Revoked {grant.host} for {Path(grant.project).name}.")
        self._banner.add_button(
            "Undo", lambda: self._tasks.start(self._allow(Path(grant.project), [grant.host])), icon="undo"
        )
        self._changed()

    def _changed(self) -> None:
        self.refresh()
        self.grants_changed.emit()

    def _show_error(self, error: HelseError) -> None:
        self._banner.show_error(error)
