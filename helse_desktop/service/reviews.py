"""Reviewing a run's changes: reading them, applying some or all, undoing and discarding."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.threads import cancellable, uncancellable
from helse_desktop.files.change_set import ChangeSet, Entry, FileChange, Outcome, in_review_order
from helse_desktop.files.git.branch_notes import read_branches
from helse_desktop.files.line_diff import diff_of
from helse_desktop.files.merging import Picks
from helse_desktop.files.planning import Conflict
from helse_desktop.files.selection import Resolution, Selection, changes_under
from helse_desktop.files.text_merge import CannotMergeError
from helse_desktop.files.tree import Tree
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.commit import Commit
from helse_desktop.model.events import Status
from helse_desktop.model.install_advice import install_advice
from helse_desktop.model.results import RunResult
from helse_desktop.runs.steps import Steps
from helse_desktop.service.recovery import recover_runs
from helse_desktop.service.subservice import SubService, in_thread

if TYPE_CHECKING:
    from helse_desktop.files.merge_page import MergePage
    from helse_desktop.files.pages import DiffPage


@dataclass(frozen=True, slots=True)
class ReviewItem:
    change: FileChange
    outcome: Outcome | None = None  # None while it is pending
    applied_hunks: tuple[int, ...] = ()  # of a change that is partly applied
    conflict: Conflict | None = None
    saved_as: str | None = None
    is_merged: bool = False  # what was applied of it was merged with the person's edits


@dataclass(frozen=True)
class Review:
    run_id: str
    project: str | None
    state: ReviewState
    items: tuple[ReviewItem, ...]
    isolated: bool = True  # false when the run could also write outside its copy
    problem: HelseError | None = None  # why nothing can be applied just now
    commits: tuple[Commit, ...] = ()
    branches: Mapping[str, str] = field(default_factory=dict)  # by a commit's id, the branch that it was put on

    @property
    def pending(self) -> list[ReviewItem]:
        is_open = self.state in (ReviewState.PENDING, ReviewState.PARTLY_APPLIED)
        return [item for item in self.items if is_open and item.outcome is None]


@dataclass(frozen=True, slots=True)
class LineCounts:
    added: int
    removed: int
    hunks: int


class ReviewService(SubService):
    @in_thread
    def review(self, run_id: str, paths: Collection[str] | None = None) -> Review:
        """The run's changes, each with what has become of it and whether it conflicts with the project as it is now."""
        result = self._ended(run_id)
        change_set, ledger = self._parts.changes.load(run_id)
        state = self._note_state(result, ledger.state(len(change_set.changes)))
        conflicts, problem = {}, None
        if state in (ReviewState.PENDING, ReviewState.PARTLY_APPLIED):
            try:
                conflicts = {conflict.name: conflict for conflict in self._parts.changes.conflicts(change_set, ledger)}
            except HelseError as error:
                problem = error
        items = tuple(
            ReviewItem(
                change,
                ledger.settled.get(change.name),
                tuple(ledger.hunks.get(change.name, ())),
                conflicts.get(change.name),
                ledger.copies.get(change.name),
                change.name in ledger.merged,
            )
            for change in _listed(change_set, paths)
        )
        branches = read_branches(self._parts.changes.commits_folder(run_id)) if result.commits else {}
        isolated = result.level.traits.isolates
        return Review(run_id, change_set.project, state, items, isolated, problem, result.commits, branches)

    async def line_counts(self, changes: Sequence[FileChange]) -> dict[str, LineCounts]:
        """By name, for those of the changes that are text."""

        def work(cancel: threading.Event) -> dict[str, LineCounts]:
            counts = {}
            for change in changes:
                if not cancel.is_set() and (diff := diff_of(change, self._parts.changes.blobs)) is not None:
                    counts[change.name] = LineCounts(*diff.counts, len(diff.hunks))
            return counts

        return await cancellable(work)

    @in_thread
    def page(self, review: Review, item: ReviewItem, *, against_project: bool = False) -> DiffPage:
        """What the run did to one path, or with `against_project`, what applying it would do to the file as it is."""
        from helse_desktop.files.pages import page_of

        change, blobs = item.change, self._parts.changes.blobs
        project = Tree(Path(review.project)) if against_project and review.project else None

        def read(entry: Entry, is_new: bool, most_bytes: int) -> bytes | None:
            if project is not None and not is_new:
                with project.open(change.source) as file:
                    return file.read(most_bytes)
            return blobs.read_start(entry.content, most_bytes) if blobs.has(entry.content) else None

        try:
            if project is None:
                return page_of(change, read)
            # Where a renamed file is to land may be taken, or else the trouble is at its old path.
            if change.old_path is not None and project.status(change.path) is not None:
                change = replace(change, old_path=None)
            change = replace(change, before=project.entry(change.source))
            return replace(page_of(change, read), has_hunks=False)
        except OSError as error:
            raise HelseError(f"The file cannot be read: {error.strerror}.", "Check its permissions.") from error

    @in_thread
    def merge_page(self, review: Review, item: ReviewItem) -> MergePage:
        """Whether a change that conflicts can be merged, and where its edits overlap the person's."""
        from helse_desktop.files.merge_page import MergePage, merge_page

        try:
            return merge_page(self._parts.changes.merge_of(review.run_id, item.change.name), item.change.path)
        except CannotMergeError as error:
            return MergePage(obstacle=str(error))

    async def patch(self, run_id: str, paths: Collection[str] | None = None, *, number_hunks: bool = False) -> bytes:
        lines: list[bytes] = []
        await self.write_patch(run_id, lines.append, paths, number_hunks=number_hunks)
        return b"".join(lines)

    async def write_patch(
        self,
        run_id: str,
        write: Callable[[bytes], object],
        paths: Collection[str] | None = None,
        *,
        number_hunks: bool = False,
    ) -> None:
        """Hand each line of the patch to `write`, which is called in another thread."""

        def work(cancel: threading.Event) -> None:
            from helse_desktop.files.patch import patch_lines

            self._ended(run_id)
            change_set, _ = self._parts.changes.load(run_id)
            changes = _listed(change_set, paths)
            for line in patch_lines(changes, self._parts.changes.blobs, number_hunks=number_hunks):
                if cancel.is_set():
                    return
                write(line)

        await cancellable(work)

    async def apply(
        self,
        run_id: str,
        paths: Iterable[str] | None = None,
        *,
        hunks: Mapping[str, Collection[int]] | None = None,
        resolutions: Mapping[str, Resolution] | None = None,
        on_conflict: Resolution | None = None,
        exact: bool = False,
        picks: Mapping[str, Picks] | None = None,
    ) -> RunResult:
        """Apply all that is not held back, or just `paths` and `hunks`. On a ConflictError, nothing was written."""
        named = None if paths is None else [paths] if isinstance(paths, str) else [str(path) for path in paths]
        selection = Selection(named, hunks or {}, resolutions or {}, on_conflict, exact, picks or {})
        result = await self._change(run_id, lambda run: self._parts.changes.apply(run, selection))
        advice = await self.left_to_install(result)
        return replace(result, notices=(*result.notices, advice)) if advice else result

    @in_thread
    def left_to_install(self, result: RunResult) -> str:
        """What to run now that the project's list of packages has changed, or "" when it has not."""
        if (ledger := self._parts.changes.ledger(result.id)) is None:
            return ""
        applied = {name for name, outcome in ledger.settled.items() if outcome is Outcome.APPLIED}
        return install_advice(result.project, applied.union(ledger.hunks))

    async def undo(self, run_id: str, *, keep_edited: bool = False) -> RunResult:
        """Raises ConflictError when a file was edited since, unless `keep_edited` says to leave those alone."""

        def work(run_id: str) -> ReviewState:
            was_discarded = self._parts.changes.state(run_id) is ReviewState.DISCARDED
            state = self._parts.changes.undo(run_id, keep_edited=keep_edited)
            if state is ReviewState.PENDING and (run := self._parts.history.summary(run_id)).after:
                (steps := Steps(self._parts, Path(run.project or ""))).carry_earlier(run_id)
                if was_discarded:
                    steps.choose(run_id)
            return state

        named = await asyncio.to_thread(self._parts.history.get, run_id)
        if named.is_trial and named.after:
            run_id = named.after  # After a tested apply, the last run is that of the tests.
        return await self._change(run_id, work)

    async def left_by_undo(self, result: RunResult) -> str:
        """What to tell the person when an undo has left some files as they are, or "" when it has not."""
        refusal = await asyncio.to_thread(self._parts.changes.undo_refusal, result.id) if result.applied else None
        if refusal is None:
            return ""
        return f"Not everything was undone, because {refusal.problem} The rest can still be undone. {refusal.fix}"

    async def discard(self, run_id: str) -> RunResult:
        return await self._change(run_id, lambda run: self._parts.changes.discard(run))

    async def _change(self, run_id: str, action: Callable[[str], ReviewState]) -> RunResult:
        def work() -> RunResult:
            result = self._ended(run_id)
            if result.workspace:
                raise InputError(
                    f"This run worked in the workspace {result.workspace}, where changes are saved with no apply step.",
                    f"`helse workspace rollback {result.workspace} {result.id}` goes back to before it.",
                )
            if result.review is ReviewState.CARRIED:
                result = self._ended(self._parts.changes.stand_in(run_id))
            try:
                return replace(result, review=self._note_state(result, action(result.id)))
            except InputError:  # History lags behind if a Helse died just after it had done the same.
                self._note_state(result, self._parts.changes.state(result.id))
                raise

        return await uncancellable(asyncio.to_thread(work))

    def _ended(self, run_id: str) -> RunResult:
        recover_runs(self._parts, needed=run_id)
        result = self._parts.history.get(run_id)
        if result.status is Status.RUNNING:
            raise InputError("This run has not ended, so its changes are not known yet.", "Wait for it, or stop it.")
        return result

    def _note_state(self, result: RunResult, state: ReviewState) -> ReviewState:
        if state is not result.review:
            self._parts.history.set_review(result.id, state)
        return state


def _listed(change_set: ChangeSet, paths: Collection[str] | None) -> list[FileChange]:
    return in_review_order(changes_under(change_set, paths, with_held_back=True) if paths else change_set.changes)
