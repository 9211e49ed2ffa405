"""The window's one link to planning and running."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.model.policy import Level, Mount
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Plan, Probe, Request, Run, Unasked
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.grants import Grants, belongs_to_tab, is_revision
from helse_desktop.ui.running.preview import RunPreview
from helse_desktop.ui.running.questions import CalledOffError
from helse_desktop.ui.running.runner import Phase as Phase
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.terminal.choice import gets_terminal
from helse_desktop.ui.widgets.tasks import Tasks

_TYPING_PAUSE_S = 0.2
_AUDITED_PER_S = 500_000  # characters
_SCRIPT_OPTIONS = ("language", "with")
_USE_ITS_CODE = "Copy it, then choose Paste as a new script."
_OBSTACLES = {
    Phase.UNAVAILABLE: "The code did not run, because this level is not available.",
    Phase.REFUSED: "The code did not run, because your run options forbid it.",
}


class Controller(QObject):
    """It keeps a preview for the tab in front. `run`, `phase`, `start` and `stop` are that tab's too."""

    changed = Signal()
    declined = Signal(str)  # why Run did nothing
    runner_added = Signal(Runner)
    run_started = Signal(object)  # Run, in any tab
    run_ended = Signal(object)  # RunResult, in any tab

    def __init__(self, service: Service, parent: QObject, last_questions: Callable[[Plan], Awaitable[None]]) -> None:
        """`last_questions` asks for whatever an approved plan still needs, or raises CalledOffError."""
        super().__init__(parent)
        self.service = service
        self.project: Path | None = None
        self.workspace: str | None = None  # where scripts run, in place of the project
        self.after: str | None = None  # the step that the next run builds on
        self.name_of_step: Callable[[str], str] = "run {}".format
        self.knows_steps = asyncio.Event()  # clear while `after` is being looked up
        self.knows_steps.set()
        self.tab: QWidget | None = None  # in front
        self.preview = RunPreview()
        self.is_current = True  # whether the preview has caught up with the last change
        self.probes: dict[Level, Probe] = {}
        self.is_plan_in_view = True
        self.prompt = ""  # why pressing Run did not start the run
        self.runners: dict[QWidget, Runner] = {}  # of the tabs that have run anything
        self.shapers: list[Callable[[Document, Request], Request]] = []  # each has a say in what a tab runs
        self._grants: dict[QWidget | None, Grants] = {}
        self._shared: dict[str, object] = {}  # the options that were chosen for every tab, in this project
        self._last_questions = last_questions
        self._approval = Approval(Unasked.ON_SCREEN)
        self._tasks = Tasks(self)

    @property
    def document(self) -> Document | None:
        return self.tab if isinstance(self.tab, Document) else None

    @property
    def options(self) -> dict[str, object]:
        """The window's, with the grants of the tab in front."""
        return self.options_of(self.tab)

    @property
    def runner(self) -> Runner | None:
        return self.runners.get(self.tab) if self.tab else None

    @property
    def phase(self) -> Phase:
        return (self.runner.busy if self.runner else None) or self.phase_of(self.preview.plan)

    @property
    def run(self) -> Run | None:
        """The live run, or the last one."""
        return self.runner.run if self.runner else None

    @property
    def live_run(self) -> Run | None:
        return self.runner.live_run if self.runner else None

    @property
    def can_build_on_steps(self) -> bool:
        chosen = {**self.options, **(self.document.options if self.document else {})}
        mount = chosen.get("mount", self.preview.settings.policy.mount)
        return not self.workspace and mount not in (Mount.READ_WRITE, Mount.NONE)

    @property
    def base(self) -> str | None:
        """For `Request.after`."""
        return self.after if self.can_build_on_steps else None

    def set_after(self, after: str | None, name_of_step: Callable[[str], str]) -> None:
        self.name_of_step = name_of_step
        if after != self.after:
            self.after = after
            self.refresh()

    def options_of(self, tab: QWidget | None) -> dict[str, object]:
        return {**self._shared, **self._grants.get(tab, Grants()).options}

    def is_busy(self, tab: QWidget) -> bool:
        return tab in self.runners and self.runners[tab].busy is not None

    def runner_for(self, tab: QWidget) -> Runner:
        if (runner := self.runners.get(tab)) is None:
            runner = self.runners[tab] = Runner(self, tab)
            runner.changed.connect(self.changed)
            runner.run_started.connect(self.run_started)
            runner.run_ended.connect(partial(self._ended, runner))
            self.runner_added.emit(runner)
        return runner

    def close_tab(self, tab: QWidget) -> None:
        """Its run is stopped, and still goes into history."""
        self._grants.pop(tab, None)
        if (runner := self.runners.pop(tab, None)) is not None:
            runner.close()

    def phase_of(self, plan: Plan | None) -> Phase:
        if plan is None:
            return Phase.IDLE
        if plan.audit.refusal:
            return Phase.REFUSED
        if not plan.probe.available:
            return Phase.UNAVAILABLE
        return Phase.READY if self._approval_for(plan.request).covers(plan) else Phase.NEEDS_APPROVAL

    def set_project(self, project: Path | None) -> None:
        self.project = project
        self.workspace = None
        self._shared, self._grants = {}, {}  # Access that was given to one project is not the next one's.
        self.refresh()

    def set_workspace(self, name: str | None) -> None:
        self.workspace = name
        self.refresh()
        self.changed.emit()

    def set_tab(self, tab: QWidget | None) -> None:
        if tab is not self.tab:
            self.tab = tab
            self.preview = RunPreview(self.preview.settings, open_hosts=self.preview.open_hosts)
            self.refresh()
            self.changed.emit()

    def set_options(self, options: Mapping[str, object], *, for_tab: bool = False) -> None:
        """None goes back to the settings. What grants access is always for the tab in front alone."""
        document, grants = self.document, self._grants.setdefault(self.tab, Grants())
        grants.code = document.edit.code() if document else ""
        for name, value in options.items():
            if document is not None and (name in _SCRIPT_OPTIONS or document.past_run is not None):
                chosen = document.options
            else:
                grants.options.pop(name, None)
                chosen = grants.options if for_tab or belongs_to_tab(name, value) else self._shared
            if value is None:
                chosen.pop(name, None)
            else:
                chosen[name] = value
        self.refresh()

    def note_paste(self, document: Document, code: str) -> bool:
        """`code` is about to take the place of the tab's script. Returns whether that cost the tab its grants."""
        grants = self._grants.setdefault(document, Grants())
        earlier = [text for text in (document.edit.code(), grants.code) if text.strip()]
        grants.code = code
        if not earlier or any(is_revision(text, code) for text in earlier):
            return False
        had_packages = bool(document.options.pop("with", None)) or document.requirements
        document.requirements = False
        return grants.withdraw() or had_packages

    def add_options(self, options: Mapping[str, object]) -> None:
        """As `set_options`, but a list adds to the one in force."""
        merged = dict(options)
        chosen = self.request(self.document).options if self.document else self.options
        for name, value in options.items():
            if isinstance(value, list | tuple):
                in_force = chosen.get(name, self.preview.settings.values[name].value)
                merged[name] = tuple(dict.fromkeys([*(in_force if isinstance(in_force, list | tuple) else ()), *value]))
        self.set_options(merged)

    def use_requirements(self) -> None:
        if self.document is not None:
            self.document.requirements = True
            self.refresh()

    def request(self, document: Document) -> Request:
        if document.past_run is not None:
            again = replace(self.service.request_again(document.past_run), requirements=document.requirements)
            if again.project == self.project and not again.workspace:
                again = replace(again, after=self.base)
            return replace(
                again, args=document.args, options={**again.options, **document.options}, origin=Origin.WINDOW
            )
        request = Request(
            document.edit.code(),
            path=document.path,
            project=self.project,
            args=document.args,
            options={**self.options_of(document), **document.options},
            requirements=document.requirements,
            origin=Origin.WINDOW,
            workspace=self.workspace,
            encoding=document.encoding,
            is_command=document.is_command,
            after=self.base,
        )
        request = document.shape_request(request)
        for shape in self.shapers:
            request = shape(document, request)
        return request

    def refresh(self, delay_s: float = 0) -> None:
        """Plan again. Whatever was waiting for approval no longer is."""
        self.is_current = False
        had_prompt, self.prompt = self.prompt, ""
        self._tasks.start(self._refresh(delay_s), key="preview")
        if had_prompt:
            self.changed.emit()

    def refresh_after_typing(self) -> None:
        """An audit cannot be interrupted, so a long script waits for a longer pause rather than start several."""
        length = self.document.edit.document().characterCount() if self.document else 0
        self.refresh(_TYPING_PAUSE_S + min(1, length / _AUDITED_PER_S))

    def check_levels(self, *, afresh: bool = True) -> None:
        async def check() -> None:
            self.probes = await self.service.probe(refresh=afresh)
            self.changed.emit()
            if afresh:
                self.refresh()

        self._tasks.start(check(), key="levels")

    def start(self) -> None:
        """Run, unless there is something to approve first."""
        self._begin(None)

    def approve(self) -> None:
        """Approve the plan that is on screen, and no other. One that is out of view is shown first."""
        if self.preview.plan is not None:
            self._begin(self.preview.plan if self.is_plan_in_view else None)

    def stop(self) -> None:
        if self.runner is not None:
            self.runner.stop()

    def _approval_for(self, request: Request) -> Approval:
        return replace(self._approval, unasked=Unasked.COMMAND) if request.is_command else self._approval

    def _begin(self, approved: Plan | None) -> None:
        if (document := self.document) is not None:
            self.runner_for(document).begin(partial(self._start, document, self.request(document), approved))

    async def _start(self, document: Document, request: Request, approved: Plan | None) -> Run | None:
        async def before(plan: Plan) -> None:
            self._show_attempt(document, request, preview := await self._preview_of(plan, document))
            if preview.problem or plan.obstacle:
                self.declined.emit(preview.problem.problem if preview.problem else _OBSTACLES[self.phase_of(plan)])
                raise CalledOffError
            await self._last_questions(plan)

        if not self.knows_steps.is_set():
            await self.knows_steps.wait()
            if document is not self.document:
                return None
            request = self.request(document)
        approval = self._approval.of(approved) if approved else self._approval_for(request)
        try:
            terminal = await self.runner_for(document).new_terminal() if gets_terminal(document, request) else None
            run = await self.service.start(request, approval, before=before, can_ask=True, terminal=terminal)
        except CalledOffError:
            return None
        except ApprovalNeededError as needed:
            preview = await self._preview_of(needed.plan, document)
            is_asking = self.phase_of(preview.plan) is Phase.NEEDS_APPROVAL
            self._show_attempt(document, request, preview, str(needed) if is_asking else "")
            if not is_asking:
                self.declined.emit((preview.problem or needed).problem)
            return None
        except HelseError as error:
            self._show_attempt(document, request, await self._look(request, document))
            self.declined.emit(error.problem)
            return None
        self._approval = replace(self._approval, earlier=self._approval.earlier | {run.plan.digest})
        document.started_code = run.plan.script.code
        if document in self._grants:
            self._grants[document].code = request.code
        return run

    def _ended(self, runner: Runner, result: RunResult) -> None:
        if isinstance(runner.tab, Document):
            runner.tab.last_run = result
        self.run_ended.emit(result)
        if runner.tab is self.tab or not self.prompt:  # A question in another tab stays until it is answered.
            self.refresh()

    def _show_attempt(self, document: Document, request: Request, preview: RunPreview, prompt: str = "") -> None:
        """What pressing Run found, unless the person has moved on."""
        if document is self.document and request == self.request(document):
            self._tasks.cancel("preview")
            self.prompt = prompt
            self._show(preview)

    async def _refresh(self, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        await self.knows_steps.wait()
        if (document := self.document) is None:
            self._show(await self._without_plan(self.project, self.options))
            return
        request = self.request(document)
        if not self.probes and request.code.strip():
            with contextlib.suppress(HelseError):  # The plan meets the same error, and shows it.
                self.preview = RunPreview(self.preview.settings, audit=await self.service.audit(request))
                self.changed.emit()
        self._show(await self._look(request, document))
        if request.after != self.request(document).after:  # Only now is it known whether the run gets a copy.
            self.refresh()
            return
        # A box is started ahead for what will probably run. Looking at history, or at a page, says nothing about that.
        if document.past_run is None:
            self.service.expect(self.preview.plan)

    async def _look(self, request: Request, document: Document) -> RunPreview:
        if not request.code.strip():
            return await self._without_plan(request.project, request.options)
        try:
            plan = await self.service.prepare(request)
        except HelseError as error:
            return replace(await self._without_plan(request.project, request.options), problem=error)
        return await self._preview_of(plan, document)

    async def _preview_of(self, plan: Plan, document: Document) -> RunPreview:
        from helse_desktop.service.exports.scripts import check_runs_as_shown

        if plan.answer:  # The tab shows all that it writes.
            return RunPreview(plan.settings, plan, plan.shown_audit, open_hosts=plan.audit.allowed_hosts)
        try:
            check_runs_as_shown(plan.request, plan.script, _USE_ITS_CODE)
        except InputError as error:
            return RunPreview(plan.settings, problem=error)
        revision, last = None, document.last_run
        is_same_script = last and (last.name, bool(last.follows)) == (plan.script.name, bool(plan.script.follows))
        is_comparable = is_same_script and not plan.request.keeps_variables if plan.script.is_cell else True
        if last is not None and last.code != plan.script.code and is_comparable:
            from helse_desktop.service.exports.audit import compare

            revision = await asyncio.to_thread(compare, last.code, last.findings, plan.script.code, plan.audit.findings)
        return RunPreview(plan.settings, plan, plan.audit, None, revision, plan.audit.allowed_hosts)

    async def _without_plan(self, project: Path | None, options: Mapping[str, object]) -> RunPreview:
        try:
            project = None if self.workspace else project
            settings = replace(await self.service.settings.resolve(project, options), workspace=self.workspace)
            grants = await self.service.network.grants(project) if project else ()
            return RunPreview(settings, open_hosts=tuple(grant.host for grant in grants))
        except HelseError as error:
            return RunPreview(self.preview.settings, problem=error)

    def _show(self, preview: RunPreview) -> None:
        self.preview, self.is_current = preview, True
        if preview.plan and preview.plan.probe.level in self.probes:
            self.probes[preview.plan.probe.level] = preview.plan.probe
        self.changed.emit()
