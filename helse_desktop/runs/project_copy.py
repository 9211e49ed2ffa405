"""A project as a box works on it: a copy, or the project itself beside a snapshot. With no project, an empty folder.

Changes add up, when a run starts after another and when a copy serves many runs. Each run stores all that is pending as
its own change set, which then never alters, and closes the one before. So a person who applies a run gets exactly what
they saw of it.
"""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Sequence
from dataclasses import replace

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import some_paths
from helse_desktop.base.threads import briefly, cancellable, uncancellable
from helse_desktop.boxes.python.need import Way
from helse_desktop.files.change_set import ChangeSet, Ledger
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.dependency_copies import Filling
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.layer import Layer
from helse_desktop.files.own_paths import Pending
from helse_desktop.files.staged_copy import Collected, StagedCopy
from helse_desktop.files.step_record import StepRecord, changes_between
from helse_desktop.files.tool_caches import cache_notices
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Emit, Notice, Progress
from helse_desktop.model.policy import Git, Mount
from helse_desktop.model.results import Origin
from helse_desktop.runs.lease import NOTHING_COLLECTED, SecretScan
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.steps import Base, Steps

_NO_CHANGES = ChangeSet(None, ())


class ProjectCopy:
    def __init__(self, parts: Parts, *, adds_up: bool = False) -> None:
        self.staged: StagedCopy | None = None
        self.is_accounted_for = True  # whether a stored change set has all that was done to the copy
        self._parts = parts
        self._adds_up = adds_up
        self._run: tuple[Plan, str] | None = None
        self._step: str | None = None  # the run that the copy is as of, unless it is just the project
        self._pending = Pending(_NO_CHANGES)
        self._ledger = Ledger()
        self._record = StepRecord()
        self._contested = frozenset[str]()  # the pending paths that a run has said have changed in the project too
        self._git: Git | None = None  # what the copy's repository was last made for
        self._scans: dict[tuple[str, ...], SecretScan] = {}

    @property
    def step(self) -> str | None:
        """The run that has the changes now."""
        return self._step

    async def acquire(self, plan: Plan, emit: Emit | None = None, stages: CopyCache | None = None) -> StagedCopy:
        """The copy as it is, made first if there is none."""
        if self.staged:
            return self.staged
        policy, loop = plan.policy, asyncio.get_running_loop()
        live = policy.mount is Mount.READ_WRITE
        backend = await self._parts.levels.backend(policy.level)
        owner = None if live else await backend.folder_owner(policy)
        if not policy.level.traits.isolates:  # Live, such a run works among the real ones.
            filling = Filling.EMPTY if live else Filling.RELOCATED
        else:
            elsewhere = Filling.SENT if policy.send_modules else Filling.EMPTY
            filling = elsewhere if await backend.is_remote() else Filling.COPIED
        # A later run on a copy that adds up may be able to use the environment as it is.
        need = None if self._adds_up else plan.python
        unused = need.environment.in_project if need and need.way in (Way.BORROWED, Way.REBUILT) else None

        def progress(files: int) -> None:
            if emit:
                loop.call_soon_threadsafe(emit, Progress(f"Copying the project ({files:,} files)"))

        def work(cancel: threading.Event) -> StagedCopy:
            # Kept here at once, so that a copy which is ready just as Stop comes is still released.
            self.staged = (stages or self._parts.copies).acquire(
                plan.staged_project,
                live=live,
                filling=filling,
                unused=unused,
                cancel=cancel,
                progress=progress,
                owner=owner,
                installs=plan.installs,
            )
            self._sync_git(plan, cancel, keep=False)
            return self.staged

        return await cancellable(work)

    async def follow(self, plan: Plan) -> None:
        """Take in what has happened to the project and the review. What is pending stays, and what is unstored goes."""

        def work(cancel: threading.Event) -> None:
            assert self.staged
            was_given_up = False
            if self._step and self._pending.change_set.changes:
                # A run that was deleted has given up its changes.
                ledger = self._parts.changes.ledger(self._step) or Ledger(discarded=True)
                if ledger != self._ledger:
                    self._pending, self._ledger = Pending.of(self._pending.change_set, ledger), ledger
                    self.is_accounted_for, was_given_up = False, ledger.discarded
                    self._contested &= self._pending.paths
            steps = Steps(self._parts, plan.project)
            if was_given_up and self._step and (rewound := steps.rewound_to(self._step)):
                self._move_to(plan, steps.base(rewound, None, {}), cancel)
                return
            self._step = None if was_given_up else self._step
            self.staged.follow(self._pending, tidy=not self.is_accounted_for, cancel=cancel)
            self._sync_git(plan, cancel, keep=not was_given_up)
            self.is_accounted_for = True

        await cancellable(work)

    def add_up_from_now_on(self) -> None:
        """The run that has begun on it turns out to keep its box."""
        self._adds_up = True

    async def go_on_from(self, plan: Plan) -> list[str]:
        """Make a copy that nothing has run on what the plan starts from. Returns notices."""
        base = plan.base
        return await cancellable(lambda cancel: self._lay(base, cancel)) if base else []

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> StagedCopy:
        if self.staged and not self._adds_up and not await _is_refreshed(self.staged):
            await self.close()
        is_used, base, notices = self.staged is not None and self._adds_up, plan.base, []
        if is_used and base and (plan.after != self._step or plan.request.edits or plan.request.ticked):
            notices = await cancellable(lambda cancel: self._move_to(plan, base, cancel))
        elif is_used and not plan.request.shares_copy and (base or await briefly(self._was_reviewed)):
            await self.follow(plan)
        # The files of a copy that adds up move on only in `follow`, and its repository must not get ahead of them.
        is_stale = not self._adds_up or plan.policy.mount is Mount.READ_WRITE or plan.policy.git is not self._git
        if self.staged and is_stale:
            await cancellable(lambda cancel: self._sync_git(plan, cancel, keep=self._adds_up))
        staged = await self.acquire(plan, emit)
        notices += [] if is_used else await self.go_on_from(plan)
        for notice in (*staged.notices, *notices):
            emit(Notice(notice))
        self._run, self.is_accounted_for = (plan, run_id), False
        staged.begin_run()
        if plan.policy.mount is Mount.READ_WRITE:
            await uncancellable(asyncio.to_thread(staged.guard, run_id, plan.policy.disk_mb << 20))
        return staged

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        assert self._run
        plan, run_id = self._run
        if self.staged and self.staged.repositories:  # Only now, since a box that is started ahead tells nobody.
            self.staged.repositories.renewed = False
        if plan.policy.mount is Mount.READ_ONLY or plan.request.ticked:
            return NOTHING_COLLECTED
        untold = self._pending.paths - self._contested
        try:
            collected = await uncancellable(briefly(self.store, plan, run_id, scan))
        except HelseError:
            await self.rest()  # A live run's snapshot is now the only way back, and must be free to be collected.
            raise
        self._contested = collected.contested
        if news := sorted(collected.contested & untold):
            words = "These have pending changes from an earlier run, and have since changed in the project too"
            return replace(collected, notices=(*collected.notices, f"{words}: {some_paths(news)}."))
        return collected

    def store(self, plan: Plan, run_id: str, scan: SecretScan | None, *, only_if_changed: bool = False) -> Collected:
        """Blocks. Everything that is pending becomes the changes of `run_id`, which is the next step."""
        assert self.staged
        if scan:  # A file goes on holding a secret after the run that had it.
            self._scans[plan.secret_names] = scan
        changes, budget = self._parts.changes, plan.policy.disk_mb << 20
        scan = self._find_secrets if self._scans else None
        self._allow_for_an_apply()
        collected = self.staged.collect(
            changes, run_id, max_bytes=budget, scan=scan, final=not self._adds_up, pending=self._pending.paths
        )
        with changes.storing():
            collected = self.staged.with_commits(collected, run_id, budget)
            change_set, after = collected.change_set or _NO_CHANGES, self._step
            record = replace(collected.record, own=self._own_changes(change_set) if after else None)
            is_same = not (record.own or change_set).changes and _besides_files(record) == _besides_files(self._record)
            if record != StepRecord():
                with disk_errors("The run's step could not be stored"):
                    record.save(changes.folder_of(run_id))
        if only_if_changed and is_same:
            changes.delete(run_id)
            return NOTHING_COLLECTED
        self._record = record
        before = self._pending.change_set.by_name
        earlier = frozenset(name for name, change in change_set.by_name.items() if before.get(name) == change)
        about_step = []
        if after and before and plan.policy.mount is Mount.REVIEW:
            self._parts.history.set_review(after, state := changes.carry(after, run_id))
            if state is ReviewState.DISCARDED and earlier:
                about_step = [f"Run {after} was discarded during this run. This run still includes its changes."]
        if self._adds_up:
            is_step = plan.policy.mount is Mount.REVIEW and (change_set.changes or record.git or record.installs)
            self._step, self.is_accounted_for = run_id if is_step else None, True
            self._ledger = Ledger(without_project=plan.staged_project is None)
            self._pending = Pending.of(change_set, self._ledger)
        about_caches = cache_notices(collected.caches, " ".join((plan.script.code, *plan.request.args)))
        return replace(
            collected, notices=(*collected.notices, *about_caches, *about_step), earlier=earlier, after=after
        )

    def _own_changes(self, change_set: ChangeSet) -> ChangeSet:
        assert self.staged
        blobs = self._parts.changes.blobs
        old = Layer.of(self._pending.change_set, self._ledger, blobs).wanted
        staged = {path: self.staged.staged(path) for path in old}
        return changes_between(old, staged, change_set, blobs)

    def _allow_for_an_apply(self) -> None:
        """If the earlier step was applied while this one ran, what it wrote is this one's "before"."""
        assert self.staged
        if self._step and (ledger := self._parts.changes.ledger(self._step)) and ledger.written != self._ledger.written:
            wanted = Layer.of(self._pending.change_set, self._ledger, self._parts.changes.blobs).wanted
            self.staged.laid.bases |= {p: e for p, e in ledger.written.items() if p in wanted and e == wanted[p]}
            written = ledger.written.keys() - self._ledger.written.keys()
            self.staged.laid.applied |= {p: wanted[p] for p in written if p in wanted}

    def _was_reviewed(self) -> bool:
        if self._step is None or not self._pending.change_set.changes:
            return False
        return self._parts.changes.ledger(self._step) != self._ledger

    def _move_to(self, plan: Plan, base: Base, cancel: threading.Event) -> list[str]:
        assert self.staged
        self._step, self._pending, self.is_accounted_for = None, Pending(_NO_CHANGES), False
        self.staged.start_over(cancel)
        self._sync_git(plan, cancel, keep=False)
        return self._lay(base, cancel)

    def _lay(self, base: Base, cancel: threading.Event) -> list[str]:
        assert self.staged
        self.is_accounted_for = False
        self._record = base.record
        notices = self.staged.lay(base.layer, base.record, cancel)
        self._step, self._ledger = base.step.id if base.step else None, base.ledger
        self._pending, self.is_accounted_for = Pending.of(base.change_set, base.ledger), True
        return notices

    async def end(self) -> None:
        """A run that never came to its save leaves the copy unaccounted for."""

    async def rest(self) -> None:
        if self._run and self._run[0].policy.mount is Mount.READ_WRITE:  # The next box needs a snapshot of its own.
            await self.close()

    async def close(self) -> None:
        staged, self.staged = self.staged, None
        self._step, self._pending = None, Pending(_NO_CHANGES)
        if staged:
            await uncancellable(asyncio.to_thread(staged.release))

    def _sync_git(self, plan: Plan, cancel: threading.Event, *, keep: bool) -> None:
        assert self.staged
        self._git = None
        self.staged.sync_git(plan.policy, cancel, keep=keep, for_agent=plan.request.origin is Origin.AGENT)
        self._git = plan.policy.git

    def _find_secrets(self, data: bytes) -> Sequence[str]:
        return list(dict.fromkeys(name for scan in self._scans.values() for name in scan(data)))


def _besides_files(record: StepRecord) -> object:
    """Git writes its index anew whenever it looks at the files, which is no news."""
    return record.installs, [news for each in record.git if (news := {**each.files, "index": ""}).keys() != {"index"}]


async def _is_refreshed(staged: StagedCopy) -> bool:
    with contextlib.suppress(HelseError):  # Such as a project that has outgrown the limits of a copy made ahead.
        return await cancellable(staged.refresh)
    return False
