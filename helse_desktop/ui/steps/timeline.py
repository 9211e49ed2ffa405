"""The sidebar's list of steps."""

from __future__ import annotations

from PySide6.QtCore import QItemSelectionModel, QPoint, QRect, Qt, Signal
from PySide6.QtGui import QGuiApplication, QPainter
from PySide6.QtWidgets import QAbstractItemView, QListWidget, QListWidgetItem, QMenu, QWidget

from helse_desktop.base.text import count, printable
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.steps.state import Steps, Timeline
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, Tone, status_tone
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.two_lines import TwoLineDelegate
from helse_desktop.ui.widgets.wording import ending_in_words

_MARKS = {
    ReviewState.PENDING: ("Pending", Tone.NEUTRAL),
    ReviewState.PARTLY_APPLIED: ("Partly applied", Tone.WARNING),
    ReviewState.APPLIED: ("Applied", Tone.SUCCESS),
    ReviewState.DISCARDED: ("Discarded", Tone.NEUTRAL),
}
_RAIL_INSET = 16  # from a row's words back to the middle of its icon


def mark_of(step: RunResult, steps: Steps) -> tuple[str, Tone] | None:
    if steps.builds_on and steps.current is not None and steps.current.id == step.id:
        return "Next run starts here", Tone.ACCENT
    return _MARKS.get(step.review)


def rewind_words(step: RunResult) -> str:
    if step.review is ReviewState.DISCARDED:
        return "Bring back"
    return "Go on from here" if step.review.is_open else "Rewind to here"


def _origin(step: RunResult, timeline: Timeline) -> str:
    """Where it does not simply follow the row above."""
    if (number := timeline.numbers.get(step.id)) is None:
        return "separate"
    before = timeline.numbers.get(step.after or "")
    return f"from {before}" if before and before != number - 1 else ""


class TimelinePane(QWidget):
    step_opened = Signal(object)  # RunResult
    compare_requested = Signal(object, object)  # the older RunResult and the newer

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self._steps = steps
        self._tasks = Tasks(self)
        self.rows: list[RunResult] = []
        self.view = QListWidget()
        self.view.setUniformItemSizes(True)
        self.view.setMouseTracking(True)
        self.view.setAccessibleName("Steps")
        self.view.setItemDelegate(_Delegate(self, steps))
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.view.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._empty = EmptyState(
            "steps", "No steps yet", "A run that changes files is a step. The next run starts from those changes."
        )
        self._pages = stack(self._empty, self.view)
        self._rewind = IconButton("undo", "Rewind to this step", self._rewind_to_selected)
        self._attempt = IconButton("attempt", "Start another attempt from this step", self._attempt_from_selected)
        self._compare = IconButton("compare", "Compare the two selected steps", self._open_selected)
        self._buttons = self._rewind, self._attempt, self._compare
        self._toolbar = Panel(row(*self._buttons, STRETCH, spacing=2, margins=(8, 4)), edge="top")
        self.setLayout(column(self._pages, self._toolbar, spacing=0, grow=self._pages))
        self.setFocusProxy(self.view)
        self._menu = QMenu(self)
        self.view.clicked.connect(self._clicked)
        self.view.activated.connect(self._open_selected)
        self.view.itemSelectionChanged.connect(self._enable)
        self.view.customContextMenuRequested.connect(self._show_menu)
        steps.changed.connect(self._show_state)
        self._show_state()

    def _selected(self) -> list[RunResult]:
        return [self.rows[place] for place in sorted(index.row() for index in self.view.selectedIndexes())]

    def _show_state(self) -> None:
        timeline, selected, known = self._steps.timeline, {step.id for step in self._selected()}, len(self.rows)
        while self.view.count() > len(timeline.by_id):
            self.view.takeItem(self.view.count() - 1)
        self.rows = list(timeline.by_id.values())
        for place, step in enumerate(self.rows):
            item = self.view.item(place) or QListWidgetItem(self.view)
            mark = mark_of(step, self._steps)
            facts = (
                f"{timeline.name_of(step.id).capitalize()}: {title_of(step)}",
                ending_in_words(step.message) or step.status.label,
                f"Built on {timeline.name_of(step.after)}" if step.after else "Started from your project",
                f"{count(len(step.changes), 'change')} so far",
                *(mark[:1] if mark else ()),
            )
            item.setText("; ".join(map(printable, facts)))
            item.setToolTip(plain_tooltip("\n".join(facts)))
            item.setSelected(step.id in selected)
        if len(self.rows) != known and timeline.current is not None and timeline.current.id in timeline.numbers:
            self.view.setCurrentRow(
                timeline.numbers[timeline.current.id] - 1, QItemSelectionModel.SelectionFlag.NoUpdate
            )
        self._pages.setCurrentWidget(self.view if self.rows else self._empty)
        self._toolbar.setVisible(bool(self.rows))
        self._enable()

    def _enable(self) -> None:
        chosen = self._selected()
        for button in (self._rewind, self._attempt):
            button.setEnabled(len(chosen) == 1 and self._steps.timeline.can_return_to(chosen[0]))
        self._compare.setEnabled(len(chosen) == 2)

    def _clicked(self) -> None:
        if not QGuiApplication.keyboardModifiers():  # With Ctrl or Shift, a click only selects.
            self._open_selected()

    def _open_selected(self) -> None:
        if len(chosen := self._selected()) == 1:
            self.step_opened.emit(chosen[0])
        elif len(chosen) == 2:
            self.compare_requested.emit(*chosen)

    def _rewind_to_selected(self) -> None:
        self._tasks.start(self._steps.rewind(self._selected()[0]))

    def _attempt_from_selected(self) -> None:
        self._tasks.start(self._steps.attempt_from(self._selected()[0]))

    def _show_menu(self, point: QPoint) -> None:
        self._menu.clear()
        for button in self._buttons:
            self._menu.addAction(button.icon(), button.accessibleName(), button.click).setEnabled(button.isEnabled())
        self._menu.popup(self.view.viewport().mapToGlobal(point))


class _Delegate(TwoLineDelegate):
    def __init__(self, pane: TimelinePane, steps: Steps) -> None:
        super().__init__(pane)
        self._pane, self._steps = pane, steps

    def paint_lines(self, painter: QPainter, row: int, top: QRect, bottom: QRect) -> None:
        rows, timeline = self._pane.rows, self._steps.timeline
        step, tone, x = rows[row], status_tone(rows[row].status), top.left() - _RAIL_INSET
        is_discarded = step.review is ReviewState.DISCARDED
        painter.setPen(color(Role.BORDER_STRONG))
        if row and step.after == rows[row - 1].id:
            painter.drawLine(x, top.top() - 6, x, top.top() - 1)
        if row + 1 < len(rows) and rows[row + 1].after == step.id:
            painter.drawLine(x, top.bottom() + 2, x, bottom.bottom() + 7)
        self._icon(painter, top, status_icon_name(step.status), Role.FAINT if is_discarded else tone.role)
        if number := timeline.numbers.get(step.id):
            self._text(painter, top, f"{number} ", self._title_font, Role.MUTED)
        self._text(painter, top, title_of(step), self._title_font, Role.MUTED if is_discarded else Role.TEXT)
        if mark := mark_of(step, self._steps):
            self._mark(painter, bottom, *mark)
        self._text(painter, bottom, step.status.label, self._small_font, tone.role)
        if origin := _origin(step, timeline):
            self._text(painter, bottom, f"· {origin}", self._small_font, Role.MUTED)
