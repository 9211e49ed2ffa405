"""The main window. It arranges the panels and passes the controller's state on to them."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow

from helse_desktop.base.text import printable
from helse_desktop.model.results import Remedy, RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Plan, Run
from helse_desktop.ui.cells.continuing import Continuing
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.editor.tabs import Tabs
from helse_desktop.ui.network.question import HostQuestion
from helse_desktop.ui.packages.strip import PackagesStrip
from helse_desktop.ui.running.command_bar import CommandBar
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.level_selector import level_in_force
from helse_desktop.ui.running.preflight import Preflight
from helse_desktop.ui.running.questions import ask_before_running
from helse_desktop.ui.shell.actions import build_actions, keys_of
from helse_desktop.ui.shell.activity import Activity
from helse_desktop.ui.shell.agents import Agents
from helse_desktop.ui.shell.commands import Commands
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.shell.file_menu import FileMenu
from helse_desktop.ui.shell.files_tree import FilesTree
from helse_desktop.ui.shell.help import Help
from helse_desktop.ui.shell.pages import Pages
from helse_desktop.ui.shell.pasting import Pasting
from helse_desktop.ui.shell.projects import Projects
from helse_desktop.ui.shell.results import Results
from helse_desktop.ui.shell.room import Room
from helse_desktop.ui.shell.sidebar import Sidebar
from helse_desktop.ui.shell.status_bar import StatusBar, project_state
from helse_desktop.ui.shell.steps import StepViews
from helse_desktop.ui.shell.tab_menu import TabMenu
from helse_desktop.ui.shell.terminals import Terminals
from helse_desktop.ui.shell.top_bar import TopBar
from helse_desktop.ui.steps.state import Steps
from helse_desktop.ui.widgets.deferred import Deferred
from helse_desktop.ui.widgets.layout import Panel, column, row, splitter
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tab_order import move_focus
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window
from helse_desktop.ui.workspaces.desk import WorkspaceActions

if TYPE_CHECKING:
    from helse_desktop.ui.history.run_list import RunList


class MainWindow(QMainWindow):
    def __init__(self, service: Service) -> None:
        super().__init__()
        self.service = service
        self.closed = asyncio.Event()
        self._offered_for: Plan | None = None
        self.banner = Banner(closable=True)
        self.tasks = Tasks(self, self.banner.show_error)
        self.controller = Controller(service, self, lambda plan: ask_before_running(self, service, plan))
        self.steps = Steps(self.controller)
        self.tabs = Tabs()
        self.documents = Documents(self.tabs, self.controller.is_busy, service)
        self.pasting = Pasting(self.controller, self.documents)
        Continuing(self.controller, self.documents)
        self.pages = Pages(self.controller, self.documents)
        self.projects = Projects(service, self.documents)
        self.results = Results(self.controller, self.documents)
        self.preflight = Preflight(self.controller, keys_of("approve"))
        self.command_bar = CommandBar(self.controller, self.documents, keys_of("command"))
        self.question = HostQuestion()
        Activity(self.controller, self.tabs, self.question)
        self.agents = Agents(self)
        self.packages = PackagesStrip(service)
        self.files, self._runs = FilesTree(), Deferred(self._make_run_list)
        self.workspaces = WorkspaceActions(self.controller, self.documents)
        self.step_views = StepViews(self)
        self.status = StatusBar()
        self.room = Room(self)  # before the terminals, which measure the room that it gives them
        self.terminals = Terminals(self)
        self.help, self.tab_menu = Help(self), TabMenu(self)
        FileMenu(self)
        self.commands = Commands(self)
        self.action = build_actions(self, self.commands.handlers())
        self.top = TopBar(self.action, self.workspaces.chooser)
        panes = {
            "files": self.files,
            "steps": Deferred(self.step_views.make_pane),
            "runs": self._runs,
            "workspaces": Deferred(self.workspaces.make_pane),
        }
        self.sidebar = Sidebar(panes, self.action)
        self._arrange()
        self._connect_editing()
        self._connect_running()
        self.setAcceptDrops(True)
        self.setWindowTitle("Helse Desktop")
        self.show_state()

    @property
    def runs(self) -> RunList:
        return self._runs.get()

    def show_state(self) -> None:
        controller, document = self.controller, self.controller.document
        preview, plan = controller.preview, controller.preview.plan
        self.commands.enable()
        self.room.arrange()
        self.top.show_state(controller)
        if plan is not self._offered_for:
            self._offered_for = plan
            self.packages.show_plan(plan)
        level = level_in_force(preview.policy.level, controller.probes)
        policy = controller.live_run.plan.policy if controller.live_run else replace(preview.policy, level=level)
        state = project_state(policy, self.results.latest, self.steps.current) if controller.project else ""
        state = f"workspace {preview.policy.workspace}" if preview.policy.workspace else state
        image = plan.image.name if plan and plan.image else ""  # Only a plan knows it.
        self.status.show_level(replace(preview.policy, image=image), level, state)
        if document is not None and (preview.audit or controller.is_current):
            language = preview.audit.language if preview.audit else preview.settings.language
            document.set_language(language)
            if not self.room.has_run(document):  # Afterwards, "Writes a.csv" would turn into "Overwrites a.csv".
                self.documents.name(document, preview.audit.findings if preview.audit else ())
            document.edit.set_findings(preview.audit.findings if preview.audit else ())
            self.status.show_language(
                language, chosen="language" in document.options, sure=not plan or plan.script.sure
            )

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()  # Whoever owns the window still has tasks to end, and then hides it.
        self.closed.set()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        return move_focus(self, forwards=forwards)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow() and not self.closed.is_set():
            self.tasks.start(self.documents.reload_changed(), key="reload")
            if self.results.review is not None:
                self.results.review.refresh()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() or event.mimeData().hasText():
            event.setDropAction(Qt.DropAction.CopyAction)  # After a move, the source would delete its file.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if paths := [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]:
            self.tasks.start(self.projects.open_paths(paths))
        elif event.mimeData().hasText():
            self.pasting.paste_as_new(event.mimeData().text())

    def _arrange(self) -> None:
        upper = self.upper = Panel(column(self.tabs, self.packages, spacing=0, grow=self.tabs))
        self.rows = splitter({upper: 360, self.results: 270}, grow=upper, vertical=True)
        self.rows.splitterMoved.connect(self.room.note_drag)
        self.tabs.corner.addWidget(self.room.audit_button)
        strips = self.banner, self.step_views.strip, self.agents, self.question
        middle = Panel(column(*strips, self.rows, self.command_bar, spacing=0, grow=self.rows))
        self.columns = splitter({self.sidebar: 230, middle: 700, self.preflight: 310}, grow=middle)
        body = row(self.sidebar.rail, self.columns, spacing=0, grow=self.columns)
        self.setCentralWidget(Panel(column(self.top, body, self.status, spacing=0, grow=body)))

    def _connect_editing(self) -> None:
        self.tabs.current_changed.connect(self._tab_changed)
        self.tabs.new_requested.connect(self.action["new"].trigger)
        self.tabs.close_requested.connect(self.commands.close_page)
        self.documents.added.connect(self._watch_cursor)
        self.documents.edited.connect(self._edited)
        self.projects.changed.connect(self._project_changed)
        self.top.project_requested.connect(lambda path: self.tasks.start(self.projects.open(path)))
        self.files.project_requested.connect(self.action["open_project"].trigger)
        self.files.file_requested.connect(lambda path: self.tasks.start(self.documents.show(path)))
        self.pasting.said.connect(self.status.say)

    def _connect_running(self) -> None:
        controller, audit = self.controller, self.preflight.audit
        controller.changed.connect(self.show_state)
        controller.run_started.connect(self._run_started)
        self.tabs.removed.connect(controller.close_tab)
        controller.declined.connect(lambda why: self.status.say(for_window(why)))
        self.results.changed.connect(self.show_state)
        self.workspaces.run_requested.connect(self.results.open_review)
        self.results.enlarge_requested.connect(self.room.toggle_results)
        self.results.said.connect(self.status.say)
        self.top.levels.chosen.connect(lambda level: controller.set_options({"level": level}))
        self.status.language_chosen.connect(lambda language: controller.set_options({"language": language}))
        audit.line_requested.connect(self._go_to_line)
        self.preflight.key_requested.connect(self.pages.open_e2b)
        self.pages.run_opened.connect(self.results.open_past)
        self.preflight.location_requested.connect(lambda path, line: self.tasks.start(self.documents.open(path, line)))
        audit.host_requested.connect(lambda host: controller.add_options({"allow_host": [host]}))
        audit.package_requested.connect(lambda package: controller.add_options({"with": [package]}))
        audit.remedy_chosen.connect(lambda remedy: self.tasks.start(self._take(remedy, then_run=False)))
        self.results.remedy_chosen.connect(lambda remedy: self.tasks.start(self._take(remedy, then_run=True)))
        audit.secret_requested.connect(lambda name: self.tasks.start(self.commands.grant_secret(name)))
        self.packages.packages_requested.connect(lambda packages: controller.add_options({"with": packages}))
        self.packages.checked.connect(audit.needs.set_installed)
        self.packages.requirements_requested.connect(controller.use_requirements)
        self.packages.science_requested.connect(self.pages.install_science)

    def _make_run_list(self) -> RunList:
        from helse_desktop.ui.history.run_list import RunList

        runs = RunList(self.service)
        runs.set_project(self.controller.project)
        runs.run_opened.connect(self._open_past)
        runs.rerun_requested.connect(self.results.run_again)
        runs.compare_requested.connect(self.pages.open_comparison)
        runs.run_deleted.connect(self.results.forget)
        if self.controller.run is not None:
            runs.select(self.controller.run.id)
        return runs

    def _tab_changed(self) -> None:
        document = self.documents.current
        self.controller.set_tab(self.tabs.current)
        self.status.show_document(document)
        self.show_state()

    def _go_to_line(self, line: int) -> None:
        if self.documents.current is not None:
            self.documents.current.edit.go_to_line(line)

    def _watch_cursor(self, document: Document) -> None:
        document.edit.cursorPositionChanged.connect(self._show_position, Qt.ConnectionType.QueuedConnection)

    def _show_position(self) -> None:
        self.status.show_document(self.documents.current)

    def _edited(self, document: Document) -> None:
        if document is self.controller.document:
            self.controller.refresh_after_typing()

    async def _take(self, remedy: Remedy, *, then_run: bool) -> None:
        options, document = dict(remedy.options), self.controller.document
        if folder := options.pop("project", None):
            if document is not None and document.past_run is not None:
                document.past_run = replace(document.past_run, project=folder)
            else:
                await self.projects.open(Path(folder))
        self.controller.add_options(options)
        if then_run:
            self.controller.start()

    def _project_changed(self) -> None:
        project = self.projects.current
        self.top.show_projects(project, self.projects.recent)
        if project == self.controller.project:
            return
        self.setWindowTitle(f"{printable(project.name)} - Helse Desktop" if project else "Helse Desktop")
        self.banner.hide()
        for part in (self.controller, self.documents, self.files, self.pages):
            part.set_project(project)
        if self._runs.made:
            self.runs.set_project(project)
        self.results.project_changed()
        self.step_views.project_changed()
        self.command_bar.project_changed()

    def _open_past(self, result: RunResult) -> None:
        had_focus = self.focusWidget()
        if result.code:
            self.results.open_past(result)
        else:  # An agent's edit of a file.
            self.results.open_review(result.id)
        if had_focus is not None and self.runs.isAncestorOf(had_focus):
            had_focus.setFocus()

    def _run_started(self, run: Run) -> None:
        self.banner.hide()
        if self._runs.made:
            self.runs.select(run.id)
