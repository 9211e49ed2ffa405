"""The page of one workflow: its runs with their outputs, and its script."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication

from helse_desktop.base.text import format_duration
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.runs import Plan, Run
from helse_desktop.service.exports.workspaces import Workflow
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.history.rows import full_time
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.policy_editor import PolicyEditor, names_to_pick
from helse_desktop.ui.running.preview import policy_summary
from helse_desktop.ui.running.questions import CalledOffError, ask_before_running
from helse_desktop.ui.running.run_panel import RunPanel
from helse_desktop.ui.theme.icons import status_icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets import dialogs
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row, splitter, tab_widget
from helse_desktop.ui.widgets.pages import LivePage, title_bar
from helse_desktop.ui.widgets.wording import for_window
from helse_desktop.ui.workspaces.chooser import ICON
from helse_desktop.ui.workspaces.dialogs import end_own_session
from helse_desktop.ui.workspaces.page import ask_to_delete
from helse_desktop.ui.workspaces.workflow_dialog import approve_and_save

_RUNS_SHOWN = 100


class WorkflowPage(LivePage):
    deleted = Signal(str)  # with this workspace, or with none
    workspace_requested = Signal(str)
    run_requested = Signal(str)

    def __init__(self, controller: Controller, name: str) -> None:
        super().__init__(controller.service, "surface")
        self.name = name
        self.workflow: Workflow | None = None
        self.runs: Sequence[RunResult] = ()
        self._controller = controller
        self._live: Run | None = None
        self.table = Table("Runs of the workflow", ("Result", "Started", "Took", "Changes", "Outputs"), wide_column=4)
        self.table.currentItemChanged.connect(self._show_chosen)
        self.panel = RunPanel(self._service, "Run workflow")
        self.panel.nothing.show_message("terminal", "Output appears here", "Choose Run workflow.")
        self.panel.review_requested.connect(self._request_review)
        self.panel.report_requested.connect(lambda: self._tasks.start(self._copy_report()))
        self.panel.remedy_chosen.connect(lambda remedy: self._tasks.start(self._save(remedy.options, adds=True)))
        runs = splitter({self.table: 170, self.panel: 380}, vertical=True)
        self.script = Document(name)
        script = Panel(column(self._script_bar(), self.script, spacing=0, grow=self.script))
        self.tabs = tab_widget("Workflow", {"Runs": runs, "Script": script})
        self.setLayout(column(self._header(), self.banner, self.tabs, spacing=0, grow=self.tabs))
        self.setFocusProxy(self.table)

    @property
    def is_unsaved(self) -> bool:
        return self.script.edit.document().isModified()

    def _header(self) -> Panel:
        self._summary = ElidedLabel(role=Role.MUTED)
        self._run = Button("Run workflow", lambda: self._tasks.start(self._start()), kind="primary", icon="play")
        self._stop = Button(
            "Stop workflow", lambda: self._live.stop() if self._live else None, kind="danger", icon="stop"
        )
        self._stop.hide()
        files = Button("Its files", self._request_files, icon=ICON)
        delete = IconButton("trash", "Delete workflow", lambda: self._tasks.start(self._delete()))
        return title_bar(self.name, self._summary, files, self._run, self._stop, delete, grow=self._summary)

    def _script_bar(self) -> Panel:
        self._approved = ElidedLabel(role=Role.MUTED, scale=SMALL)
        options = Button("Options…", lambda: self._tasks.start(self._edit_options()), icon="settings", small=True)
        save = Button("Review and save…", lambda: self._tasks.start(self._save({})), kind="primary", small=True)
        save.setEnabled(False)
        self.script.edit.modificationChanged.connect(save.setEnabled)
        return Panel(row(self._approved, options, save, margins=(12, 6), grow=self._approved), edge="bottom")

    async def _load(self) -> None:
        workflow = await self._service.workflows.get(self.name)
        runs = await self._service.workflows.runs(self.name, _RUNS_SHOWN)
        if workflow != self.workflow and not self.is_unsaved:
            self.script.edit.set_code(workflow.code)
            self.script.set_language(workflow.language)
        self.workflow, self.script.args = workflow, workflow.args
        self._summary.setText(f"{workflow.policy.level.label}  ·  {policy_summary(workflow.policy)}")
        self._approved.setText(f"Approved {full_time(workflow.approved_at)}. An edit runs only once it is approved.")
        if runs != self.runs:
            self._show_runs(runs)

    def _show_runs(self, runs: Sequence[RunResult]) -> None:
        chosen = self.runs[position].id if (position := self.table.current_row()) and not self._live else None
        self.table.clear()
        self.runs = runs
        items = self.table.fill([_cells(run) for run in runs])
        for item, run in zip(items, runs, strict=True):
            item.setIcon(0, status_icon(run.status))
        if items:
            ids = [run.id for run in runs]
            self.table.setCurrentItem(items[ids.index(chosen) if chosen in ids else 0])

    def _show_chosen(self) -> None:
        if (run := self.table.current_of(self.runs)) is not None and self._live is None:
            shown = self.panel.result
            if shown is None or (shown.id, shown.status) != (run.id, run.status):
                self.panel.replay(run)

    async def _start(self) -> None:
        self.banner.hide()
        self._run.setEnabled(False)
        try:
            run = await self._service.workflows.start(self.name, self._controller.project, self._before)
            self._set_live(run)
            run.close_stdin()
            self.tabs.setCurrentIndex(0)
            self.panel.begin(run)
            async for events in run.follow():
                self.panel.add_events(events)
                self.panel.stdin.hide()
            self.panel.show_result(await run.wait())
            self.changed.emit()
        except CalledOffError:
            pass
        finally:
            self._set_live(None)

    async def _before(self, plan: Plan) -> None:
        await ask_before_running(self, self._service, plan)  # Only to unlock the secrets.
        if plan.notices:
            self.banner.show_message(Tone.INFO, for_window(" ".join(plan.notices)))
        if not await end_own_session(self, self._service, plan.policy.workspace or ""):
            raise CalledOffError

    def _request_review(self) -> None:
        if self.panel.result is not None:
            self.run_requested.emit(self.panel.result.id)

    def _request_files(self) -> None:
        if self.workflow is not None:
            self.workspace_requested.emit(self.workflow.workspace)

    def _set_live(self, run: Run | None) -> None:
        self._live = run
        self._run.setEnabled(run is None)
        self._run.setVisible(run is None)
        self._stop.setVisible(run is not None)

    async def _edit_options(self) -> None:
        if self.workflow is None:
            return
        settings = await self._service.settings.resolve(None, self._service.workflows.request_of(self.workflow).options)
        names = await names_to_pick(self._service)
        editor = PolicyEditor(self, settings, self.script, names)
        editor.detail.setText(f"For the workflow {self.name}. You approve these options in the next step.")
        if await dialogs.show_dialog(editor):
            await self._save(editor.changes, args=editor.args)

    async def _save(self, changes: dict[str, object], *, adds: bool = False, args: Sequence[str] | None = None) -> None:
        """None goes back to the settings. With `adds`, a list adds to the one in force."""
        if self.workflow is None:
            return
        request, code = self._service.workflows.request_of(self.workflow), self.script.edit.code()
        options = dict(request.options)
        for name, value in changes.items():
            earlier = options.pop(name, None)
            if isinstance(earlier, tuple) and isinstance(value, list) and adds:
                options[name] = (*earlier, *value)
            elif value is not None:
                options[name] = value
        request = replace(request, code=code, options=options, args=request.args if args is None else tuple(args))
        if await approve_and_save(self, self._service, self.name, request):
            self.script.edit.document().setModified(self.script.edit.code() != code)
            self.banner.show_message(Tone.SUCCESS, "Approved and saved.")
            self.changed.emit()

    async def _delete(self) -> None:
        workflow = await self._service.workflows.get(self.name)
        title = f"Delete the workflow {self.name} and its workspace {workflow.workspace}?"
        choice = await ask_to_delete(self, title, await self._service.workflows.workspace_of(workflow), may_keep=True)
        if choice == "keep":
            await self._service.workflows.delete(self.name, keep_workspace=True)
            self.deleted.emit("")
        elif choice:
            await end_own_session(self, self._service, workflow.workspace, asks=False)
            await self._service.workflows.delete(self.name, keep_bucket=choice == "here")
            self.deleted.emit(workflow.workspace)

    async def _copy_report(self) -> None:
        if self.panel.result is not None:
            QGuiApplication.clipboard().setText(await self._service.history.report_for_ai(self.panel.result.id))
            self.banner.show_message(Tone.SUCCESS, "The report is on the clipboard, with secrets redacted.")


def _cells(run: RunResult) -> tuple[str, ...]:
    took = "" if run.status is Status.RUNNING else format_duration(run.timings_ms.get("total", 0) / 1000)
    outputs = ", ".join(output.name for output in run.artifacts[:20])
    return run.status.label, full_time(run.started_at), took, f"{len(run.changes):,}", outputs
