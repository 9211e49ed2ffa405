"""The list of runs in the sidebar."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QListView, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from helse_desktop.service.exports.listing import RunFilter, RunSummary
from helse_desktop.ui.history.filter_bar import FilterBar
from helse_desktop.ui.history.rows import RunDelegate, RunModel
from helse_desktop.ui.history.run_actions import RunActions
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

PAGE_SIZE = 100
_SETTLE_MS = 60  # A run writes history more than once in quick succession.
_DONE_SHOWN_MS = 4000


class _Rows(QListView):
    open_pressed = Signal()
    delete_pressed = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_pressed.emit()
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.delete_pressed.emit()
        else:
            super().keyPressEvent(event)


class RunList(QWidget):
    """Follows history by itself, whichever process writes it."""

    run_opened = Signal(object)  # RunResult
    rerun_requested = Signal(object, str)  # RunResult, and a level; empty for the one that it had
    compare_requested = Signal(object, object)  # the older RunResult and the newer
    run_deleted = Signal(str)

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._project: Path | None = None
        self._shown: RunFilter | None = None
        self._limit = PAGE_SIZE
        self._to_select = ""
        self._tasks = Tasks(self, on_error=self._show_error)
        self._actions = RunActions(service, self, self._tasks)
        self._actions.opened.connect(self.run_opened)
        self._actions.rerun_requested.connect(self.rerun_requested)
        self._actions.compare_requested.connect(self.compare_requested)
        self._actions.deleted.connect(self.run_deleted)
        self._actions.changed.connect(self.refresh)
        self._actions.done.connect(self._show_done)

        self._filters = FilterBar()
        self._filters.changed.connect(self.refresh)
        self._model = RunModel()
        self._delegate = RunDelegate(self._model)
        self.view = self._make_view()
        self._empty = EmptyState("history", "")
        self._pages = stack(self.view, self._empty)
        self._banner = Banner(closable=True)
        self._banner_timer = QTimer(self, singleShot=True, interval=_DONE_SHOWN_MS)
        self._banner_timer.timeout.connect(self._banner.hide)
        self._toolbar = self._make_toolbar()
        self.setLayout(column(self._filters, self._pages, self._banner, self._toolbar, spacing=0, grow=self._pages))
        self._update_toolbar()

        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._history_changed)
        self.refresh()

    @property
    def runs(self) -> list[RunSummary]:
        """Those that are loaded, newest first."""
        return list(self._model.runs)

    def set_project(self, project: Path | None) -> None:
        self._project = project
        self.refresh()

    def select(self, run_id: str) -> None:
        """Mark a run without opening it, as soon as it is in the list."""
        self._to_select = run_id
        self._select_when_listed()

    def focus_search(self) -> None:
        self._filters.search.setFocus()
        self._filters.search.selectAll()

    def refresh(self) -> None:
        self._tasks.start(self._load(), key="load")

    async def _load(self) -> None:
        history, wanted = self._service.history, self._filters.wanted(self._project)
        if wanted != self._shown:
            self._limit = PAGE_SIZE
        try:
            # Watched before it is read, so that no change can fall between the two.
            if not self._watcher.files():
                self._watcher.addPath(str(await history.change_marker()))
            runs = await history.list(wanted, limit=self._limit)
        except HelseError as error:
            self._show_failure(error)
            return
        self._delegate.with_project = self._filters.everywhere
        self._model.replace(runs)
        self.view.viewport().update()
        if wanted != self._shown:
            self._shown = wanted
            self.view.scrollToTop()
        self._select_when_listed()
        self._update_toolbar()
        self._pages.setCurrentWidget(self.view if runs else self._empty)
        if not runs:
            self._explain_emptiness()
        for notice in history.take_notices():
            self._banner.show_message(Tone.WARNING, notice)

    def _history_changed(self) -> None:
        if not self._settle.isActive():
            self._settle.start()

    def _load_more_near_the_end(self, position: int) -> None:
        bar = self.view.verticalScrollBar()
        if position and position >= bar.maximum() - bar.pageStep() and len(self._model.runs) >= self._limit:
            self._limit += PAGE_SIZE
            self.refresh()

    def _select_when_listed(self) -> None:
        if (position := self._model.row_of(self._to_select)) is not None:
            self._to_select = ""
            index, flags = self._model.index(position), self.view.selectionModel().SelectionFlag
            self.view.selectionModel().setCurrentIndex(index, flags.ClearAndSelect)

    def _selected(self) -> list[RunSummary]:
        rows = sorted(index.row() for index in self.view.selectionModel().selectedIndexes())
        return [self._model.runs[position] for position in rows]

    def _open_selected(self) -> None:
        if len(runs := self._selected()) == 1:
            self._actions.open(runs[0])

    def _clicked(self) -> None:
        if not QGuiApplication.keyboardModifiers():  # With Ctrl or Shift, a click only selects.
            self._open_selected()

    def _delete_selected(self) -> None:
        if self._delete.isEnabled():
            self._actions.delete(self._selected())

    def _show_menu(self, where: QPoint) -> None:
        if runs := self._selected():
            self._actions.menu(runs).popup(where)

    def _make_view(self) -> QListView:
        view = _Rows()
        view.setAccessibleName("Runs")
        view.setModel(self._model)
        view.setItemDelegate(self._delegate)
        view.setUniformItemSizes(True)
        view.setMouseTracking(True)
        view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        view.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        view.customContextMenuRequested.connect(lambda point: self._show_menu(view.viewport().mapToGlobal(point)))
        view.clicked.connect(self._clicked)
        view.open_pressed.connect(self._open_selected)
        view.delete_pressed.connect(self._delete_selected)
        view.selectionModel().selectionChanged.connect(self._update_toolbar)
        view.verticalScrollBar().valueChanged.connect(self._load_more_near_the_end)
        return view

    def _make_toolbar(self) -> QWidget:
        actions = self._actions
        self._rerun = IconButton("play", "Run again", lambda: actions.rerun(self._selected()[0]))
        self._report = IconButton("chat", "Copy report for the AI", lambda: actions.copy_report(self._selected()[0]))
        self._compare = IconButton("compare", "Compare runs", lambda: actions.compare(self._selected()))
        self._pin = IconButton("pin", "Pin or unpin", lambda: actions.toggle_pin(self._selected()))
        self._delete = IconButton("trash", "Delete run", self._delete_selected)
        self._more = IconButton(
            "more", "More actions", lambda: self._show_menu(self._more.mapToGlobal(self._more.rect().bottomLeft()))
        )
        buttons = (self._rerun, self._report, self._compare, self._pin, self._delete, STRETCH, self._more)
        return Panel(row(*buttons, spacing=2, margins=(8, 4)), edge="top")

    def _update_toolbar(self) -> None:
        runs = self._selected()
        self._toolbar.setVisible(bool(self._model.runs))
        for button in (self._rerun, self._report):
            button.setEnabled(len(runs) == 1)
        for button in (self._pin, self._more):
            button.setEnabled(bool(runs))
        self._compare.setEnabled(len(runs) in (1, 2))
        self._delete.setEnabled(bool(runs) and all(run.status is not Status.RUNNING for run in runs))

    def _explain_emptiness(self) -> None:
        if self._filters.narrows:
            self._empty.show_message("search", "No run matches", "The search finds only runs that contain every word.")
            self._empty.add_button("Clear", self._filters.clear)
        else:
            self._empty.show_message("history", "No runs yet", "Each run is kept here, with its output and changes.")
        if not self._filters.everywhere:
            self._empty.add_button("All projects", self._filters.look_everywhere)

    def _show_failure(self, error: HelseError) -> None:
        self._model.replace([])
        self._update_toolbar()
        self._empty.show_message("danger", "History cannot be read", str(error), role=Role.DANGER)
        self._empty.add_button("Try again", self.refresh)
        self._pages.setCurrentWidget(self._empty)

    def _show_done(self, words: str) -> None:
        self._banner.show_message(Tone.SUCCESS, words)
        self._banner_timer.start()

    def _show_error(self, error: HelseError) -> None:
        self._banner_timer.stop()
        self._banner.show_error(error)
