"""A copy of a project that is kept between runs, and brought back in step by comparing stat data.

The last run was free to do anything to it. So nothing in it is written in place: whatever is not exactly as we left
it is removed and made again. The manifest lies beside the copy, out of a box's reach.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import marshal
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size
from helse_desktop.files.change_set import Entry, EntryKind, Metadata
from helse_desktop.files.copier import Batch, Contents, Copied, Copier, in_batches
from helse_desktop.files.databases import LOG, checkpointed_digest, is_database
from helse_desktop.files.git.places import read_places
from helse_desktop.files.metadata import identity_of, users_own
from helse_desktop.files.originals import Originals
from helse_desktop.files.origins import hard_links
from helse_desktop.files.scan_cache import take_aftermath
from helse_desktop.files.scanning import Signature, Stamp, scan, signature_of, stamp_of
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import Tree, User, is_real_folder, remove_tree
from helse_desktop.guest.archive import ATIME_LEAD_NS
from helse_desktop.store.blobs import digest_of

# With a manifest of another format, the project is copied afresh. Older ones are still read, to rescue a live run.
_FORMAT = (3, *sys.version_info[:2])
_FIRST_FORMAT = (1, *sys.version_info[:2])
_SLACK_BYTES = 16 << 20
_DATABASE_ATTEMPTS = 5


class KeptCopy:
    def __init__(self, folder: Path, user: User | None) -> None:
        self.tree = Tree(folder / "copy")
        self._folder = folder
        self._user = user
        self.repositories = read_places(folder)  # the `.git` folders in it, which are kept in step by other means
        self._originals = Originals(folder / "originals")
        self.ready_ns = 0  # by the file system's clock: whatever a run writes is no older than this
        self.source: dict[str, Signature] = {}  # each path in the project, when it was copied
        self.copied: dict[str, Signature] = {}  # and in the copy, just afterwards
        self._contents: dict[str, Contents] = {}
        self.checkpointed: dict[str, str] = {}  # by database that has a log: its digest once that is folded in
        # Each folder's stamp in the project and in the copy, and then its metadata in each.
        self.folders: dict[str, tuple[Stamp, Stamp, tuple[Any, ...], tuple[Any, ...]]] = {}

    def revision(self) -> Signature | None:
        """It changes whenever a file is copied anew."""
        manifest = self._folder / "manifest"
        return signature_of(manifest.stat()) if manifest.exists() else None

    def entry(self, path: str, *, in_copy: bool = False) -> Entry | None:
        """What was staged at `path`, with the metadata that it had in the project or else `in_copy`."""
        if (signature := self.source.get(path)) is None:
            return None
        mode, size = signature[:2]
        if stat.S_ISDIR(mode):
            known = self.folders[path][3 if in_copy else 2] if path in self.folders else ()
            return Entry.folder(stat.S_IMODE(mode), Metadata(*known))
        content, _, generation, copy_generation, owner, group, attributes, copy_attributes = self._contents[path]
        if in_copy:
            _, _, mtime_ns, _, inode = self.copied[path]
            metadata = Metadata(mtime_ns, copy_attributes, identity_of(inode, copy_generation))
        else:
            identity = identity_of(signature[4], generation)
            metadata = Metadata(
                signature[2], attributes, identity, None if owner < 0 else (owner, group), mode & 0o7000
            )
        if stat.S_ISLNK(mode):
            return Entry.link(content, metadata)
        return Entry(EntryKind.FILE, mode & 0o777, size, content, metadata)

    def original(self, path: str) -> bytes | None:
        digest, place = self._contents[path][:2]
        data = self._originals.read(place, self.source[path][1])
        return data if digest_of([data]) == digest else None

    def sync(
        self,
        project: Path | None,
        survey: Survey,
        tick: Callable[[int], None],
        *,
        thorough: bool,
        spared: Sequence[str] = (),
    ) -> None:
        """Make the copy hold exactly `survey.files`. A file that cannot be read moves to `survey.unreachable`.

        Unless `thorough`, the scan that ended the last run stands in for a new one. The `spared` paths stay.
        """
        if not (is_known := self.load(_FORMAT)):
            self.folders = {}
            self._originals.path.unlink(missing_ok=True)
        wanted = survey.files
        disturbed = take_aftermath(self._folder, self.tree.root)
        self._prepare_root()
        if disturbed is None or thorough or not is_known:
            self.resync(project, survey, tick, set(spared))
        else:
            unwanted = (disturbed | (self.copied.keys() - wanted.keys())).difference(spared)
            present = self._clear_out_only(unwanted, wanted)
            self._mend(project, survey, tick, present, disturbed & wanted.keys())

    def resync(
        self, project: Path | None, survey: Survey, tick: Callable[[int], None], spared: Container[str] = ()
    ) -> None:
        """As `sync`, for a copy that is already in use: the root stays, and so do the `spared` paths."""
        wanted = survey.files
        present = self._clear_out(wanted, spared, lambda: tick(len(wanted)))
        damaged = {path for path in wanted if self.copied.get(path, ()) != present.get(path)}
        self._mend(project, survey, tick, present, damaged)

    def follow(
        self, project: Path | None, survey: Survey, tick: Callable[[int], None], spared: Container[str], held: set[str]
    ) -> None:
        """As `resync`, but what stands at the `held` paths stays, and goes on counting as a run's work."""
        wanted, ready_ns = survey.files, self.ready_ns
        present = self._clear_out(wanted, spared, lambda: tick(len(wanted)))
        damaged = {path for path in wanted.keys() - held if self.copied.get(path, ()) != present.get(path)}
        try:
            self._mend(project, survey, tick, present, damaged, held)
        finally:
            self.ready_ns = ready_ns

    def _mend(
        self,
        project: Path | None,
        survey: Survey,
        tick: Callable[[int], None],
        present: dict[str, Signature],
        damaged: set[str],
        held: Container[str] = (),
    ) -> None:
        wanted = survey.files
        if wanted != self.source:
            damaged.update(path for path, signature in wanted.items() if self.source.get(path) != signature)
            for path in self.source.keys() - wanted.keys():
                self._forget(path)
        elif not damaged:
            self._date_folders(project, survey, held)
            self.ready_ns = self._read_the_clock()
            return
        # Making one name of a file anew would part it from the others.
        groups = [[path for path in group if path not in held] for group in hard_links(wanted, damaged)]
        first_names = {path: group[0] for group in groups for path in group[1:]}
        stale = sorted(damaged.union(*groups))
        self._require_space(sum(wanted[p][1] - present.get(p, (0, 0))[1] for p in stale if p not in first_names))
        try:
            if project is not None:
                self._copy_all(Tree(project), stale, first_names, present, survey, tick)
                for database in (path.removesuffix(LOG) for path in wanted if path.endswith(LOG) and path not in held):
                    if not damaged.isdisjoint((database, database + LOG)) and is_database(self.tree, database):
                        self._settle_database(Tree(project), database, survey, tick)
                for path in itertools.chain(*groups):  # Each new name moved the ctime.
                    if path in self.copied:
                        self.copied[path] = signature_of(os.lstat(f"{self.tree.root}/{path}"))
            self._date_folders(project, survey, held)
            self._compact_originals(survey.size_bytes)
            self.ready_ns = self._wait_for_the_clock()
        finally:  # What was copied before a cancellation need not be copied again.
            state = (_FORMAT, self.source, self.copied, self._contents, self.checkpointed)
            write_atomically(self._folder / "manifest", marshal.dumps(state, 2))  # Later formats are slower to write.

    def load(self, oldest: tuple[int, ...] = _FIRST_FORMAT) -> bool:
        """Read what was staged here last, and return whether that is known."""
        self.source, self.copied, self._contents, self.checkpointed = {}, {}, {}, {}
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            self.ready_ns = (self._folder / "clock").stat().st_mtime_ns
            self.folders = marshal.loads((self._folder / "folders").read_bytes())
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            version, source, copied, contents, *more = marshal.loads((self._folder / "manifest").read_bytes())
            if oldest <= version <= _FORMAT and version[1:] == _FORMAT[1:]:
                if version == _FIRST_FORMAT:
                    contents = {path: (*known, 0, 0, -1, -1, (), ()) for path, known in contents.items()}
                self.source, self.copied, self._contents = source, copied, contents
                self.checkpointed = dict(*more)
                return True
        return False

    def _settle_database(self, project: Tree, database: str, survey: Survey, tick: Callable[[int], None]) -> None:
        """A log fits its main file only if no program has checkpointed between the copying of the two."""
        pair = [database, database + LOG]
        for _ in range(_DATABASE_ATTEMPTS):
            now = {path: signature_of(status) for path in pair if (status := project.status(path))}
            if len(now) < len(pair) or now[database] == survey.files[database]:
                break
            survey.files.update(now)
            self._copy_all(project, pair, {}, {p: self.copied[p] for p in pair if p in self.copied}, survey, tick)
        self.checkpointed[database] = checkpointed_digest(self.tree, database, self._folder)

    def _date_folders(self, project: Path | None, survey: Survey, held: Container[str]) -> None:
        """Give the copy's folders the dates and attributes of the project's. This must follow all other writing."""
        known, self.folders = self.folders, {}
        for path, stamp in survey.folders.items() if project else ():
            location = f"{self.tree.root}/{path}"
            with contextlib.suppress(OSError):
                if path in held or (path and path not in self.copied):
                    continue
                if path in known and known[path][:2] == (stamp, stamp_of(os.lstat(location))):
                    self.folders[path] = known[path]
                    continue
                if path and project:
                    real = Tree(project).metadata(path)
                    shown = Metadata(real.mtime_ns, users_own(real.attributes))
                    self.tree.set_metadata(path, Entry.folder(self.copied[path][0] & 0o777, shown))
                    shown = self.tree.metadata(path)
                else:
                    self.tree.set_date(path, stamp[0])
                    real = shown = Metadata(stamp[0])
                self.folders[path] = stamp, stamp_of(os.lstat(location)), tuple(real), tuple(shown)
        self.folders |= {path: record for path, record in known.items() if path in held}
        if self.folders != known:
            write_atomically(self._folder / "folders", marshal.dumps(self.folders, 2))

    def _prepare_root(self) -> None:
        root = self.tree.root
        if not os.path.lexists(root) or not is_real_folder(root.lstat()):
            remove_tree(root)
            root.mkdir(parents=True)
        if self._user is not None and sys.platform != "win32":
            os.chown(root, *self._user)
        root.chmod(0o755)

    def _clear_out_only(self, paths: set[str], wanted: dict[str, Signature]) -> dict[str, Signature]:
        """As `_clear_out`, when all but `paths` is known to be as we left it."""
        present = dict(self.copied)
        for path in sorted(paths - self.repositories):
            present.pop(path, None)
            if (status := self.tree.status(path)) is None:
                continue
            if is_real_folder(status) and path in wanted and stat.S_ISDIR(wanted[path][0]):
                self.tree.set_folder_mode(path, 0o700)
                present[path] = signature_of(status)
            else:
                remove_tree(self.tree.root / path)
        return present

    def _clear_out(
        self, wanted: dict[str, Signature], spared: Container[str], tick: Callable[[], None]
    ) -> dict[str, Signature]:
        """Remove all that does not belong, and return what is left."""
        root = self.tree.root

        def enter(path: str, _name: str) -> bool:
            if path not in wanted or not stat.S_ISDIR(wanted[path][0]):
                return False
            if not os.access(location := f"{root}/{path}", os.R_OK | os.W_OK | os.X_OK):
                os.chmod(location, 0o700)
                self._forget(path)
            return True

        listing = scan(root, enter=enter, check=lambda _: tick())
        strangers = listing.found.keys() - wanted.keys()
        for path in itertools.chain(strangers, listing.passed_over, listing.special, listing.too_deep):
            if path not in spared and path not in self.repositories:
                remove_tree(root / path)
            listing.found.pop(path, None)
        if listing.unreadable:
            raise PermissionError(13, "Permission denied", str(root / listing.unreadable[0]))
        return listing.found

    def _copy_all(
        self,
        project: Tree,
        stale: list[str],
        first_names: dict[str, str],
        present: dict[str, Signature],
        survey: Survey,
        tick: Callable[[int], None],
    ) -> None:
        to_copy: Batch = []
        later_names: Batch = []
        with Tree(self.tree.root).in_bulk() as copy:
            # A folder sorts before what it holds.
            for number, path in enumerate(stale):
                if number % 256 == 0:
                    tick(0)
                signature = survey.files[path]
                if path in self.source:
                    self._forget(path)
                is_folder = stat.S_ISDIR(signature[0])
                if path in present and not (is_folder and stat.S_ISDIR(present[path][0])):
                    (copy.remove_empty_folder if stat.S_ISDIR(present[path][0]) else copy.unlink)(path)
                    del present[path]
                if is_folder:
                    if path in present:
                        copy.set_folder_mode(path, signature[0] & 0o777 | 0o700)
                    else:
                        copy.make_folder(path, signature[0] & 0o777 | 0o700, user=self._user)
                    self.copied[path], self.source[path] = signature_of(os.lstat(f"{copy.root}/{path}")), signature
                elif stat.S_ISLNK(signature[0]):
                    self._note({path: self._copy_link(project, path, signature)}, survey)
                else:
                    (later_names if path in first_names else to_copy).append((path, signature))
        copier = Copier(project.root, self.tree.root, Originals(self._originals.path), self._user)
        self._copy_files(copier, to_copy, survey, tick)
        linked = {path: made for path, _ in later_names if (made := self._link(first_names[path], path))}
        self._note(linked, survey)
        self._copy_files(copier, [file for file in later_names if file[0] not in linked], survey, tick)

    def _copy_files(self, copier: Copier, files: Batch, survey: Survey, tick: Callable[[int], None]) -> None:
        done = 0
        try:
            with contextlib.closing(copier.copy_all(files, lambda: tick(done))) as batches:
                for batch in batches:
                    self._note(batch, survey)
                    tick(done := done + len(batch))
        except BaseException:  # A file that we made and have no note of would be taken for a run's.
            self._remove_exactly(path for path, _ in files if path not in self.copied)
            raise

    def _remove_exactly(self, paths: Iterable[str]) -> None:
        """Where letter case is ignored, a name can also lead to a file that a run made, and that must stay."""
        names_in = functools.cache(lambda folder: set(self.tree.names(folder)))
        for path in paths:
            folder, _, name = path.rpartition("/")
            with contextlib.suppress(OSError):
                if name in names_in(folder):
                    self.tree.unlink(path)

    def _note(self, batch: Mapping[str, Copied | None], survey: Survey) -> None:
        for path, made in batch.items():
            if made:
                self._contents[path], self.source[path], self.copied[path] = made
            else:
                survey.unreachable.append(path)

    def _link(self, first_name: str, path: str) -> Copied | None:
        if first_name in self.copied:
            with contextlib.suppress(OSError):  # On a disk without hard links, each name gets a copy.
                self.tree.make_hard_link(first_name, path)
                os.utime(self.tree.root / path, ns=(time.time_ns() + ATIME_LEAD_NS, self.copied[first_name][2]))
                status = os.lstat(self.tree.root / path)
                return self._contents[first_name], self.source[first_name], signature_of(status)
        return None

    def _copy_link(self, project: Tree, path: str, signature: Signature) -> Copied | None:
        try:
            target = project.link_target(path)
        except OSError:
            return None
        self.tree.make_link(path, staged_target(project.root, path, target), user=self._user)
        self.tree.set_date(path, signature[2])
        status = project.status(path)
        owner = (status.st_uid, status.st_gid) if status else (-1, -1)
        return (target, -1, 0, 0, *owner, (), ()), signature, signature_of(os.lstat(self.tree.root / path))

    def _forget(self, path: str) -> None:
        for table in (self.source, self.copied, self._contents):
            table.pop(path, None)
        self.checkpointed.pop(path.removesuffix(LOG), None)

    def _require_space(self, needed_bytes: int) -> None:
        free = shutil.disk_usage(self._folder).free
        if needed_bytes > free:
            raise InputError(
                f"Copying the project takes {format_size(needed_bytes)}, and the disk has {format_size(free)} free.",
                "Free some space (`helse prune` helps), or list large folders in .helseignore.",
            )

    def _compact_originals(self, project_bytes: int) -> None:
        old = self._originals
        if not old.path.exists() or old.path.stat().st_size < 2 * project_bytes + _SLACK_BYTES:
            return
        kept = sorted((known[1], path) for path, known in self._contents.items() if known[1] >= 0)
        (draft := old.path.with_suffix(".draft")).write_bytes(b"")
        places: dict[str, int] = {}
        for batch in in_batches((path, self.source[path]) for _, path in kept):
            files = {path: old.read(self._contents[path][1], signature[1]) for path, signature in batch}
            places.update(zip(files, Originals(draft).add([*files.values()]), strict=True))
        self._originals = Originals(draft.replace(old.path))
        for path, place in places.items():
            self._contents[path] = self._contents[path][0], place, *self._contents[path][2:]

    def _wait_for_the_clock(self) -> int:
        """File times move in ticks. An edit within the tick in which we wrote a file would leave no trace."""
        written, deadline = self._read_the_clock(), time.monotonic() + 2.1
        while self._read_the_clock() <= written and time.monotonic() < deadline:
            time.sleep(0.001)
        return written

    def _read_the_clock(self) -> int:
        (probe := self._folder / "clock").touch()
        return probe.stat().st_mtime_ns


def staged_target(project: Path, path: str, target: str) -> str:
    """An absolute link into the project becomes relative, or it would lead a run from the copy to the real files."""
    if os.path.isabs(target) and Path(os.path.normpath(target)).is_relative_to(project):
        return os.path.relpath(target, (project / path).parent)
    return target
