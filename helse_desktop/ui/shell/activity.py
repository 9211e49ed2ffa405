"""What each tab's run is doing, shown on the tab, and its questions, shown whichever tab is in front."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject

from helse_desktop.base.text import shorten
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.runs import Run
from helse_desktop.ui.editor.tabs import Mark, Tabs
from helse_desktop.ui.network.question import HostQuestion
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, status_tone

_RUNNING = Mark("play", Role.ACCENT, "Running")


class Activity(QObject):
    def __init__(self, controller: Controller, tabs: Tabs, question: HostQuestion) -> None:
        super().__init__(tabs)
        self._controller, self._tabs, self._question = controller, tabs, question
        controller.runner_added.connect(self._watch)
        tabs.current_changed.connect(self._seen)

    def _watch(self, runner: Runner) -> None:
        runner.run_started.connect(partial(self._started, runner))
        runner.events_arrived.connect(lambda events: self._question.add_events(events, runner))
        runner.run_ended.connect(partial(self._ended, runner))

    def _started(self, runner: Runner, run: Run) -> None:
        if runner.tab is not None:
            self._tabs.mark(runner.tab, _RUNNING)
            name = f"“{shorten(self._tabs.title_of(runner.tab), 30)}”"
            self._question.begin(run.answer, has_project=run.plan.project is not None, name=name, source=runner)

    def _ended(self, runner: Runner, result: RunResult) -> None:
        """A run that ends out of sight leaves its ending on the tab, until the tab is looked at."""
        self._question.clear(runner)
        if runner.tab is not None:
            ending = Mark(status_icon_name(result.status), status_tone(result.status).role, result.status.label)
            self._tabs.mark(runner.tab, None if runner.tab is self._tabs.current else ending)

    def _seen(self) -> None:
        if (tab := self._tabs.current) is not None and not self._controller.is_busy(tab):
            self._tabs.mark(tab, None)
