"""The copy of a project that one run holds, from placing its script to collecting its changes."""

from __future__ import annotations

import contextlib
import itertools
import os
import posixpath
import stat
import threading
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.base.threads import AbandonedError
from helse_desktop.files.change_set import ChangeSet, Entry, Ledger, in_review_order, is_file, parents_of
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.changed_files import mark_time
from helse_desktop.files.collecting import Collector
from helse_desktop.files.comparing import SecretScan
from helse_desktop.files.dependency_copies import DependencyCopies, DependencyCopy
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.git.places import enclosing_top
from helse_desktop.files.installed_in_copy import InstalledInCopy
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.layer import Layer
from helse_desktop.files.laying import Laid, lay
from helse_desktop.files.live_note import LiveNote, drop_note
from helse_desktop.files.metadata import users_own, write_attributes
from helse_desktop.files.own_paths import Pending, Spared, own_paths, wanted_beside
from helse_desktop.files.placed import note_placed, remove_placed
from helse_desktop.files.scan_cache import ScanCache
from helse_desktop.files.scanning import Signature, signature_of
from helse_desktop.files.step_record import StepRecord
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import Tree, User, is_plain_path, is_real_folder, remove_tree
from helse_desktop.model.changes import Change, ReviewState
from helse_desktop.model.commit import Commit
from helse_desktop.model.policy import Policy
from helse_desktop.store.blobs import digest_of

if TYPE_CHECKING:
    from helse_desktop.files.git.repositories import Repositories

_MAX_READ_BYTES = 64 << 20
_NEW_FILES_NOT_STORED = (
    "This run has changed the project, and Helse's disk is too full to store all that it wrote. "
    "Your files as they were are kept, and undo puts them back once there is room."
)


@dataclass(frozen=True)
class Collected:
    changes: tuple[Change, ...]
    review: ReviewState
    notices: tuple[str, ...]
    earlier: frozenset[str] = frozenset()  # the paths among the changes that earlier runs on the copy left so
    caches: frozenset[str] = frozenset()  # the tools' caches that it changed, which are not among the changes
    contested: frozenset[str] = frozenset()  # the paths among the changes that have changed in the project too
    commits: tuple[Commit, ...] = ()
    change_set: ChangeSet | None = None
    record: StepRecord = field(default_factory=StepRecord)  # for later steps; whoever knows of those saves it
    after: str | None = None  # the step that it went on from

    @property
    def fresh(self) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.path not in self.earlier)


