"""A batch as it goes: a row for each file, and one summary."""

from __future__ import annotations

import contextlib

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QProgressBar, QTreeWidgetItem

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.batches import Batch, Item, contested_paths, tally
from helse_desktop.ui.images.tables import Table
from helse_desktop.ui.running.failure import failure_of
from helse_desktop.ui.theme.icons import icon, status_icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import ending_in_words

_ENDING, _CHANGES = 1, 2


class BatchPage(Panel):
    """It shows the latest batch, which goes on while the page is closed."""

    run_opened = Signal(object)  # RunResult
    applied = Signal()

    def __init__(self, service: Service) -> None:
        super().__init__(kind="surface")
        self.batch: Batch | None = None
        self._service = service
        self._rows: dict[str, QTreeWidgetItem] = {}
        self._ended: set[str] = set()
        self._banner = Banner(closable=True)
        self._tasks = Tasks(self, self._banner.show_error)
        self._title, self._tally = ElidedLabel(bold=True, scale=1.08), ElidedLabel(role=Role.MUTED)
        self._open = Button("Open run", self._open_selected, icon="history", tooltip="Its output and its changes")
        self._apply = Button("Apply all…", lambda: self._tasks.start(self._apply_all()), icon="check", kind="primary")
        self._stop = Button("Stop all", lambda: self.batch.stop() if self.batch else None, icon="stop", kind="danger")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Files done")
        self.table = Table("Runs of the batch", ("File", "Result", "Changes"), wide_column=_ENDING)
        # Fitting a column to thousands of rows at each change would stall the window.
        for position, width in ((0, 220), (_CHANGES, 170)):
            self.table.header().setSectionResizeMode(position, QHeaderView.ResizeMode.Interactive)
            self.table.setColumnWidth(position, width)
        self.table.itemActivated.connect(self._open_selected)
        self.table.currentItemChanged.connect(self._show_state)
        bar = row(self._title, 2, self._tally, self._open, self._apply, self._stop, grow=self._tally)
        header = Panel(column(bar, self._bar, margins=(16, 10, 12, 10)), edge="bottom")
        self.setLayout(column(header, self._banner, self.table, spacing=0, grow=self.table))

    @property
    def is_busy(self) -> bool:
        return self.batch is not None and not self.batch.ended

    def follow(self, batch: Batch, title: str) -> None:
        self.batch, self._ended = batch, set()
        self._banner.hide()
        self._title.setText(title)
        rows = self.table.fill([(item.file, "Waiting", "") for item in batch.items])
        self._rows = {item.file: shown for item, shown in zip(batch.items, rows, strict=True)}
        for shown in rows:
            shown.setIcon(0, icon("circle", Role.FAINT))
        self._bar.setRange(0, len(rows))
        self._show_state()
        self._tasks.start(self._follow(batch), key="follow")

    def showEvent(self, event: QShowEvent) -> None:
        async def catch_up() -> None:
            """A run may have been applied or discarded in a tab of its own."""
            for item in self._pending():
                with contextlib.suppress(InputError):  # or deleted
                    item.result = item.result and await self._service.history.get(item.result.id)
                self._show_item(item)
            self._show_state()

        self._tasks.start(catch_up(), key="catch up")

    async def _follow(self, batch: Batch) -> None:
        async for item in batch.follow():
            self._show_item(item)
            if item.run:  # Those that never started come all at once, at the end.
                self._show_state()
        self._show_state()
        if contested := contested_paths(batch.items):
            detail = "Each run had its own copy, so only one version can be kept."
            self._banner.show_message(Tone.WARNING, f"Several runs changed {some_paths(contested)}.", detail)

    def _show_item(self, item: Item) -> None:
        shown, result = self._rows[item.file], item.result
        shown.setIcon(0, status_icon(result.status if result else Status.RUNNING))
        shown.setText(_ENDING, printable(words := _in_words(result) if result else "Running"))
        if result:
            self._ended.add(item.file)
            shown.setToolTip(_ENDING, plain_tooltip(words))
            state = "applied" if result.applied else "not applied"
            shown.setText(_CHANGES, f"{count(len(result.changes), 'file')}, {state}" if result.changes else "")

    def _show_state(self) -> None:
        if (batch := self.batch) is not None:
            self._tally.setText(tally(batch.items))
            self._bar.setValue(len(self._ended))
            self._bar.setVisible(not batch.ended)
            self._stop.setVisible(not batch.ended)
            self._apply.setVisible(batch.ended and bool(self._pending()))
            self._open.setEnabled(self._selected() is not None)

    def _pending(self) -> list[Item]:
        items = self.batch.items if self.batch else ()
        waiting = (item for item in items if item.result and item.result.review is ReviewState.PENDING)
        return [item for item in waiting if item.result and item.result.can_be_applied_unseen]

    def _selected(self) -> Item | None:
        position = self.table.current_row()
        item = self.batch.items[position] if self.batch and position is not None else None
        return item if item and item.run and item.result else None

    def _open_selected(self) -> None:
        async def open_run(run_id: str) -> None:
            self.run_opened.emit(await self._service.history.get(run_id))

        if (item := self._selected()) and item.result:
            self._tasks.start(open_run(item.result.id))

    async def _apply_all(self) -> None:
        batch, pending = self.batch, self._pending()
        title = f"Apply the changes of {count(len(pending), 'run')}?"
        detail = "Helse applies the runs that succeeded, without their held-back files. You can undo each run."
        if batch is None or not await confirm(self, title, detail, "Apply"):
            return
        refused = await batch.apply()
        for item in pending:
            self._show_item(item)
        self._show_state()
        done = f"Applied the changes of {count(len(pending) - len(refused), 'run')}."
        left = f"Not applied, for the reason that each row gives: {some_paths([item.file for item in refused])}."
        self._banner.show_message(Tone.WARNING if refused else Tone.SUCCESS, done, left if refused else "")
        self.applied.emit()


def _in_words(result: RunResult) -> str:
    failure = failure_of(result) if result.status is Status.FAILED else None
    return failure.title(result) if failure else ending_in_words(result.message)
