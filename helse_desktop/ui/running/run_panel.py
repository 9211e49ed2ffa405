"""One run, live or replayed: its console, changes, connections and outputs, its stages and how it ended."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QTabBar, QWidget
from shiboken6 import isValid

from helse_desktop.base.text import count
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Event, Progress, Stage, StageFinished, StageStarted, Status, ToolCall, Usage
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Run, Terminal
from helse_desktop.ui.activity.tab import ActivityTab
from helse_desktop.ui.console.stdin_line import StdinLine
from helse_desktop.ui.console.transcript import TextSource
from helse_desktop.ui.editor.find_bar import FindBar
from helse_desktop.ui.pages.following import PreviewFollower
from helse_desktop.ui.running.remedy_buttons import add_remedies
from helse_desktop.ui.running.stage_strip import Meter, StageStrip
from helse_desktop.ui.terminal.console import RunConsole
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, Tone, status_tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.deferred import Deferred
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import ending_in_words, for_window

if TYPE_CHECKING:
    from helse_desktop.ui.network.panel import NetworkPanel
    from helse_desktop.ui.outputs.gallery import OutputsGallery
    from helse_desktop.ui.review.panel import ReviewPanel
    from helse_desktop.ui.tools.calls import CallList

_MORE_TIME_S, _MOST_MORE_TIME_S = 300, 86400
_FEW_PICTURES = 6  # More are a converted folder, not charts.
_STAGE_WORDS = {
    Stage.PACKAGE: "Getting the files ready",
    Stage.START: "Starting",
    Stage.COLLECT: "Looking for changes",
    Stage.REPORT: "Saving the result",
}
_REVIEW_WORDS = {
    ReviewState.PENDING: "{} to review.",
    ReviewState.PARTLY_APPLIED: "{}, partly applied.",
    ReviewState.APPLIED: "{} applied.",
    ReviewState.DISCARDED: "{} discarded.",
    ReviewState.CARRIED: "{}, carried on to a later step.",
    ReviewState.SAVED: "{} saved in the workspace.",
}


class RunPanel(Panel):
    review_requested = Signal()
    report_requested = Signal()
    save_requested = Signal()
    input_closed = Signal()  # while it had the keyboard
    remedy_chosen = Signal(object)  # Remedy
    line_requested = Signal(str, int)  # a path as the box knew it
    review_made = Signal(object)  # ReviewPanel
    network_made = Signal(object)  # NetworkPanel
    # For the pages that follow the run:
    cleared = Signal()
    began = Signal(object)  # Run
    events_added = Signal(object)  # list[Event]
    result_shown = Signal(object)  # RunResult, live or replayed, and again after each apply or undo

    def __init__(self, service: Service, run_keys: str) -> None:
        super().__init__(kind="surface")
        self._service = service
        self._tasks = Tasks(self)
        self._stdin_order = asyncio.Lock()
        self._policy = Policy()
        self.shows_stages = True
        self.run: Run | None = None
        self.result: RunResult | None = None
        self.console = RunConsole()
        self._lender: QWidget | None = None  # what had the keyboard before the program
        self.console.cut_row.addWidget(Button("Save output…", self.save_requested.emit, kind="link", small=True))
        self.find_bar = FindBar(self.console.display)
        self.stdin = StdinLine()
        self.ending = Banner()
        self._review, self._network = Deferred(self._make_review), Deferred(self._make_network)
        self._outputs = Deferred(self._make_outputs)
        self._calls = Deferred(self._make_calls)
        self.stages, self.meter = StageStrip(), Meter()
        self.more_time = Button("More time", self.give_more_time, kind="ghost", small=True, icon="plus")
        set_tooltip(self.more_time, "Double the time limit, or add 5 minutes if that is more")
        self._activity = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._progress = QProgressBar(textVisible=False)
        self._progress.setFixedWidth(140)
        self._progress.setAccessibleName("Progress")
        self._working = Panel(row(self._activity, self._progress, margins=(14, 7), grow=self._activity), edge="top")
        self.nothing = EmptyState("terminal", "Output appears here", f"Choose Run, or press {run_keys}.")
        above, below = (self.find_bar, self.nothing, self.console), (self._working, self.stdin)
        output = column(*above, *below, spacing=0, grow=self.console)
        output.setStretchFactor(self.nothing, 1)
        console = Panel(output)
        console.setFocusProxy(self.console)
        self._pages: dict[str, QWidget] = {}
        self.tabs, self._stack = QTabBar(expanding=False, usesScrollButtons=False), stack()
        self.tabs.setAccessibleName("Results")
        self.add_page("Console", console)
        self.add_page("Changes", self._review)
        self.add_page("Network", self._network)
        self.activity = ActivityTab(self)
        self.add_page("Outputs", self._outputs)
        self.add_page("Tools", self._calls)
        self.preview = PreviewFollower(self, service).tab
        self.elsewhere = Banner()  # says so when the run belongs to another project
        self.header = row(self.tabs, STRETCH, self.more_time, self.meter, margins=(2, 0, 8, 0))
        header = Panel(self.header, "window", edge="bottom")
        footer = Panel(column(self.ending))  # The review has a bar of its own.
        self.tabs.currentChanged.connect(lambda at: footer.setVisible(self._stack.widget(at) is not self._review))
        self.setLayout(column(header, self.elsewhere, self._stack, footer, self.stages, spacing=0, grow=self._stack))
        self.setFocusProxy(self.tabs)
        self.setMinimumHeight(170)
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.console.input_ended.connect(self._return_keyboard)
        self.console.display.location_activated.connect(self.line_requested)
        self.stdin.sent.connect(self._send)
        self.stdin.ended.connect(self._end_input)
        self.clear()

    @property
    def review(self) -> ReviewPanel:
        return self._review.get()

    @property
    def review_if_made(self) -> ReviewPanel | None:
        return self._review.made

    @property
    def network(self) -> NetworkPanel:
        return self._network.get()

    @property
    def outputs(self) -> OutputsGallery:
        return self._outputs.get()

    @property
    def calls(self) -> CallList:
        return self._calls.get()

    def clear(self) -> None:
        self._tasks.cancel()
        self.run = self.result = None
        self.console.clear()
        self.console.display.setPlaceholderText("")
        if self._review.made:
            self.review.show_run(None)
        if self._outputs.made:
            self.outputs.show_run(None)
        if self._network.made:
            self.network.clear()
        if self._calls.made:
            self.calls.clear()
        self.offer_page("Tools", False)
        self.stages.show_timings({})
        for title in self._pages:
            self._count(title, 0)
        for part in (self.console, self.find_bar, self._working, self.stdin, self.ending, self.meter, self.elsewhere):
            part.hide()
        self.more_time.hide()
        self.stages.hide()
        self.nothing.show()
        self.cleared.emit()

    def add_page(self, title: str, page: QWidget) -> None:
        self._pages[title] = page
        self._stack.addWidget(page)
        self.tabs.addTab(title)

    def offer_page(self, title: str, is_offered: bool) -> None:
        self.tabs.setTabVisible(list(self._pages).index(title), is_offered)

    def show_page(self, title: str) -> None:
        self.tabs.setCurrentIndex(list(self._pages).index(title))

    def focus_target(self) -> QWidget:
        if self.console.takes_input and self.console.isVisible():
            return self.console
        return self.stdin if self.stdin.isVisible() else self.tabs

    def attach(self, terminal: Terminal) -> None:
        """The run that has just begun has this terminal."""
        assert self.run
        self.console.attach(self.run, terminal)

    def take_keyboard(self) -> None:
        """Until the program ends. What is typed before it has started waits for it."""
        self._offer_input(True)
        if self.console.isVisible() and not self.isAncestorOf(lender := self.window().focusWidget() or self):
            self._lender = lender
            self.focus_target().setFocus()

    def open_find(self) -> None:
        self.console.show_as_text()
        self.find_bar.open()

    def begin(self, run: Run) -> None:
        self._open(run.plan.policy)
        self.run = run
        self.network.begin(run.plan.project, run.plan.policy)
        self.show_page("Console")
        self.began.emit(run)

    def add_events(self, events: Sequence[Event]) -> None:
        self.console.show_events(events)
        self.network.add_events(events)
        if calls := [event for event in events if isinstance(event, ToolCall)]:
            self.calls.add(calls)
        for event in events:
            if isinstance(event, StageStarted):
                self.stages.begin(event.stage)
                if event.stage not in (Stage.PACKAGE, Stage.START):
                    self._offer_input(event.stage is Stage.EXECUTE)
                self.more_time.setVisible(event.stage is Stage.EXECUTE)
                # A line that came and went would resize a terminal just as its program starts.
                self._show_progress(Progress("" if self.console.terminal else _STAGE_WORDS.get(event.stage, "")))
            elif isinstance(event, StageFinished):
                self.stages.finish(event.stage, event.duration_ms)
            elif isinstance(event, Progress):
                self._show_progress(event)
            elif isinstance(event, Usage):
                self.meter.show_usage(event, self._policy, limit_s=self.run.time_limit_s if self.run else 0)
        self.events_added.emit(events)

    def give_more_time(self) -> None:
        if self.run is not None:
            self.run.extend(min(max(self.run.time_limit_s, _MORE_TIME_S), _MOST_MORE_TIME_S))

    def replay(self, result: RunResult) -> None:
        async def load() -> None:
            await self.console.replay(await self._service.history.events(result.id))

        self._open(result.policy)
        self.show_page("Console")
        self.show_result(result)
        self._tasks.start(load())

    def show_result(self, result: RunResult) -> None:
        """The run has ended, or its changes have been applied, undone or discarded since."""
        if self.result is None:
            self._show_outputs(result)
        self.result = result
        self._offer_input(False)
        self.console.detach()
        self._working.hide()
        self.stages.show_timings(result.timings_ms)
        self.stages.setVisible(self.shows_stages and bool(result.timings_ms))
        if Stage.EXECUTE in result.timings_ms:
            usage = Usage(result.timings_ms[Stage.EXECUTE] / 1000, result.cpu_s, 0, result.peak_memory_mb)
            self.meter.show_usage(usage, result.policy, ended=True)
        if (result.changes or result.commits) and self.review.run_id != result.id:
            self.review.show_run(result.id)
        self.network.show_run(result)
        if result.tool_calls:
            self.calls.add(result.tool_calls)
        self._count("Changes", len(result.changes))
        self._show_ending(result)
        is_silent = Stage.EXECUTE in result.timings_ms and not result.stdout and not result.stderr
        if is_silent:
            self.console.show_as_text()
        self.console.display.setPlaceholderText(
            "It printed nothing." if is_silent else "" if Stage.EXECUTE in result.timings_ms else "No code ran."
        )
        self.result_shown.emit(result)

    async def all_events(self) -> AsyncIterator[Sequence[Event]]:
        """A run of this window still has all its output. History keeps the start and the end."""
        if self.run is not None:
            async for events in self.run.follow():
                yield events
        elif self.result is not None:
            yield await self._service.history.events(self.result.id)

    def _make_review(self) -> ReviewPanel:
        from helse_desktop.ui.review.panel import ReviewPanel

        self.review_made.emit(review := ReviewPanel(self._service))
        return review

    def _make_network(self) -> NetworkPanel:
        from helse_desktop.ui.network.panel import NetworkPanel

        self.network_made.emit(network := NetworkPanel(self._service))
        network.count_changed.connect(partial(self._count, "Network"))
        return network

    def _make_outputs(self) -> OutputsGallery:
        from helse_desktop.ui.outputs.gallery import OutputsGallery

        outputs = OutputsGallery(self._service)
        outputs.count_changed.connect(partial(self._count, "Outputs"))
        return outputs

    def _make_calls(self) -> CallList:
        from helse_desktop.ui.tools.calls import CallList

        calls = CallList("The code has not called the databases and tools that it was granted.")
        calls.count_changed.connect(partial(self._count, "Tools"))
        return calls

    def _open(self, policy: Policy) -> None:
        self.clear()
        self.offer_page("Tools", bool(policy.databases or policy.tools))
        self._policy = policy
        self.nothing.hide()
        self.stages.setVisible(self.shows_stages)
        self.console.show()

    def _show_outputs(self, result: RunResult) -> None:
        if result.artifacts or self._outputs.made:
            self.outputs.show_run(result)
        has_figure = (
            any(artifact.name.startswith(("figure-", "chart-", "page-", "table-")) for artifact in result.artifacts)
            or 0 < sum(artifact.media_type.startswith("image/") for artifact in result.artifacts) <= _FEW_PICTURES
        )
        if has_figure and result.status is Status.OK and self.run is not None and self.console.isVisibleTo(self):
            self.show_page("Outputs")

    def _show_ending(self, result: RunResult) -> None:
        from helse_desktop.ui.running.failure import failure_of

        changes = _REVIEW_WORDS.get(result.review, "").format(count(len(result.changes), "change"))
        if result.review is ReviewState.OUTPUTS:
            changes = (
                f"It wrote {count(len(result.changes), 'file')}. No project is open, so there is nothing to apply."
            )
        message = ending_in_words(result.message, result.timings_ms.get(Stage.EXECUTE)) or result.status.label
        tone, icon, doubt = status_tone(result.status), status_icon_name(result.status), ""
        if result.status is Status.OK and any(remedy.options.keys() & {"read", "env"} for remedy in result.remedies):
            tone, icon, doubt = Tone.WARNING, "warning", "The code reads a file or a variable that the run did not get."
        words = f"{message} {changes}".strip()
        if result.status is Status.FAILED and (failure := failure_of(result)) is not None:
            self.ending.show_message(tone, failure.title(result), words, icon=icon)
            if (place := failure.place) is not None:
                self.ending.add_button(
                    "Go to line", partial(self.line_requested.emit, place.untrusted_path, place.line)
                )
        else:
            self.ending.show_message(tone, words, doubt, icon=icon)
        add_remedies(self.ending, result.remedies, self.remedy_chosen.emit)
        if result.status not in (Status.OK, Status.STOPPED, Status.RUNNING) and not result.remedies:
            self.ending.add_button("Copy report for the AI", self.report_requested.emit, icon="chat")
        if result.review is ReviewState.OUTPUTS and result.artifacts:
            self.ending.add_button("Show outputs", partial(self.show_page, "Outputs"), icon="file")
        elif result.changes or result.commits:
            is_next_step = result.review is ReviewState.PENDING and result.status is Status.OK
            self.ending.add_button(
                "Review", self.review_requested.emit, kind="primary" if is_next_step else "default", icon="diff"
            )

    def _show_progress(self, progress: Progress) -> None:
        self._activity.setText(for_window(progress.label))
        # Byte counts overflow Qt's 32 bits. With no total, the bar only shows that something is going on.
        self._progress.setRange(0, 1000 if progress.total else 0)
        self._progress.setValue(min(1000, 1000 * progress.done // progress.total) if progress.total else 0)
        self._working.setVisible(bool(progress.label))

    def _count(self, title: str, number: int) -> None:
        self.tabs.setTabText(list(self._pages).index(title), f"{title}  {number:,}" if number else title)

    def _offer_input(self, is_open: bool) -> None:
        if not is_open and self.stdin.field.hasFocus():
            self._return_keyboard()
        self.stdin.setVisible(is_open and self.console.terminal is None)

    def _return_keyboard(self) -> None:
        lender, self._lender = self._lender, None
        if lender is not None and isValid(lender) and lender.isVisible():
            lender.setFocus()
        else:
            self.input_closed.emit()

    def _send(self, text: str) -> None:
        async def write(run: Run) -> None:
            async with self._stdin_order:
                await run.write(text.encode(errors="replace"))

        if self.run is not None:
            self.console.write(text, TextSource.INPUT)
            self._tasks.start(write(self.run))

    def _end_input(self) -> None:
        async def close(run: Run) -> None:
            async with self._stdin_order:
                run.close_stdin()

        if self.run is not None:
            self._offer_input(False)
            self._tasks.start(close(self.run))
