"""The command line into a workspace's box. Each command is a run: audited, limited, saved and kept in history."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, Signal

from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.model.events import Output, Status, Stream
from helse_desktop.model.languages import SHELL
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.service.exports.runs import CHANGED, Approval, ApprovalNeededError, Plan, Request, Run, Unasked
from helse_desktop.service.exports.sessions import TOP, SessionInfo, in_folder, is_plain
from helse_desktop.ui.console.transcript import TextSource
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.network.question import HostQuestion
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.questions import CalledOffError, ask_before_running
from helse_desktop.ui.sessions.controls import SessionControls
from helse_desktop.ui.sessions.field import CommandField
from helse_desktop.ui.sessions.watch import SessionWatch
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

_MAX_CONCERNS = 8
_IN_THE_BACKGROUND = "To keep a server running, end its command with &."


class CommandPanel(Panel):
    run_requested = Signal(str)  # to be shown, by its id

    def __init__(self, controller: Controller, workspace: str) -> None:
        super().__init__(kind="surface")
        self.run: Run | None = None  # the live command
        self.last: RunResult | None = None
        self._controller, self._service, self._workspace = controller, controller.service, workspace
        self._waiting: Plan | None = None  # for approval
        self._approved_access = frozenset[str]()
        self.is_busy = False
        self._folder = TOP
        self.banner, self.question, self.console = Banner(closable=True), HostQuestion(), Console("Command output")
        self._tasks = Tasks(self, self.banner.show_error)
        self.controls, self._watch = SessionControls(self, self._service), SessionWatch(self, self._service)
        self._watch.seen.connect(self._show_sessions)
        self.controls.changed.connect(self._watch.refresh)
        parts = (self._header(), self.console, self.question, self.banner, self._line())
        self.setLayout(column(*parts, spacing=0, grow=self.console))
        self.setFocusProxy(self.field)
        self._show_sessions([])
        self._set_busy(False)

    def _header(self) -> Panel:
        self._standing = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._show_last = Button("Show the last run", self._request_last, kind="ghost", small=True, icon="diff")
        self._show_last.hide()
        controls = self.controls
        left = (SectionLabel("Command line"), 4, self._standing, controls.countdown)
        right = (self._show_last, controls.ports, controls.stop)
        bar = Panel(row(*left, STRETCH, *right, spacing=6, margins=(16, 0, 12, 0)), "window", edge="bottom")
        bar.setFixedHeight(34)
        return bar

    def _line(self) -> Panel:
        self._prompt = ElidedLabel(role=Role.ACCENT, mode=Qt.TextElideMode.ElideLeft, mono=True)
        self._prompt.setMaximumWidth(280)
        self.field = CommandField()
        self.field.entered.connect(self._enter)
        self.field.approved.connect(self._approve)
        self.field.interrupted.connect(self._interrupt)
        self.field.input_ended.connect(lambda: self.run.close_stdin() if self.run else None)
        self.field.cleared.connect(self.console.clear)
        self.field.textChanged.connect(self._withdraw)
        self._stop = Button("Stop command", self._interrupt, kind="ghost", small=True, icon="stop", tooltip="Ctrl+C")
        line = row(self._prompt, self.field, self._stop, spacing=0, margins=(16, 2, 8, 2), grow=self.field)
        return Panel(line, "surface", edge="top")

    def _show_sessions(self, live: list[SessionInfo]) -> None:
        info = next((info for info in live if info.workspace == self._workspace), None)
        self.controls.show_info(info)
        if info is None:
            facts = ["The first command starts a sandbox, which is then kept alive."]
        else:
            facts = [info.level.label if info.is_own else f"{info.level.label}, in use by {info.opener}"]
            facts += [count(info.processes, "process", "processes")] if info.processes else []
            facts.append("")
        self._standing.setText("  ·  ".join(facts).rstrip())

    def _set_busy(self, busy: bool) -> None:
        self.is_busy = busy
        self._stop.setVisible(busy)
        self._prompt.setText(f"{self._folder} $")
        self._prompt.setVisible(not busy)
        self.field.setPlaceholderText("Input for the command (Ctrl+D ends it)" if busy else "Type a Bash command")

    def _enter(self) -> None:
        text = self.field.text()
        if self.run:
            self.field.clear()
            self.console.write(f"{text}\n", TextSource.INPUT)
            self._tasks.start(self.run.write(f"{text}\n".encode(errors="replace")))
        elif text.strip() == "clear":
            self.field.clear()
            self.console.clear()
        elif text.strip():
            self._begin(text, None)

    def _approve(self) -> None:
        if self._waiting:
            self._begin(self.field.text(), self._waiting)

    def _withdraw(self) -> None:
        if self._waiting:
            self._waiting = None
            self.banner.hide()

    def _interrupt(self) -> None:
        if self.run:
            self.run.stop()
        elif self.is_busy:
            self._tasks.cancel("command")
        else:
            self.field.clear()

    def _begin(self, command: str, approved: Plan | None) -> None:
        if not self.is_busy:
            self._waiting = None
            self.banner.hide()
            self._set_busy(True)
            task = self._tasks.start(self._carry_out(command, approved), key="command")
            task.add_done_callback(lambda _: self._ended())

    async def _carry_out(self, command: str, approved: Plan | None) -> None:
        request = Request(
            code := in_folder(self._folder, command),
            name="command.sh" if "```" in code or "~~~" in code else "",  # It is never a chat answer.
            project=self._controller.project,
            options={**self._controller.options, "language": SHELL, "cwd": ""},
            origin=Origin.WINDOW,
            workspace=self._workspace,
            keeps_box=True,
            continues=True,
        )
        approval = Approval(Unasked.TYPED, approved.digest if approved else "", access=self._approved_access)
        before = partial(ask_before_running, self, self._service)
        try:
            run = await self._service.start(request, approval, before=before, can_ask=True)
        except ApprovalNeededError as needed:
            if self.field.text() == command:
                self._ask_approval(needed.plan, [CHANGED] * needed.has_changed + approval.concerns(needed.plan))
        except CalledOffError:
            pass
        else:
            self._approved_access = frozenset(run.plan.access)
            await self._follow(command, run)

    def _ask_approval(self, plan: Plan, concerns: list[str]) -> None:
        self._waiting = plan
        more = [f"And {len(concerns) - _MAX_CONCERNS} more."] if len(concerns) > _MAX_CONCERNS else []
        words = "\n".join(map(printable, [*concerns[:_MAX_CONCERNS], *more]))
        self.banner.show_message(Tone.WARNING, "This command needs your approval (Ctrl+Shift+Enter).", words)
        self.banner.add_button("Approve and run", self._approve, kind="primary", icon="shield-check")

    async def _follow(self, command: str, run: Run) -> None:
        open_line = None
        self.field.remember(command)
        if self.field.text() == command:
            self.field.clear()
        self.console.write(f"{self._prompt.text()} {command}\n", TextSource.INPUT)
        self.run = run
        self.question.begin(run.answer, has_project=False)
        async for events in run.follow():
            self.console.show_events(events)
            self.question.add_events(events)
            if printed := [event for event in events if isinstance(event, Output)]:
                open_line = None if printed[-1].untrusted_data.endswith(b"\n") else printed[-1].stream
        if open_line:
            self.console.write("\n", TextSource.STDERR if open_line is Stream.STDERR else TextSource.STDOUT)
        self.last = await run.wait()
        if (info := self._service.sessions.own(run.plan)) and info.untrusted_folder:
            self._folder = info.untrusted_folder if is_plain(info.untrusted_folder) else TOP
        self._watch.refresh()
        self._describe(self.last)

    def _describe(self, result: RunResult) -> None:
        if result.status is not Status.OK:
            hint = f" {_IN_THE_BACKGROUND}" if result.status is Status.TIMED_OUT else ""
            self.console.notice(result.message + hint, warning=True)
        if changed := [change.path for change in result.changes]:
            self.console.notice(f"Saved {count(len(changed), 'change')}: {some_paths(changed)}.")
        self._show_last.show()

    def _ended(self) -> None:
        self.run = None
        self.question.clear()
        self._set_busy(False)

    def _request_last(self) -> None:
        if self.last:
            self.run_requested.emit(self.last.id)
