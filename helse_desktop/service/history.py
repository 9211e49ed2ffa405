"""Finding, comparing, exporting and deleting past runs."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.disk import folder_size
from helse_desktop.base.errors import ConflictError, HelseError, RefusedError
from helse_desktop.base.text import count, format_size
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.live_note import drop_note, live_notes
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Event, Status
from helse_desktop.model.results import RunResult
from helse_desktop.model.titles import checked_title
from helse_desktop.runs.commands import COMMAND_NAME
from helse_desktop.runs.history.listing import WORTH_KEEPING, RunFilter, RunSummary
from helse_desktop.runs.history.only_commits import with_the_only_commits
from helse_desktop.runs.history.retention import Pruned, PrunePlan, Scope, plan_prune
from helse_desktop.runs.projects import enclosing_repository
from helse_desktop.runs.steps import newest_from
from helse_desktop.service.recovery import recover_runs
from helse_desktop.service.subservice import SubService, in_thread
from helse_desktop.store.keyvalue import KeyValues

if TYPE_CHECKING:
    from helse_desktop.runs.history.comparison import Comparison
    from helse_desktop.runs.history.usage import StorageUsage

WARN_EVERY_BYTES = 1 << 30
_DAY_S = 86400
_COMMANDS_RECALLED = 100
# Other processes can write between two batches, and the end of a run never waits for more than one.
_BATCH = 500


class HistoryService(SubService):
    async def find(self, ref: str, project: Path | None) -> RunResult:
        """`ref` is a run's id, the start of one, or `last`: the newest run of `project`."""
        return await asyncio.to_thread(lambda: self._parts.history.get(self._identify(ref, project)))

    @in_thread
    def project_to_list(self, folder: Path) -> Path:
        """Whose runs someone in `folder` is thinking of: its own, or those of the repository that it is in."""
        top, newest = enclosing_repository(folder, self._parts.environ), newest_from(self._parts, folder)
        return top if top and (newest is None or newest.project == str(top)) else folder

    @in_thread
    def commands(self, project: Path | None) -> Sequence[str]:
        """Those that were lately typed for it, in the window or with `helse exec`. Oldest first."""
        history, found = self._parts.history, []
        recent = [run for run in history.page(RunFilter.of_project(project), limit=_BATCH) if run.name == COMMAND_NAME]
        for run in recent[:_COMMANDS_RECALLED]:
            with contextlib.suppress(HelseError):  # It has been deleted since.
                found += [result.code] if (result := history.get(run.id)).is_command else []
        return [*dict.fromkeys(found)][::-1]

    async def get(self, run_id: str) -> RunResult:
        return await asyncio.to_thread(lambda: self._parts.history.get(run_id))

    async def summary(self, ref: str, project: Path | None) -> RunSummary:
        return await asyncio.to_thread(lambda: self._parts.history.summary(self._identify(ref, project)))

    async def events(self, run_id: str) -> Sequence[Event]:
        """What the run reported while it lived, to replay into the widgets that follow a live one."""
        return await asyncio.to_thread(lambda: self._parts.history.events(run_id))

    @in_thread
    def list(
        self, wanted: RunFilter | None = None, *, before: int | None = None, limit: int | None = None
    ) -> Sequence[RunSummary]:
        """Newest first. For the next page, `before` is the `number` of the last run on this one."""
        recover_runs(self._parts)
        return self._parts.history.page(wanted or RunFilter(), before=before, limit=limit)

    @in_thread
    def change_marker(self) -> Path:
        """A file that is written whenever any process changes history."""
        history = self._parts.history
        if not history.change_marker.exists():
            history.touch_marker()
        return history.change_marker

    def take_notices(self) -> Sequence[str]:
        """News about the database, such as that a damaged one was set aside."""
        return self._parts.database.take_notices()

    async def set_pinned(self, run_id: str, pinned: bool) -> None:
        await asyncio.to_thread(lambda: self._parts.history.set_pinned(run_id, pinned))

    @in_thread
    def rename(self, run_id: str, title: str) -> RunSummary:
        """With an empty title, Helse names the run again."""
        if self._parts.history.summary(run_id).status is Status.RUNNING:
            raise RefusedError(f"Run {run_id} is still going.", "Rename it when it has ended.")
        self._parts.history.set_title(run_id, checked_title(title))
        return self._parts.history.summary(run_id)

    async def compare(self, old: RunResult, new: RunResult) -> Comparison:
        from helse_desktop.runs.history.comparison import compare_runs

        return await asyncio.to_thread(compare_runs, old, new)

    async def export(self, run_id: str) -> str:
        """The whole run as Markdown, with secrets redacted."""
        return await asyncio.to_thread(self._report, run_id, for_ai=False)

    @in_thread
    def export_to(self, run_id: str, path: Path, *, for_ai: bool = False) -> tuple[str, Sequence[Path]]:
        """Write that to a file, and the run's figures to a folder beside it. Returns the text and the figures."""
        from helse_desktop.service.reports import save_report

        artifacts = () if for_ai else self._parts.history.get(run_id).artifacts
        return save_report(self._report(run_id, for_ai=for_ai), artifacts, path)

    async def report_for_ai(self, run_id: str) -> str:
        """As `export`, but short enough to paste into a chat."""
        return await asyncio.to_thread(self._report, run_id, for_ai=True)

    async def delete(self, runs: Sequence[RunSummary]) -> None:
        """Delete runs that a person was asked about, with their changes and outputs. The project is not touched."""
        for run in runs:
            if run.status is Status.RUNNING:
                raise RefusedError(f"Run {run.id} is still going.", "Stop it first.")
        deleted = await uncancellable(asyncio.to_thread(self._remove, runs))
        if spared := sorted({run.id for run in runs} - set(deleted)):
            raise ConflictError(f"Run {', '.join(spared)} changed in the meantime, so it was kept.", "Try again.")

    async def enforce_retention(self) -> Sequence[str]:
        """Drop runs beyond the limit, unless something would be lost with them. Returns what the person should hear."""

        def work() -> Sequence[str]:
            try:
                recover_runs(self._parts)
                return [*self._enforce_retention(), *self._warn_of_size()]
            except (HelseError, OSError) as error:
                return [f"Old runs could not be cleared away. {error}"]

        return await uncancellable(asyncio.to_thread(work))

    async def usage(self) -> StorageUsage:
        """What Helse's folders hold. It looks at every file in them."""
        return await asyncio.to_thread(self._usage)

    @in_thread
    def plan_prune(
        self,
        *,
        keep: int | None = None,
        older_than_days: float | None = None,
        give_up_undo: bool = False,
        give_up_pending: bool = False,
        project: Path | None = None,
    ) -> PrunePlan:
        """With neither `keep` nor `older_than_days`, the limit is the one in the settings.

        With `project`, only its runs are counted and deleted.
        """
        newest, days = self._limit() if keep is None and older_than_days is None else (keep, older_than_days)
        runs, scope = self._beyond(None if project else newest, days), None
        if project:
            own, scope = self._parts.history.page(RunFilter(project)), Scope(os.path.realpath(project))
            beyond = {*runs, *(() if newest is None else own[newest:])}
            runs = [run for run in reversed(own) if run in beyond]
        plan_for = partial(plan_prune, runs, give_up_undo=give_up_undo, give_up_pending=give_up_pending, scope=scope)
        needed = self._parts.history.needed_as_steps({run.id for run in plan_for().dropped})
        return plan_for(needed=needed if give_up_pending else needed | self._with_the_only_commits(runs))

    async def prune(self, plan: PrunePlan) -> Pruned:
        """Carry out `plan`, and remove whatever can be made again, such as idle copies of projects."""

        def carry_out() -> Pruned:
            from helse_desktop.service.packages import prune_packages

            parts = self._parts
            # The caches go first, since on a full disk even deleting a run needs a little room.
            if scope := plan.scope:
                freed = parts.copies.prune(
                    {slot for slot, of in parts.copies.projects().items() if of == scope.project}
                )
            else:
                freed = parts.copies.prune() + prune_packages(parts)
            before = folder_size(parts.home.state)
            deleted = self._remove(plan.dropped)
            parts.changes.collect_garbage()
            parts.history.compact()
            return Pruned(plan, tuple(deleted), freed + max(0, before - folder_size(parts.home.state)))

        return await uncancellable(asyncio.to_thread(carry_out))

    def _usage(self) -> StorageUsage:
        from helse_desktop.runs.history.usage import measure

        parts = self._parts
        recover_runs(parts)
        runs, free_bytes = parts.history.page(RunFilter()), shutil.disk_usage(parts.home.state).free
        return measure(parts.home, runs, parts.changes, parts.copies, free_bytes)

    def _warn_of_size(self) -> Sequence[str]:
        """Once for each further gigabyte. Nothing is measured until the disk's free space has moved by a good deal."""
        state, told = self._parts.home.state, KeyValues(self._parts.database, "history/1")
        free_bytes, (free_then, steps_then) = shutil.disk_usage(state).free, told.get("size", (None, 0))
        if free_then is not None and abs(free_bytes - free_then) < WARN_EVERY_BYTES // 16:
            return []
        size = folder_size(state / "blobs") + folder_size(state / "artifacts")
        told.set("size", (free_bytes, steps := size // WARN_EVERY_BYTES))
        if steps <= steps_then:
            return []
        where = "`helse usage`, or Disk usage in Settings, shows each project."
        return [f"Past runs take {format_size(size)} of disk space. {self._usage().advice()} {where}"]

    def _identify(self, ref: str, project: Path | None) -> str:
        recover_runs(self._parts)
        if ref.strip().lower() == "last" and (newest := newest_from(self._parts, project)):
            return newest.id
        return self._parts.history.identify(ref, project)

    def _report(self, run_id: str, *, for_ai: bool) -> str:
        from helse_desktop.access.credentials.patterns import likely_secrets
        from helse_desktop.config.sources import project_variables
        from helse_desktop.runs.history.report import write_report

        result = self._parts.history.get(run_id)
        secrets = likely_secrets(self._parts.environ.items())
        if result.project:
            secrets |= likely_secrets(project_variables(Path(result.project)))
        secrets |= self._parts.vault.known_values()
        return write_report(result, secrets, for_ai=for_ai)

    def _limit(self) -> tuple[int | None, float | None]:
        retention = self._parts.configuration.retention()
        return retention.runs or None, retention.days or None

    def _beyond(self, newest: int | None, days: float | None, *, expendable: bool = False) -> Sequence[RunSummary]:
        since_s = None if days is None else time.time() - days * _DAY_S
        return self._parts.history.beyond(newest=newest, since_s=since_s, expendable=expendable)

    def _with_the_only_commits(self, runs: Sequence[RunSummary]) -> set[str]:
        return with_the_only_commits(runs, self._parts.history, self._parts.changes)

    def _enforce_retention(self) -> Sequence[str]:
        limit = self._limit()
        beyond = self._beyond(*limit, expendable=True)
        needed = self._parts.history.needed_as_steps() | self._with_the_only_commits(beyond) if beyond else set()
        deleted = self._remove([run for run in beyond if run.id not in needed][:_BATCH])
        told = KeyValues(self._parts.database, "history/1")
        if not deleted or told.get("announced_limit") == [*limit]:
            return []
        told.set("announced_limit", limit)
        return [
            f"History has reached its limit, so {count(len(deleted), 'old run')} had to be deleted, and more will be. "
            "Helse always keeps pinned runs, pending changes with their earlier steps, and what it needs for undo. "
            "HELSE_HISTORY_RUNS and HELSE_HISTORY_DAYS set the limit."
        ]

    def _remove(self, runs: Sequence[RunSummary]) -> Sequence[str]:
        """Delete the runs that are still as they were seen."""
        parts = self._parts
        with_changes = {run.id for run in runs if run.may_have_changes or parts.changes.folder_of(run.id).exists()}
        snapshots = {note.run_id: slot for slot, note in live_notes(parts.home).items()} if runs else {}
        for run in runs:
            # The change store knows best. History can lag behind it when a process died between the two.
            state = parts.changes.state(run.id) if run.id in with_changes else ReviewState.NONE
            if (state := ReviewState.APPLIED if run.id in snapshots else state) in WORTH_KEEPING - {run.review}:
                parts.history.set_review(run.id, state)
        deleted = [
            run_id for at in range(0, len(runs), _BATCH) for run_id in parts.history.delete(runs[at : at + _BATCH])
        ]
        for run_id in deleted:
            shutil.rmtree(parts.home.state / "artifacts" / run_id, ignore_errors=True)
            if run_id in with_changes:
                parts.changes.delete(run_id)
            if run_id in snapshots:
                drop_note(snapshots[run_id])
                parts.copies.prune({snapshots[run_id]})
        if with_changes.intersection(deleted):
            parts.changes.collect_garbage()
        return deleted
