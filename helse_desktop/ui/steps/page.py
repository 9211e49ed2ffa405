"""One step: what it ran, how it ended and what it changed. Or the files of two attempts, compared."""

from __future__ import annotations

import asyncio
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QTabBar

from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.steps.changes_view import ChangesView
from helse_desktop.ui.steps.state import Steps
from helse_desktop.ui.steps.timeline import mark_of, rewind_words
from helse_desktop.ui.terminal.console import RunConsole
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, status_tone
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack
from helse_desktop.ui.widgets.plain import plain_caption
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import ending_in_words

_OWN, _SUM, _CODE, _OUTPUT = range(4)
_VIEWS = ("This step's changes", "All changes so far", "What it ran", "Output")


class _Heading(Panel):
    def __init__(self) -> None:
        self._icon, self._title = IconLabel("steps"), ElidedLabel(bold=True)
        self._mark, self._detail = Badge(), ElidedLabel(role=Role.MUTED, scale=SMALL)
        top = row(self._icon, self._title, self._mark, STRETCH)
        super().__init__(column(top, row(self._detail, margins=(24, 0, 0, 0)), spacing=2, margins=(14, 9)))

    def show_step(self, step: RunResult, steps: Steps) -> None:
        name_of, mark = steps.timeline.name_of, mark_of(step, steps)
        self._icon.set_icon(status_icon_name(step.status), status_tone(step.status).role)
        self._title.setText(f"{name_of(step.id).capitalize()}: {title_of(step)}")
        origin = f"It built on {name_of(step.after)}." if step.after else "It started from your project."
        self._detail.setText(f"{ending_in_words(step.message) or f'{step.status.label}.'} {origin}")
        self._mark.show_text(mark[0] if mark else "")
        if mark:
            self._mark.set_tone(mark[1])


