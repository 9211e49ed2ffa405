"""Takes an approved plan through the five stages, and into history whatever happens."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
import time
from collections.abc import Coroutine, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.auditing.modules import changed_modules
from helse_desktop.base.errors import HelseError, RefusedError
from helse_desktop.base.text import count, format_duration, some_paths
from helse_desktop.base.threads import briefly, uncancellable
from helse_desktop.boxes.base import Process
from helse_desktop.model.events import (
    Connection,
    Event,
    Notice,
    Output,
    Stage,
    StageFinished,
    StageStarted,
    Status,
    Stream,
)
from helse_desktop.model.results import Lack, Origin, RunResult
from helse_desktop.runs.box_setup import BoxSetup
from helse_desktop.runs.controls import Controls
from helse_desktop.runs.ending import STOPPED_EARLY, Ending, ending_of, ending_of_error, remedies_for_failure
from helse_desktop.runs.execution import Execution, Outcome
from helse_desktop.runs.git_setup import about_commits
from helse_desktop.runs.launch import Placement, place_script
from helse_desktop.runs.lease import NOTHING_COLLECTED, Lease
from helse_desktop.runs.log import EventLog
from helse_desktop.runs.observation.recorder import Recorder
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, draft_result
from helse_desktop.runs.start_folder import check_start_folder
from helse_desktop.runs.terminal import Terminal
from helse_desktop.runs.transcript import Transcript
from helse_desktop.runs.working_files import WorkingFiles

_MAX_NOTICES = 100


class Pipeline:
    def __init__(
        self, parts: Parts, plan: Plan, lease: Lease, terminal: Terminal | None, *, can_ask: bool, holds_modules: bool
    ) -> None:
        """With `holds_modules`, it is refused if a module that the audit read is another by the time it is staged."""
        self.result = draft_result(plan, lease.run_id)
        self.log = EventLog(parts.home.cache)
        self.controls = Controls(self._emit, can_ask=can_ask)
        if can_ask and plan.request.origin is Origin.WINDOW:
            self.controls.patience_s = plan.settings.idle_timeout_s
        self._parts = parts
        self._plan = plan
        self._lease = lease
        self._terminal = terminal
        self._notices = dict.fromkeys(plan.notices)
        self._holds_modules = holds_modules
        self._access = lease.access(plan, self.controls, self._emit)
        self._setup = BoxSetup(parts, plan, lease.run_id, self._access, self._emit)
        self._outputs = self._setup.outputs
        self._redactor = Redactor(self._access.secret_values)
        self._transcript = Transcript()
        self._recorder = Recorder(plan, self._emit, self._access.secret_values)
        self._lacks: tuple[Lack, ...] = ()  # those that only the run itself told of
        self._timings_ms: dict[str, int] = {}
        self._collected = NOTHING_COLLECTED
        self._began = time.monotonic()

    async def carry_out(self, refusal: HelseError | None) -> RunResult:
        """With a `refusal`, nothing runs, and history gets that."""
        try:
            ending = ending_of_error(refusal, self._plan.policy) if refusal else await self._run_until_deadline()
        except HelseError as error:
            ending = ending_of_error(error, self._plan.policy)
        except Exception as error:
            ending = Ending(Status.ERROR, _in_words(error))
        finally:
            self.controls.stdin.close()
            await uncancellable(self._release())
        return await self._report(ending)

    async def _run_until_deadline(self) -> Ending:
        if (deadline_s := self._plan.request.deadline_s) is None:
            return await self._run()
        loop = asyncio.get_running_loop()
        timer = loop.call_later(deadline_s, self.controls.stop.set)
        try:
            ending = await self._run()
        finally:
            timer.cancel()
        if ending.status is Status.STOPPED and loop.time() >= timer.when():
            return Ending(Status.TIMED_OUT, f"Timed out: the limit is {format_duration(deadline_s)}.")
        return ending

    async def _run(self) -> Ending:
        process = await self._unless_stopped(self._bring_up())
        if process is None:
            return STOPPED_EARLY
        with self._stage(Stage.EXECUTE):
            execution = Execution(process, self._plan.policy, self.controls, self._emit, self._access.secret_values)
            execution.is_on_screen = self._terminal is not None
            async with self.controls.servers.watched(self._plan), self._recorder.follow():
                outcome = await execution.finish()
            with self._despite_faults("Its connections could not be closed"):
                await self._setup.disconnect()
            with self._despite_faults("What it did could not be worked out"):
                await self._recorder.finish(self._parts.environ, box_answers=outcome.exit is not None)
        self.result = replace(self.result, peak_memory_mb=outcome.usage.peak_memory_mb, cpu_s=outcome.usage.cpu_s)
        ending = ending_of(outcome, self._plan.policy)
        if ending.exit_code is not None and outcome.exit and outcome.exit.left_running:
            left = count(outcome.exit.left_running, "background process", "background processes")
            self._emit(Notice(f"Ended {left} that the script left running."))
        if ending.status is Status.FAILED or self._recorder.missed or self._recorder.interrupted:
            from helse_desktop.runs.explaining import explain

            said = (self._transcript.text(Stream.STDOUT), self._errors()) if ending.status is Status.FAILED else None
            self._lacks, reasons = await asyncio.to_thread(explain, self._parts, self._plan, self._recorder, said)
            for reason in reasons:
                self._emit(Notice(reason))
        try:
            with self._stage(Stage.COLLECT):
                await self._collect(outcome)
        except HelseError as error:
            if ending.exit_code is not None:
                return ending_of_error(error, self._plan.policy)
            self._emit(Notice(str(error), warning=True))  # What cut the program short is the more useful ending.
        return ending

    async def _bring_up(self) -> Process:
        plan = self._plan
        with self._stage(Stage.PACKAGE):
            await self._access.unlock()
            redact = self._redactor.text
            self.result = replace(self.result, code=redact(self.result.code), args=tuple(map(redact, self.result.args)))
            await uncancellable(briefly(lambda: self._parts.history.begin(self.result, self._parts.owner.id)))
            copy = await self._lease.stage(plan, self._emit)
            placement = await uncancellable(briefly(self._place_script, copy))
        with self._stage(Stage.START):
            with self.controls.setting_up():
                image, attachments = await self._setup.provide(copy.dependencies)
            box = await self._lease.open_box(plan, image, attachments, self._emit)
            gaps = {name: gap for name, gap in box.not_enforced.items() if name not in self.result.not_enforced}
            self.result = replace(self.result, not_enforced=(*self.result.not_enforced, *gaps))
            for gap in gaps.values():
                self._emit(Notice(f"Not enforced: {gap}", warning=True))
            command = await self._setup.install(box, placement, copy)
            self._recorder.attach(box, placement, copy)
            await self.controls.servers.open_previews(box, plan)
            return await (self._terminal.spawn(box, command, self._emit) if self._terminal else box.spawn(command))

    def _place_script(self, copy: WorkingFiles) -> Placement:
        plan = self._plan
        if self._holds_modules and plan.audit.modules:
            _require_same_modules(plan, copy.root)
        check_start_folder(plan, copy)
        return place_script(plan.script, plan.script_home, copy)

    async def _collect(self, outcome: Outcome) -> None:
        scan = self._redactor.holds if self._access.secret_values() else None
        answers = outcome.exit is not None
        if answers:
            await self._outputs.fetch()
        if answers and self._recorder.left:
            await self._outputs.fetch_left(self._recorder.left)
        try:
            self._collected = await self._lease.collect(
                scan, self.controls.stop, self._emit, box_answers=answers, is_observed=self._recorder.observed.available
            )
        finally:
            artifacts = await self._outputs.keep(self._collected.fresh, self._access.secret_values)
            self.result = replace(self.result, artifacts=artifacts)
        if self._collected.commits:
            self._emit(about_commits(self._collected.commits))
        for notice in self._collected.notices:
            self._emit(Notice(notice, warning=True))

    async def _release(self) -> None:
        if self._terminal:
            self._terminal.process = None
        with self._despite_faults("Its connections could not be closed"):
            await self._setup.disconnect()
        with self._despite_faults("Its sandbox could not be cleared away"):
            await self._lease.release(self._setup.packages.release)

    @contextlib.contextmanager
    def _despite_faults(self, what: str) -> Iterator[None]:
        """For a step whose failure must not cost the run its result."""
        try:
            yield
        except Exception as error:
            self._emit(Notice(f"{what}. {_in_words(error)}", warning=True))

    async def _report(self, ending: Ending) -> RunResult:
        self._emit(StageStarted(Stage.REPORT))
        result, problem = await briefly(self._save, ending, time.monotonic())
        self._emit(StageFinished(Stage.REPORT, result.timings_ms[Stage.REPORT.value]))
        if problem:
            self._emit(Notice(f"This run could not be saved in history. {problem}", warning=True))
        return result

    def _save(self, ending: Ending, began: float) -> tuple[RunResult, HelseError | None]:
        result, took_ms = self._result(ending), _ms_since(began)
        timings_ms = {**self._timings_ms, Stage.REPORT.value: took_ms, "total": _ms_since(self._began)}
        result = replace(result, timings_ms=timings_ms)
        try:
            self._parts.history.finish(result, [*self._transcript.events(), StageFinished(Stage.REPORT, took_ms)])
        except HelseError as error:
            return result, error
        return result, None

    def _result(self, ending: Ending) -> RunResult:
        plan, redact = self._plan, self._redactor.text
        # The code chooses these names, so it can put a secret in them.
        changes = tuple(
            replace(change, path=redact(change.path), old_path=change.old_path and redact(change.old_path))
            for change in self._collected.changes
        )
        connections = tuple(replace(attempt, host=redact(attempt.host)) for attempt in self._access.connections)
        remedies = ending.remedies + self._setup.remedies
        if ending.status is Status.FAILED or any(not connection.allowed for connection in connections):
            remedies += tuple(remedies_for_failure(plan, self._errors(), connections))
        if ending.exit_code is not None:
            offered = [remedy for lack in (*self._lacks, *plan.lacks) for remedy in lack.remedies]
            remedies += tuple(remedy for at, remedy in enumerate(offered) if remedy not in offered[:at])
        surprises: list[str] = []
        if plan.policy.validation and (changes or connections):
            from helse_desktop.auditing.audit_misses import unforeseen

            hosts = [connection.host for connection in connections if connection.port]
            surprises = unforeseen(plan.audit, [(redact(c.path), c.kind) for c in self._collected.fresh], hosts)
        return replace(
            self.result,
            status=ending.status,
            exit_code=ending.exit_code,
            message=redact(ending.message),
            stdout=self._transcript.text(Stream.STDOUT),
            stderr=self._transcript.text(Stream.STDERR),
            truncated=self._transcript.truncated or any("max_output" in remedy.options for remedy in ending.remedies),
            changes=changes,
            commits=tuple(replace(commit, subject=redact(commit.subject)) for commit in self._collected.commits),
            review=self._collected.review,
            after=self._collected.after or self.result.after,
            connections=connections,
            tool_calls=self._setup.tools.calls,
            unforeseen=tuple(surprises),
            observed=self._recorder.observed,
            remedies=remedies,
            notices=tuple(map(redact, self._notices)),
        )

    def _errors(self) -> str:
        """What the program complained of. With one stream, that is among the rest, and maybe in colour."""
        if self._terminal is None and not self._plan.request.joins_output:
            return self._transcript.text(Stream.STDERR)
        return re.sub(r"\x1b\[[\d;]*[mK]|\r", "", self._transcript.text(Stream.STDOUT))

    async def _unless_stopped(self, work: Coroutine[Any, Any, Process]) -> Process | None:
        working, stopping = asyncio.create_task(work), asyncio.create_task(self.controls.stop.wait())
        try:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            stopping.cancel()
            await uncancellable(asyncio.wait([working, stopping]))
        return None if working.cancelled() else working.result()

    @contextlib.contextmanager
    def _stage(self, stage: Stage) -> Iterator[None]:
        self._emit(StageStarted(stage))
        began = time.monotonic()
        try:
            yield
        finally:
            self._timings_ms[stage.value] = _ms_since(began)
            self._emit(StageFinished(stage, self._timings_ms[stage.value]))

    def _emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            event = replace(event, text=self._redactor.text(event.text))
            if len(self._notices) < _MAX_NOTICES:
                self._notices[event.text] = None
        elif isinstance(event, Connection):
            event = replace(event, host=self._redactor.text(event.host))
        elif isinstance(event, Output):
            self.controls.servers.read(event.untrusted_data)
        self._transcript.add(event)
        self.log.append(event)


def _require_same_modules(plan: Plan, root: Path) -> None:
    """A run can wait for its turn, in a batch or a session, long after it was approved."""
    if changed := changed_modules(plan.audit.modules, root):
        raise RefusedError(f"{some_paths(changed)} has changed since the audit read it.", "Run it again.")


def _in_words(error: Exception) -> str:
    if isinstance(error, HelseError):
        return str(error)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"The system refused what the run needs: {error.strerror or error}{place}."
    logging.getLogger(__name__).error("A run failed inside Helse", exc_info=error)
    return f"Helse has a fault: {error!r}. Please report it."


def _ms_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
