"""The files that a session works on: a workspace, or else a project's copy."""

from __future__ import annotations

import asyncio
from typing import Protocol

from helse_desktop.events import Emit
from helse_desktop.files.staged_copy import Collected, StagedCopy
from helse_desktop.parts import Parts
from helse_desktop.policy import Mount
from helse_desktop.runner.lease import NOTHING_COLLECTED, OneShot, SecretScan
from helse_desktop.runner.plan import Plan
from helse_desktop.runner.working_files import WorkingFiles
from helse_desktop.runner.workspace_lease import WorkspaceHold
from helse_desktop.threads import finish
from helse_desktop.workspaces.workspace import Workspace


class Hold(Protocol):
    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> WorkingFiles:
        """Before each command."""

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        """After each command that started, while the folder holds still."""

    async def abandon(self) -> None:
        """In place of `save`, for a command that never started."""

    async def rest(self) -> None:
        """The box has gone. Another may come."""

    async def release(self) -> None:
        """No other will."""


def hold_for(parts: Parts, plan: Plan) -> Hold:
    return _OnWorkspace(parts, plan.workspace) if plan.workspace else _OnProject(parts)


def files_of(plan: Plan) -> object:
    """Plans with the same answer share a session."""
    return plan.workspace.id if plan.workspace else (plan.project, plan.policy.mount, plan.policy.level)


class _OnWorkspace:
    """Between two boxes the workspace is free for anyone."""

    def __init__(self, parts: Parts, workspace: Workspace) -> None:
        self._hold = WorkspaceHold(parts, workspace)
        self._is_claimed = False

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> WorkingFiles:
        if not self._is_claimed:
            await self._hold.acquire(plan.policy)
            self._is_claimed = True
        await self._hold.begin(plan, run_id, emit)
        return self._hold

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        return await self._hold.save(scan, stop)

    async def abandon(self) -> None:
        await self._hold.save(keeps_diff=False)

    async def rest(self) -> None:
        was_claimed, self._is_claimed = self._is_claimed, False
        try:
            if was_claimed:
                await self.abandon()
        finally:
            await self._hold.release()

    async def release(self) -> None:
        await self.rest()


class _OnProject:
    """The copy is kept from box to box, so the newest run's change set holds all that was done to it."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._stager = OneShot(parts)
        self._copy: StagedCopy | None = None
        self._run: tuple[Plan, str] | None = None
        self._last_with_changes = ""

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> WorkingFiles:
        self._run = plan, run_id
        self._copy = self._copy or await self._stager.stage(plan, emit)
        self._copy.guard(run_id, plan.policy.disk_mb << 20)
        return self._copy

    async def save(self, scan: SecretScan | None, stop: asyncio.Event) -> Collected:
        assert self._copy and self._run
        copy, (plan, run_id), changes = self._copy, self._run, self._parts.changes

        def work() -> Collected:
            collected = copy.collect(changes, run_id, max_bytes=plan.policy.disk_mb << 20, scan=scan, final=False)
            if earlier := self._last_with_changes:
                self._parts.history.set_review(earlier, changes.carry(earlier, run_id))
            self._last_with_changes = run_id if collected.changes else ""
            return collected

        return NOTHING_COLLECTED if plan.policy.mount is Mount.READ_ONLY else await finish(asyncio.to_thread(work))

    async def abandon(self) -> None:
        """Nothing is stored until a command has run."""

    async def rest(self) -> None:
        if self._run and self._run[0].policy.mount is Mount.READ_WRITE:  # The next box needs a snapshot of its own.
            await self.release()

    async def release(self) -> None:
        stager, self._stager, self._copy, self._last_with_changes = self._stager, OneShot(self._parts), None, ""
        await stager.release(lambda: None)
