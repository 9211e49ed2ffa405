"""The sidebar's pane: the workspaces, the workflows, and the sessions that are live."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from helse_desktop.base.text import format_size
from helse_desktop.service.exports.workspaces import LOCAL, WorkspaceInfo
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.sessions.session_list import SessionList
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.workspaces.chooser import ICON
from helse_desktop.ui.workspaces.dropping import accept_files


class _Names(Table):
    """A name and a note in each row, or some words when there are none."""

    opened = Signal(str)

    def __init__(self, name: str, when_empty: str) -> None:
        super().__init__(name, ("Name", ""))
        self.setHeaderHidden(True)
        self.setViewportMargins(6, 0, 6, 0)
        self.header().setMinimumSectionSize(0)
        self.hint = Label(when_empty, Role.MUTED, wrap=True, scale=SMALL)
        self.hint.setContentsMargins(12, 0, 12, 4)
        self.hint.hide()
        for signal in (self.itemClicked, self.itemActivated):
            signal.connect(lambda item: self.opened.emit(item.text(0)))

    def show_rows(self, rows: Sequence[tuple[str, str]]) -> list[QTreeWidgetItem]:
        current = item.text(0) if (item := self.currentItem()) else ""
        items = self.fill(rows)
        for item in items:
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            if item.text(0) == current:
                self.setCurrentItem(item)
        self.setMaximumHeight(len(items) * self.sizeHintForRow(0) + 6 if items else 0)
        self.hint.setVisible(not items)
        return items


class WorkspacesPane(QWidget):
    workspace_opened = Signal(str)
    workflow_opened = Signal(str)
    new_requested = Signal()
    new_workflow_requested = Signal()
    files_dropped = Signal(str, object)  # a workspace, and a list of paths

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._service = controller.service
        self._tasks = Tasks(self)
        self.workspaces = _Names("Workspaces", "A workspace keeps its files from one run to the next, at any level.")
        self.workflows = _Names(
            "Workflows", "A workflow is a script that you approve once, and then run without being asked."
        )
        self.workspaces.opened.connect(self.workspace_opened)
        self.workflows.opened.connect(self.workflow_opened)
        accept_files(self.workspaces.viewport(), self._dropped)
        new = Button("New workspace…", self.new_requested.emit, kind="link", icon="plus")
        save = Button("Save script as workflow…", self.new_workflow_requested.emit, kind="link", icon="plus")
        self.sessions = SessionList(self._service)
        sections = column(
            self.workspaces,
            self.workspaces.hint,
            row(new, STRETCH, margins=(8, 2)),
            Panel(row(SectionLabel("Workflows"), margins=(12, 14, 12, 7))),
            self.workflows,
            self.workflows.hint,
            row(save, STRETCH, margins=(8, 2)),
            self.sessions,
            STRETCH,
            spacing=0,
        )
        sections.setStretchFactor(self.workspaces, 100)
        sections.setStretchFactor(self.workflows, 100)
        self.setLayout(sections)
        self.setFocusProxy(self.workspaces)

    def refresh(self) -> None:
        if self.isVisible():
            self._tasks.start(self._load(), key="load")

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    async def _load(self) -> None:
        workspaces, workflows = await self._service.workspaces.list(), await self._service.workflows.list()
        items = self.workspaces.show_rows([(each.name, format_size(each.size_bytes)) for each in workspaces])
        for item, each in zip(items, workspaces, strict=True):
            item.setIcon(0, icon(*_mark_of(each)))
            item.setToolTip(0, plain_tooltip(f"{each.name}\n{each.size}\n{each.standing}"))
        for item in self.workflows.show_rows([(each.name, each.policy.level.label) for each in workflows]):
            item.setIcon(0, icon("bolt"))

    def _dropped(self, paths: list[Path], place: QPoint) -> None:
        if item := self.workspaces.itemAt(place):
            self.files_dropped.emit(item.text(0), paths)


def _mark_of(info: WorkspaceInfo) -> tuple[str, Role]:
    if info.problem or info.not_uploaded:
        return "warning", Role.WARNING
    return (ICON if info.storage == LOCAL else "cloud"), Role.MUTED
