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

from helse_desktop.files.change_set import Entry, EntryKind
from helse_desktop.store.blobs import digest_of, read_chunks, write_chunks

BY_DESCRIPTOR = os.open in os.supports_dir_fd  # false on Windows
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
FOLDER_FLAGS = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | _NO_FOLLOW
# Without O_NONBLOCK, opening a pipe would wait for ever.
_READ_FLAGS = os.O_RDONLY | _NO_FOLLOW | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_UNREACHABLE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_UNREAD = "unread-"
_OTHER_CASE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())

User = tuple[int, int]


def is_plain_path(path: str) -> bool:
    """Whether `path` is relative and can only mean something below the folder that it is joined to."""
    forbidden = "\0\\:" if sys.platform == "win32" else "\0"
    return not any(part in ("", ".", "..") for part in path.split("/")) and not any(c in path for c in forbidden)


def is_real_folder(status: os.stat_result) -> bool:
    junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003
    return stat.S_ISDIR(status.st_mode) and not junction


def unread_entry(mode: int, size: int, mtime_ns: int) -> Entry:
    """A file too large to read, known by its size and time."""
    return Entry(EntryKind.FILE, mode & 0o777, size, f"{_UNREAD}{mtime_ns}")


def is_unread(entry: Entry | None) -> bool:
    return entry is not None and entry.kind is EntryKind.FILE and entry.content.startswith(_UNREAD)


class Tree:
    """Each operation walks down from the root one folder at a time, so a link on the way is an OSError."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @contextlib.contextmanager
    def _at(self, path: str) -> Iterator[tuple[int | None, str]]:
        """The descriptor of the folder that holds `path`, and the name to use with it."""
        if not is_plain_path(path):
            raise OSError(errno.EINVAL, "The path is not inside the project", path)
        *folders, name = path.split("/")
        if not BY_DESCRIPTOR:
            for depth in range(len(folders) + 1):
                if not is_real_folder(self.root.joinpath(*folders[:depth]).lstat()):
                    raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            yield None, str(self.root / path)
            return
        descriptor = os.open(self.root, FOLDER_FLAGS)
        try:
            for folder in folders:
                outer, descriptor = descriptor, os.open(folder, FOLDER_FLAGS, dir_fd=descriptor)
                os.close(outer)
            yield descriptor, name
        except OSError as error:
            error.filename = path  # The system knows only the last part.
            raise
        finally:
            os.close(descriptor)

    def status(self, path: str) -> os.stat_result | None:
        """None when nothing is there, or when the way there leads through a link or a file."""
        try:
            with self._at(path) as (folder, name):
                return os.stat(name, dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno in _UNREACHABLE:
                return None
            raise

    def entry(self, path: str, *, read: bool = True) -> Entry | None:
        if (status := self.status(path)) is None or self._is_another_spelling(path):
            return None
        if is_real_folder(status):
            return Entry.folder(stat.S_IMODE(status.st_mode))
        if stat.S_ISLNK(status.st_mode):
            return Entry.link(self.link_target(path))
        if not stat.S_ISREG(status.st_mode):
            return Entry(EntryKind.SPECIAL)
        if not read:
            return unread_entry(status.st_mode, status.st_size, status.st_mtime_ns)
        with self.open(path, unlock=True) as file:
            return Entry(EntryKind.FILE, status.st_mode & 0o777, status.st_size, digest_of(read_chunks(file)))

    def _is_another_spelling(self, path: str) -> bool:
        """Where letter case is ignored, `README` answers for `readme`. A rename must tell them apart."""
        swapped = path.translate(_OTHER_CASE)
        if swapped == path or not os.path.lexists(self.root / swapped):
            return False
        parts = path.split("/")
        for depth, part in enumerate(parts):
            names = self.names("/".join(parts[:depth])) if depth else os.listdir(self.root)
            if part not in names and part.casefold() in map(str.casefold, names):
                return True
        return False

    def link_target(self, path: str) -> str:
        with self._at(path) as (folder, name):
            return os.readlink(name, dir_fd=folder)

    def names(self, path: str) -> list[str]:
        with self._at(path) as (folder, name):
            if folder is None:
                return os.listdir(name)
            descriptor = os.open(name, FOLDER_FLAGS, dir_fd=folder)
            try:
                return os.listdir(descriptor)
            finally:
                os.close(descriptor)

    def open(self, path: str, *, unlock: bool = False) -> BinaryIO:
        """Open a regular file. With `unlock`, one that its owner may not read is made readable for that moment."""
        with self._at(path) as (folder, name):
            try:
                descriptor = os.open(name, _READ_FLAGS, dir_fd=folder)
            except PermissionError:
                mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
                if not unlock or not stat.S_ISREG(mode):
                    raise
                os.chmod(name, mode | 0o400, dir_fd=folder)
                try:
                    descriptor = os.open(name, _READ_FLAGS, dir_fd=folder)
                finally:
                    os.chmod(name, mode, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a regular file", path)
        return open(descriptor, "rb", buffering=0)

    def create(
        self, path: str, chunks: Iterable[bytes], mode: int, *, user: User | None = None, mtime_ns: int | None = None
    ) -> str:
        """Write a file where nothing stands, and return its digest."""
        with self._at(path) as (folder, name):
            descriptor = os.open(name, _CREATE_FLAGS, 0o600, dir_fd=folder)
            with open(descriptor, "wb") as file:
                digest = write_chunks(file, chunks)
                _give(name, folder, user)
                target = descriptor if BY_DESCRIPTOR else name
                os.chmod(target, mode)
                if mtime_ns is not None:
                    os.utime(target, ns=(mtime_ns, mtime_ns))
        return digest

    def make_link(self, path: str, target: str, *, user: User | None = None) -> None:
        with self._at(path) as (folder, name):
            os.symlink(target, name, dir_fd=folder)
            _give(name, folder, user)

    def make_folder(self, path: str, mode: int, *, user: User | None = None) -> None:
        with self._at(path) as (folder, name):
            os.mkdir(name, 0o700, dir_fd=folder)
            _give(name, folder, user)
        self.set_folder_mode(path, mode)

    def set_folder_mode(self, path: str, mode: int) -> None:
        with self._at(path) as (folder, name):
            if not is_real_folder(os.stat(name, dir_fd=folder, follow_symlinks=False)):
                raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            os.chmod(name, mode, dir_fd=folder)

    def replace(self, draft: str, path: str) -> None:
        with self._at(draft) as (draft_folder, draft_name), self._at(path) as (folder, name):
            os.replace(draft_name, name, src_dir_fd=draft_folder, dst_dir_fd=folder)

    def unlink(self, path: str) -> None:
        with self._at(path) as (folder, name):
            os.unlink(name, dir_fd=folder)

    def remove_empty_folder(self, path: str) -> None:
        with self._at(path) as (folder, name):
            os.rmdir(name, dir_fd=folder)


def _give(name: str, folder: int | None, user: User | None) -> None:
    if user is not None and sys.platform != "win32":
        with contextlib.suppress(PermissionError):
            os.chown(name, *user, dir_fd=folder, follow_symlinks=False)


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
