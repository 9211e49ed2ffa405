"""Which changes a person chose to apply, and how conflicts are to be settled."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.files.change_set import ChangeSet, FileChange, parents_of
from helse_desktop.files.held_back import reason_for_name
from helse_desktop.files.merging import Picks


class Resolution(StrEnum):
    MERGE = "merge"
    KEEP_MINE = "keep-mine"
    USE_RUN = "use-run"
    SAVE_COPY = "save-copy"


@dataclass(frozen=True)
class Selection:
    """With neither `paths` nor `hunks`, every change that is not held back."""

    paths: Collection[str] | None = None  # changes, or folders that hold them
    hunks: Mapping[str, Collection[int]] = field(default_factory=dict)  # numbered from 1, in the order of the diff
    resolutions: Mapping[str, Resolution] = field(default_factory=dict)  # by the change's name
    on_conflict: Resolution | None = None  # for conflicts that `resolutions` does not name
    exact: bool = False  # `paths` are names of changes, so `a` does not bring `a/b` with it
    picks: Mapping[str, Picks] = field(default_factory=dict)  # by the change's name, for a merge whose edits overlap

    def choose(self, change_set: ChangeSet) -> dict[str, frozenset[int] | None]:
        """Each chosen change by name, with its chosen hunks, or None for all of it."""
        if self.paths is None and not self.hunks:
            return {change.name: None for change in change_set.changes if not change.held_back}
        chosen: dict[str, frozenset[int] | None] = {}
        for path, numbers in self.hunks.items():
            if (name := _normalise(path, change_set)) not in change_set.by_name:
                raise _not_changed(path)
            if numbers:
                chosen[name] = frozenset(numbers)
        if self.exact:
            if unknown := set(self.paths or ()) - change_set.by_name.keys():
                raise _not_changed(min(unknown))
            return chosen | dict.fromkeys(self.paths or ())
        return chosen | {change.name: None for change in changes_under(change_set, self.paths or ())}


def changes_under(change_set: ChangeSet, paths: Iterable[str], *, with_held_back: bool = False) -> list[FileChange]:
    """A folder brings a held-back change with it only when the folder's own name is the reason, as with `.git`."""
    wanted = {_normalise(path, change_set): path for path in paths}
    unused, found = set(wanted), []
    for change in change_set.changes:
        named = wanted.keys() & {change.path, change.source}
        folders = wanted.keys() & {".", *parents_of(change.path), *parents_of(change.source)}
        unused -= named | folders
        # `.github` is held back as a link or a file, but as a folder it also holds harmless files.
        if named or any(with_held_back or not change.held_back or reason_for_name(f"{f}/x") for f in folders):
            found.append(change)
    if unused:
        raise _not_changed(wanted[min(unused)])
    return found


def _normalise(path: str, change_set: ChangeSet) -> str:
    if os.path.isabs(path) and change_set.project is not None:
        # Only the folder is resolved, since the change itself may be a link.
        for candidate in (Path(os.path.normpath(path)), Path(path).parent.resolve() / Path(path).name):
            if candidate.is_relative_to(change_set.project):
                return candidate.relative_to(change_set.project).as_posix()
    # An empty argument, as from an unset shell variable, must not come to mean the whole project.
    return posixpath.normpath(path.replace(os.sep, "/")) if path else ""


def _not_changed(path: str) -> InputError:
    return InputError(
        f'The run did not change "{printable(path)}".',
        "`helse diff RUN --stat` lists the paths, as the project sees them.",
    )
