"""Runs as steps: which one is pending, the timeline, rewinding, and the files as a step has them."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, format_size, printable
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.change_set import ChangeSet, Entry, EntryKind, Ledger, in_review_order, is_file
from helse_desktop.files.layer import Layer
from helse_desktop.files.step_record import StepRecord, changes_between
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import RunResult
from helse_desktop.runs.history.listing import RunFilter, RunSummary, title_of
from helse_desktop.runs.plan import Request
from helse_desktop.runs.steps import LAST, Steps
from helse_desktop.service.recovery import recover_runs
from helse_desktop.service.reviews import Review, ReviewItem
from helse_desktop.service.subservice import SubService, in_thread

_MAX_PATCH_LINES = 50_000


class StepService(SubService):
    @in_thread
    def pending(self, project: Path | None) -> RunResult | None:
        """The step that the next run would most likely build on."""
        recover_runs(self._parts)
        run = Steps(self._parts, project).pending()
        return self._parts.history.get(run.id) if run else None

    @in_thread
    def timeline(self, run_id: str, known: Mapping[str, RunResult] | None = None) -> Sequence[RunResult]:
        """Every step that has the same first step as this one, oldest first. Trials are no steps.

        Those in `known`, from an earlier call, are read again only if they have changed.
        """
        run, steps = self._steps_of(run_id)
        listed = self._parts.history.page(RunFilter(Path(run.project))) if known and run.project else ()
        standing = {one.id: (one.status, one.review, one.pinned, one.title) for one in listed}
        results = []
        for step in steps.tree(run_id):
            old = known.get(step) if known else None
            if old and (old.status, old.review, old.pinned, title_of(old)) == standing.get(step):
                results.append(old)
                continue
            with contextlib.suppress(InputError):  # It has been deleted.
                results.append(self._parts.history.get(step))
        return [result for result in results if not result.is_trial]

    @in_thread
    def later(self, run_id: str) -> Sequence[RunSummary]:
        """The steps that came of this one, oldest first."""
        return [self._parts.history.summary(step) for step in self._steps_of(run_id)[1].later(run_id)]

    async def rewind(self, run_id: str) -> RunResult:
        """Make this step the pending one. Those after it are discarded, and rewinding to one brings it back.

        A coding agent that is running on it gets the step's files, and the result's notices then say so.
        """
        from helse_desktop.runs.coding_agents.rewinds import Rewinds

        if (notices := await (await asyncio.to_thread(Rewinds, self._parts)).ask(run_id)) is not None:
            return replace(await asyncio.to_thread(self._parts.history.get, run_id), notices=notices)

        def work() -> RunResult:
            recover_runs(self._parts, needed=run_id)
            run, steps = self._steps_of(run_id)
            steps.rewind(run)
            return self._parts.history.get(steps.holder(run).id)

        return await uncancellable(asyncio.to_thread(work))

    @in_thread
    def own_changes(self, run_id: str) -> Review:
        """What this step did by itself. It is for reading: only the sum can be applied."""
        record = StepRecord.load(self._parts.changes.folder_of(run_id))
        return self._to_read(run_id, record.own if record and record.own else self._parts.changes.load(run_id)[0])

    @in_thread
    def compare(self, one: str, other: str) -> Review:
        """From the files as `one` left them to the files as `other` did."""
        old, new = (self._parts.changes.load(self._holder(run_id))[0] for run_id in (one, other))
        paths = {*old.before, *old.after}
        sides = {path: old.after.get(path) for path in paths}, {path: old.before.get(path) for path in paths}
        return self._to_read(other, changes_between(*sides, new, self._parts.changes.blobs))

    @in_thread
    def changed_files(self, run_id: str) -> dict[str, bool]:
        """Each file that is not as in the project at this step, and whether it is there at all."""
        layer = self._layer(run_id)
        kinds = {path: (entry or layer.expected[path]) for path, entry in layer.wanted.items()}
        return {
            p: layer.wanted[p] is not None for p, entry in kinds.items() if entry and entry.kind is not EntryKind.FOLDER
        }

    @in_thread
    def read(self, run_id: str, path: str) -> bytes | None:
        """A file's bytes at this step, if the steps so far have written it. Otherwise the project has it, or nobody."""
        entry: Entry | None = self._layer(run_id).wanted.get(path)
        return self._parts.changes.blobs.read(entry.content) if entry and is_file(entry) else None

    @in_thread
    def script(self, project: Path, after: str, path: str, max_bytes: int) -> bytes | None:
        """As `read`, for the script of a run that starts `after` a step."""
        layer = Steps(self._parts, project).base(after, None, {}).layer
        if path in layer.wanted and layer.wanted[path] is None:
            raise InputError(f"The earlier step has removed or moved {printable(path)}.", "Run it without --after.")
        if (entry := layer.wanted.get(path)) is None or not is_file(entry):
            return None
        if entry.size > max_bytes:
            raise InputError(f"{printable(path)} is too large: the limit is {format_size(max_bytes)}.")
        return layer.blobs.read(entry.content)

    @in_thread
    def to_review(self, reference: str, run_id: str) -> str:
        """`reference` has found `run_id`. After a rewind or a trial, `last` means the step that is pending."""
        if reference.strip().lower() != LAST:
            return run_id
        run, steps = self._steps_of(run_id)
        return steps.meant_by_last(run).id

    async def to_undo(self, reference: str, run_id: str) -> str:
        """As `to_review`. While that step has nothing to undo, `last` means the run that the rewind discarded."""
        step = await asyncio.to_thread(self._parts.history.summary, await self.to_review(reference, run_id))
        if step.applied or step.review is ReviewState.DISCARDED:
            return step.id
        return await self._answer_applied_for(run_id) if reference.strip().lower() == LAST else run_id

    @in_thread
    def _answer_applied_for(self, run_id: str) -> str:
        """The step in which a live run's answer was written just before it, or else that run."""
        history = self._parts.history
        run, result = history.summary(run_id), history.get(run_id)
        if result.policy.mount is Mount.READ_WRITE and run.project:
            for step in history.page(RunFilter.of_project(Path(run.project)), before=run.number, limit=1):
                if step.applied and any(f"`helse undo {step.id}`" in notice for notice in result.notices):
                    return step.id
        return run_id

    @in_thread
    def about_nothing(self, run_id: str) -> str:
        """What to say of a run that has no changes to review."""
        pending = self._steps_of(run_id)[1].pending()
        if pending is None:
            return "This run changed no files."
        has = f"Run {pending.id} has {count(pending.change_count, 'pending change')}"
        return f"This run changed no files. {has}, which `helse apply {pending.id}` applies."

    @in_thread
    def pending_patch(self, run_id: str | None, below: str) -> tuple[bytes, int]:
        """What is still pending of a step at or below a path, as a patch, and how many changes that is."""
        from helse_desktop.files.patch import patch_lines

        change_set, ledger = self._parts.changes.load(run_id) if run_id else (ChangeSet(None, ()), Ledger())
        left = [
            change
            for change in in_review_order(change_set.changes)
            if change.name not in ledger.settled and not ledger.discarded
            if not below or any(f"{path}/".startswith(f"{below}/") for path in (change.path, change.source))
        ]
        return b"".join(itertools.islice(patch_lines(left, self._parts.changes.blobs), _MAX_PATCH_LINES)), len(left)

    async def write(self, request: Request, files: Mapping[str, bytes | None], title: str) -> RunResult:
        """A step that only writes these files, or removes those that are None, on top of `request.after`."""
        from helse_desktop.runs.planning import Planner
        from helse_desktop.runs.written_step import write_step

        plan = await Planner(self._parts).prepare(replace(request.stand_in(), edits=files))
        return await write_step(self._parts, plan, title)

    def _steps_of(self, run_id: str) -> tuple[RunSummary, Steps]:
        run = self._parts.history.summary(run_id)
        return run, Steps(self._parts, Path(run.project) if run.project else None)

    def _holder(self, run_id: str) -> str:
        run, steps = self._steps_of(run_id)
        return steps.holder(run).id

    def _layer(self, run_id: str) -> Layer:
        return Layer.of(*self._parts.changes.load(self._holder(run_id)), self._parts.changes.blobs)

    def _to_read(self, run_id: str, change_set: ChangeSet) -> Review:
        run = self._parts.history.summary(run_id)
        if run.status is Status.RUNNING:
            raise InputError("This run has not ended, so its changes are not known yet.", "Wait for it, or stop it.")
        items = tuple(map(ReviewItem, in_review_order(change_set.changes)))
        return Review(run_id, run.project, ReviewState.CARRIED if items else ReviewState.NONE, items)
