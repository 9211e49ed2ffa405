"""One copy of a project that many runs and edits share, with a fresh box for each run.

Its changes add up. Each run or edit stores all that is pending as its own change set, which then never alters, and
closes the one before. So a person who applies a run gets exactly what they saw of it.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from helse_desktop.errors import HelseError
from helse_desktop.events import Emit, Status
from helse_desktop.files.change_set import ChangeSet, Ledger
from helse_desktop.files.own_paths import Pending
from helse_desktop.files.staged_copy import Collected, StagedCopy
from helse_desktop.parts import Parts
from helse_desktop.policy import Level
from helse_desktop.results import RunResult
from helse_desktop.runner.lease import Lease, SecretScan
from helse_desktop.runner.plan import Plan, blank_result
from helse_desktop.runner.standby import PromptLease, Spare, Standby
from helse_desktop.threads import cancellable, finish


class SharedCopy:
    """Call `catch_up` before each use, use it for one thing at a time, and always `close` it."""

    def __init__(self, parts: Parts, usual: Plan) -> None:
        """`usual` is like the runs that will come. Its level and project are those of every one."""
        self.usual = usual
        self._parts = parts
        self._copy: StagedCopy | None = None
        self._standby: Standby | None = None
        self._holder = ""  # the run that has the changes now
        self._pending = Pending(ChangeSet(None, ()))
        self._ledger = Ledger()
        self._scans: dict[tuple[str, ...], SecretScan] = {}
        self._is_accounted_for = True  # whether the holder has all that was done to the copy

    @property
    def copy(self) -> StagedCopy:
        assert self._copy
        return self._copy

    async def catch_up(self) -> Path:
        """Take in what has happened to the project and the review since the last use. Returns the copy's folder."""
        if self._standby is None:
            policy = self.usual.policy
            owner = await (await self._parts.levels.backend(policy.level)).folder_owner(policy)
            await cancellable(partial(self._acquire, owner))
            self._standby = Standby(self._parts, self.copy)
        else:
            if not self._is_accounted_for and self._standby.chores:
                await asyncio.wait(self._standby.chores)  # The last box may still be writing.
            await cancellable(self._follow)
        return self.copy.root

    def expect_a_run(self) -> None:
        if self._standby:
            self._standby.expect(self.usual)

    def lease(self, plan: Plan) -> Lease:
        assert self._standby
        lease = self._standby.lease(plan, partial(_Turn, self))
        self.expect_a_run()
        return lease

    async def write(self, path: str, data: bytes, title: str) -> RunResult:
        """Write one file, and put that into history as `title`. Raises OSError when the path cannot be written."""
        return await finish(asyncio.to_thread(self._write, path, data, title))

    async def close(self) -> None:
        try:
            if self._standby:
                await self._standby.close()
        finally:
            if self._copy:
                await asyncio.to_thread(self._copy.release)

    def begin_change(self) -> None:
        self._is_accounted_for = False

    def store(self, run_id: str, plan: Plan, scan: SecretScan | None) -> Collected:
        """Blocks. Everything that is pending becomes the changes of `run_id`."""
        if scan:  # A file goes on holding a secret after the run that had it.
            self._scans[plan.secret_names] = scan
        changes, budget = self._parts.changes, plan.policy.disk_mb << 20
        scan = self._find_secrets if self._scans else None
        collected = self.copy.collect(changes, run_id, max_bytes=budget, scan=scan, final=False)
        change_set = changes.load(run_id)[0] if collected.changes else ChangeSet(None, ())
        before = self._pending.change_set.by_name
        earlier = frozenset(name for name, change in change_set.by_name.items() if before.get(name) == change)
        holder, self._holder = self._holder, run_id if collected.changes else ""
        self._ledger, self._is_accounted_for = Ledger(without_project=plan.staged_project is None), True
        self._pending = Pending.of(change_set, self._ledger)
        if holder:
            self._parts.history.set_review(holder, changes.carry(holder, run_id))
        return replace(collected, earlier=earlier)

    def _find_secrets(self, data: bytes) -> Sequence[str]:
        return [name for scan in self._scans.values() for name in scan(data)]

    def _acquire(self, owner: tuple[int, int] | None, cancel: threading.Event) -> None:
        links = self.usual.policy.level is Level.HOST
        self._copy = self._copy or self._parts.stages.acquire(
            self.usual.staged_project, link_dependencies=links, cancel=cancel, owner=owner
        )

    def _follow(self, cancel: threading.Event) -> None:
        if self._holder:
            # A run that was deleted has given up its changes.
            ledger = self._parts.changes.ledger(self._holder) or Ledger(discarded=True)
            if ledger != self._ledger:
                self._pending, self._ledger = Pending.of(self._pending.change_set, ledger), ledger
                self._is_accounted_for = False
        links = self.usual.policy.level is Level.HOST
        self.copy.follow(self._pending, tidy=not self._is_accounted_for, links=links, cancel=cancel)
        self._is_accounted_for = True

    def _write(self, path: str, data: bytes, title: str) -> RunResult:
        plan, result = self.usual, blank_result(Status.OK, f"{title}.")
        earlier = self.copy.read(path)
        self.begin_change()
        self.copy.write(path, data)
        try:
            collected = self.store(result.id, plan, None)
        except HelseError:
            if earlier is not None:  # A new file goes when the copy next catches up.
                self.copy.write(path, earlier)
            raise
        result = replace(
            result,
            name=title,
            project=str(plan.project) if plan.project else None,
            changes=collected.changes,
            review=collected.review,
            policy=plan.policy,
            origin=plan.request.origin,
            agent=plan.request.agent,
        )
        self._parts.history.finish(result, ())
        return result


class _Turn(PromptLease):
    def __init__(self, shared: SharedCopy, parts: Parts, spare: Spare | None, standby: Standby) -> None:
        super().__init__(parts, spare, standby)
        self._shared = shared

    async def stage(self, plan: Plan, emit: Emit) -> StagedCopy:
        if self._spare:
            await self._spare.settle()
        self._shared.begin_change()
        self._copy = self._shared.copy
        return self._copy

    def store(self, plan: Plan, scan: SecretScan | None) -> Collected:
        return self._shared.store(self.run_id, plan, scan)

    async def release(self, then: Callable[[], None]) -> None:
        self._copy = None  # It is only lent.
        await super().release(then)
