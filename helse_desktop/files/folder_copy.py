"""The kept copy of one dependency folder. Only what has changed, in the real folder or in the copy, is copied again.

As with the project's copy, a run may have done anything to it: no link is followed, nothing is written in place, and
the record lies out of a box's reach. Nothing may write to the copy meanwhile.
"""

from __future__ import annotations

import contextlib
import copy as copying
import marshal
import os
import posixpath
import re
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.files.changed_files import changed_since, mark_time
from helse_desktop.files.exclusions import BYTECODE_FOLDER, HOOKS_POINTER, Exclusions
from helse_desktop.files.kept_copy import staged_target
from helse_desktop.files.metadata import write_attributes
from helse_desktop.files.relocating import may_name_project, relocated, relocated_link
from helse_desktop.files.tree import READ_FLAGS, Tree, User, is_real_folder, remove_tree
from helse_desktop.store.blobs import CREATE_FLAGS

_FORMAT = (1, *sys.version_info[:2])
_SECOND_NS = 1_000_000_000
_BLOCK_BYTES = 4096
_MANY_FILES, _MANY_FOLDERS = 1000, 10  # With so many done and so many to go, a first copy is shared out.
_HOLDS_PACKAGES = re.compile(r"|@[^/]+|conda-meta|lib/[^/]+/site-packages")

# A folder's inode in the project and in the copy, the bytes in its own files, and its names joined by "/".
_Folder = tuple[int, int, int, str]
_Listing = dict[str, os.stat_result]


