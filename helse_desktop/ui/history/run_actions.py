"""What can be done with the selected runs, and the menu that offers it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count
from helse_desktop.model.events import Status
from helse_desktop.model.levels import AUTO_LEVELS, UNISOLATED
from helse_desktop.service.core import Service
from helse_desktop.service.exports.history import loss_of
from helse_desktop.service.exports.listing import RunFilter, RunSummary
from helse_desktop.ui.history.naming import ask_for_title
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.widgets.dialogs import confirm, pick_save_path
from helse_desktop.ui.widgets.tasks import Tasks

_LEVELS = (*AUTO_LEVELS, UNISOLATED)
_LOSSES_SHOWN = 5


class RunActions(QObject):
    opened = Signal(object)
    rerun_requested = Signal(object, str)
    compare_requested = Signal(object, object)
    deleted = Signal(str)
    changed = Signal()
    done = Signal(str)  # in words, for what has no effect that can be seen

    def __init__(self, service: Service, owner: QWidget, tasks: Tasks) -> None:
        super().__init__(owner)
        self._service = service
        self._owner = owner
        self._tasks = tasks

    def menu(self, runs: Sequence[RunSummary]) -> QMenu:
        """`runs` are newest first. The menu deletes itself when it closes."""
        menu = QMenu(self._owner)
        menu.setAccessibleName("Run actions")
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        run = runs[0]
        if len(runs) == 1:
            _add(menu, "eye", "Open", lambda: self.open(run))
            _add(menu, "play", "Run again", lambda: self.rerun(run))
            levels = menu.addMenu(icon("shield"), "Run again at")
            for level in _LEVELS:
                _add(levels, level.traits.icon, level.caption, partial(self.rerun, run, level.value))
            menu.addSeparator()
            _add(menu, "edit", "Rename…", lambda: self.rename(run), enabled=run.status is not Status.RUNNING)
            _add(menu, "compare", "Compare with the run before", lambda: self.compare(runs))
            _add(menu, "chat", "Copy report for the AI", lambda: self.copy_report(run))
            _add(menu, "download", "Export as Markdown…", lambda: self.export(run))
        else:
            _add(menu, "compare", "Compare the two", lambda: self.compare(runs), enabled=len(runs) == 2)
        menu.addSeparator()
        _add(menu, "pin", "Unpin" if all(each.pinned for each in runs) else "Pin", lambda: self.toggle_pin(runs))
        ended = all(each.status is not Status.RUNNING for each in runs)
        _add(menu, "trash", "Delete…", lambda: self.delete(runs), enabled=ended)
        return menu

    def open(self, run: RunSummary) -> None:
        async def work() -> None:
            self.opened.emit(await self._service.history.get(run.id))

        self._tasks.start(work(), key="open")

    def rerun(self, run: RunSummary, level: str = "") -> None:
        async def work() -> None:
            self.rerun_requested.emit(await self._service.history.get(run.id), level)

        self._tasks.start(work(), key="rerun")

    def compare(self, runs: Sequence[RunSummary]) -> None:
        """Two runs with each other, or one with the run before it in its project."""

        async def work() -> None:
            history, newer = self._service.history, runs[0]
            same_project = RunFilter.of_project(Path(newer.project) if newer.project else None)
            older = runs[1:] or await history.list(same_project, before=newer.number, limit=1)
            if not older:
                raise InputError("This is the project's first run.", "Select two runs to compare them.")
            self.compare_requested.emit(await history.get(older[0].id), await history.get(newer.id))

        self._tasks.start(work(), key="compare")

    def copy_report(self, run: RunSummary) -> None:
        async def work() -> None:
            QGuiApplication.clipboard().setText(await self._service.history.report_for_ai(run.id))
            self.done.emit("Report copied, with secrets redacted.")

        self._tasks.start(work(), key="report")

    def export(self, run: RunSummary) -> None:
        async def work() -> None:
            suggestion = Path(run.project or Path.home(), f"helse-run-{run.id}.md")
            if path := await pick_save_path(self._owner, "Export the run", suggestion):
                _, figures = await self._service.history.export_to(run.id, path)
                self.done.emit(f"Saved {path.name}" + (f" and {count(len(figures), 'figure')}." if figures else "."))

        self._tasks.start(work())

    def rename(self, run: RunSummary) -> None:
        async def work() -> None:
            if (title := await ask_for_title(self._owner, "run", run.title)) is not None:
                await self._service.history.rename(run.id, title)
                self.changed.emit()

        self._tasks.start(work())

    def toggle_pin(self, runs: Sequence[RunSummary]) -> None:
        async def work() -> None:
            pinned = not all(run.pinned for run in runs)
            for run in runs:
                await self._service.history.set_pinned(run.id, pinned)
            self.changed.emit()

        self._tasks.start(work())

    def delete(self, runs: Sequence[RunSummary]) -> None:
        async def work() -> None:
            title = "Delete this run?" if len(runs) == 1 else f"Delete {count(len(runs), 'run')}?"
            if await confirm(self._owner, title, _cost_of_deleting(runs), "Delete", danger=True):
                await self._service.history.delete(runs)
                for run in runs:
                    self.deleted.emit(run.id)
                self.changed.emit()

        self._tasks.start(work())


def _cost_of_deleting(runs: Sequence[RunSummary]) -> str:
    losses = [f"{run.title}: {loss}" if len(runs) > 1 else loss for run in runs if (loss := loss_of(run))]
    if len(losses) > _LOSSES_SHOWN:
        rest = count(len(losses) - _LOSSES_SHOWN, "more run")
        losses[_LOSSES_SHOWN:] = [f"A pin, or changes to apply or undo, would also be lost for {rest}."]
    return "\n".join([*losses, "Your project's files stay as they are."])


def _add(menu: QMenu, icon_name: str, caption: str, act: Callable[[], None], *, enabled: bool = True) -> None:
    action = menu.addAction(icon(icon_name), caption)
    action.setEnabled(enabled)
    action.triggered.connect(lambda: act())
