"""The open project's steps, and the one that the next run builds on."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from helse_desktop.base.errors import InputError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.listing import RunFilter, RunSummary
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.widgets.tasks import Tasks

_SETTLE_MS = 100  # A run writes history more than once in quick succession.
_RECENT = 50
_MAX_OTHERS = 5


@dataclass(frozen=True)
class Timeline:
    steps: Sequence[RunResult] = ()  # of one tree, oldest first
    others: Sequence[RunResult] = ()  # runs outside it that have pending changes
    current: RunResult | None = None  # the one that the next run can build on
    files: Mapping[str, bool] = field(default_factory=dict)  # that differ there, and whether each exists
    is_left_behind: bool = False  # a newer run has been applied without it

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {step.id: number for number, step in enumerate(self.steps, 1)}

    @cached_property
    def by_id(self) -> dict[str, RunResult]:
        return {run.id: run for run in (*self.steps, *self.others)}

    @cached_property
    def unseen(self) -> list[RunResult]:
        """The other runs whose changes wait, which the current step does not hold."""
        return [
            run for run in self.by_id.values() if run.review.is_open and run.id != (self.current and self.current.id)
        ]

    def name_of(self, run_id: str) -> str:
        return f"step {self.numbers[run_id]}" if run_id in self.numbers else f"run {run_id}"

    def earlier(self, step: RunResult) -> list[RunResult]:
        """The steps that it holds, nearest first."""
        found = []
        while (before := self.by_id.get(step.after or "")) is not None:
            found.append(before)
            step = before
        return found

    def can_return_to(self, step: RunResult) -> bool:
        """Not once it has been applied, alone or as part of a later step."""
        if step.review is ReviewState.CARRIED:
            return not any(one.applied and step.id in (e.id for e in self.earlier(one)) for one in self.steps)
        return step.review.is_open or step.review is ReviewState.DISCARDED


class Steps(QObject):
    """Follows history by itself, whichever process writes it."""

    changed = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.service, self._controller = controller.service, controller
        self.timeline = Timeline()
        self._is_wanted = True
        self._agreed_to = ""  # a step that was left behind, and is to be built on all the same
        self._chosen: str | None = None  # for another attempt, in place of the pending step
        self._is_restored = False  # whether `_chosen` stands for the choice of an earlier launch too
        self._seen: object = None
        self._tasks = Tasks(self)
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(lambda: self._settle.isActive() or self._settle.start())

    @property
    def current(self) -> RunResult | None:
        return self.timeline.current

    @property
    def builds_on(self) -> bool:
        if (current := self.current) is None or not self._is_wanted:
            return False
        return not self.timeline.is_left_behind or current.id == self._agreed_to

    @property
    def is_attempt(self) -> bool:
        """Whether the next run starts from an earlier step than the pending one."""
        return self.current is not None and self.current.review is ReviewState.CARRIED

    def project_changed(self) -> None:
        self._is_wanted, self._chosen, self._seen = True, None, None
        self._is_restored = False
        self._show(Timeline())
        self.catch_up()

    def set_building(self, is_wanted: bool) -> None:
        self._is_wanted, self._agreed_to = is_wanted, self.current.id if self.current else ""
        self._show(self.timeline)

    def choose(self, run_id: str | None) -> None:
        """Start the next run from this step, and leave the later ones alone. None goes back to the pending one."""
        self._chosen, self._is_wanted, self._agreed_to = run_id, True, run_id or ""
        self._is_restored = True
        self.catch_up()

    async def attempt_from(self, step: RunResult) -> None:
        if step.review is ReviewState.DISCARDED:
            await self.service.steps.rewind(step.id)
        self.choose(step.id)

    async def rewind(self, step: RunResult) -> None:
        self.choose((await self.service.steps.rewind(step.id)).id)

    async def go_back(self) -> None:
        """From the first step, that is to the project."""
        if (current := self.current) is None:
            return
        before = self.timeline.by_id.get(current.after or "")
        if before is not None and self.timeline.can_return_to(before):
            await self.rewind(before)
        else:
            await self.service.reviews.discard(current.id)
            self.choose(None)

    def note(self, result: RunResult) -> None:
        """A run has ended in this window, or its changes have been applied, undone or discarded."""
        if result.applied:
            self._chosen = None
        elif self._chosen and result.after == self._chosen and result.review.is_open:
            self._chosen = self._agreed_to = result.id
        self.catch_up()

    def catch_up(self) -> None:
        """As `refresh`, but nothing is planned or run meanwhile, since it would start from the wrong step."""
        self._controller.knows_steps.clear()
        self._seen = None
        self.refresh()

    def refresh(self) -> None:
        self._tasks.start(self._load(self._controller.project), key="load")

    async def _load(self, project: Path | None) -> None:
        try:
            if project is not None:
                await self._look(project)
        except Exception:  # but not when it is cancelled, since another look then takes its place
            self._controller.knows_steps.set()
            raise
        self._controller.knows_steps.set()

    async def _look(self, project: Path) -> None:
        history, steps = await asyncio.to_thread(lambda: (self.service.history, self.service.steps))
        if not self._watcher.files():  # Watched before it is read, so that no change can fall between the two.
            self._watcher.addPath(str(await history.change_marker()))
        recent = await history.list(RunFilter(project), limit=_RECENT)
        pending = await steps.pending(project) if recent else None
        if (seen := (recent, pending and pending.id)) == self._seen:
            return
        saved = await self.service.window_state.attempt(project)
        if not self._is_restored:
            self._chosen, self._is_restored = saved, True
        current = await self._chosen_step(pending) or pending
        if saved != self._chosen:
            await self.service.window_state.save_attempt(project, self._chosen)
        newest = next((run.id for run in recent if run.change_count and not run.workspace), None)
        anchor = current.id if current else newest
        tree = await steps.timeline(anchor, self.timeline.by_id) if anchor else ()
        others: list[RunResult] = []
        listed = {step.id for step in tree}
        for run in await history.list(RunFilter(project, pending=True), limit=_RECENT):
            with contextlib.suppress(InputError):  # It has just been deleted.
                if run.id not in listed and len(others) < _MAX_OTHERS:
                    others.append(await history.get(run.id))
        files = await steps.changed_files(current.id) if current else {}
        self._seen = seen
        self._show(Timeline(tree, others, current, files, current is not None and _is_left_behind(current, recent)))

    async def _chosen_step(self, pending: RunResult | None) -> RunResult | None:
        """The choice lapses when that step is the pending one anyway, or can no longer be built on."""
        step = None
        if self._chosen and not (pending and pending.id == self._chosen):
            with contextlib.suppress(InputError):
                step = await self.service.history.get(self._chosen)
        if step is None or not (step.review.is_open or step.review is ReviewState.CARRIED):
            self._chosen = step = None
        return step

    def _show(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self._controller.set_after(
            timeline.current.id if timeline.current and self.builds_on else None, timeline.name_of
        )
        self.changed.emit()


def _is_left_behind(step: RunResult, recent: Sequence[RunSummary]) -> bool:
    return not step.applied and any(run.applied and run.started_at > step.started_at for run in recent)
