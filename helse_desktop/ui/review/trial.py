"""Test before applying: the buttons beside Apply, and the pane with the command and its output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QLineEdit, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import format_duration
from helse_desktop.model.events import Status
from helse_desktop.model.results import Origin, Remedy, RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Request, Run, Unasked
from helse_desktop.service.exports.steps import Ticked
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.running.questions import CalledOffError, ask_before_running
from helse_desktop.ui.running.remedy_buttons import add_remedies
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, ElidedButton, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.labels import SMALL, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import ending_in_words


class TrialButtons(QWidget):
    """`pane` is for the owner to place. An ending is shown only for as long as it is about what is ticked."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service, self._tasks = service, Tasks(self, self._show_error)
        self._run_id: str | None = None
        self._ticked: Ticked | None = None
        self._attempt: object | None = None  # stands for the test that is going
        self._approval = Approval(Unasked.COMMAND)
        self._options: dict[str, object] = {}  # from the remedies that were chosen for this run's tests
        self.result: RunResult | None = None
        self.command = QLineEdit(placeholderText="The command that runs this project's tests, such as pytest")
        self.command.setAccessibleName("Test command")
        self.command.setFont(mono_font(SMALL))
        self.console, self._ending = Console("Output of the tests"), Banner()
        close = IconButton("close", "Hide the tests", lambda: self.pane.hide())
        heading = row(Label("Test command", Role.MUTED), self.command, close, margins=(12, 4, 6, 4), grow=self.command)
        parts = Panel(heading, edge="bottom"), self.console, self._ending
        self.pane: Panel = Panel(column(*parts, spacing=0, grow=self.console), edge="top")
        self._outcome = ElidedButton("", 170, lambda: self.pane.setVisible(not self.pane.isVisible()))
        self._test = Button("Test", self._start_or_stop, icon="play")
        self._edit = IconButton("edit", "Change the test command", self._ask_for_command)
        self.setLayout(row(self._outcome, self._edit, self._test, spacing=2))
        self.pane.hide()
        self.command.returnPressed.connect(self.start)
        self.command.textEdited.connect(self.forget)
        self.command.editingFinished.connect(self._remember)
        self.forget()

    def show_ticks(self, run_id: str | None, ticked: Ticked | None) -> None:
        """`ticked` is None when there is nothing to apply."""
        if run_id != self._run_id:
            self._options = {}
            self.pane.hide()
            self.command.clear()
            self._tasks.cancel("command")
            if run_id is not None:
                self._tasks.start(self._recall_command(run_id), key="command")
        if (run_id, ticked) != (self._run_id, self._ticked):
            self._run_id, self._ticked = run_id, ticked
            self.forget()

    def forget(self) -> None:
        """What was tested is no longer what would be applied. A test that is going is stopped."""
        self._tasks.cancel("test")
        self._attempt = self.result = None
        self.console.clear()
        self._ending.hide()
        self._show("")

    def start(self) -> None:
        if self._run_id is not None and self._ticked is not None:
            self.forget()
            self._attempt = attempt = object()
            self._show("Testing…", "clock")
            task = self._tasks.start(self._test_ticked(self._run_id, self._ticked), key="test")
            task.add_done_callback(partial(self._note_end, attempt))

    def _note_end(self, attempt: object, _task: object) -> None:
        if self._attempt is attempt:  # It was called off, so it has no ending to show.
            self.forget()

    def _start_or_stop(self) -> None:
        (self.forget if self._attempt else self.start)()

    def _ask_for_command(self) -> None:
        self.pane.show()
        self.command.setFocus()
        self.command.selectAll()

    def _remember(self) -> None:
        if self._run_id is not None and self.command.isModified():
            self.command.setModified(False)
            self._tasks.start(self._service.trials.remember(self._run_id, self.command.text()))

    async def _recall_command(self, run_id: str) -> None:
        command = await self._service.trials.command(run_id)
        if not self.command.text():
            self.command.setText(command)
        self._show_tooltip()

    async def _test_ticked(self, run_id: str, ticked: Ticked) -> None:
        if not self.command.text().strip():
            await self._recall_command(run_id)
        if not (command := self.command.text().strip()):
            self._ask_for_command()
            return
        request = await self._service.trials.request(
            run_id, command, ticked.paths, hunks=ticked.hunks, exact=True, origin=Origin.WINDOW
        )
        options = _added(request.options, self._options)
        if (run := await self._once_approved(replace(request, options=options, joins_output=True))) is None:
            return
        try:
            run.close_stdin()
            async for events in run.follow():
                self.console.show_events(events)
            self._show_result(await run.wait())
        finally:
            if not run.ended:
                run.stop()

    async def _once_approved(self, request: Request) -> Run | None:
        approval, before = self._approval, partial(ask_before_running, self, self._service)
        while True:
            try:
                run = await self._service.start(request, approval, before=before)
            except CalledOffError:
                return None
            except ApprovalNeededError as needed:
                detail = "\n".join([request.code, "", needed.plan.question.terms, *approval.concerns(needed.plan)])
                if not await confirm(self, "Run the tests?", detail, "Run the tests"):
                    return None
                approval = approval.of(needed.plan)
            else:
                self._approval = replace(self._approval, earlier=self._approval.earlier | {run.plan.digest})
                return run

    def _show_result(self, result: RunResult) -> None:
        self._attempt, self.result = None, result
        if result.status is Status.OK:
            self._show("Tests passed", "success", Role.SUCCESS)
            took = format_duration(result.timings_ms.get("execute", 0) / 1000)
            self._ending.show_message(Tone.SUCCESS, f"The tests passed in {took}, with only the ticked changes.")
            return
        self._show("Tests failed" if result.status is Status.FAILED else result.status.label, "failed", Role.DANGER)
        self._ending.show_message(Tone.DANGER, ending_in_words(result.message))
        add_remedies(self._ending, [each for each in result.remedies if "project" not in each.options], self._retry)
        self.pane.show()

    def _retry(self, remedy: Remedy) -> None:
        self._options = _added(self._options, remedy.options)
        self.start()

    def _show_error(self, error: HelseError) -> None:
        self._attempt = None
        self._show("Not tested", "warning", Role.WARNING)
        self._ending.show_error(error)
        self.pane.show()

    def _show(self, outcome: str, icon: str = "", role: Role = Role.MUTED) -> None:
        self._outcome.setText(outcome or "Not tested")
        self._outcome.set_icon(icon, role)
        self._outcome.setVisible(bool(outcome))
        self._edit.setVisible(not outcome)  # Both lead to the pane, and the bar has room for one.
        set_tooltip(self._outcome, "Show or hide the command and its output")
        self._test.setText("Stop" if self._attempt else "Test")
        self._test.set_icon("stop" if self._attempt else "play")
        self._test.setEnabled(self._ticked is not None)
        self._show_tooltip()

    def _show_tooltip(self) -> None:
        command = self.command.text().strip() or "the project's tests"
        set_tooltip(self._test, f"Test before applying: run {command} on a copy with only the ticked changes")


def _added(options: Mapping[str, object], more: Mapping[str, object]) -> dict[str, object]:
    """A list adds to the one that is there."""
    joined = {**options, **more}
    for name in options.keys() & more.keys():
        if isinstance(earlier := options[name], list | tuple) and isinstance(later := more[name], list | tuple):
            joined[name] = tuple(dict.fromkeys((*earlier, *later)))
    return joined
