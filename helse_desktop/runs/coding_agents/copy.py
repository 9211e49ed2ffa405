"""The copy of a project that a coding agent works on. Steps are made of it, and put back into it, while it runs."""

from __future__ import annotations

import asyncio
import threading
from dataclasses import replace

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.text import count, some_paths
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.scanning import Signature, scan
from helse_desktop.files.staged_copy import StagedCopy
from helse_desktop.files.step_record import StepRecord
from helse_desktop.files.unsaved_note import UnsavedNote, drop_unsaved_note
from helse_desktop.model.events import Emit
from helse_desktop.model.results import RunResult
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.project_copy import ProjectCopy
from helse_desktop.runs.steps import Steps
from helse_desktop.runs.written_step import record_step_if_changed

_NEVER_A_CHANGE = ("__pycache__", "node_modules")


class AgentCopy(ProjectCopy):
    """Its own methods block. All but `look` need the box to hold still."""

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts, adds_up=True)
        self._commits: list[str] = []  # as of the step that it is at

    async def begin(self, plan: Plan, run_id: str, emit: Emit) -> StagedCopy:
        staged = await super().begin(plan, run_id, emit)
        await uncancellable(asyncio.to_thread(self._settle))
        return staged

    async def close(self) -> None:
        if self.staged:
            drop_unsaved_note(self.staged.root.parent)
        await super().close()

    def look(self) -> dict[str, Signature]:
        """Enough to tell that something has been written. Raises OSError."""
        assert self.staged
        skipped = set(self.staged.dependencies)

        def enter(path: str, name: str) -> bool:
            """A commit shows in the refs, and the rest of a repository can be large."""
            _, in_git, rest = f"/{path}".partition("/.git/")
            return f"{rest}/".startswith("refs/") if in_git else name not in _NEVER_A_CHANGE and path not in skipped

        return scan(self.staged.root, enter=enter, check=lambda _: None).found

    def record(self, title: str, redactor: Redactor | None) -> RunResult | None:
        """Make a step, unless all is as the last one has it."""
        assert self._run and self.staged
        plan = self._run[0]
        if redactor:
            self._scans[plan.secret_names] = redactor.holds
        had = set(self._commits)

        def worded(step: RunResult) -> RunResult:
            hide = redactor.text if redactor else str
            own = (StepRecord.load(self._parts.changes.folder_of(step.id)) or StepRecord()).own
            paths = [hide(change.path) for change in (own.changes if own else step.changes)]
            made = sum(commit.id not in had for commit in step.commits)
            did = [f"changed {some_paths(paths)}"] * bool(paths) + [f"made {count(made, 'commit')}"] * bool(made)
            return replace(
                step,
                message=f"{title} {' and '.join(did) or 'changed only its repository or what is installed'}.",
                changes=tuple(
                    replace(each, path=hide(each.path), old_path=each.old_path and hide(each.old_path))
                    for each in step.changes
                ),
                commits=tuple(replace(commit, subject=hide(commit.subject)) for commit in step.commits),
                notices=tuple(map(hide, step.notices)),
            )

        if step := record_step_if_changed(self._parts, self, plan, title, worded):
            self._step = step.id  # Even if it has undone everything, the next one comes after it.
        self._settle()
        return step

    def go_to(self, step: str | None) -> list[str]:
        """Make the files those of a step, or else the project's. Returns notices."""
        assert self._run and self.staged
        plan = self._run[0]
        base = Steps(self._parts, plan.project).base(step, None, {})
        drop_unsaved_note(self.staged.root.parent)  # Half of this is nobody's work.
        try:
            return self._move_to(plan, base, threading.Event())
        finally:
            self._settle()

    def _settle(self) -> None:
        """The agent goes on from the step that the copy is at, and all that it does from here on is unsaved."""
        assert self._run and self.staged
        run_id, staged = self._run[1], self.staged
        self._commits = [commit.id for commit in self._parts.history.get(self._step).commits] if self._step else []
        staged.begin_run()
        note = UnsavedNote(run_id, self._step, list(staged.dependencies), staged.laid)
        with disk_errors("The project's copy could not be marked as in use"):
            note.save(staged.root.parent)
