"""Reading and writing under one folder, without ever following a link out of it."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import string
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from helse_desktop.files.change_set import NO_METADATA, Entry, EntryKind, Metadata, is_folder
from helse_desktop.files.metadata import read_metadata, write_attributes
from helse_desktop.store.blobs import BUFFER_BYTES, CREATE_FLAGS, digest_of, read_chunks, write_chunks, write_sparsely

BY_DESCRIPTOR = os.open in os.supports_dir_fd  # false on Windows
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
FOLDER_FLAGS = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | _NO_FOLLOW
# Without O_NONBLOCK, opening a pipe would wait for ever.
READ_FLAGS = os.O_RDONLY | _NO_FOLLOW | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_UNREACHABLE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_MAKES_UP_BITS = sys.platform == "win32"
_UNREAD = "unread-"
_NO_NAMES = frozenset(("", ".", ".."))
_FORBIDDEN = frozenset("\0\\:" if sys.platform == "win32" else "\0")
_OTHER_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())
_MAX_OPEN_FOLDERS = 4

User = tuple[int, int]


def is_plain_path(path: str) -> bool:
    """Whether `path` is relative and can only mean something below the folder that it is joined to."""
    return _NO_NAMES.isdisjoint(path.split("/")) and _FORBIDDEN.isdisjoint(path)


def is_real_folder(status: os.stat_result) -> bool:
    junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003
    return stat.S_ISDIR(status.st_mode) and not junction


def mode_of(status: os.stat_result) -> int:
    """Windows has no execute bits. Python makes them up for `.bat` and `.exe`, but only when it is asked by path."""
    return status.st_mode & ~0o111 if _MAKES_UP_BITS and stat.S_ISREG(status.st_mode) else status.st_mode


def unread_entry(mode: int, size: int, metadata: Metadata) -> Entry:
    """A file too large to read, known by its size and time."""
    return Entry(EntryKind.FILE, mode & 0o777, size, f"{_UNREAD}{metadata.mtime_ns}", metadata)


def is_unread(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is EntryKind.FILE and entry.content.startswith(_UNREAD)


class _Place:
    """Gives the descriptor of the folder that holds a path, and the name to use with it."""

    __slots__ = ("_closes", "_folder", "_name", "_path")

    def __init__(self, path: str, folder: int | None, name: str, closes: bool) -> None:
        self._path, self._folder, self._name, self._closes = path, folder, name, closes

    def __enter__(self) -> tuple[int | None, str]:
        return self._folder, self._name

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self._folder is not None:
            if self._closes:
                os.close(self._folder)
            if isinstance(error, OSError):
                error.filename = self._path  # The system knows only the last part.


class Tree:
    """Each operation walks down from the root one folder at a time, so a link on the way is an OSError."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._open: dict[str, int] | None = None  # the folders that were used last, the latest at the end

    @contextlib.contextmanager
    def in_bulk(self) -> Iterator[Tree]:
        """For one pass of one thread over many paths, which moves no folder. It walks to each folder only once."""
        opened = self._open = {}
        try:
            yield self
        finally:
            self._open = None
            _close_all(opened)

    def at(self, path: str) -> _Place:
        parent, _, name = path.rpartition("/")
        opened = self._open
        is_checked = opened and parent and parent in opened and name not in _NO_NAMES and "\0" not in name
        if not (is_checked or is_plain_path(path)):
            raise OSError(errno.EINVAL, "The path is not inside the project", path)
        if opened and parent in opened:
            opened[parent] = descriptor = opened.pop(parent)
            return _Place(path, descriptor, name, False)
        folders = parent.split("/") if parent else []
        if not BY_DESCRIPTOR:
            for depth in range(len(folders) + 1):
                if not is_real_folder(self.root.joinpath(*folders[:depth]).lstat()):
                    raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            return _Place(path, None, str(self.root / path), False)
        descriptor = os.open(self.root, FOLDER_FLAGS)
        for folder in folders:
            with _Place(path, descriptor, folder, True):
                descriptor = os.open(folder, FOLDER_FLAGS, dir_fd=descriptor)
        if opened is not None:
            if len(opened) == _MAX_OPEN_FOLDERS:
                os.close(opened.pop(next(iter(opened))))
            opened[parent] = descriptor
        return _Place(path, descriptor, name, opened is None)

    def status(self, path: str) -> os.stat_result | None:
        """None when nothing is there, or when the way there leads through a link or a file."""
        try:
            with self.at(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno in _UNREACHABLE:
                return None
            raise

    def entry(self, path: str, *, read: bool = True) -> Entry | None:
        if (status := self.status(path)) is None or self._is_another_spelling(path):
            return None
        if is_real_folder(status):
            return Entry.folder(stat.S_IMODE(status.st_mode), self.metadata(path))
        if stat.S_ISLNK(status.st_mode):
            return Entry.link(self.link_target(path), self.metadata(path))
        if not stat.S_ISREG(status.st_mode):
            return Entry(EntryKind.SPECIAL)
        if not read:
            return unread_entry(mode_of(status), status.st_size, self.metadata(path))
        with self.open(path, unlock=True) as file:
            metadata = read_metadata(status, file.fileno())
            mode = mode_of(status) & 0o777
            return Entry(EntryKind.FILE, mode, status.st_size, digest_of(read_chunks(file)), metadata)

    @contextlib.contextmanager
    def _handle(self, path: str) -> Iterator[tuple[int | None, str, os.stat_result, int | None]]:
        """As `at`, with the status of what stands there, and its descriptor if it is a file or folder that opens."""
        with self.at(path) as (folder, name):
            status, descriptor = os.stat(name, dir_fd=folder, follow_symlinks=False), None
            if BY_DESCRIPTOR and (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
                with contextlib.suppress(PermissionError):
                    descriptor = _open_unlocking(name, folder)
            try:
                yield folder, name, status, descriptor
            finally:
                if descriptor is not None:
                    os.close(descriptor)

    def metadata(self, path: str) -> Metadata:
        with self._handle(path) as (_, _, status, descriptor):
            return read_metadata(status, descriptor)

    def set_metadata(self, path: str, entry: Entry) -> None:
        """Give what stands at `path` the entry's mode and metadata. Only root can give it to another owner."""
        with self._handle(path) as (folder, name, status, descriptor):
            if is_folder(entry) and not is_real_folder(status):
                raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            _set_metadata(name, folder, status, descriptor, entry, entry.metadata.owner)

    def date_of(self, path: str) -> int | None:
        """The root's path is ""."""
        status = self.status(path) if path else self.root.lstat()
        return status and status.st_mtime_ns

    def set_date(self, path: str, mtime_ns: int) -> None:
        with self.at(path) if path else contextlib.nullcontext((None, str(self.root))) as (folder, name):
            _set_date(name, folder, os.stat(name, dir_fd=folder, follow_symlinks=False), mtime_ns)

    def _is_another_spelling(self, path: str) -> bool:
        """Where letter case is ignored, `README` answers for `readme`. A rename must tell them apart."""
        swapped = path.swapcase() if path.isascii() else path.translate(_OTHER_CASE)
        if swapped == path or not os.path.lexists(f"{self.root}/{swapped}"):
            return False
        parts = path.split("/")
        for depth, part in enumerate(parts):
            names = self.names("/".join(parts[:depth]))
            if part not in names and part.casefold() in map(str.casefold, names):
                return True
        return False

    def open_folder(self, path: str) -> int:
        """A descriptor, for the caller to close."""
        with self.at(path) as (folder, name):
            return os.open(name, FOLDER_FLAGS, dir_fd=folder)

    def link_target(self, path: str) -> str:
        with self.at(path) as (folder, name):
            return os.readlink(name, dir_fd=folder)

    def names(self, path: str) -> list[str]:
        if not path:
            return os.listdir(self.root)
        with self.at(path) as (folder, name):
            if folder is None:
                return os.listdir(name)
            descriptor = os.open(name, FOLDER_FLAGS, dir_fd=folder)
            try:
                return os.listdir(descriptor)
            finally:
                os.close(descriptor)

    def open(self, path: str, *, unlock: bool = False) -> BinaryIO:
        """Open a regular file. With `unlock`, one that its owner may not read is made readable for that moment."""
        with self.at(path) as (folder, name):
            descriptor = _open_unlocking(name, folder) if unlock else os.open(name, READ_FLAGS, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return open(descriptor, "rb", buffering=0)

    @contextlib.contextmanager
    def creating(self, path: str, mode: int, *, user: User | None = None) -> Iterator[BinaryIO]:
        """A new file where nothing stands. It gets its owner and its mode once it has been written."""
        with self.at(path) as (folder, name), open(os.open(name, CREATE_FLAGS, 0o600, dir_fd=folder), "wb") as file:
            yield file
            give(name, folder, user)
            os.chmod(file.fileno() if BY_DESCRIPTOR else name, mode)

    def create(self, path: str, chunks: Iterable[bytes], mode: int, *, user: User | None = None) -> str:
        """Write a file where nothing stands, and return its digest."""
        with self.creating(path, mode, user=user) as file:
            return write_chunks(file, chunks)

    def create_as(self, path: str, chunks: Iterable[bytes], entry: Entry, owner: User | None) -> None:
        """As `create` and `set_metadata`, for chunks that are known to be the entry's."""
        with self.at(path) as (folder, name):
            with open(descriptor := os.open(name, CREATE_FLAGS, 0o600, dir_fd=folder), "wb", BUFFER_BYTES) as file:
                write_sparsely(file, chunks)
                if BY_DESCRIPTOR:
                    _set_metadata(name, folder, os.fstat(descriptor), descriptor, entry, owner)
            if not BY_DESCRIPTOR:
                _set_metadata(name, folder, os.lstat(name), None, entry, owner)

    def make_hard_link(self, existing: str, path: str) -> None:
        with self.at(existing) as (its_folder, its_name), self.at(path) as (folder, name):
            os.link(its_name, name, src_dir_fd=its_folder, dst_dir_fd=folder, follow_symlinks=not BY_DESCRIPTOR)

    def make_link(self, path: str, target: str, *, user: User | None = None) -> None:
        with self.at(path) as (folder, name):
            os.symlink(target, name, dir_fd=folder)
            give(name, folder, user)

    def make_folder(self, path: str, mode: int, *, user: User | None = None) -> None:
        with self.at(path) as (folder, name):
            os.mkdir(name, 0o700, dir_fd=folder)
            give(name, folder, user)
        self.set_folder_mode(path, mode)

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self.at(path) as (folder, name):
            if not is_real_folder(os.stat(name, dir_fd=folder, follow_symlinks=False)):
                raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            os.chmod(name, mode, dir_fd=folder)

    def replace(self, draft: str, path: str) -> None:
        with self.at(draft) as (draft_folder, draft_name), self.at(path) as (folder, name):
            os.replace(draft_name, name, src_dir_fd=draft_folder, dst_dir_fd=folder)

    def unlink(self, path: str) -> None:
        with self.at(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def remove_empty_folder(self, path: str) -> None:
        with self.at(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)
        _close_all(self._open or {})


def _close_all(opened: dict[str, int]) -> None:
    while opened:
        os.close(opened.popitem()[1])


def _open_unlocking(name: str, folder: int | None) -> int:
    try:
        return os.open(name, READ_FLAGS, dir_fd=folder)
    except PermissionError:
        mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
        if not stat.S_ISREG(mode):
            raise
        os.chmod(name, mode | 0o400, dir_fd=folder)
        try:
            return os.open(name, READ_FLAGS, dir_fd=folder)
        finally:
            os.chmod(name, mode, dir_fd=folder)


def _set_metadata(
    name: str, folder: int | None, status: os.stat_result, descriptor: int | None, entry: Entry, owner: User | None
) -> None:
    wanted = entry.metadata
    if is_given := owner not in (None, (status.st_uid, status.st_gid)):
        give(name, folder, owner)
    if descriptor is not None and wanted != NO_METADATA:
        write_attributes(descriptor, wanted.attributes, exactly=wanted.owner is not None)
    mode = entry.mode if is_folder(entry) else entry.mode | wanted.special_bits
    if not stat.S_ISLNK(status.st_mode) and (is_given or mode != stat.S_IMODE(status.st_mode)):
        os.chmod(name, mode, dir_fd=folder) if descriptor is None else os.chmod(descriptor, mode)
    if wanted.mtime_ns is not None:
        _set_date(name, folder, status, wanted.mtime_ns)


def _set_date(name: str, folder: int | None, status: os.stat_result, mtime_ns: int) -> None:
    if mtime_ns != status.st_mtime_ns and (BY_DESCRIPTOR or not stat.S_ISLNK(status.st_mode)):
        os.utime(name, ns=(status.st_atime_ns, mtime_ns), dir_fd=folder, follow_symlinks=not BY_DESCRIPTOR)


def give(name: str, folder: int | None, user: User | None) -> None:
    if user is not None and sys.platform != "win32":
        try:
            os.chown(name, *user, dir_fd=folder, follow_symlinks=False)
        except PermissionError:  # Someone who may not give a file away can still keep its group.
            with contextlib.suppress(PermissionError):
                os.chown(name, -1, user[1], dir_fd=folder, follow_symlinks=False)


def remove_tree(top: Path) -> int:
    """Delete whatever stands at `top`, however deep or locked, and return the bytes freed. Nobody may be writing it."""
    try:
        status = top.lstat()
    except FileNotFoundError:
        return 0
    if not is_real_folder(status):
        top.unlink()
        return status.st_size
    _unlock(str(top))
    freed, waiting, emptied = 0, [str(top)], []
    while waiting:
        emptied.append(folder := waiting.pop())
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            status, path = entry.stat(follow_symlinks=False), entry.path
            if not is_real_folder(status):
                if sys.platform == "win32" and stat.S_ISREG(status.st_mode):
                    _unlock(path)
                os.unlink(path)
                freed += min(status.st_size, getattr(status, "st_blocks", status.st_size) * 512)
                continue
            _unlock(path)
            if len(os.fsencode(path)) > len(os.fsencode(top)) + 200:
                # Moved up to the top, so that no path grows longer than the system allows.
                os.rename(path, path := os.path.join(top, os.urandom(8).hex()))
            waiting.append(path)
    for folder in reversed(emptied):
        os.rmdir(folder)
    return freed


def _unlock(path: str) -> None:
    # A mount point that an engine made belongs to root, but it is empty and can be removed as it is.
    with contextlib.suppress(PermissionError):
        os.chmod(path, 0o700)
