"""Lending each run a copy of its project."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping
from functools import partial
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import InputError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import try_lock
from helse_desktop.base.text import printable
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.dependency_copies import DependencyCopies, Filling
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.installed_in_copy import InstalledInCopy, take_installed
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.live_note import is_guarded, live_notes
from helse_desktop.files.placed import remove_placed
from helse_desktop.files.staged_copy import StagedCopy, ticker
from helse_desktop.files.survey import ProjectLimits, Survey, survey_project
from helse_desktop.files.tree import User, remove_tree

_LABEL = "project"  # a file with the path of the project that a slot copies
_FIRST_COPY_KEPT_S = 14 * 24 * 3600
_EXTRA_COPY_KEPT_S = 3600  # those made for runs at the same time


class CopyCache:
    def __init__(self, home: Home, limits: ProjectLimits | None = None) -> None:
        self._home = home
        self._folder = home.cache / "stages"
        self._limits = limits or ProjectLimits()

    def acquire(
        self,
        project: Path | None,
        *,
        live: bool = False,
        filling: Filling = Filling.COPIED,
        unused: str | None = None,
        cancel: threading.Event | None = None,
        progress: Callable[[int], None] | None = None,
        owner: User | None = None,
        installs: Mapping[str, str] | None = None,
    ) -> StagedCopy:
        """`progress` gets a count of files. `owner` (uid, gid) is who must own the copy, when Helse runs as root.

        `installs` are those that the run will be given. What the copy has of them stays.
        """
        tick = ticker(cancel, progress)
        project = project and project.resolve()
        if project is not None and any(project.is_relative_to(own.resolve()) for own in self._home.folders):
            raise InputError(f"{printable(str(project))} is one of Helse's own folders.", "Choose another project.")
        with disk_errors("The project could not be copied"), contextlib.ExitStack() as on_failure:
            self._home.create()
            folder, lock = self._free_slot(project, owner)
            on_failure.callback(os.close, lock)
            remove_placed(folder)
            if not folder.exists():  # The cache grows only here, so this is the time to thin it.
                self.sweep()
            survey = self._survey(project, tick)
            kept = KeptCopy(folder, owner)
            user = _owner_if_another(project) if live and project else owner
            most_bytes = self._limits.max_dependency_bytes
            dependencies = DependencyCopies(project, kept.tree.root, user, filling, unused, most_bytes)

            installed = take_installed(folder, installs or {})

            def sync() -> None:
                # A live run's copy is the only way back.
                kept.sync(project, survey, tick, thorough=live, spared=(*survey.dependencies, *installed))
                dependencies.reset(survey.dependencies, tick, installed)

            try:
                folder.mkdir(mode=0o700, exist_ok=True)
                sync()
            except PermissionError:
                # The last run left files that belong to another user. Set them aside and start afresh.
                folder.rename(folder.with_name(f"spoiled-{os.urandom(8).hex()}"))
                folder.mkdir(mode=0o700)
                installed.clear()
                sync()
            os.utime(folder)
            if project is not None and not (label := folder / _LABEL).exists():
                write_atomically(label, os.fsencode(project))
            look = partial(self._survey, project)
            live, changes = live and project is not None, ChangeStore(self._home)
            in_copy = InstalledInCopy(changes.installs, kept.tree, dependencies, user, installed)
            copy = StagedCopy(project, kept, dependencies, in_copy, survey, look, lock, changes, live=live, user=owner)
            on_failure.pop_all()
            return copy

    @contextlib.contextmanager
    def lend_to_read(
        self, path: Path, folder: Path, survey: Survey, owner: User | None, tick: Callable[[int], None]
    ) -> Iterator[Path]:
        """A copy of what `survey` lists of `folder`, for a run that only reads `path`."""
        with contextlib.ExitStack() as held:
            with disk_errors(f"{printable(str(path))} could not be copied"):
                slot, lock = self._free_slot(Path(f"to read {path}"), owner)
                held.callback(os.close, lock)
                slot.mkdir(mode=0o700, exist_ok=True)
                kept = KeptCopy(slot, owner)
                kept.sync(folder, survey, tick, thorough=True)
                os.utime(slot)
            yield kept.tree.root.resolve()

    def sweep(self) -> None:
        """Clean up after runs whose process died, and drop copies that have not been used for a while."""
        for folder in self._idle_slots():
            kept_s = _FIRST_COPY_KEPT_S if folder.name.endswith("-0") else _EXTRA_COPY_KEPT_S
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > kept_s:
                    remove_tree(folder)

    def prune(self, only: Container[Path] | None = None) -> int:
        """Drop every copy that is not in use, or `only` those in some slots. Returns the bytes freed."""
        freed = 0
        for folder in self._idle_slots():
            if only is None or folder in only:
                with contextlib.suppress(OSError):
                    freed += remove_tree(folder)
        return freed

    def projects(self) -> dict[Path, str]:
        """The project that each slot holds a copy of, where that is known."""
        found = {slot: note.project for slot, note in live_notes(self._home).items()}
        for label in self._folder.glob(f"*/{_LABEL}"):
            with contextlib.suppress(OSError):
                found[label.parent] = os.fsdecode(label.read_bytes())
        return found

    def _survey(self, project: Path | None, tick: Callable[[int], None]) -> Survey:
        exclusions = Exclusions(project, self._home.folders)
        return survey_project(project, exclusions, self._limits, tick) if project else Survey(exclusions)

    def _free_slot(self, project: Path | None, user: User | None) -> tuple[Path, int]:
        key = hashlib.sha256(os.fsencode(f"{project}\0{user}")).hexdigest()[:16]
        number = 0
        while (lock := _take(self._folder / f"{key}-{number}")) is None:
            number += 1
        return self._folder / f"{key}-{number}", lock

    def _idle_slots(self) -> Iterator[Path]:
        """Each is locked while the caller looks at it. Lock files stay: removing one would let two holders in."""
        for folder in sorted(self._folder.glob("*")):
            if folder.is_dir() and (lock := _take(folder)) is not None:
                try:
                    remove_placed(folder)
                    yield folder
                finally:
                    os.close(lock)


def _owner_if_another(project: Path) -> User | None:
    """Root writes another user's project live as that user, who must then own the copies of its dependency folders."""
    if sys.platform != "win32" and os.geteuid() == 0 and (status := project.stat()).st_uid != 0:
        return status.st_uid, status.st_gid
    return None


def _take(slot: Path) -> int | None:
    """The slot's lock, unless it is in use or holds the snapshot of a live run whose changes are not stored yet."""
    if is_guarded(slot) or (lock := try_lock(slot.with_suffix(".lock"))) is None:
        return None
    if is_guarded(slot):  # Its holder died between our two looks.
        os.close(lock)
        return None
    return lock
