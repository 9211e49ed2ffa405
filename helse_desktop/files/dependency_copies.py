"""The dependency folders of a project's copy. A run may write them, and the real ones never change."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable, some_paths
from helse_desktop.files.changed_files import mark_time
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.installs import Written
from helse_desktop.files.scanning import Signature, scan, signature_of
from helse_desktop.files.tree import Tree, User, is_real_folder, remove_tree

if TYPE_CHECKING:
    from helse_desktop.files.folder_copy import FolderCopy

MAX_COPIED_BYTES = 4 << 30
_NEVER_APPLIED = "Runs that build on this one get that, but it is never applied."
_SIZE_TRUSTED_S = 3600  # for a folder that was too large, so that each run need not add it up again


class Filling(Enum):
    """What the dependency folders of a copy start with."""

    EMPTY = auto()
    COPIED = auto()
    RELOCATED = auto()  # copied, for a box that sees the copy where it lies and could write the real ones
    SENT = auto()  # for another machine: only node_modules, and without left-out files


def is_sendable(path: str) -> bool:
    """A Python environment is rebuilt on another machine instead."""
    return path.rpartition("/")[2] == "node_modules" and sys.platform != "win32"


@dataclass(frozen=True)
class DependencyCopy:
    source: Path
    size_bytes: int  # before any run wrote to it


class DependencyCopies:
    """A folder that cannot be copied stays empty, for the box to attach the real one read-only."""

    def __init__(
        self,
        project: Path | None,
        root: Path,
        user: User | None,
        filling: Filling,
        unused: str | None,
        max_new_bytes: int | None,
    ) -> None:
        """`root` is the project's copy. The `unused` folder stays empty, since the box will put another there.

        To need more than `max_new_bytes` for a first copy is an error.
        """
        self.copies: dict[str, DependencyCopy] = {}
        self.notices: dict[str, str] = {}  # by folder that is not copied
        self._project, self._root, self._user, self._filling = project, root, user, filling
        self._unused, self._max_new_bytes = unused, max_new_bytes
        self._notes = root.parent / "dependencies"

    def reset(self, paths: Sequence[str], tick: Callable[[int], None], kept: Iterable[str] = ()) -> None:
        """Leave nothing of what earlier runs wrote, but in the `kept` folders."""
        self.copies, self.notices = (
            {path: DependencyCopy(self._root / path, 0) for path in kept if self._is_filled(path)},
            {},
        )
        for notes in set(self._notes.glob("*")) - set(map(self._notes_of, paths)):
            remove_tree(notes)
        self.follow(paths, tick)

    def follow(self, paths: Sequence[str], tick: Callable[[int], None], *, refill: bool = False) -> None:
        """Take in what has changed in the real folders, and keep what this copy's runs wrote.

        With `refill`, a folder that a run removed comes back.
        """
        self.copies = {path: copy for path, copy in self.copies.items() if path in paths}
        self.notices = {path: notice for path, notice in self.notices.items() if path in paths}
        began_ns = mark_time(self._root.with_name("dependency-clock")) if paths else 0
        for path in paths:
            is_missing = Tree(self._root).status(path) is None
            keep_writes = (path in self.copies or path in self.notices) and not (refill and is_missing)
            if not self._is_filled(path) or path in self.notices:
                if not keep_writes:
                    self._empty(path)
                if path not in self.notices:
                    self.copies[path] = DependencyCopy(self._root / path, 0)
            elif reason := self._sync(path, began_ns, tick, keep_writes):
                self.copies.pop(path, None)
                self._empty(path)
                if self._filling is Filling.RELOCATED:
                    problem = f"{printable(path)} cannot be copied for the run, because {reason}."
                    raise InputError(problem, "Free some space, name it in .helseignore, or choose another level.")
                state = "empty" if self._filling is Filling.SENT else "read-only"
                self.notices[path] = f"{printable(path)} is {state} in the sandbox, because {reason}."

    def arrivals(self) -> Iterator[str]:
        """The files and folders that runs have put into them."""
        for path in self.copies:
            yield from self._copy_of(path).arrivals()

    def can_hold(self, path: str) -> bool:
        """Whether a run sees what is put into this dependency folder, which may be one that the project lacks."""
        return path not in self.notices and (path not in self.copies or self._is_filled(path))

    def written(self, new_folders: Iterable[str]) -> dict[str, Written]:
        """What runs have made of each copied folder, and of each that the project lacks. Raises OSError."""
        found = {path: self._copy_of(path).differences() for path in self.copies if self._is_filled(path)}
        found |= {path: ({path}, set()) for path in new_folders}
        return {path: Written(self._all_in(tops), sorted(removed)) for path, (tops, removed) in found.items()}

    def _all_in(self, tops: Iterable[str]) -> dict[str, Signature]:
        entries: dict[str, Signature] = {}
        for top in tops:
            if (status := Tree(self._root).status(top)) and is_real_folder(status):
                inside = scan(self._root / top, enter=lambda *_: True, check=lambda _: None, unlock=True).found
                entries |= {f"{top}/{path}": signature for path, signature in inside.items()}
            if status and (is_real_folder(status) or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                entries[top] = signature_of(status)
        return entries

    def _is_filled(self, path: str) -> bool:
        if self._filling is Filling.SENT:
            return is_sendable(path)
        return self._filling is not Filling.EMPTY and path != self._unused

    def not_kept(self, unchanged: Container[str] = ()) -> list[str]:
        """What to say when the last run on this copy has installed something, outside the `unchanged` folders."""
        if changed := [
            path for path in self.copies if path not in unchanged and self._copy_of(path).has_other_packages()
        ]:
            return [f"The run changed what is installed in {some_paths(changed)}. {_NEVER_APPLIED}"]
        return []

    def _sync(self, path: str, began_ns: int, tick: Callable[[int], None], keep_writes: bool) -> str:
        """Returns why it cannot be copied, or ""."""
        if sys.platform == "win32":  # Its file times cannot show what a run has changed.
            return "Helse keeps no copies of dependency folders on Windows"
        copy = self._copy_of(path)
        try:
            if not copy.is_made and (reason := self._why_too_large(path, tick)):
                return reason
            copy.sync(began_ns, tick, keep_writes=keep_writes)
        except OSError as error:
            return f"copying it failed ({error.strerror})"
        self.copies[path] = DependencyCopy(self._root / path, copy.size_bytes)
        return ""

    def _why_too_large(self, path: str, tick: Callable[[int], None]) -> str:
        assert self._project
        note, size = self._notes_of(path) / "size", None
        with contextlib.suppress(OSError, ValueError):
            if 0 <= time.time() - note.stat().st_mtime < _SIZE_TRUSTED_S:
                size = int(note.read_text())
        is_noted = size is not None
        if size is None:
            found = scan(self._project / path, enter=lambda *_: True, check=lambda _: tick(0)).found
            size = sum(signature[1] for signature in found.values())
        free, reason = shutil.disk_usage(self._root).free, ""
        if size > MAX_COPIED_BYTES and self._filling is not Filling.RELOCATED:
            reason = f"it holds {format_size(size)}, and Helse copies at most {format_size(MAX_COPIED_BYTES)}"
        elif size > free // 2:
            reason = f"it holds {format_size(size)}, and the disk has only {format_size(free)} free"
        elif self._max_new_bytes is not None and size > self._max_new_bytes:
            raise InputError(f"{printable(path)} holds {format_size(size)}, which is too much to copy ahead of a run.")
        if reason and not is_noted:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(str(size))
        return reason

    def _empty(self, path: str) -> None:
        remove_tree(self._notes_of(path) / "record")
        tree = Tree(self._root)
        if tree.status(path):
            remove_tree(self._root / path)
        tree.make_folder(path, 0o755, user=self._user)

    def _copy_of(self, path: str) -> FolderCopy:
        from helse_desktop.files.folder_copy import FolderCopy

        assert self._project
        relocate = self._filling is Filling.RELOCATED
        left_out = Exclusions(self._project) if self._filling is Filling.SENT else None
        notes = self._notes_of(path)
        return FolderCopy(self._project, path, self._root, notes, self._user, relocate=relocate, left_out=left_out)

    def _notes_of(self, path: str) -> Path:
        return self._notes / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
