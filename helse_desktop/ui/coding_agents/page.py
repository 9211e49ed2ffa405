"""A coding agent's tab: its terminal, and below that what its last turn changed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import printable
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Event, FilesRewound, StepRecorded
from helse_desktop.service.exports.runs import Request, Unasked
from helse_desktop.ui.coding_agents.dialogs import Choice, ask_for_key
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.questions import CalledOffError
from helse_desktop.ui.running.run_panel import RunPanel
from helse_desktop.ui.steps.changes_view import ChangesView
from helse_desktop.ui.terminal.page import TerminalPage
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column, row

_TURN_HEIGHT = 190


class AgentPage(TerminalPage):
    def __init__(
        self, controller: Controller, panel: RunPanel, choice: Choice, place: Callable[[QWidget], Awaitable[Request]]
    ) -> None:
        super().__init__(controller, panel, choice.preset.label, Unasked.COMMAND)
        self._choice, self._place = choice, place
        self._step: str | None = None
        self.changes = ChangesView(self._service)
        self._title = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._back = Button("Take this turn back", self._take_back, kind="ghost", small=True, icon="undo")
        line = row(SectionLabel("Last turn"), self._title, self._back, margins=(14, 3, 8, 3), grow=self._title)
        self._turn = Panel(column(Panel(line, "window", edge="bottom"), self.changes, spacing=0, grow=self.changes))
        self._turn.hide()
        self._turn.setMinimumHeight(_TURN_HEIGHT // 2)
        self.rows.addWidget(self._turn)
        self.runner.run_started.connect(self._turn.hide)
        self.runner.run_ended.connect(self._turn.hide)  # The review then has the sum.
        self.runner.events_arrived.connect(self._follow)

    async def request(self) -> Request:
        agents, (preset, args), place = self._service.coding_agents, self._choice, await self._place(self)
        missing = await agents.missing_key(preset.name, place)
        is_needed = missing and (missing.is_first_start or not missing.sign_in)
        if missing and is_needed and not await ask_for_key(self, self._service, preset.label, missing):
            raise CalledOffError
        return await agents.request(preset.name, args, place)

    def _follow(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, StepRecorded):
                self._show_turn(event.run_id, event.summary)
            elif isinstance(event, FilesRewound):
                self._step = None
                self._turn.hide()

    def _show_turn(self, step: str, words: str) -> None:
        self._step = step
        self._title.setText(printable(words))
        self.changes.show_changes(lambda: self._service.steps.own_changes(step), "This turn changed no file.")
        if self._turn.isHidden():
            self._turn.show()
            self.rows.setSizes([self.rows.height() - _TURN_HEIGHT, _TURN_HEIGHT])

    def _take_back(self) -> None:
        async def take_back(step: str) -> None:
            turn = await self._service.history.get(step)
            if turn.after:
                await self._service.steps.rewind(turn.after)
            else:
                if turn.review is ReviewState.CARRIED:  # What was built on it goes too, as it does after a later turn.
                    await self._service.steps.rewind(step)
                await self._service.reviews.discard(step)
            self.setFocus()

        if self._step:
            self._tasks.start(take_back(self._step))