class FolderCopy:
    """`path` in the `project`, copied to the same path under `root`. `notes` is a folder for its record."""

    def __init__(
        self,
        project: Path,
        path: str,
        root: Path,
        notes: Path,
        user: User | None,
        *,
        relocate: bool,
        left_out: Exclusions | None = None,
    ) -> None:
        self._left_out, self._format = left_out, (*_FORMAT, left_out.fingerprint) if left_out else _FORMAT
        self._project, self._path, self._root, self._user, self._relocate = project, path, root, user, relocate
        self._record, self._real_stamp, self._copy_stamp = notes / "record", notes / "real", notes / "copy"
        self._folders: dict[str, _Folder] = {}
        self._placed: set[str] = set()  # the entries that differ once relocated
        self._was_relocated = relocate
        self._newest_ns = self._files_copied = 0
        self._has_strays = False  # whether some records may be of folders that have gone
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            version, owner, folders, placed, was_relocated = marshal.loads(self._record.read_bytes())
            dated_ns = max(stamp.stat().st_mtime_ns for stamp in (self._real_stamp, self._copy_stamp))
            # The clock may have been set back.
            if (version, owner) == (self._format, user) and dated_ns <= time.time_ns():
                self._folders, self._placed, self._was_relocated = folders, placed, was_relocated

    @property
    def is_made(self) -> bool:
        return bool(self._folders)

    @property
    def size_bytes(self) -> int:
        return sum(folder[2] for folder in self._folders.values())

    def sync(self, began_ns: int, tick: Callable[[int], None], *, keep_writes: bool) -> None:
        """Make the copy the same as the real folder. With `keep_writes`, take in only what has changed in that.

        `began_ns` is from `mark_time`, before this call.
        """
        real, copy, tree = self._project / self._path, self._root / self._path, Tree(self._root)
        self._record.parent.mkdir(parents=True, exist_ok=True)
        status = tree.status(self._path)
        if self._is_intact("", real.lstat(), status, keep_writes):
            searches = [(real, self._real_stamp), *([] if keep_writes else [(copy, self._copy_stamp)])]
            entries = sum(folder[3].count("/") + 1 for folder in self._folders.values())
            changed = set[str]().union(*changed_since(searches, entries))
            changed |= self._placed if self._was_relocated != self._relocate else set()
            if not changed:
                return
            self._newest_ns = self._real_stamp.stat().st_mtime_ns
        else:
            self._record.unlink(missing_ok=True)
            self._newest_ns = 0
            self._folders, self._placed, changed, keep_writes = {}, set(), {""}, False
            if status and is_real_folder(status):  # It stays, since a box may have it mounted.
                tree.set_folder_mode(self._path, 0o700)
                if sys.platform != "win32" and os.geteuid() == 0:
                    os.chown(copy, *(self._user or (0, os.getegid())))
            else:
                remove_tree(copy)
                tree.make_folder(self._path, 0o700, user=self._user)
        self._mend(changed, tick, keep_writes)
        self._save(began_ns, is_same=not keep_writes)

    def arrivals(self) -> Iterator[str]:
        """The entries that runs have put into the copy's folders, by their paths in the project."""
        if not self._folders:
            yield self._path
            return
        since_ns, top = self._copy_stamp.stat().st_mtime_ns, f"{self._root}/{self._path}"
        for folder, (_, inode, _, _) in self._folders.items():
            with contextlib.suppress(OSError):
                status = os.lstat(f"{top}/{folder}" if folder else top)
                if status.st_ino != inode:
                    yield self._in_project(folder)
                elif status.st_ctime_ns > since_ns:
                    with _opened(self._root, self._in_project(folder)) as descriptor:
                        listing = _list(descriptor)
                    for name, entry in listing.items():
                        if (path := posixpath.join(folder, name)) not in self._folders and entry.st_ctime_ns > since_ns:
                            yield self._in_project(path)

    def differences(self) -> tuple[set[str], set[str]]:
        """By their paths in the project: what runs have written, each with all that it holds, and what they removed."""
        tree, written, removed = Tree(self._root), set(), set()
        if (top := tree.status(self._path)) is None or top.st_ino != self._folders[""][1]:
            return {self._path} if top else set(), {self._path}
        entries = sum(folder[3].count("/") + 1 for folder in self._folders.values())
        (changed,) = changed_since([(self._root / self._path, self._copy_stamp)], entries)
        for folder in (changed | set(map(posixpath.dirname, changed))) & self._folders.keys():
            place, (_, inode, _, names) = self._in_project(folder), self._folders[folder]
            if (status := tree.status(place)) is None or status.st_ino != inode:
                continue  # The folder above it has changed too, and tells of it.
            with _opened(self._root, place) as descriptor:
                listing = _list(descriptor)
            removed |= {f"{place}/{name}" for name in names.split("/") if name and name not in listing}
            for name, entry in listing.items():
                if known := self._folders.get(path := posixpath.join(folder, name)):
                    if known[1] != entry.st_ino or not is_real_folder(entry):
                        removed.add(f"{place}/{name}")
                        written.add(f"{place}/{name}")
                elif name == HOOKS_POINTER:
                    continue
                elif is_real_folder(entry) or (path in changed and not self._is_as_real(f"{place}/{name}", entry)):
                    written.add(f"{place}/{name}")
        return written, removed

    def _is_as_real(self, path: str, copy: os.stat_result) -> bool:
        """A copy that outlives its runs also takes in what changes in the real folder."""
        real = Tree(self._project).status(path)
        return (
            real is not None
            and _has_date_of(real, copy)
            and (real.st_mode, real.st_size) == (copy.st_mode, copy.st_size)
        )

    def has_other_packages(self) -> bool:
        """Whether runs have added, removed or replaced a package. A tool's cache is none."""
        for folder, (_, _, _, names) in self._folders.items():
            if _HOLDS_PACKAGES.fullmatch(folder):
                try:
                    with _opened(self._root, self._in_project(folder)) as descriptor:
                        present = {name: entry.st_ino for name, entry in _list(descriptor).items() if _is_package(name)}
                except OSError:
                    return True
                if present.keys() != set(filter(_is_package, names.split("/"))):
                    return True
                known = {name: self._folders.get(posixpath.join(folder, name)) for name in present}
                if any(record and record[1] != present[name] for name, record in known.items()):
                    return True
        return False

    def _in_project(self, path: str) -> str:
        return f"{self._path}/{path}" if path else self._path

    def _is_intact(self, folder: str, real: os.stat_result, copy: os.stat_result | None, keep_writes: bool) -> bool:
        """A folder that was moved here brings files whose times say nothing, so it is known by its inode."""
        if (known := self._folders.get(folder)) is None or known[0] != real.st_ino:
            return False
        return keep_writes or (copy is not None and (copy.st_ino, copy.st_mode) == (known[1], _folder_mode(real)))

    def _mend(self, changed: set[str], tick: Callable[[int], None], keep_writes: bool) -> None:
        known = self._folders.keys() | {""}
        waiting = sorted((changed | set(map(posixpath.dirname, changed))) & known, reverse=True)  # Parents come first.
        self._mend_all(waiting, changed, tick, keep_writes, may_spread=not self._folders)

    def _mend_all(
        self, waiting: list[str], changed: set[str], tick: Callable[[int], None], keep_writes: bool, *, may_spread: bool
    ) -> None:
        done, many = set(), self._files_copied + _MANY_FILES
        while waiting:
            if may_spread and self._files_copied > many and len(waiting) > _MANY_FOLDERS:
                self._fill_all(waiting, tick)
                return
            if (folder := waiting.pop()) in done:
                continue
            done.add(folder)
            tick(self._files_copied)
            with contextlib.ExitStack() as opened:
                try:
                    real = opened.enter_context(_opened(self._project, self._in_project(folder)))
                    listing = _list(real)
                    wanted = self._admitted(folder, listing)
                    times = (entry.st_ctime_ns for entry in (os.fstat(real), *listing.values()))
                    self._newest_ns = max(self._newest_ns, *times)
                    copy = opened.enter_context(_opened(self._root, self._in_project(folder)))
                except OSError:  # It has gone or is locked, on one side. The next full sync makes it anew.
                    if folder in self._folders:
                        self._folders[folder] = self._folders[folder][0], 0, *self._folders[folder][2:]
                    continue
                waiting += self._mend_folder(folder, real, copy, wanted, changed, keep_writes)

    def _fill_all(self, folders: list[str], tick: Callable[[int], None]) -> None:
        """For the empty folders of a first copy."""
        from helse_desktop.base.spreading import spread

        with spread(self._fill, folders, lambda: tick(self._files_copied), len(folders) // _MANY_FOLDERS) as parts:
            for records, placed, newest_ns, files_copied in parts:
                self._folders |= records
                self._placed |= placed
                self._newest_ns = max(self._newest_ns, newest_ns)
                self._files_copied += files_copied
                tick(self._files_copied)

    def _fill(self, folder: str, tick: Callable[[], None]) -> tuple[dict[str, _Folder], set[str], int, int]:
        part = copying.copy(self)
        part._folders, part._placed, part._files_copied = {}, set(), 0
        part._mend_all([folder], set(), lambda _: tick(), keep_writes=False, may_spread=False)
        return part._folders, part._placed, part._newest_ns, part._files_copied

    def _admitted(self, folder: str, listing: _Listing) -> _Listing:
        if (left_out := self._left_out) is None:
            return listing
        place = self._in_project(folder)
        return {
            name: entry
            for name, entry in listing.items()
            if left_out.admits_file(f"{place}/{name}", name)
            and not (is_real_folder(entry) and left_out.names_folder(f"{place}/{name}"))
        }

    def _mend_folder(
        self, folder: str, real: int, copy: int, wanted: _Listing, changed: set[str], keep_writes: bool
    ) -> list[str]:
        """Returns the folders that it has made, which are still empty."""
        os.chmod(copy, 0o700)
        known, present, made = self._folders.get(folder), _list(copy), []
        earlier = set(known[3].split("/")) if known else set()
        self._has_strays |= not earlier.issubset(wanted)
        for name in present.keys() - wanted.keys():
            if name in earlier or not keep_writes:
                remove_tree(self._root / self._in_project(folder) / name)
        for name, status in wanted.items():
            path, there = posixpath.join(folder, name), present.get(name)
            if is_real_folder(status):
                if known and self._is_intact(path, status, there, keep_writes):
                    continue
            elif name in earlier and path not in changed and (keep_writes or _has_date_of(status, there)):
                continue
            if there:
                remove_tree(self._root / self._in_project(path))
            self._has_strays |= self._folders.pop(path, None) is not None
            if is_real_folder(status):
                os.mkdir(name, 0o700, dir_fd=copy)
                made.append(path)
            elif not self._copy_entry(path, name, status, real, copy):
                continue
            if self._user and sys.platform != "win32":
                os.chown(name, *self._user, dir_fd=copy, follow_symlinks=False)
        status, inode = os.fstat(real), os.fstat(copy).st_ino
        if known and not keep_writes:
            write_attributes(copy, (), exactly=False)  # This takes off those that a run set.
        os.chmod(copy, stat.S_IMODE(_folder_mode(status)))
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        size = sum(entry.st_size for entry in wanted.values() if not is_real_folder(entry))
        self._folders[folder] = status.st_ino, 0 if known and known[1] != inode else inode, size, "/".join(wanted)
        return made

    def _copy_entry(self, path: str, name: str, status: os.stat_result, real: int, copy: int) -> bool:
        """False for a pipe, a socket or a device, and for a file that has gone or that its owner keeps from us."""
        if stat.S_ISLNK(status.st_mode):
            target = staged_target(self._project, self._in_project(path), os.readlink(name, dir_fd=real))
            if (moved := relocated_link(self._project, self._in_project(path), target)) != target:
                self._placed.add(path)
            os.symlink(moved if self._relocate else target, name, dir_fd=copy)
        elif not (stat.S_ISREG(status.st_mode) and self._copy_file(path, name, status, real, copy)):
            return False
        os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=copy, follow_symlinks=False)
        self._files_copied += 1
        return True

    def _copy_file(self, path: str, name: str, status: os.stat_result, real: int, copy: int) -> bool:
        try:
            descriptor = os.open(name, READ_FLAGS, dir_fd=real)
        except (FileNotFoundError, PermissionError):
            return False
        with open(descriptor, "rb", 0) as source, open(os.open(name, CREATE_FLAGS, 0o600, dir_fd=copy), "wb") as target:
            if may_name_project(path, status.st_size):
                data = source.readall()
                if (moved := relocated(data, self._project, self._path, self._root)) != data:
                    self._placed.add(path)
                target.write(moved if self._relocate else data)
            else:
                if hasattr(os, "copy_file_range") and status.st_size >= _BLOCK_BYTES:  # Some Linux builds lack it too.
                    with contextlib.suppress(OSError):  # On Btrfs and XFS, the two files then share their blocks.
                        os.copy_file_range(descriptor, target.fileno(), status.st_size)
                shutil.copyfileobj(source, target)
            os.chmod(target.fileno(), status.st_mode & 0o777)
        return True

    def _drop_strays(self) -> None:
        kept: dict[str, _Folder] = {}
        names: dict[str, set[str]] = {}
        for folder, record in sorted(self._folders.items()):
            parent, name = posixpath.split(folder)
            if not folder or name in names.get(parent, ()):
                kept[folder], names[folder] = record, set(record[3].split("/"))
        self._folders, self._has_strays = kept, False

    def _save(self, began_ns: int, *, is_same: bool) -> None:
        if self._has_strays:
            self._drop_strays()
        self._was_relocated = self._relocate
        state = self._format, self._user, self._folders, self._placed, self._relocate
        write_atomically(self._record, marshal.dumps(state, 2))
        # The project's disk may have a slower clock than ours, or one that counts whole seconds.
        may_change_unseen = self._newest_ns % _SECOND_NS == 0 and began_ns - self._newest_ns < 2 * _SECOND_NS
        seen_ns = min(began_ns, self._newest_ns - may_change_unseen)
        (draft := self._record.with_name("draft")).touch()
        os.utime(draft, ns=(seen_ns, seen_ns))
        draft.replace(self._real_stamp)
        if is_same:
            mark_time(self._copy_stamp)


@contextlib.contextmanager
def _opened(root: Path, folder: str) -> Iterator[int]:
    descriptor = Tree(root).open_folder(folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _list(folder: int) -> _Listing:
    listing = {}
    for name in os.listdir(folder):
        with contextlib.suppress(FileNotFoundError):
            listing[name] = os.stat(name, dir_fd=folder, follow_symlinks=False)
    return listing


def _is_package(name: str) -> bool:
    return name[:1] not in ("", ".") and name not in (BYTECODE_FOLDER, HOOKS_POINTER)


def _folder_mode(real: os.stat_result) -> int:
    return stat.S_IFDIR | real.st_mode & 0o777 | 0o700


def _has_date_of(real: os.stat_result, copy: os.stat_result | None) -> bool:
    return copy is not None and not is_real_folder(copy) and copy.st_mtime_ns == real.st_mtime_ns
