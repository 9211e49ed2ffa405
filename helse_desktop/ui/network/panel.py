"""The Network tab: each attempt of a run to leave its box, live or from history."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedLayout, QTreeView, QWidget

from helse_desktop.base.text import count, format_size
from helse_desktop.model.events import Connection, Event
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.network import entry_to_allow
from helse_desktop.ui.network.connections import HOST, RECEIVED, SENT, VERDICT, ConnectionsModel, HostDelegate
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.tasks import Tasks

_WIDTHS_IN_DIGITS = {VERDICT: 13, HOST: 30, SENT: 11, RECEIVED: 11}


class NetworkPanel(QWidget):
    count_changed = Signal(int)
    grants_changed = Signal()
    host_requested = Signal(str)  # for a run without a project, where nothing can be remembered

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._project: Path | None = None
        self._caveat = ""
        self._model = ConnectionsModel(self)
        self.table = self._make_table()
        self._empty = EmptyState("globe", "")
        self._banner = Banner(closable=True)
        self._tasks = Tasks(self, self._banner.show_error)
        self._summary = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._allow = Button("Allow this host", self._allow_chosen, icon="unlock", small=True)
        footer = Panel(row(self._summary, self._allow, margins=(12, 5), grow=self._summary), edge="top")
        self._list = Panel(column(self._banner, self.table, footer, spacing=0, grow=self.table))
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self._empty)
        self._pages.addWidget(self._list)
        self.clear()

    def clear(self) -> None:
        self._reset(None, "")
        self._empty.show_message("globe", "No run yet", "Each host that a run tries to contact is listed here.")

    def begin(self, project: Path | None, policy: Policy) -> None:
        """Start an empty list for a run that `add_events` will follow."""
        self._reset(project, _caveat(policy))
        if self._caveat:
            self._empty.show_message("warning", "Connections are not listed", self._caveat, role=Role.WARNING)
        else:
            self._empty.show_message("globe", "No connections", "This run has not tried to contact any host.")

    def add_events(self, events: Iterable[Event]) -> None:
        """Takes any batch of a run's events."""
        if connections := [event for event in events if isinstance(event, Connection)]:
            self._add(connections)

    def show_run(self, result: RunResult) -> None:
        self.begin(Path(result.project) if result.project else None, result.policy)
        self.add_events(result.connections)

    def _make_table(self) -> QTreeView:
        table = QTreeView()
        table.setAccessibleName("Connections")
        table.setModel(self._model)
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setAllColumnsShowFocus(True)
        table.setItemDelegateForColumn(HOST, HostDelegate(table))
        table.header().setSectionsMovable(False)
        for section, digits in _WIDTHS_IN_DIGITS.items():
            table.setColumnWidth(section, digits * table.fontMetrics().horizontalAdvance("0"))
        table.selectionModel().selectionChanged.connect(self._offer)
        return table

    def _reset(self, project: Path | None, caveat: str) -> None:
        self._project, self._caveat = project, caveat
        self._model.clear()
        self._banner.hide()
        self._pages.setCurrentWidget(self._empty)
        self.count_changed.emit(0)

    def _add(self, connections: Sequence[Connection]) -> None:
        first_new = len(self._model.connections)
        self._model.update(connections)
        listed = self._model.connections
        if not self.table.selectionModel().hasSelection():
            blocked = (number for number in range(first_new, len(listed)) if entry_to_allow(listed[number]))
            if (first_blocked := next(blocked, None)) is not None:
                self.table.setCurrentIndex(self._model.index(first_blocked, HOST))
        self._summary.setText(f"{_summary(listed)}{self._caveat and ' · '}{self._caveat}")
        self._pages.setCurrentWidget(self._list)
        self._offer()
        if len(listed) != first_new:
            self.count_changed.emit(len(listed))

    def _chosen_entry(self) -> str | None:
        rows = self.table.selectionModel().selectedRows()
        return entry_to_allow(self._model.connections[rows[0].row()]) if rows else None

    def _offer(self) -> None:
        entry = self._chosen_entry()
        self._allow.setEnabled(entry is not None)
        scope = "every run in this project" if self._project else "the next run"
        set_tooltip(self._allow, f"Let {scope} contact {entry}" if entry else "Choose a blocked host first")

    def _allow_chosen(self) -> None:
        if (entry := self._chosen_entry()) is None:
            return
        if self._project:
            self._tasks.start(self._remember(self._project, entry))
        else:
            self.host_requested.emit(entry)
            self._banner.show_message(Tone.SUCCESS, f"The next run may contact {entry}.")

    async def _remember(self, project: Path, entry: str) -> None:
        before = {grant.host for grant in await self._service.network.grants(project)}
        grants = await self._service.network.allow(project, [entry])
        self.grants_changed.emit()
        self._banner.show_message(Tone.SUCCESS, f"Runs in {project.name} may now contact {entry}.")

        async def undo() -> None:
            await self._service.network.revoke(grants)
            self._banner.hide()
            self.grants_changed.emit()

        if entry not in before:
            self._banner.add_button("Undo", lambda: self._tasks.start(undo()), icon="undo")


def _caveat(policy: Policy) -> str:
    if policy.network:
        return "This run has a direct network, which is not logged."
    if not policy.level.traits.isolates:
        return f"On {policy.level.label}, code can reach the network without the gateway."
    return ""


def _summary(connections: Sequence[Connection]) -> str:
    blocked = sum(not connection.allowed for connection in connections)
    sent = format_size(sum(connection.sent_bytes for connection in connections))
    received = format_size(sum(connection.received_bytes for connection in connections))
    parts = [count(len(connections), "connection"), *([f"{blocked:,} blocked"] if blocked else [])]
    return " · ".join([*parts, f"{sent} sent", f"{received} received"])
