"""The results below the editor: a panel for each tab, and what can be done with its run next."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QStackedWidget, QWidget

from helse_desktop.base.disk import replacing
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.events import Output
from helse_desktop.model.kept_packages import can_keep_packages
from helse_desktop.model.results import Remedy, RunResult
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.run_panel import RunPanel
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.shell.actions import keys_of
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.dialogs import pick_save_path
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.ui.network.panel import NetworkPanel
    from helse_desktop.ui.review.panel import ReviewPanel


def find_in_project(project: Path, untrusted_path: str) -> Path | None:
    """The project's file that a box knew by this path. By another name, the longest tail that exists wins.

    None leads outside.
    """
    parts = [part for part in PurePosixPath(untrusted_path.replace("\\", "/")).parts if part != "/"]
    is_by_real_path = tuple(parts[: len(project.parts) - 1]) == project.parts[1:]
    for start in [len(project.parts) - 1] if is_by_real_path else range(len(parts)):
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            candidate = project.joinpath(*parts[start:]).resolve()
            if candidate.is_relative_to(project) and candidate.is_file():
                return candidate
    return None


class Results(QStackedWidget):
    """The tabs that have never run share one empty panel, which the next of them to run takes for its own."""

    changed = Signal()
    noted = Signal(object)  # the RunResult of a run that has ended, or been applied, undone or discarded
    said = Signal(str)
    enlarge_requested = Signal()
    remedy_chosen = Signal(object)  # a Remedy, for the script that is now in front

    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__()
        self._controller, self._documents, self._service = controller, documents, controller.service
        self._tabs = documents.tabs
        self._tasks = Tasks(self)
        self._panels: dict[QWidget, RunPanel] = {}
        self._borrowed: dict[QWidget, RunPanel] = {}  # by the files that were opened from a panel, until they run
        self._all: list[RunPanel] = []
        self._review_page: ReviewPanel | None = None
        self.latest: RunResult | None = None  # the project's run that was last ended, applied or undone
        self.open_pending: Callable[[str], Awaitable[Document | None]] | None = None  # by a path in a traceback
        self._spare: RunPanel | None = self._add_panel()
        self._service.on_notice = self._notice
        controller.runner_added.connect(self._follow)
        controller.run_ended.connect(self._note)
        self._tabs.current_changed.connect(self._choose_panel)
        self._tabs.removed.connect(self._release)

    @property
    def panel(self) -> RunPanel:
        """The one in front: inside a page, or else below the editor."""
        front = self._tabs.current
        panel = next((each for each in self._all if front and front.isAncestorOf(each)), None) or self.currentWidget()
        assert isinstance(panel, RunPanel)
        return panel

    @property
    def review(self) -> ReviewPanel | None:
        """The review that a person can see. A key never applies changes that are not on screen."""
        reviews = self._review_page, self.panel.review_if_made
        return next((panel for panel in reviews if panel and panel.isVisible()), None)

    def panel_for(self, document: Document) -> RunPanel:
        if document not in self._panels:
            self._panels[document], self._spare = self._spare or self._add_panel(), None
            self._choose_panel()
        return self._panels[document]

    def project_changed(self) -> None:
        self.latest = None
        if self._review_page in self._tabs.pages:
            self._tabs.remove(self._review_page)
        for tab, panel in self._panels.items():
            if not self._controller.is_busy(tab) and not (isinstance(tab, Document) and tab.past_run):
                panel.clear()
            self._name_project(panel)

    def follow(self, steps: Iterable[RunResult]) -> None:
        """A later step, a rewind or another Helse may have changed what can be done with a run."""
        for step in steps:
            for panel in self._panels_of(step.id):
                if panel.result is not None and panel.result.review is not step.review:
                    panel.show_result(step)
            if self.latest is not None and self.latest.id == step.id:
                self.latest = step
            if (
                (review := self.review)
                and review.review
                and review.run_id == step.id
                and review.review.state is not step.review
            ):
                review.refresh()

    def open_past(self, result: RunResult) -> None:
        for tab, runner in self._controller.runners.items():
            if runner.live_run and runner.live_run.id == result.id:
                self._tabs.select(tab)
                return
        document = self._documents.open_past(result)
        self.panel_for(document).replay(result)
        started = datetime.fromisoformat(result.started_at).astimezone().strftime("%d %b %Y, %H:%M").lstrip("0")
        what = "This command" if result.is_command else result.name if result.path else "This code"
        words = f"{what} ran at the {result.level.label} level on {started}. You cannot edit it here."
        document.banner.show_message(Tone.NEUTRAL, words, icon="history")
        document.banner.add_button("Edit a copy", lambda: self._edit_copy(result), icon="edit")

    def run_again(self, result: RunResult, level: str = "") -> None:
        self.open_past(result)
        if level:
            self._controller.set_options({"level": level})
        self._controller.start()

    def open_review(self, run_id: str | None = None) -> None:
        from helse_desktop.ui.review.panel import ReviewPanel

        if (run_id := run_id or (self.panel.result.id if self.panel.result else None)) is None:
            return
        self._review_page = self._review_page or self._watch_review(ReviewPanel(self._service))
        self._review_page.show_run(run_id)
        self._tabs.open(self._review_page, "Review", "diff")
        self._tasks.start(self._name_review(self._review_page, run_id), key="name")

    async def _name_review(self, page: QWidget, run_id: str) -> None:
        with contextlib.suppress(HelseError):  # The review says what is wrong.
            run = await self._service.history.get(run_id)
            place = (
                f" in {Path(run.project).name}" if run.project and Path(run.project) != self._controller.project else ""
            )
            if page in self._tabs.pages:
                title = f"Review{place}: {title_of(run)}"
                self._tabs.label(page, title, "diff", tooltip=f"{title}\nRun {run_id}")

    def forget(self, run_id: str) -> None:
        """That run has been deleted."""
        for document in self._tabs.documents:
            if document.past_run and document.past_run.id == run_id and not self._controller.is_busy(document):
                self._documents.discard(document)
        if (review := self._review_page) is not None and review.run_id == run_id and review in self._tabs.pages:
            self._tabs.remove(review)
        for panel in self._panels_of(run_id):
            panel.clear()
        if self.latest is not None and self.latest.id == run_id:
            self.latest = None
        self.changed.emit()

    async def copy_report(self) -> None:
        if self.panel.result is not None:
            QGuiApplication.clipboard().setText(await self._service.history.report_for_ai(self.panel.result.id))
            self.said.emit("The report is on the clipboard, with secrets redacted.")

    async def save_output(self) -> None:
        panel = self.panel
        path = await pick_save_path(self, "Save output", (self._controller.project or Path.home()) / "output.txt")
        if path is None:
            return
        try:
            with contextlib.ExitStack() as draft:
                file = await uncancellable(asyncio.to_thread(draft.enter_context, replacing(path.resolve())))
                async for events in panel.all_events():
                    chunks = [event.untrusted_data for event in events if isinstance(event, Output)]
                    await uncancellable(asyncio.to_thread(file.writelines, chunks))
                await uncancellable(asyncio.to_thread(draft.close))
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
        self.said.emit(f"The output is in {path.name}.")

    def new_panel(self) -> RunPanel:
        """Also for a page that shows a run itself. Such a page calls `drop_panel` when it closes."""
        panel = RunPanel(self._service, keys_of("run"))
        self._all.append(panel)
        panel.review_made.connect(self._watch_review)
        panel.network_made.connect(self._watch_network)
        panel.review_requested.connect(lambda: self.open_review(panel.result.id if panel.result else None))
        panel.report_requested.connect(lambda: self._tasks.start(self.copy_report()))
        panel.save_requested.connect(lambda: self._tasks.start(self.save_output()))
        panel.tabs.currentChanged.connect(self.changed)
        panel.line_requested.connect(lambda path, line: self._tasks.start(self._go_to(panel, path, line)))
        panel.result_shown.connect(lambda: self._name_project(panel))
        panel.result_shown.connect(lambda: self._offer_to_keep_packages(panel))
        return panel

    def _offer_to_keep_packages(self, panel: RunPanel) -> None:
        async def keep(result: RunResult) -> None:
            from helse_desktop.ui.images.keeping import keep_packages

            if place := await keep_packages(panel, self._service, result):
                await self._documents.reload_changed()
                await self._documents.open(*place)
                self._controller.refresh()

        if (result := panel.result) and can_keep_packages(result):
            panel.ending.add_button("Keep packages…", lambda: self._tasks.start(keep(result)), icon="layers")

    def drop_panel(self, panel: RunPanel) -> None:
        self._all.remove(panel)
        panel.deleteLater()

    def _add_panel(self) -> RunPanel:
        self.addWidget(panel := self.new_panel())
        panel.remedy_chosen.connect(self._try_remedy)
        label = f"Enlarge or shrink the results ({keys_of('enlarge')})"
        panel.header.addWidget(IconButton("fit", label, self.enlarge_requested.emit))
        panel.input_closed.connect(lambda: self._tabs.current.setFocus() if self._tabs.current else None)
        return panel

    def _watch_network(self, network: NetworkPanel) -> None:
        network.grants_changed.connect(self._controller.refresh)
        network.host_requested.connect(self._allow_host)

    def _allow_host(self, host: str) -> None:
        if (document := self._document_of(self.panel)) is not None:
            self._tabs.select(document)
        self._controller.add_options({"allow_host": [host]})

    def _watch_review(self, review: ReviewPanel) -> ReviewPanel:
        review.run_changed.connect(self._reviewed)
        review.state_changed.connect(self.changed)
        review.file_requested.connect(lambda path: self._tasks.start(self._documents.show(Path(path))))
        return review

    def _choose_panel(self) -> None:
        if (document := self._documents.current) is None:
            return
        if (panel := self._panels.get(document) or self._borrowed.get(document)) is None:
            panel = self._spare = self._spare or self._add_panel()
        self.setCurrentWidget(panel)
        self.setFocusProxy(panel)

    def _follow(self, runner: Runner) -> None:
        def show(method: Callable[[RunPanel, Any], None], news: object) -> None:
            if isinstance(runner.tab, Document):
                method(self.panel_for(runner.tab), news)

        runner.run_started.connect(partial(show, RunPanel.begin))
        runner.events_arrived.connect(partial(show, RunPanel.add_events))
        runner.run_ended.connect(partial(show, RunPanel.show_result))

    def _release(self, tab: QWidget) -> None:
        self._borrowed.pop(tab, None)
        if (panel := self._panels.pop(tab, None)) is None:
            return
        self._borrowed = {file: lent for file, lent in self._borrowed.items() if lent is not panel}
        panel.clear()
        panel.show_page("Console")
        self._spare = self._spare or panel
        self._choose_panel()
        if panel is not self._spare:
            self.removeWidget(panel)
            self.drop_panel(panel)

    def _panels_of(self, run_id: str) -> list[RunPanel]:
        return [panel for panel in self._all if panel.result is not None and panel.result.id == run_id]

    def _notice(self, words: str) -> None:
        (self.panel.console.notice if self.panel.console.isVisible() else self.said.emit)(words)

    def _name_project(self, panel: RunPanel) -> None:
        project = panel.result.project if panel.result else panel.run.plan.project if panel.run else None
        if project is None or Path(project) == self._controller.project:
            panel.elsewhere.hide()
        else:
            panel.elsewhere.show_message(Tone.WARNING, f"This run belongs to the project {project}.", icon="folder")

    def _reviewed(self, result: RunResult) -> None:
        for panel in self._panels_of(result.id):
            panel.show_result(result)
        self._note(result)
        self._controller.refresh()

    def _note(self, result: RunResult) -> None:
        if result.project == (str(self._controller.project) if self._controller.project else None):
            self.latest = result
        self._tasks.start(self._documents.reload_changed(), key="reload")
        self.noted.emit(result)
        self.changed.emit()

    def _document_of(self, panel: RunPanel) -> Document | None:
        return next((document for document in self._tabs.documents if self._panels.get(document) is panel), None)

    def _try_remedy(self, remedy: Remedy) -> None:
        panel = self.panel
        document = self._document_of(panel)
        if document is not None and panel.result is not None and self._is_in_its_project(panel.result, document):
            self._tabs.select(document)
        elif panel.result is not None:
            self.open_past(panel.result)
        self.remedy_chosen.emit(remedy)

    def _is_in_its_project(self, result: RunResult, document: Document) -> bool:
        project = self._controller.request(document).project
        return result.project is None or result.project == str(project)

    def _edit_copy(self, result: RunResult) -> None:
        document = self._documents.new(result.code)
        document.args, document.last_run, document.started_code = result.args, result, result.code
        self._controller.set_options({"with": result.policy.packages or None})

    async def _go_to(self, panel: RunPanel, untrusted_path: str, line: int) -> None:
        if panel.run is not None:
            project, name, path = panel.run.plan.project, panel.run.plan.script.name, panel.run.plan.script.path
        elif (result := panel.result) is not None:
            project, path = (Path(text) if text else None for text in (result.project, result.path))
            name = result.name
        else:
            return
        file = await asyncio.to_thread(find_in_project, project, untrusted_path) if project else None
        is_script = file == path if file else PurePosixPath(untrusted_path.replace("\\", "/")).name == name
        is_script = is_script and not (panel.run and panel.run.plan.answer)  # That tab holds the answer.
        if is_script and (document := self._document_of(panel)) is not None:
            self._tabs.select(document)
            document.edit.go_to_line(line)
            return
        is_here = project == self._controller.project
        opened = await self.open_pending(untrusted_path) if self.open_pending and is_here else None
        if (opened := opened or (await self._documents.open(file) if file else None)) is None:
            self.said.emit("That file existed only in the sandbox.")
            return
        opened.edit.go_to_line(line)
        if panel in self._panels.values():  # The traceback stays in view beside the line that it names.
            self._borrowed[opened] = panel
            self._choose_panel()
