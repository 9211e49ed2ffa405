"""Joins terminals to the window: the tabs of shells and agents, and the keyboard for a script that asks something."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import printable
from helse_desktop.model.events import Event, Usage
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.service.exports.runs import Request, Run
from helse_desktop.service.exports.terminals import Interaction, interaction_of, missed_a_terminal
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.shell.actions import COMMANDS, keys_of
from helse_desktop.ui.terminal import HAS_TERMINAL
from helse_desktop.ui.terminal.choice import gets_terminal
from helse_desktop.ui.widgets.buttons import IconButton
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow
    from helse_desktop.ui.terminal.page import TerminalPage


class Terminals(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.pages: list[TerminalPage] = []
        self._shells: dict[Hashable, TerminalPage] = {}  # by workspace or project
        self._unasked: dict[Runner, int] = {}  # runs that have not had the keyboard, with their text's revision
        self._window, self._controller = window, window.controller
        self._tasks = Tasks(self)
        window.tabs.removed.connect(self._forget)
        window.controller.runner_added.connect(self._watch)
        window.workspaces.shell_requested.connect(self.open_shell)
        if HAS_TERMINAL and (bar := window.command_bar.layout()):
            for name in ("shell", "coding_agent"):
                label = f"{COMMANDS[name].label.rstrip('…')} ({keys_of(name)})"
                bar.addWidget(IconButton(COMMANDS[name].icon, label, partial(self._trigger, name)))

    @property
    def fills_screen(self) -> bool:
        """Whether the tab in front runs a full-screen program."""
        runner, run = self._controller.runner, self._controller.live_run
        return bool(runner and runner.terminal and run and interaction_of(run.plan.request) is Interaction.FULL_SCREEN)

    def open_shell(self, workspace: str | None = None) -> None:
        """Without a name, where scripts run."""
        self._tasks.start(self._open_shell(workspace or self._controller.workspace))

    async def start_agent(self) -> None:
        from helse_desktop.ui.coding_agents.dialogs import choose_agent
        from helse_desktop.ui.coding_agents.page import AgentPage

        _require_terminal()
        window, controller = self._window, self._controller
        if choice := await choose_agent(window, controller.service):
            page = AgentPage(controller, window.results.new_panel(), choice, self._place(controller.workspace))
            if controller.project and not controller.workspace:
                window.sidebar.open("steps")
            self._add(page, choice.preset.label, "agent")

    def run_the_other_way(self) -> None:
        """On a terminal if the tab in front would have none, and the other way round. The tab keeps the choice."""
        if document := self._controller.document:
            document.wants_terminal = not gets_terminal(document, self._controller.request(document))
            self._controller.start()

    def describe_other_way(self) -> str:
        document = self._controller.document
        has_one = document and (plan := self._controller.preview.plan) and gets_terminal(document, plan.request)
        return "Run without a terminal" if has_one else "Run in a terminal"

    def _trigger(self, name: str) -> None:
        self._window.action[name].trigger()

    async def _open_shell(self, workspace: str | None) -> None:
        from helse_desktop.ui.terminal.page import ShellPage

        _require_terminal()
        project = self._controller.project
        if page := self._shells.get(workspace or project):
            self._window.tabs.select(page)
            page.start()
            return
        page = ShellPage(self._controller, self._window.results.new_panel(), self._place(workspace))
        self._shells[workspace or project] = page
        name = workspace or (project.name if project else "")
        self._add(page, f"Shell in {name}" if name else "Shell", "terminal")

    def _place(self, workspace: str | None) -> Callable[[QWidget], Awaitable[Request]]:
        """A tab keeps the files that it was opened on, and takes the options that are in force at each start."""
        controller, project = self._controller, self._controller.project

        async def request(page: QWidget) -> Request:
            await controller.knows_steps.wait()
            after = controller.base if project == controller.project and not workspace else None
            options = controller.options_of(page)
            return Request("", project=project, options=options, origin=Origin.WINDOW, workspace=workspace, after=after)

        return request

    def _add(self, page: TerminalPage, title: str, icon: str) -> None:
        self.pages.append(page)
        self._window.tabs.open(page, printable(title), icon)
        page.start()

    def _forget(self, tab: QWidget) -> None:
        for page in [page for page in self.pages if page is tab]:
            self.pages.remove(page)
            self._shells = {key: shell for key, shell in self._shells.items() if shell is not page}
            self._window.results.drop_panel(page.panel)
            page.deleteLater()

    def _watch(self, runner: Runner) -> None:
        if isinstance(runner.tab, Document):
            runner.run_started.connect(partial(self._started, runner))
            runner.events_arrived.connect(partial(self._notice_waiting, runner))
            runner.run_ended.connect(partial(self._ended, runner))

    def _started(self, runner: Runner, run: Run) -> None:
        if not isinstance(runner.tab, Document):
            return
        self._unasked[runner] = runner.tab.edit.document().revision()
        self._window.show_state()  # The terminal gets its room before it is measured.
        if runner.terminal:
            self._window.results.panel_for(runner.tab).attach(runner.terminal)
        if runner.terminal or interaction_of(run.plan.request):
            self._give_keyboard(runner)

    def _notice_waiting(self, runner: Runner, events: list[Event]) -> None:
        if runner in self._unasked and any(isinstance(event, Usage) and event.is_waiting for event in events):
            self._give_keyboard(runner)

    def _give_keyboard(self, runner: Runner) -> None:
        """Not if the person has gone on to type something else."""
        window, document, revision = self._window, runner.tab, self._unasked.pop(runner)
        if not (isinstance(document, Document) and document is window.tabs.current):
            return
        focused, bar = window.focusWidget(), window.command_bar.field
        is_editing = focused is document.edit and document.edit.document().revision() != revision
        if not is_editing and not (focused is bar and bar.text()):
            window.results.panel_for(document).take_keyboard()

    def _ended(self, runner: Runner, result: RunResult) -> None:
        self._unasked.pop(runner, None)
        document = runner.tab
        if HAS_TERMINAL and isinstance(document, Document) and not runner.terminal and missed_a_terminal(result.stderr):
            ending = self._window.results.panel_for(document).ending
            ending.add_button("Run in a terminal", partial(self._run_in_terminal, document), icon="terminal")

    def _run_in_terminal(self, document: Document) -> None:
        self._window.tabs.select(document)
        document.wants_terminal = True
        self._controller.start()


def _require_terminal() -> None:
    if not HAS_TERMINAL:
        raise UnavailableError("The window has no terminal on Windows.", "Use the command bar, or run Helse in WSL.")