class StepPage(Panel):
    review_requested = Signal(str)
    compare_requested = Signal(object, object)  # the older RunResult and the newer
    attempt_started = Signal()

    def __init__(self, steps: Steps) -> None:
        super().__init__(kind="surface")
        self._steps, self._service = steps, steps.service
        self.step: RunResult | None = None
        self._tasks = Tasks(self)
        self._heading = _Heading()
        self.changes, self.code, self.console = ChangesView(self._service), CodeEdit(), RunConsole()
        self.code.setReadOnly(True)
        self.code.setAccessibleName("The step's code")
        self._stack = stack(self.changes, self.code, self.console)
        self.views = QTabBar(expanding=False, usesScrollButtons=False)
        self.views.setAccessibleName("What to show of the step")
        for title in _VIEWS:
            self.views.addTab(title)
        self._rewind = Button("Rewind to here", self._rewind_here, icon="undo")
        self._attempt = Button("Another attempt", self._attempt_here, icon="attempt")
        self._review = Button("Review", self._request_review, kind="primary", icon="diff")
        self._others = QMenu(self)
        self._compare = Button("Compare with…", self._offer_others, kind="ghost", icon="compare", small=True)
        top = row(self._heading, self._rewind, self._attempt, self._review, spacing=6, grow=self._heading)
        top.setContentsMargins(0, 0, 12, 0)
        bar = Panel(row(self.views, STRETCH, self._compare, margins=(2, 0, 10, 0)), "window", edge="bottom")
        self.setLayout(column(Panel(top, edge="bottom"), bar, self._stack, spacing=0, grow=self._stack))
        self.setFocusProxy(self.views)
        self.views.currentChanged.connect(self._show_view)
        steps.changed.connect(self._follow)

    def show_step(self, step: RunResult) -> None:
        self.step = step
        self._show_standing(step)
        self._show_view()

    def next_hunk(self, backwards: bool) -> None:
        self.changes.next_hunk(backwards)

    def _follow(self) -> None:
        if (shown := self.step) is not None:
            self.step = self._steps.timeline.by_id.get(shown.id, shown)
            self._show_standing(self.step)
            if self.step.status is not shown.status:
                self._show_view()

    def _show_standing(self, step: RunResult) -> None:
        timeline, current = self._steps.timeline, self._steps.current
        is_current = current is not None and current.id == step.id
        can_return = step.id in timeline.by_id and timeline.can_return_to(step)
        self._heading.show_step(step, self._steps)
        self._rewind.setText(rewind_words(step))
        self._rewind.setVisible(can_return and not (is_current and step.review.is_open))
        self._attempt.setVisible(can_return and step.review is ReviewState.CARRIED and not is_current)
        self._review.setVisible(step.review.is_open or step.applied)
        self._compare.setVisible(bool(self._comparable()))

    def _show_view(self) -> None:
        if (step := self.step) is None:
            return
        view = self.views.currentIndex()
        self._stack.setCurrentWidget({_CODE: self.code, _OUTPUT: self.console}.get(view, self.changes))
        if view == _OWN:
            self.changes.show_changes(partial(self._service.steps.own_changes, step.id), "This step changed no files")
        elif view == _SUM:
            self.changes.show_changes(partial(self._service.reviews.review, step.id), "This run holds no changes")
        else:
            self._tasks.start(self._load_text(step, view), key="text")

    async def _load_text(self, step: RunResult, view: int) -> None:
        if view == _CODE:
            self.code.set_code(step.code)
            self.code.setPlaceholderText("This step only wrote files.")
            self.code.highlighter.set_lexer(await asyncio.to_thread(find_lexer, step.name, step.language))
        else:
            events = await self._service.history.events(step.id)
            self.console.clear()
            self.console.display.setPlaceholderText("" if step.stdout or step.stderr else "It printed nothing.")
            await self.console.replay(events)

    def _comparable(self) -> list[RunResult]:
        runs = self._steps.timeline.by_id.values()
        return [run for run in runs if self.step and run.id != self.step.id and run.status is not Status.RUNNING]

    def _offer_others(self) -> None:
        self._others.clear()
        for other in self._comparable():
            words = f"{self._steps.timeline.name_of(other.id).capitalize()}: {title_of(other)}"
            self._others.addAction(plain_caption(words), partial(self._compare_with, other))
        self._others.popup(self._compare.mapToGlobal(self._compare.rect().bottomLeft()))

    def _compare_with(self, other: RunResult) -> None:
        if self.step is not None:
            self.compare_requested.emit(*sorted((self.step, other), key=lambda run: run.started_at))

    def _rewind_here(self) -> None:
        if self.step is not None:
            self._tasks.start(self._steps.rewind(self.step))

    def _attempt_here(self) -> None:
        if self.step is not None:
            self._steps.choose(self.step.id)
            self.attempt_started.emit()

    def _request_review(self) -> None:
        if self.step is not None:
            self.review_requested.emit(self.step.id)


class AttemptsPage(Panel):
    runs_requested = Signal(object, object)  # to compare their code and output

    def __init__(self, steps: Steps) -> None:
        super().__init__(kind="surface")
        self._steps = steps
        self._pair: tuple[RunResult, ...] = ()
        self._headings = _Heading(), _Heading()
        self.changes = ChangesView(steps.service)
        self._words = ElidedLabel(role=Role.MUTED, scale=SMALL)
        heads = row(spacing=0)
        heads.addWidget(Panel(column(self._headings[0]), edge="right"), 1)
        heads.addWidget(self._headings[1], 1)
        runs = Button(
            "Compare code and output", lambda: self.runs_requested.emit(*self._pair), kind="ghost", small=True
        )
        bar = Panel(row(self._words, runs, margins=(14, 4, 10, 4), grow=self._words), "window", edge="bottom")
        self.setLayout(column(Panel(heads, edge="bottom"), bar, self.changes, spacing=0, grow=self.changes))
        self.setFocusProxy(self.changes.tree)
        steps.changed.connect(self._show_headings)

    def show_steps(self, one: RunResult, other: RunResult) -> None:
        self._pair = one, other
        self._show_headings()
        self.changes.show_changes(
            partial(self._steps.service.steps.compare, one.id, other.id), "Their files are the same"
        )

    def next_hunk(self, backwards: bool) -> None:
        self.changes.next_hunk(backwards)

    def _show_headings(self) -> None:
        timeline = self._steps.timeline
        for heading, step in zip(self._headings, self._pair, strict=False):
            heading.show_step(timeline.by_id.get(step.id, step), self._steps)
        if self._pair:
            one, other = (timeline.name_of(step.id) for step in self._pair)
            self._words.setText(f"What differs between the files after {one} and after {other}")
