"""Which paths of a long-lived copy keep what runs made of them, while all the others follow the project."""

from __future__ import annotations

import stat
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.files.change_set import ChangeSet, Ledger, is_file, parents_of
from helse_desktop.files.databases import files_of, is_database
from helse_desktop.files.exclusions import is_dependency_folder
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import Tree, is_real_folder


@dataclass(frozen=True)
class Pending:
    """The part of a change set that the person has neither applied nor given up."""

    change_set: ChangeSet
    paths: frozenset[str] = frozenset()
    half_applied: frozenset[str] = frozenset()  # some hunks are in the project, so that is their new starting point

    @classmethod
    def of(cls, change_set: ChangeSet, ledger: Ledger) -> Pending:
        left = [] if ledger.discarded else [c for c in change_set.changes if c.name not in ledger.settled]
        half_applied = {c.path for c in left if c.name in ledger.hunks and is_file(c.after) and not c.old_path}
        paths = {path for change in left for path in (change.path, change.source)}
        # A file that the run gave another name must stay the same file in the copy.
        paths = (paths | {c.after.metadata.origin for c in left if c.after and c.after.metadata.origin}) - half_applied
        # A log that appears in the project does not belong with the run's version of its database.
        paths.update(*(files_of(database) for database in paths & change_set.databases.keys()))
        folders = change_set.folders_before.keys() | change_set.folders_after.keys()
        paths |= folders & {parent for path in paths for parent in parents_of(path)}
        return cls(change_set, frozenset(paths), frozenset(half_applied))


@dataclass(frozen=True)
class Spared:
    """What is not cleared out of the copy. That includes a dependency folder which a run has made."""

    root: Path
    paths: Set[str]

    def __contains__(self, path: object) -> bool:
        if not isinstance(path, str) or path in self.paths:
            return path in self.paths
        status = Tree(self.root).status(path)
        return bool(status and is_real_folder(status)) and is_dependency_folder(self.root, path, Path(path).name)


def own_paths(
    pending: Pending, staged: Mapping[str, Signature], now: Mapping[str, Signature], project: Tree, copy: Tree
) -> set[str]:
    """`staged` and `now` describe the project: when each path was copied, and as it is."""

    def is_folder_in_both(path: str) -> bool:
        status = copy.status(path)
        return path in now and stat.S_ISDIR(now[path][0]) and status is not None and is_real_folder(status)

    def has_arrived(path: str) -> bool:
        if staged.get(path) == now.get(path):
            return False
        return is_folder_in_both(path) or project.entry(path) == pending.change_set.after.get(path)

    own = {path for path in pending.paths if not has_arrived(path)}
    # One that had no log when the run changed it is not among the change set's databases.
    own |= {log for path in own for log in files_of(path)[1:] if log in now and is_database(copy, path)}
    above = {parent for path in (*own, *pending.half_applied) for parent in parents_of(path)}
    return own | {folder for folder in above if not is_folder_in_both(folder)}


def wanted_beside(
    own: Set[str], staged: Mapping[str, Signature], now: dict[str, Signature]
) -> tuple[dict[str, Signature], set[str]]:
    """What the copy should be a copy of, and the paths in it to leave alone.

    An own path keeps the version that was staged as its "before", so an edit in the project shows as a conflict.
    """
    if not own:
        return now, set()
    differing = {path for path in now.keys() | staged.keys() if now.get(path) != staged.get(path)}
    held = set(own) | {path for path in differing if not own.isdisjoint(parents_of(path))}
    wanted = {path: signature for path, signature in now.items() if path not in held}
    return wanted | {path: staged[path] for path in held if path in staged}, held
