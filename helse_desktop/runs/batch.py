"""One script over many files: an ordinary run for each, a few at a time, under one approval."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count
from helse_desktop.model.changes import Change
from helse_desktop.model.events import Stage, Status
from helse_desktop.model.results import RunResult, new_run_id
from helse_desktop.runs.ending import Ending, ending_of_error
from helse_desktop.runs.plan import Plan, draft_result
from helse_desktop.runs.run import Run

_FALSE_STARTS = 3  # After this many in a row, the cause is not the file, and the rest would only repeat it.


class Applier(Protocol):
    async def apply(self, run_id: str) -> RunResult: ...


@dataclass
class Item:
    file: str
    run: Run | None = None  # None until its turn, and for good if that never came
    result: RunResult | None = None
    problem: HelseError | None = None  # why its outputs could not be saved, or its changes applied

    def to_json(self) -> dict[str, Any]:
        assert self.result
        return {**self.result.to_json(), "input": self.file}


class Batch:
    """It goes on to its end whether or not anyone follows it. Its runs get no input, and nobody to ask about hosts."""

    def __init__(self, plan: Plan, refusal: HelseError | None, start: Callable[[Plan], Run], applier: Applier) -> None:
        assert plan.batch
        self.plan = plan
        self.inputs = plan.batch
        self.items = tuple(map(Item, plan.batch.files))
        self.was_stopped = False
        self._start = start
        self._applier = applier
        self._waiting = iter(self.items)
        self._halt = refusal and ending_of_error(refusal, plan.policy)  # how the items that have not started will end
        self._false_starts = 0
        self._changes: list[Item] = []
        self._changed = asyncio.Event()
        self._task = asyncio.create_task(self._carry_out(), name="batch")
        self._task.add_done_callback(lambda _: self._changed.set())

    @property
    def ended(self) -> bool:
        return self._task.done()

    @property
    def results(self) -> list[RunResult]:
        return [item.result for item in self.items if item.result]

    def when_ended(self, callback: Callable[[], None]) -> None:
        self._task.add_done_callback(lambda _: callback())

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

    async def apply(self) -> list[Item]:
        """Apply each run that ended well, in the files' order, held-back paths aside.

        Returns those that could not be applied. Each is left whole, with the reason added to its message.
        """
        refused = []
        for item in self.items:
            if item.result and item.result.can_be_applied_unseen:
                try:
                    item.result = await self._applier.apply(item.result.id)
                except HelseError as error:
                    item.result, item.problem = replace(item.result, message=f"{item.result.message} {error}"), error
                    refused.append(item)
        return refused

    async def _carry_out(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(self.inputs.jobs):
                workers.create_task(self._work())
        if self.plan.request.apply and not self.was_stopped:
            await self.apply()

    async def _work(self) -> None:
        for item in self._waiting:
            plan = self._plan_for(item.file)
            if self._halt:
                item.result = replace(
                    draft_result(plan, new_run_id()), status=self._halt.status, message=self._halt.message
                )
            else:
                item.run = self._start(plan)
                item.run.close_stdin()
                self._tell(item)
                item.result, item.problem = await item.run.wait(), item.run.finished.problem
                self._learn_from(item.result)
            self._tell(item)

    def _plan_for(self, file: str) -> Plan:
        request = self.plan.request
        argument = f"./{file}" if file.startswith("-") else file  # so that it is not taken for an option
        folder = request.artifacts and request.artifacts / file  # since every run calls its first figure the same
        one = replace(request, args=(argument, *request.args), each=None, artifacts=folder, apply=False)
        return replace(self.plan, request=one, batch=None)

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
    versions: dict[str, list[Change]] = {}
    for change in (change for item in items if item.result for change in item.result.changes):
        versions.setdefault(change.path, []).append(change)
    base = next((item.run.plan.base for item in items if item.run), None)
    alike = {path for path, found in versions.items() if found.count(found[0]) == len(found)}
    inherited = alike & base.layer.wanted.keys() if base else set()  # from the step that they all start from
    return sorted(path for path in versions.keys() - inherited if len(versions[path]) > 1 and not path.endswith("/"))


def _word_for(status: Status) -> str:
    return status.label if status is Status.OK else status.label.lower()
