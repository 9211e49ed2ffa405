"""What a run keeps, besides its change set, for the steps that follow it and for the timeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from helse_desktop.files import records
from helse_desktop.files.change_set import ChangeSet, Entry
from helse_desktop.files.comparing import split_changes
from helse_desktop.files.renames import pair_renames
from helse_desktop.store.blobs import Blobs

_FILE = "step.json"


class GitWrites(NamedTuple):
    folder: str  # of the repository, in the project
    head: str  # the commit that the private repository began at
    has_history: bool
    has_commits: bool
    files: Mapping[str, str]  # as `save_writes` gives them


@dataclass(frozen=True)
class StepRecord:
    own: ChangeSet | None = None  # what this step did by itself, if it began with the changes of another
    git: Sequence[GitWrites] = ()
    installs: Mapping[str, str] = field(default_factory=dict)  # by dependency folder, a key of `Installs`

    def save(self, folder: Path) -> None:
        own = self.own and records.pack_change_set(self.own)
        records.write_record(folder / _FILE, {"own": own, "git": self.git, "installs": self.installs})

    @classmethod
    def load(cls, folder: Path) -> StepRecord | None:
        if (stored := records.read_record(folder / _FILE)) is None:
            return None
        own = stored["own"] and records.unpack_change_set(stored["own"])
        return cls(own, [GitWrites(*row) for row in stored["git"]], stored["installs"])


def changes_between(
    old: Mapping[str, Entry | None], project: Mapping[str, Entry | None], new: ChangeSet, blobs: Blobs
) -> ChangeSet:
    """From one state of a project's files to the one that `new` leads to.

    `old` has the paths at which the first differs from the project, and `project` what that holds at those paths.
    """
    pairs = {}
    for path in {*old, *new.before, *new.after}:
        start = old[path] if path in old else new.before.get(path)
        end = new.after.get(path) if path in new.before or path in new.after else project.get(path)
        if start != end or (start and end and start.metadata[:2] != end.metadata[:2] and not end.metadata.is_written):
            pairs[path] = start, end
    files, folders, folders_before, folders_after = split_changes(pairs)
    changes = sorted((*pair_renames(files, blobs), *folders), key=lambda change: change.name)
    for at, change in enumerate(changes):
        if summed := new.by_name.get(change.name):
            changes[at] = replace(summed, before=change.before, after=change.after, old_path=change.old_path)
    return ChangeSet(new.project, tuple(changes), folders_before, folders_after)
