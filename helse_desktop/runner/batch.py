"""One script over many files: an ordinary run for each, a few at a time, under one approval."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from helse_desktop.errors import HelseError, InputError, RefusedError
from helse_desktop.events import Stage, Status
from helse_desktop.home import Home
from helse_desktop.policy import Mount
from helse_desktop.results import RunResult
from helse_desktop.runner.ending import Ending, ending_of_error
from helse_desktop.runner.inputs import find_inputs
from helse_desktop.runner.pipeline import check_approval
from helse_desktop.runner.plan import Plan, draft_result, new_run_id
from helse_desktop.runner.run import Run
from helse_desktop.text import count, format_size, some_paths

MAX_JOBS = 100
_CLOUD_JOBS = 8
_LOCAL_JOBS = 4
_FALSE_STARTS = 3  # After this many in a row, the cause is not the file, and the rest would only repeat it.

StartRun = Callable[[Plan, str | None], Run]


@dataclass(frozen=True)
class BatchPlan:
    plan: Plan
    files: tuple[str, ...]
    jobs: int
    project_bytes: int
    notices: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.plan.digest, self.files]).encode()).hexdigest()

    @property
    def summary(self) -> str:
        runs = f"{count(len(self.files), 'run')}, {self.jobs} at a time: {some_paths(self.files)}."
        if self.plan.policy.level.traits.is_remote:
            return f"{runs} Each has a billed sandbox, and uploads the project ({format_size(self.project_bytes)})."
        return runs

    def plan_for(self, file: str) -> Plan:
        request = self.plan.request
        argument = f"./{file}" if file.startswith("-") else file  # so that it is not taken for an option
        return replace(self.plan, request=replace(request, args=(argument, *request.args)))


def plan_batch(plan: Plan, pattern: str, jobs: int | None, home: Home) -> BatchPlan:
    """Blocks."""
    if plan.staged_project is None:
        raise InputError("A batch takes its files from the project, and this run has none.", "Name one, and mount it.")
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"A batch runs from 1 to {MAX_JOBS} jobs at a time.")
    if plan.policy.mount is Mount.READ_WRITE:
        if jobs not in (None, 1):
            raise InputError(
                "Runs that write the project live cannot go at once: nobody could tell whose change was whose.",
                "Use one job, or the review mount.",
            )
        jobs = 1
    inputs = find_inputs(pattern, plan.staged_project, home)
    usual = _CLOUD_JOBS if plan.policy.level.traits.is_remote else min(os.cpu_count() or 1, _LOCAL_JOBS)
    return BatchPlan(plan, inputs.files, min(jobs or usual, len(inputs.files)), inputs.project_bytes, inputs.notices)


@dataclass
class Item:
    file: str
    run: Run | None = None  # None until its turn, and for good if that never came
    result: RunResult | None = None

    def to_json(self) -> dict[str, Any]:
        assert self.result
        return {**self.result.to_json(), "input": self.file}


class Batch:
    """It goes on to its end whether or not anyone follows it. Its runs get no input, and nobody to ask about hosts."""

    def __init__(self, plan: BatchPlan, approval: str | None, start: StartRun) -> None:
        self.plan = plan
        self.items = tuple(map(Item, plan.files))
        self.was_stopped = False
        self._start = start
        self._waiting = iter(self.items)
        self._halt: Ending | None = None  # how the items that have not started will end
        self._false_starts = 0
        self._changes: list[Item] = []
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._carry_out(approval), name="batch")
        self._task.add_done_callback(lambda _: self._changed.set())

    @property
    def ended(self) -> bool:
        return self._task.done()

    @property
    def results(self) -> list[RunResult]:
        return [item.result for item in self.items if item.result]

    def when_ended(self, callback: Callable[[Batch], None]) -> None:
        self._task.add_done_callback(lambda _: callback(self))

    async def follow(self) -> AsyncIterator[Item]:
        """Each item when it starts and when it ends, from the first."""
        position = 0
        while position < len(self._changes) or not self.ended:
            if position < len(self._changes):
                position += 1
                yield self._changes[position - 1]
            else:
                self._changed.clear()
                await self._changed.wait()

    async def wait(self) -> Sequence[Item]:
        """Cancelling this wait leaves the batch going."""
        await asyncio.shield(self._task)
        return self.items

    def stop(self) -> None:
        """Stop the runs that are going, and start no more. What has ended is kept."""
        if not self.ended:
            self.was_stopped = True
            self._halt = self._halt or Ending(Status.STOPPED, "Not started: the batch was stopped.")
            for item in self.items:
                if item.run and not item.result:
                    item.run.stop()

    async def _carry_out(self, approval: str | None) -> None:
        plan = self.plan.plan
        try:
            if approval not in (None, self.plan.digest):
                raise RefusedError("The code, its policy or its files have changed since they were approved.")
            check_approval(plan, approval and plan.digest)
        except HelseError as error:
            self._halt = ending_of_error(error, plan.policy)
        async with asyncio.TaskGroup() as workers:
            for _ in range(self.plan.jobs):
                workers.create_task(self._work(is_approved=approval is not None))

    async def _work(self, *, is_approved: bool) -> None:
        for item in self._waiting:
            plan = self.plan.plan_for(item.file)
            if self._halt:
                item.result = replace(
                    draft_result(plan, new_run_id()), status=self._halt.status, message=self._halt.message
                )
            else:
                item.run = self._start(plan, plan.digest if is_approved else None)
                item.run.close_stdin()
                self._tell(item)
                item.result = await item.run.wait()
                self._learn_from(item.result)
            self._tell(item)

    def _learn_from(self, result: RunResult) -> None:
        never_ran = result.status in (Status.ERROR, Status.REFUSED) and Stage.EXECUTE not in result.timings_ms
        self._false_starts = self._false_starts + 1 if never_ran else 0
        if self._false_starts >= _FALSE_STARTS:
            reason = f"Not started, since the runs before it could not start: {result.message}"
            self._halt = self._halt or Ending(result.status, reason)

    def _tell(self, item: Item) -> None:
        self._changes.append(item)
        self._changed.set()


def tally(items: Sequence[Item]) -> str:
    """Such as "12 files: 10 OK, 1 failed, 1 timed out"."""
    words = Counter(item.result.status if item.result else None for item in items)
    counts = [f"{words[status]:,} {_word_for(status)}" for status in Status if words[status]]
    return f"{count(len(items), 'file')}: {', '.join(counts) or 'none has ended yet'}"


def contested_paths(items: Sequence[Item]) -> list[str]:
    """The files that several runs changed. Each had a copy of its own, so their versions do not add up."""
    changed = Counter(change.path for item in items if item.result for change in item.result.changes)
    return sorted(path for path, runs in changed.items() if runs > 1 and not path.endswith("/"))


def _word_for(status: Status) -> str:
    return status.label if status is Status.OK else status.label.lower()
