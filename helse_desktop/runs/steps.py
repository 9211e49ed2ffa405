"""Runs as steps: which earlier run a request builds on, and how the steps of a project hang together."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from helse_desktop.auditing.project_view import Changed
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.files.change_set import ChangeSet, Entry, EntryKind, Ledger, Outcome, is_folder
from helse_desktop.files.layer import Layer
from helse_desktop.files.step_record import StepRecord
from helse_desktop.files.tree import Tree
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.runs.history.listing import RunFilter, RunSummary
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.projects import enclosing_repository
from helse_desktop.store.keyvalue import KeyValues

LAST = "last"
_RECENT = 500


@dataclass(frozen=True)
class Ticked:
    """Some of a step's changes, as a review has them ticked: whole changes by name, and hunks by number."""

    paths: Collection[str] | None = None
    hunks: Mapping[str, Collection[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Base:
    """What a run starts from, when that is more than the project."""

    layer: Layer
    step: RunSummary | None = None
    change_set: ChangeSet = field(default=ChangeSet(None, ()))
    ledger: Ledger = field(default_factory=Ledger)
    record: StepRecord = field(default=StepRecord())

    @property
    def changed(self) -> dict[str, Changed]:
        """For the audit."""

        def read(entry: Entry, most_bytes: int) -> bytes:
            if entry.content in self.layer.unstored:
                return self.layer.unstored[entry.content][:most_bytes]
            return self.layer.blobs.read_start(entry.content, most_bytes)

        def seen(entry: Entry | None) -> Changed:
            return None if entry is None else entry.content if entry.kind is EntryKind.LINK else partial(read, entry)

        return {path: seen(entry) for path, entry in self.layer.wanted.items() if not is_folder(entry)}

    @property
    def digest(self) -> str:
        files = sorted((path, entry and (entry.mode, entry.content)) for path, entry in self.layer.wanted.items())
        return hashlib.sha256(ascii((self.step and self.step.id, files)).encode()).hexdigest()

    @property
    def in_words(self) -> str:
        return f", after step {self.step.id} ({printable(self.step.title)})" if self.step else ""


def newest_from(parts: Parts, folder: Path | None) -> RunSummary | None:
    """Blocks. A run of the enclosing repository counts if it started in `folder`, as `helse exec` does."""
    runs = list(parts.history.page(RunFilter.of_project(folder), limit=1))
    if folder and (top := enclosing_repository(folder, parts.environ)) not in (None, folder):
        recent = parts.history.page(RunFilter.of_project(top), limit=_RECENT)
        runs += [run for run in recent if run.project and run.cwd and Path(run.project, run.cwd) == folder]
    return max(runs, key=lambda run: run.number, default=None)


class Steps:
    """The steps of one project, as history has them now. Every method blocks."""

    def __init__(self, parts: Parts, project: Path | None, here: Path | None = None) -> None:
        """`here` is the folder that the person is in."""
        self._parts = parts
        self._project = project
        self._here = here
        self._chosen = KeyValues(parts.database, "rewinds/1")  # by project: its newest run then, and the step

    def base(self, after: str | None, ticked: Ticked | None, edits: Mapping[str, bytes | None]) -> Base:
        """Raises InputError for a run that cannot be built on."""
        blobs, step = self._parts.changes.blobs, None if after is None else self._to_build_on(after)
        change_set, ledger = self._parts.changes.load(step.id) if step else (ChangeSet(None, ()), Ledger())
        chosen = None
        if ticked:
            from helse_desktop.files.selection import Selection

            chosen = Selection(ticked.paths, ticked.hunks, exact=ticked.paths is not None).choose(change_set)
        layer = Layer.of(change_set, ledger, blobs, chosen)
        layer = layer.with_edits(edits, Tree(self._project) if self._project else None) if edits else layer
        return Base(layer, step, change_set, ledger, (step and self._record(step.id)) or StepRecord())

    def pending(self) -> RunSummary | None:
        """The pending run that was last made or rewound to, unless another attempt has been applied in its place."""
        waiting = self._parts.history.page(RunFilter(self._project, pending=True), limit=50) if self._project else []
        for run in sorted(
            waiting, key=lambda run: (self._was_overtaken(run), -self._parts.changes.reviewed_at_ns(run.id))
        ):
            if run.after is None or not any(map(self._was_applied, self._other_attempts(run.id))):
                return run
        return None

    def about_pending(self) -> tuple[str, ...]:
        """For a run that starts from the project."""
        if (run := self.pending()) is None:
            return ()
        has = f"Run {run.id} has {count(run.change_count, 'pending change')}, which this run does not see."
        return (f"{has} To build on it, add --after {run.id}.",)

    def tree(self, run_id: str) -> list[str]:
        """The first step, and all that came of it, oldest first."""
        links = self._links()
        first = [run_id, *self._earlier(run_id, links)][-1]
        return [first, *self._later(first, links)]

    def later(self, run_id: str) -> list[str]:
        return self._later(run_id, self._links())

    def earlier(self, run_id: str) -> list[str]:
        """The nearest first. The last may have been deleted."""
        return list(self._earlier(run_id, self._links()))

    def rewound_to(self, run_id: str) -> str | None:
        """For a discarded step: the earlier one that is pending in its place."""
        return next((one for one in self.earlier(run_id) if self._parts.changes.state(one).is_open), None)

    def meant_by_last(self, newest: RunSummary) -> RunSummary:
        """The step that the person has gone back to since the newest run began, or else what that run stands for."""
        then, step = self._chosen.get(str(self._project), ("", ""))
        if then == newest.id and self._parts.changes.state(step) is not ReviewState.CARRIED:
            with contextlib.suppress(InputError):  # It has been deleted.
                return self._parts.history.summary(step)
        run = newest if newest.status is Status.RUNNING else self.holder(newest)
        rewound = run.review is ReviewState.DISCARDED and self.rewound_to(run.id)
        return self._parts.history.summary(rewound) if rewound else run

    def choose(self, run_id: str) -> None:
        """Until there is another run, `last` means this one."""
        for newest in self._parts.history.page(RunFilter.of_project(self._project), limit=1):
            self._chosen.set(str(self._project), (newest.id, run_id))

    def holder(self, run: RunSummary) -> RunSummary:
        """A trial, or a run that never came to store its files, stands for the step that it started from."""
        while run.after and not self._parts.changes.ledger(run.id) and self._record(run.id) is None:
            run = self._parts.history.summary(run.after)
        return run

    def rewind(self, run: RunSummary, *, live: str = "") -> None:
        """`live` is the run of a coding agent that will follow."""
        if run.workspace:
            raise InputError(
                f"This run worked in the workspace {run.workspace}, which has no pending changes.",
                f"`helse workspace rollback {run.workspace} {run.id}` goes back to before it.",
            )
        later = self.later(run_id := self.holder(run).id)
        for step in map(self._parts.history.summary, (run.id, *later)):
            if step.status is Status.RUNNING and step.id != live:
                raise InputError(f"Run {step.id} has not ended, so nothing was rewound.", "Wait for it, or stop it.")
        self._require_none_applied_after(run_id)
        self._make_pending(run_id, {*later, self._parts.changes.carrier(run_id)})
        if not live:
            self.choose(run_id)

    def carry_earlier(self, run_id: str) -> None:
        """For a step that has come back, perhaps after a rewind to one before it."""
        self._make_pending(run_id, ())

    def _make_pending(self, run_id: str, given_up: Iterable[str]) -> None:
        for step, state in self._parts.changes.rewind(run_id, self.earlier(run_id), given_up).items():
            self._parts.history.set_review(step, state)

    def _require_none_applied_after(self, run_id: str) -> None:
        later = (*self.later(run_id), self._parts.changes.carrier(run_id))
        if applied := [one for one in later if one != run_id and self._was_applied(one)]:
            raise InputError(
                f"Run {applied[-1]} came after step {run_id} and has been applied, so the project has moved on.",
                f"Go on from that run, or undo it first: `helse undo {applied[-1]}`.",
            )

    def _to_build_on(self, after: str) -> RunSummary:
        history, changes = self._parts.history, self._parts.changes
        is_last = after.strip().lower() == LAST
        run = (is_last and self._newest()) or history.summary(history.identify(after, self._project))
        run = self.meant_by_last(run) if is_last and run.project == (self._project and str(self._project)) else run
        if run.status is Status.RUNNING:
            raise InputError(f"Run {run.id} has not ended, so nothing can build on it yet.", "Wait for it, or stop it.")
        if run.workspace or run.project != (self._project and str(self._project)):
            where = f"in {printable(run.project)}" if run.project else "with no project"
            where = f"in the workspace {run.workspace}" if run.workspace else where
            fix = "Choose another run" + ", or name that project" * bool(run.project and not run.workspace)
            raise InputError(f"Run {run.id} was made {where}, so this run cannot build on it.", f"{fix}.")
        run = self.holder(run)
        ledger = changes.ledger(run.id) or Ledger()
        if ledger.discarded:
            problem = f"The changes of run {run.id} were discarded, so nothing can build on them."
            raise InputError(problem, f"`helse rewind {run.id}` brings them back.")
        if ledger.carried_to:
            if changes.state(stand_in := changes.stand_in(run.id)) is ReviewState.APPLIED:
                return history.summary(stand_in)
            self._require_none_applied_after(run.id)
        return run

    def _newest(self) -> RunSummary | None:
        """In a folder of a repository, scripts and commands have different projects. The newer of the two counts."""
        runs = (newest_from(self._parts, folder) for folder in {self._project, self._here or self._project})
        return max(filter(None, runs), key=lambda run: run.number, default=None)

    def _was_applied(self, run_id: str) -> bool:
        ledger = self._parts.changes.ledger(run_id) or Ledger()
        return bool(ledger.written) or Outcome.APPLIED in ledger.settled.values()

    def _was_overtaken(self, run: RunSummary) -> bool:
        """Whether it changed nothing itself, as a server or a slow test does, while another went on from its step."""
        changes = self._parts.changes
        if run.after is None or (changes.ledger(run.after) or Ledger()).carried_to in ("", run.id):
            return False
        own = (self._record(run.id) or StepRecord()).own
        started_ns = datetime.fromisoformat(run.started_at).timestamp() * 1e9
        return not (own and own.changes) and changes.reviewed_at_ns(run.after) > started_ns

    def _other_attempts(self, run_id: str) -> set[str]:
        links = self._links()
        own = [run_id, *self._earlier(run_id, links)]
        return set(self._later(own[-1], links)).difference(own, self._later(run_id, links))

    def _record(self, run_id: str) -> StepRecord | None:
        return StepRecord.load(self._parts.changes.folder_of(run_id))

    def _links(self) -> dict[str, str]:
        return self._parts.history.links(self._project)

    @staticmethod
    def _earlier(run_id: str, links: Mapping[str, str]) -> Iterator[str]:
        while run_id in links:
            yield (run_id := links[run_id])

    @staticmethod
    def _later(run_id: str, links: Mapping[str, str]) -> list[str]:
        found = {run_id: None}
        for later, earlier in links.items():
            if earlier in found:
                found[later] = None
        return list(found)[1:]
