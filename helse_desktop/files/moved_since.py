"""Finding where the person has moved a file that a run changed. It goes by the file's identity, never a guess."""

from __future__ import annotations

import contextlib
import posixpath
import stat
from functools import cached_property

from helse_desktop.base.errors import InputError
from helse_desktop.files.change_set import ChangeSet, FileChange, is_file
from helse_desktop.files.exclusions import Exclusions, is_dependency_folder
from helse_desktop.files.held_back import reason_for_path
from helse_desktop.files.in_use import programs_using
from helse_desktop.files.scanning import scan
from helse_desktop.files.tree import Tree


class MovedSince:
    def __init__(self, change_set: ChangeSet, tree: Tree) -> None:
        self._set, self._tree = change_set, tree
        self._places: dict[str, str] = {}

    def place_of(self, change: FileChange) -> str:
        """For a file that is gone from its path. It is "" unless an apply may write it where it is now."""
        if change.name not in self._places:
            self._places[change.name] = ""
            with contextlib.suppress(InputError, OSError):  # Such as a faulty .helseignore. It then counts as deleted.
                self._places[change.name] = self._find(change)
        return self._places[change.name]

    def _find(self, change: FileChange) -> str:
        before = change.before
        if not (before and is_file(before) and is_file(change.after) and change.source == change.path):
            return ""
        inode, _, generation = before.metadata.identity.partition(":")
        found = self._by_inode.get(inode, []) if inode not in ("", "0") else []
        if len(found) != 1 or (path := found[0]) in self._set.before or path in self._set.after:
            return ""
        if (now := self._tree.entry(path)) is None or now.metadata.identity != before.metadata.identity:
            return ""
        # Without a generation, an inode number may have been handed to a new file.
        is_sure = generation != "0" or now == before or posixpath.basename(path) == posixpath.basename(change.path)
        is_free = is_sure and not reason_for_path(path, self._exclusions) and not programs_using(self._tree, {path}, ())
        return path if is_free else ""

    @cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(self._tree.root)

    @cached_property
    def _by_inode(self) -> dict[str, list[str]]:
        def enter(path: str, name: str) -> bool:
            is_left_out = self._exclusions.covers(path, is_folder=True)
            return not (is_left_out or is_dependency_folder(self._tree.root, path, name))

        paths: dict[str, list[str]] = {}
        for path, signature in scan(self._tree.root, enter=enter, check=lambda _: None).found.items():
            if stat.S_ISREG(signature[0]):
                paths.setdefault(str(signature[4]), []).append(path)
        return paths
