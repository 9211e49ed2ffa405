"""What Helse's folders hold, by project and by what would be lost with it."""

from __future__ import annotations

import contextlib
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from helse_desktop.base.disk import folder_size, sizes_in
from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home
from helse_desktop.base.text import format_size
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.live_note import live_notes
from helse_desktop.model.events import Status
from helse_desktop.runs.history.listing import RunSummary
from helse_desktop.runs.history.retention import PrunePlan, Scope

if TYPE_CHECKING:
    from helse_desktop.files.copy_cache import CopyCache

_KEPT_RUNS = 10  # by the command that is advised


class StorageUse(StrEnum):
    """Hardest to free first. A file that several runs need counts once, for the first of their uses."""

    PINNED = "pinned"
    PENDING = "pending"
    UNDO = "undo"
    HISTORY = "history"
    COPIES = "copies"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    StorageUse.PINNED: "Pinned runs",
    StorageUse.PENDING: "Pending changes",
    StorageUse.UNDO: "Undo",
    StorageUse.HISTORY: "Other runs",
    StorageUse.COPIES: "Cached copies",
}
SHARED_LABELS = {"workspaces": "Workspaces", "packages": "Packages", "database": "Database", "other": "Other files"}


def use_of(run: RunSummary) -> StorageUse:
    if run.pinned:
        return StorageUse.PINNED
    if run.pending:
        return StorageUse.PENDING
    return StorageUse.UNDO if run.applied else StorageUse.HISTORY


@dataclass
class ProjectUsage:
    project: str | None  # None for the runs that had none
    sizes: Counter[StorageUse] = field(default_factory=Counter)  # in bytes
    runs: list[RunSummary] = field(default_factory=list)  # those that have ended

    @property
    def total_bytes(self) -> int:
        return self.sizes.total()

    def runs_for(self, use: StorageUse) -> list[RunSummary]:
        return [run for run in self.runs if use_of(run) is use]

    def plan(self, given_up: Collection[StorageUse]) -> PrunePlan:
        """To free the cached copies, and those of the measured runs of which everything is `given_up`."""
        chosen = (run for run in self.runs if not run.pinned and use_of(run) in given_up)
        return PrunePlan(
            tuple(run for run in chosen if not run.applied or StorageUse.UNDO in given_up), scope=Scope(self.project)
        )

    def to_json(self) -> dict[str, Any]:
        runs = Counter(map(use_of, self.runs))
        uses = {use.value: {"bytes": self.sizes[use], "runs": runs[use]} for use in StorageUse}
        return {"project": self.project, "total_bytes": self.total_bytes, **uses}


@dataclass(frozen=True)
class StorageUsage:
    projects: tuple[ProjectUsage, ...]  # the largest first
    shared: Mapping[str, int]  # bytes that belong to no project, by the keys of SHARED_LABELS
    free_bytes: int  # on the disk of the state folder

    @property
    def sizes(self) -> Counter[StorageUse]:
        return sum((project.sizes for project in self.projects), Counter())

    @property
    def total_bytes(self) -> int:
        return self.sizes.total() + sum(self.shared.values())

    def advice(self) -> str:
        """What takes the most room among past runs, and the command that frees it."""
        sizes = self.sizes
        use = max((StorageUse.PENDING, StorageUse.UNDO, StorageUse.HISTORY, StorageUse.PINNED), key=sizes.__getitem__)
        if not sizes[use]:
            return ""
        project = max(self.projects, key=lambda each: each.sizes[use])
        place = f"in {project.project}" if project.project else "outside a project"
        limit = f"--keep {min(_KEPT_RUNS, len(project.runs_for(use)) // 2)}"
        limit += f" --project {shlex.quote(project.project)}" if project.project else ""
        what, step = {
            StorageUse.PENDING: ("pending changes", f"`helse prune --pending {limit}` gives up the older ones."),
            StorageUse.UNDO: (
                "the copies that undo needs",
                f"`helse prune --give-up-undo {limit}` gives up the older ones.",
            ),
            StorageUse.HISTORY: ("outputs and old changes", f"`helse prune {limit}` deletes the older ones."),
            StorageUse.PINNED: (
                "pinned runs",
                "`helse history --all --pinned` lists them, and `helse delete` deletes one.",
            ),
        }[use]
        return f"{format_size(project.sizes[use])} is for {what} {place}. {step}"

    def to_json(self) -> dict[str, Any]:
        return {
            "total_bytes": self.total_bytes,
            "free_bytes": self.free_bytes,
            "projects": [project.to_json() for project in self.projects],
            "shared": {name: {"bytes": size} for name, size in self.shared.items()},
        }


def size_of_home(home: Home) -> int:
    return folder_size(home.state) + (0 if home.cache.is_relative_to(home.state) else folder_size(home.cache))


def measure(
    home: Home, runs: Iterable[RunSummary], changes: ChangeStore, stages: CopyCache, free_bytes: int
) -> StorageUsage:
    projects: dict[str | None, ProjectUsage] = {}

    def usage_of(project: str | None) -> ProjectUsage:
        return projects.setdefault(project, ProjectUsage(project))

    blobs, outputs = sizes_in(home.state / "blobs"), sizes_in(home.state / "artifacts")
    records = sizes_in(home.state / "changes" / "runs")
    ended = (run for run in runs if run.status is not Status.RUNNING)
    for run in sorted(ended, key=lambda run: [*StorageUse].index(use_of(run))):
        usage, use = usage_of(run.project), use_of(run)
        usage.runs.append(run)
        usage.sizes[use] += outputs.get(run.id, 0) + records.get(run.id, 0)
        if run.id in records:
            usage.sizes[use] += sum(blobs.pop(digest, 0) for digest in _contents_of(run, changes))
    snapshots = live_notes(home)
    for slot, project in stages.projects().items():
        usage_of(project).sizes[StorageUse.UNDO if slot in snapshots else StorageUse.COPIES] += folder_size(slot)

    shared = {
        "workspaces": folder_size(home.state / "workspaces"),
        "packages": folder_size(home.cache / "packages") + folder_size(home.cache / "installs"),
        "database": sum(map(folder_size, home.state.glob("helse.*sqlite3*"))),
    }
    counted = sum(shared.values()) + sum(usage.total_bytes for usage in projects.values())
    shared["other"] = max(0, size_of_home(home) - counted)
    return StorageUsage(tuple(sorted(projects.values(), key=lambda usage: -usage.total_bytes)), shared, free_bytes)


def _contents_of(run: RunSummary, changes: ChangeStore) -> set[str]:
    with contextlib.suppress(HelseError, OSError):  # Those of a damaged record count as other files.
        change_set, ledger = changes.load(run.id)
        sides = change_set.before, change_set.after, ledger.originals, ledger.written
        return {entry.content for side in sides for entry in side.values() if entry}
    return set()