class StagedCopy:
    """One run's files. When live, the box works in the project itself and the kept copy is the snapshot."""

    def __init__(
        self,
        project: Path | None,
        kept: KeptCopy,
        dependencies: DependencyCopies,
        installed: InstalledInCopy,
        survey: Survey,
        look: Callable[[Callable[[int], None]], Survey],
        lock: int,
        changes: ChangeStore,
        *,
        live: bool,
        user: User | None,
    ) -> None:
        self._project, self._kept, self._look, self._live = project, kept, look, live
        self._lock: int | None = lock
        self._changes = changes
        self._dependencies = dependencies
        self._installed = installed
        self._user = user
        self.laid = Laid()
        self._uncollected: LiveNote | None = None
        self._git_bytes = 0
        self._is_spent = False  # the snapshot is a run's only way back, or has been used up
        self._scan_cache: ScanCache | None = None
        self._seen: dict[str, tuple[Signature, Entry, tuple[str, ...]]] = {}
        self._stored: set[str] = set()  # the paths that earlier runs on this copy have pending
        self._cached: set[str] = set()  # what runs have changed in tools' caches
        self._slot = kept.tree.root.parent
        self._tree = Tree(project) if live and project else kept.tree
        self._placed: dict[str, str | None] = {}  # a script's digest, or None for a folder made for it
        self.root = self._tree.root
        self.repositories: Repositories | None = None  # None while the project is in no git repository
        self.git_mounts: tuple[tuple[Path, str, int], ...] = ()
        self.dependencies = tuple(survey.dependencies)
        self._take(survey)
        self._mount_points = self._identify_mount_points()

    @property
    def copies(self) -> Mapping[str, DependencyCopy]:
        return self._dependencies.copies

    @property
    def paths(self) -> Iterable[str]:
        """Those of the project that it was given."""
        return self._survey.files

    @property
    def notices(self) -> list[str]:
        """About the dependency folders that a run cannot write."""
        return list(self._dependencies.notices.values())

    @property
    def size_bytes(self) -> int:
        return self._survey.size_bytes + self._git_bytes + self.laid.size_bytes + self._installed.size_bytes

    def _take(self, survey: Survey) -> None:
        self._survey = survey
        hidden = {path: status for path in survey.left_out if self._live and (status := self._tree.status(path))}
        self._hidden_inodes = {status.st_ino for status in hidden.values()}
        # A mount would follow a link. What a left-out link leads to is masked itself, or is outside the box.
        self.masked = tuple((path, is_real_folder(s)) for path, s in hidden.items() if not stat.S_ISLNK(s.st_mode))

    def _identify_mount_points(self) -> dict[str, int | None]:
        statuses = {path: self._tree.status(path) for path in (*self.dependencies, *dict(self.masked))}
        return {".": self.root.lstat().st_ino} | {path: s.st_ino if s else None for path, s in statuses.items()}

    def refresh(self, cancel: threading.Event | None = None) -> bool:
        """Bring the copy back in step with the project, under a box that is open but idle.

        False when that box's mounts no longer fit. The copy must then be released, and a new one acquired.
        """
        self._scan_cache, tick = None, ticker(cancel, None)
        try:
            self._remove_scripts()
            self._take(self._look(tick))
            if set(self._survey.dependencies) != set(self.dependencies):
                return False
            if self._identify_mount_points() != self._mount_points:
                return False
            self._kept.resync(self._project, self._survey, tick, spared={*self.dependencies, *self._installed.present})
            mounted = set(self.copies)
            self._dependencies.follow(self.dependencies, tick)
            if set(self.copies) != mounted:
                return False
        except OSError:  # Acquiring afresh can mend more, and explains what it cannot.
            return False
        return True

    def follow(self, pending: Pending, *, tidy: bool, cancel: threading.Event | None = None) -> None:
        """As `refresh`, for a copy that outlives its runs: what is `pending` in it stays.

        Unless `tidy` says that there is something to clear away, the copy is left alone while the project stands
        still. What runs wrote in dependency folders stays too.
        """
        self._scan_cache, tick, staged = None, ticker(cancel, None), self._kept.source
        with disk_errors("The copy could not be updated from the project"):
            self._remove_scripts()
            survey = self._look(tick)
            if not tidy:  # One run measures coverage, and the next one reports it.
                pending = replace(pending, paths=pending.paths | self._cached)
            own = set(pending.paths)
            if self._project is not None:
                own = own_paths(pending, staged, survey.files, Tree(self._project), self._tree)
            self._cached &= own
            self.laid.keep_only(own)
            wanted, held = wanted_beside(own, staged, survey.files)
            dependencies = tuple(path for path in survey.dependencies if held.isdisjoint((path, *parents_of(path))))
            self._take(survey := replace(survey, files=wanted))
            if not tidy and wanted == staged and dependencies == self.dependencies:
                self._dependencies.follow(dependencies, tick)
                return
            rewritten = {path: data for path in pending.half_applied if (data := self.read(path)) is not None}
            for path in set(dependencies) ^ set(self.dependencies):
                if self._tree.status(path):
                    remove_tree(self.root / path)
            self._kept.follow(self._project, survey, tick, Spared(self.root, {*held, *dependencies}), held)
            self.dependencies = dependencies
            self._dependencies.follow(dependencies, tick, refill=tidy)
            for path, data in rewritten.items():
                self.write(path, data)

    def start_over(self, cancel: threading.Event) -> None:
        """For a copy that outlives its runs: drop all that they did."""
        self.follow(Pending(ChangeSet(None, ())), tidy=True, cancel=cancel)
        with disk_errors("The copy could not be updated from the project"):
            self._kept.resync(self._project, self._survey, tick := ticker(cancel, None), spared=self.dependencies)
            self._dependencies.reset(self.dependencies, tick)
        self._installed.present = {}

    def lay(self, layer: Layer, record: StepRecord, cancel: threading.Event) -> list[str]:
        """Make the copy, which must be as it was staged, what an earlier step left it. Returns notices."""
        self._scan_cache, tick = None, ticker(cancel, None)
        with disk_errors("The earlier step's changes could not be put into the project's copy"):
            self.laid = lay(layer, self._kept, self._user, tick)
            self.laid.installs = record.installs
            notices = self._installed.lay(record.installs, tick)
            notices += self.repositories.lay(record.git, self._changes.blobs) if self.repositories else []
            for path, entry in self.laid.entries.items():  # Unless the run touches them, they need not be read.
                if entry and is_file(entry) and path not in layer.touched and (status := self._tree.status(path)):
                    self._seen[path] = signature_of(status), entry, ()
            mark_time(self._slot / "laying-clock")
        if edited := self.laid.edited_since:
            notices.append(
                f"You have changed {some_paths(edited)} since the earlier step did. This run has the step's version, "
                "and you can merge the two when you apply."
            )
        return notices

    def staged(self, path: str) -> Entry | None:
        return self._kept.entry(path)

    def sync_git(self, policy: Policy, cancel: threading.Event, *, keep: bool, for_agent: bool) -> None:
        """Give it the repository that `policy` allows. With `keep`, a run's commits stay until the real one moves."""
        top = enclosing_top(self._project) if self._project else None
        if self._project is None or not (top or self._kept.repositories):
            return
        from helse_desktop.files.git.repositories import Repositories

        self.repositories = self.repositories or Repositories(self._project, self._kept, self._user, for_agent)
        with disk_errors("The project's git repository could not be copied"):
            self.repositories.sync(top, self._survey, policy, partial(ticker(cancel, None), 0), keep=keep)
            self.git_mounts = tuple(self.repositories.mounts()) if self._live else ()
        elsewhere = sum(size for _, path, size in self.git_mounts if path.startswith("/"))
        self._git_bytes = self.repositories.size_bytes - elsewhere

    def write(self, relative: str, data: bytes) -> None:
        """Replace or add a file under `root`, through no link, as a run could have. Raises OSError."""
        self._scan_cache = None
        for folder in parents_of(relative):
            if self._tree.status(folder) is None:
                self._tree.make_folder(folder, 0o755, user=self._user)
        status = self._tree.status(relative)
        mode = status.st_mode & 0o777 if status and stat.S_ISREG(status.st_mode) else 0o644
        draft = posixpath.join(posixpath.dirname(relative), f".helse-{os.urandom(8).hex()}")
        try:
            with self._tree.creating(draft, mode, user=self._user) as file:
                file.write(data)
                if status:  # As an edit in place would, this keeps them.
                    write_attributes(file.fileno(), users_own(self._tree.metadata(relative).attributes), exactly=False)
            self._tree.replace(draft, relative)
        except OSError:
            with contextlib.suppress(OSError):
                self._tree.unlink(draft)
            raise

    def read(self, relative: str) -> bytes | None:
        """The bytes of a regular file under `root`, reached through no link."""
        with contextlib.suppress(OSError), self._tree.open(relative) as file:
            if os.fstat(file.fileno()).st_size <= _MAX_READ_BYTES:
                return file.read()
        return None

    def place(self, relative: str, data: bytes) -> str:
        """Put the script under `root` for this run only, and return its path there, which may not be `relative`."""
        if not is_plain_path(relative):
            raise InputError(f"{printable(relative)} is not a path inside the project.")
        self._scan_cache = None
        with disk_errors("The script could not be put into the project's copy"):
            if not self._has_open_way(relative):
                relative = posixpath.basename(relative)
            is_of_a_step = relative in self.laid.entries or relative in self._stored
            if (is_of_a_step or relative in self._kept.source) and self.read(relative) == data:
                return relative
            mode, status = 0o644, self._tree.status(relative)
            if status is not None and not (self._live or is_of_a_step or is_real_folder(status)):
                mode |= status.st_mode & 0o111
                self._tree.unlink(relative)
            stem, suffix = posixpath.splitext(relative)
            names = itertools.chain([relative], (f"{stem}-helse{number}{suffix}" for number in itertools.count(1)))
            path = next(name for name in names if self._tree.status(name) is None and name not in self.laid.entries)
            folders = [folder for folder in parents_of(path) if self._tree.status(folder) is None]
            self._placed |= {**dict.fromkeys(folders), path: digest_of([data])}
            if self._live:
                note_placed(self._slot, self.root, self._placed)
            for folder in folders:
                self._tree.make_folder(folder, 0o755, user=self._user)
            self._tree.create(path, [data], mode, user=self._user)
            return path

    def _has_open_way(self, path: str) -> bool:
        """Whether the folders above `path` are real or missing, and no mount will cover them."""
        covered = {*self.dependencies, *(masked for masked, _ in self.masked)}
        statuses = {folder: self._tree.status(folder) for folder in parents_of(path)}
        return covered.isdisjoint(statuses) and all(s is None or is_real_folder(s) for s in statuses.values())

    def begin_run(self) -> None:
        self._installed.begin_run()

    def guard(self, run_id: str, max_bytes: int) -> None:
        """Before a live run: keep the snapshot for it until its changes are stored, even if this process dies."""
        if not self._live:
            return
        if self._is_spent:
            raise HelseError("The last command's changes could not be stored.", "Free some space, and start again.")
        unseen = [*self._survey.dependencies, *self._survey.left_out, *self._survey.unreachable]
        note = LiveNote(run_id, str(self._project), max_bytes, unseen, list(self._hidden_inodes))
        with disk_errors("The project's snapshot could not be kept"):
            note.save(self._slot)
        self._uncollected = note

    def collect(
        self,
        changes: ChangeStore,
        run_id: str,
        *,
        max_bytes: int,
        scan: SecretScan | None = None,
        final: bool = True,
        pending: Set[str] = frozenset(),
    ) -> Collected:
        """Store what the run changed. `scan` names the secrets whose values some bytes hold.

        `final` says that nothing more will run on this copy, so that the next run may rely on what is seen now.
        `pending` are the paths that earlier runs left changed.
        """
        collector, self._scan_cache, self._uncollected = self._collector(changes, max_bytes, scan), None, None
        collector.pending = pending
        with disk_errors("The run's changes could not be stored"):
            try:
                with changes.storing():
                    change_set, notices = collector.collect(), collector.notices
                    ledger = Ledger(without_project=not change_set.project)
                    if self._live:
                        ledger = Ledger.of_live_run(change_set)
                    if change_set.changes:
                        is_step = not self._live and (bool(self.laid.entries) or not final)
                        changes.save(run_id, change_set, ledger, is_step=is_step)
            except OSError as error:
                changes.collect_garbage()  # What was stored so far may have taken the last of the room.
                if not self._live:
                    raise
                change_set, notices = self._store_in_little_room(changes, run_id, collector, error, final=final)
                ledger = Ledger.of_live_run(change_set)
            self._scan_cache = collector.scan_cache if final else None
            self._stored = set() if final or self._live else set(change_set.after)
            self._cached = set().union(*collector.caches.values())
            drop_note(self._slot)
            installs = {} if self._live else self._save_installs(collector.new_dependencies, notices)
        if unreachable := self._survey.unreachable:
            notices.insert(
                0,
                f"These were not copied, because they are unreadable or nested too deeply: {some_paths(unreachable)}.",
            )
        unchanged = {folder for folder, key in installs.items() if self.laid.installs.get(folder) == key}
        notices += self._dependencies.not_kept(unchanged) if final else []
        summaries = tuple(change.summary() for change in in_review_order(change_set.changes))
        collected = Collected(summaries, ledger.state(len(summaries)), tuple(notices), change_set=change_set)
        caches, contested = frozenset(collector.caches), frozenset(collector.contested)
        return replace(collected, caches=caches, contested=contested, record=StepRecord(installs=installs))

    def _save_installs(self, new_folders: list[str], notices: list[str]) -> dict[str, str]:
        try:
            installs, about_them = self._installed.save(new_folders)
        except OSError as error:
            installs, about_them = {}, [f"What the run installed could not be kept for later steps: {error.strerror}."]
        notices += about_them
        return installs

    def with_commits(self, collected: Collected, run_id: str, max_bytes: int) -> Collected:
        """Store the commits that the real repository lacks as those of `run_id`."""
        if self.repositories is None:
            return collected
        commits, notices = self.repositories.collect(self._changes.commits_folder(run_id), max_bytes)
        record = replace(
            collected.record, git=() if self._live else self.repositories.writes(self._changes.blobs, max_bytes)
        )
        return replace(collected, commits=tuple(commits), notices=(*collected.notices, *notices), record=record)

    def _collector(self, changes: ChangeStore, max_bytes: int, scan: SecretScan | None) -> Collector:
        staged = self._project, Tree(self.root), self._kept, self._survey, self._live
        return Collector(
            *staged,
            set(self._placed),
            self._hidden_inodes,
            changes.blobs,
            max_bytes,
            scan,
            seen=self._seen,
            arrivals=self._dependencies.arrivals,
            laid=self.laid,
        )

    def _store_in_little_room(
        self, changes: ChangeStore, run_id: str, collector: Collector, cause: OSError, *, final: bool
    ) -> tuple[ChangeSet, list[str]]:
        from helse_desktop.files.snapshot import not_stored, record_changes, store_contents

        self._is_spent = True
        try:
            change_set, notices = record_changes(self._slot, run_id, collector, changes)
            if not final:  # Raising ends the session's box, which could not go on without its snapshot.
                raise cause
            if not store_contents(self._slot, change_set, changes):
                notices.append(_NEW_FILES_NOT_STORED)
        except OSError as error:
            raise not_stored(self._slot, run_id, error) from error
        return change_set, notices

    def release(self) -> None:
        """A live run that was never collected may have written all the same. Then its snapshot stays guarded."""
        if self._lock is not None:
            lock, self._lock = self._lock, None
            try:
                if note := self._uncollected:
                    self._record_uncollected(note)
                removed = self._remove_scripts()
                self._installed.leave_note()
                if self._scan_cache is not None:
                    self._scan_cache.save(self._slot, self._tree, removed=removed)
            finally:
                os.close(lock)

    def _record_uncollected(self, note: LiveNote) -> None:
        """At once, so that later edits are not taken for the run's."""
        from helse_desktop.files.snapshot import record_changes

        with contextlib.suppress(OSError):
            collector = self._collector(self._changes, note.max_bytes, None)
            if not record_changes(self._slot, note.run_id, collector, self._changes)[0].changes:
                drop_note(self._slot)

    def _remove_scripts(self) -> list[str]:
        """A script can be private, so it does not wait in the cache for the next run."""
        placed, self._placed = list(self._placed), {}
        if self._live:
            remove_placed(self._slot, even_if_edited=True)
        else:
            for path in placed:
                with contextlib.suppress(OSError):
                    self._tree.unlink(path)
        return placed


def ticker(cancel: threading.Event | None, progress: Callable[[int], None] | None) -> Callable[[int], None]:
    def tick(files: int) -> None:
        if cancel is not None and cancel.is_set():
            raise AbandonedError
        if progress is not None and files:
            progress(files)

    return tick
