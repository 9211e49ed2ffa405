"""A tab that is one program on a terminal, such as a shell."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.model.results import Remedy
from helse_desktop.service.exports.runs import CHANGED, Approval, ApprovalNeededError, Plan, Request, Run, Unasked
from helse_desktop.service.exports.terminals import shell_request
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.questions import CalledOffError, ask_before_running
from helse_desktop.ui.running.run_panel import RunPanel
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row, splitter
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

_APPROVE = [QKeySequence("Ctrl+Shift+Return"), QKeySequence("Ctrl+Shift+Enter")]


class TerminalPage(Panel):
    def __init__(self, controller: Controller, panel: RunPanel, subject: str, unasked: Unasked) -> None:
        """`subject` is what runs, as in "the shell"."""
        super().__init__(kind="surface")
        self.panel, self.banner = panel, Banner()
        self._controller, self._service, self._subject = controller, controller.service, subject
        self._tasks = Tasks(self, self.banner.show_error)
        self._approval = Approval(unasked)
        self._waiting: Plan | None = None  # for approval
        self._standing = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._again = Button(f"Start {subject}", self.start, small=True, icon="play")
        bar = row(self._standing, self._again, spacing=6, margins=(14, 0, 12, 0), grow=self._standing)
        (header := Panel(bar, "window", edge="bottom")).setFixedHeight(34)
        self.rows = splitter({panel: 400}, grow=panel, vertical=True)
        self.setLayout(column(header, self.banner, self.rows, spacing=0, grow=self.rows))
        self.setFocusProxy(panel.console)
        approving = QShortcut(self)
        approving.setKeys(_APPROVE)
        approving.setAutoRepeat(False)
        approving.activated.connect(self.approve)
        self.runner = controller.runner_for(self)
        self.runner.changed.connect(self._show_state)
        self.runner.run_started.connect(self._began)
        self.runner.events_arrived.connect(panel.add_events)
        self.runner.run_ended.connect(panel.show_result)
        panel.shows_stages = False  # The terminal needs the room.
        panel.events_added.connect(self._hide_more_time)
        panel.remedy_chosen.connect(self._take)
        panel.nothing.show_message("terminal", f"{subject[0].upper()}{subject[1:]} has not started")

    async def request(self) -> Request:
        """It is asked for at each start."""
        raise NotImplementedError

    def start(self) -> None:
        self.runner.begin(partial(self._start, self._approval))

    def approve(self) -> None:
        if self._waiting:
            self.runner.begin(partial(self._start, self._approval.of(self._waiting)))

    async def _start(self, approval: Approval) -> Run | None:
        self._waiting = None
        self.banner.hide()
        before = partial(ask_before_running, self, self._service)
        try:
            request, terminal = await self.request(), await self.runner.new_terminal()
            run = await self._service.start(request, approval, before=before, can_ask=True, terminal=terminal)
        except ApprovalNeededError as needed:
            self._ask(needed.plan, [CHANGED] * needed.has_changed + self._approval.concerns(needed.plan))
        except HelseError as error:
            self.banner.show_error(error)
        except CalledOffError:
            pass
        else:
            self._approval = replace(self._approval, access=frozenset(run.plan.access))
            return run
        return None

    def _ask(self, plan: Plan, concerns: list[str]) -> None:
        self._waiting = plan
        self._describe(plan)
        gaps = [f"Not enforced: {gap}" for gap in plan.probe.not_enforced.values()]
        title = f"Starting {self._subject} needs your approval (Ctrl+Shift+Enter)."
        self.banner.show_message(Tone.WARNING, title, "\n".join(map(printable, [*concerns, *gaps])))
        self.banner.add_button("Approve and start", self.approve, kind="primary", icon="shield-check")

    def _describe(self, plan: Plan) -> None:
        words = [f"{plan.policy.level.label} level, {plan.files_in_words}.", *(f"{line}." for line in plan.access)]
        self._standing.setText(printable(" ".join(words)))

    def _began(self, run: Run) -> None:
        self._describe(run.plan)
        self.panel.begin(run)
        if self.runner.terminal:
            self.panel.attach(self.runner.terminal)
        if view := self.panel.console.terminal:
            view.takes_line_feed = True
        for notice in run.plan.notices:
            self.panel.console.notice(notice)
        if self.isVisible():
            self.panel.console.setFocus()

    def _show_state(self) -> None:
        self._again.setVisible(not self.runner.busy and not self._waiting)

    def _hide_more_time(self) -> None:
        if self.panel.run and "timeout" not in self._controller.options_of(self):
            self.panel.more_time.hide()

    def _take(self, remedy: Remedy) -> None:
        self._controller.add_options(remedy.options)
        self.start()


class ShellPage(TerminalPage):
    def __init__(self, controller: Controller, panel: RunPanel, place: Callable[[QWidget], Awaitable[Request]]) -> None:
        super().__init__(controller, panel, "the shell", Unasked.TYPED)
        self._place = place

    async def request(self) -> Request:
        return shell_request(await self._place(self))
