"""Joins steps to the window: the strip, the timeline, a step's page, and the pending versions of files."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from helse_desktop.model.results import RunResult
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.steps.pending_file import PendingFile, read_pending
from helse_desktop.ui.steps.strip import StepStrip
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow
    from helse_desktop.ui.steps.page import AttemptsPage, StepPage
    from helse_desktop.ui.steps.timeline import TimelinePane


class StepViews(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._steps, self._tabs = window, window.steps, window.tabs
        self._tasks = Tasks(self)
        self._last_script: Document | None = None
        self.page: StepPage | None = None
        self.attempts: AttemptsPage | None = None
        self.strip = StepStrip(window.steps, window.controller)
        self.strip.timeline_requested.connect(lambda: window.action["steps"].trigger())
        self.strip.review_requested.connect(window.results.open_review)
        window.files.pending_requested.connect(self.open_pending)
        window.documents.added.connect(self._point_to_pending)
        window.results.noted.connect(self._steps.note)
        window.results.open_pending = self._open_traced
        self._tabs.current_changed.connect(self._tab_changed)
        self._steps.changed.connect(self._changed)

    def make_pane(self) -> TimelinePane:
        from helse_desktop.ui.steps.timeline import TimelinePane

        pane = TimelinePane(self._steps)
        pane.step_opened.connect(self.open_step)
        pane.step_opened.connect(lambda: pane.setFocus())
        pane.compare_requested.connect(self.compare)
        return pane

    def project_changed(self) -> None:
        for page in (self.page, self.attempts):
            if page is not None and page in self._tabs.pages:
                self._tabs.remove(page)
        self._steps.project_changed()

    def open_step(self, step: RunResult) -> None:
        from helse_desktop.ui.steps.page import StepPage

        if self.page is None:
            self.page = StepPage(self._steps)
            self.page.review_requested.connect(self._window.results.open_review)
            self.page.compare_requested.connect(self.compare)
            self.page.attempt_started.connect(self._return_to_script)
            self.page.changes.file_requested.connect(self._open_file)
        self.page.show_step(step)
        self._tabs.open(self.page, self._steps.timeline.name_of(step.id).capitalize(), "steps")

    def compare(self, one: RunResult, other: RunResult) -> None:
        from helse_desktop.ui.steps.page import AttemptsPage

        if self.attempts is None:
            self.attempts = AttemptsPage(self._steps)
            self.attempts.runs_requested.connect(self._window.pages.open_comparison)
            self.attempts.changes.file_requested.connect(self._open_file)
        self.attempts.show_steps(one, other)
        self._tabs.open(self.attempts, "Compare steps", "compare")

    def open_pending(self, name: str) -> None:
        """A file that the steps have deleted is shown in the review."""
        if self._steps.timeline.files.get(name):
            is_viewed = self._window.documents.viewed.takes(name)
            self._tasks.start(self._view_pending(name) if is_viewed else self.show_pending(name), key="open")
        elif self._steps.current is not None:
            self._window.results.open_review(self._steps.current.id)

    async def _view_pending(self, name: str) -> None:
        service, step = self._steps.service, self._steps.current
        if step is not None and step.project is not None:
            for item in (await service.reviews.review(step.id, [name])).items:
                if item.change.path == name:
                    self._window.documents.viewed.open(Path(step.project, name), service.outputs.of_change(item.change))

    async def show_pending(self, name: str) -> Document:
        project = self._window.controller.project
        assert project is not None
        data, source = await read_pending(self._steps, project, name)
        if (
            document := next((d for d in self._pending_files() if (d.project, d.name) == (project, name)), None)
        ) is None:
            document = PendingFile(self._steps, project, name, data, source)
            document.own_save = document.save_as_step
            document.original_requested.connect(self._open_file)
            self._window.documents.add(document)
        self._tabs.select(document)
        return document

    async def _open_traced(self, untrusted_path: str) -> Document | None:
        """The pending version of a file that a traceback names, since its lines are those that ran."""
        path, project = untrusted_path.replace("\\", "/"), self._window.controller.project
        names = (path.removeprefix(prefix) for prefix in (f"{project and project.as_posix()}/", "/project/", "./"))
        name = next((name for name in names if self._steps.timeline.files.get(name)), None)
        return await self.show_pending(name) if name else None

    def _pending_files(self) -> list[PendingFile]:
        return [document for document in self._tabs.documents if isinstance(document, PendingFile)]

    def _open_file(self, path: Path) -> None:
        self._tasks.start(self._window.documents.show(path))

    def _tab_changed(self) -> None:
        self._last_script = self._window.documents.current or self._last_script

    def _return_to_script(self) -> None:
        if self._last_script in self._tabs.documents:
            self._tabs.select(self._last_script)

    def _changed(self) -> None:
        window, timeline = self._window, self._steps.timeline
        changes = timeline.current.changes if timeline.current else ()
        window.files.show_pending(timeline.files, {each.old_path: each.path for each in changes if each.old_path})
        window.documents.viewed.note_pending(self._steps.current.id if timeline.files and self._steps.current else None)
        window.results.follow(timeline.by_id.values())
        window.show_state()
        for document in self._tabs.documents:
            self._point_to_pending(document)
        self._tasks.start(self._follow_files(), key="files")

    async def _follow_files(self) -> None:
        """A pending version closes once there is none, unless that would lose text or end a run."""
        controller = self._window.controller
        for document in self._pending_files():
            if document not in self._tabs.pages:
                continue
            if document.project == controller.project and self._steps.timeline.files.get(document.name):
                await document.follow()
            elif document.is_unsaved or controller.is_busy(document):
                document.banner.show_message(Tone.WARNING, "This version of the file is no longer pending.")
            else:
                self._window.documents.discard(document)

    def _point_to_pending(self, document: Document) -> None:
        project, path = self._window.controller.project, document.path
        name = path.relative_to(project).as_posix() if project and path and path.is_relative_to(project) else ""
        if (exists := self._steps.timeline.files.get(name)) is None:
            document.pending.hide()
            return
        words = f"This is your file. The pending changes {'have another version' if exists else 'delete it'}."
        document.pending.show_message(Tone.NEUTRAL, words, icon="steps")
        if exists:
            document.pending.add_button("Show the pending version", partial(self.open_pending, name))
