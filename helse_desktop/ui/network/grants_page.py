"""The Settings page of remembered hosts."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit

from helse_desktop.base.text import printable
from helse_desktop.service.core import Service
from helse_desktop.service.exports.network import Grant
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, IconLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, divided, divider, row
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import CardList, LivePage, page_heading


class GrantsPage(LivePage):
    grants_changed = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._entry = QLineEdit(placeholderText="example.org, *.example.org or example.org:8443")
        self._entry.setAccessibleName("Host to allow")
        self._entry.returnPressed.connect(self._allow_typed)
        self._adding = Panel(row(self._entry, Button("Allow for this project", self._allow_typed, icon="plus")))
        hint = 'When a run asks about a host, "Always for this project" puts it here.'
        self._list = CardList("Remembered hosts", EmptyState("globe", "No remembered hosts", hint), spacing=12)
        heading = page_heading("Remembered hosts", "Runs in a project may contact these hosts without asking.", gap=4)
        self._arrange(heading, self._adding, self.banner, self._list, grow=self._list)
        self.set_project(None)

    def set_project(self, project: Path | None) -> None:
        self._adding.setVisible(project is not None)
        super().set_project(project)

    async def _load(self) -> None:
        grants = await self._service.network.grants()
        current = str(self._project)
        groups = groupby(sorted(grants, key=lambda grant: grant.project != current), lambda grant: grant.project)
        self._list.show_cards([self._card(folder, list(its), is_current=folder == current) for folder, its in groups])

    def _card(self, folder: str, grants: Sequence[Grant], *, is_current: bool) -> Panel:
        place = ElidedLabel(folder, Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL)
        title = row(IconLabel("folder"), ElidedLabel(Path(folder).name, bold=True), place, margins=(12, 9), grow=place)
        if is_current:
            title.addWidget(Badge("This project", Tone.ACCENT))
        return Panel(column(title, divider(), *divided(map(self._line, grants)), spacing=0), "card")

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
        self.banner.hide()
        self._changed()

    async def _revoke(self, grant: Grant) -> None:
        await self._service.network.revoke([grant])
        self.banner.show_message(Tone.NEUTRAL, f"Revoked {grant.host} for {Path(grant.project).name}.")
        self.banner.add_button(
            "Undo", lambda: self._tasks.start(self._allow(Path(grant.project), [grant.host])), icon="undo"
        )
        self._changed()

    def _changed(self) -> None:
        self.refresh()
        self.grants_changed.emit()
