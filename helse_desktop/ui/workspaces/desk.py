"""Opens the pages of workspaces and workflows, and keeps them and the sidebar in step with what is stored."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.workspaces.chooser import ICON, WorkspaceChooser

if TYPE_CHECKING:
    from helse_desktop.service.workspaces import WorkspaceService
    from helse_desktop.ui.workspaces.page import WorkspacePage
    from helse_desktop.ui.workspaces.pane import WorkspacesPane
    from helse_desktop.ui.workspaces.workflow_page import WorkflowPage

_SETTLE_MS = 150


class WorkspaceActions(QObject):
    changed = Signal()  # in this window, or by a run in any process
    run_requested = Signal(str)  # to be shown, by its id
    shell_requested = Signal(str)  # in the workspace of this name

    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__(documents)
        self._controller, self._documents, self._service = controller, documents, controller.service
        self._tabs = documents.tabs
        self._tasks = Tasks(self)
        self.pages: dict[str, WorkspacePage] = {}
        self.workflow_pages: dict[str, WorkflowPage] = {}
        self.chooser = WorkspaceChooser()
        self.chooser.opening.connect(lambda: self._tasks.start(self._offer_names(), key="names"))
        self.chooser.chosen.connect(controller.set_workspace)
        self.chooser.new_requested.connect(self.create)
        controller.changed.connect(lambda: self.chooser.show_choice(controller.workspace))
        self._watcher = QFileSystemWatcher(self)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self.changed)
        self._watcher.fileChanged.connect(lambda: self._settling.isActive() or self._settling.start())

    @property
    def has_unsaved_text(self) -> bool:
        editors = [page.files.editor for page in self.pages.values()]
        return any(each.is_unsaved for each in editors) or any(p.is_unsaved for p in self.workflow_pages.values())

    def make_pane(self) -> WorkspacesPane:
        from helse_desktop.ui.workspaces.pane import WorkspacesPane

        pane = WorkspacesPane(self._controller)
        pane.workspace_opened.connect(self.open)
        pane.workflow_opened.connect(self.open_workflow)
        pane.new_requested.connect(self.create)
        pane.new_workflow_requested.connect(self.save_as_workflow)
        pane.files_dropped.connect(lambda name, paths: self.open(name).upload(paths))
        self._follow(pane)
        return pane

    def open(self, name: str) -> WorkspacePage:
        from helse_desktop.ui.workspaces.page import WorkspacePage

        if (page := self.pages.get(name)) is None:
            page = self.pages[name] = WorkspacePage(self._controller, name)
            page.changed.connect(self.changed)
            page.deleted.connect(partial(self._forget, name))
            page.shell_requested.connect(partial(self.shell_requested.emit, name))
            page.run_requested.connect(self.run_requested)
            page.files.editor.script_requested.connect(partial(self._open_script, name))
            self._follow(page)
        self._tabs.open(page, name, ICON)
        return page

    def open_workflow(self, name: str) -> WorkflowPage:
        from helse_desktop.ui.workspaces.workflow_page import WorkflowPage

        if (page := self.workflow_pages.get(name)) is None:
            page = self.workflow_pages[name] = WorkflowPage(self._controller, name)
            page.changed.connect(self.changed)
            page.deleted.connect(partial(self._forget, workflow=name))
            page.workspace_requested.connect(self.open)
            page.run_requested.connect(self.run_requested)
            self._follow(page)
        self._tabs.open(page, name, "bolt")
        return page

    def create(self) -> None:
        async def create() -> None:
            from helse_desktop.ui.workspaces.dialogs import ask_new_workspace

            await self._workspaces()
            if name := await ask_new_workspace(self._tabs, self._service):
                self._controller.set_workspace(name)
                self.open(name)
                self.changed.emit()

        self._tasks.start(create())

    def save_as_workflow(self) -> None:
        async def save() -> None:
            from helse_desktop.ui.workspaces.workflow_dialog import ask_new_workflow

            if name := await ask_new_workflow(self._tabs, self._controller):
                self.open_workflow(name)
                self.changed.emit()

        self._tasks.start(save())

    def _follow(self, view: WorkspacesPane | WorkspacePage | WorkflowPage) -> None:
        async def watch_history() -> None:
            self._watcher.addPath(str(await self._service.history.change_marker()))

        self.changed.connect(view.refresh)
        if not self._watcher.files():
            self._tasks.start(watch_history(), key="watch")

    def _open_script(self, workspace: str, name: str, code: str) -> None:
        self._controller.set_workspace(workspace)
        self._documents.new(code, name)

    def _forget(self, workspace: str, *, workflow: str = "") -> None:
        for page in (self.pages.pop(workspace, None), self.workflow_pages.pop(workflow, None)):
            if page is not None:
                self.changed.disconnect(page.refresh)
                if page in self._tabs.pages:
                    self._tabs.remove(page)
                page.deleteLater()
        if self._controller.workspace == workspace:
            self._controller.set_workspace(None)
        self.changed.emit()

    async def _offer_names(self) -> None:
        self.chooser.offer(await (await self._workspaces()).names())

    async def _workspaces(self) -> WorkspaceService:
        return await asyncio.to_thread(lambda: self._service.workspaces)  # Its modules are slow to import.
