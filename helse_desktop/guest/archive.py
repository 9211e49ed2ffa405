"""Moves a folder, or what changed in it, to or from a box that shares no disk with Helse. Both ends use it.

Each entry is one line of JSON, followed by the content if it is a file. Unlike tar, this can say that a path is gone,
and it has no way to name a device, an owner, or an attribute outside `user.`.
"""

from __future__ import annotations

import base64
import contextlib
import errno
import filecmp
import json
import os
import stat
import sys
import time
from typing import IO, Any, Collection, Dict, Generator, Iterator, Tuple

Snapshot = Dict[str, Tuple[int, ...]]

_CHUNK_BYTES = 128 * 1024
_MAX_LINE_BYTES = 256 * 1024
_MAX_DEPTH = 200
_BLOCK_BYTES = 4096
_SECOND_NS = 1_000_000_000
DRAFT = ".helse-incoming"  # a file until all of it has arrived
# Reading a file whose atime is later than its other times leaves the atime alone. So `touch`, which makes it equal to
# the mtime, can be told from a program that reads a file and at once writes the same bytes back.
ATIME_LEAD_NS = 2 * _SECOND_NS


class ArchiveError(Exception):
    """The archive is malformed, or tries to leave its folder."""


class TooLargeError(ArchiveError):
    pass


def walk(root: str, skipped: Collection[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Every entry, parents first, without following links. Locked ones are opened for as long as they are read."""
    locked: list[tuple[str, int]] = []
    unread = [""]
    try:
        while unread:
            folder = unread.pop()
            for name in sorted(os.listdir(os.path.join(root, folder))):
                path = f"{folder}/{name}" if folder else name
                if path in skipped:
                    continue
                full = os.path.join(root, path)
                info = os.lstat(full)
                is_folder = stat.S_ISDIR(info.st_mode)
                needed = 0o500 if is_folder else 0o400
                if (is_folder or stat.S_ISREG(info.st_mode)) and info.st_mode & needed != needed:
                    os.chmod(full, info.st_mode | needed)
                    locked.append((full, info.st_mode))
                if is_folder:
                    unread.append(path)
                yield path, info
    finally:
        for full, mode in reversed(locked):
            os.chmod(full, mode)


def snapshot(root: str, skipped: Collection[str] = ()) -> Snapshot:
    return {path: _signature(info) for path, info in walk(root, skipped)}


def pack_files(paths: list[str], max_file_bytes: int, max_bytes: int) -> Generator[bytes, None, None]:
    """Each is named by its place in `paths`. One that does not fit, or is no longer a plain file, is left out."""
    for number, path in enumerate(paths):
        try:
            fd = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
        except OSError:
            continue
        info = os.fstat(fd)
        size = info.st_size
        if stat.S_ISREG(info.st_mode) and max(size, _BLOCK_BYTES) <= min(max_file_bytes, max_bytes):
            max_bytes -= max(size, _BLOCK_BYTES)
            fields = {"path": str(number), "mode": 0o600, "mtime": info.st_mtime_ns}
            yield _line(kind="file", size=size, attributes={}, touched=False, **fields)
            for start in range(0, size, _CHUNK_BYTES):
                wanted = min(_CHUNK_BYTES, size - start)
                yield os.read(fd, wanted).ljust(wanted, b"\0")
        os.close(fd)
    yield _line(kind="end")


def pack(
    root: str, skipped: Collection[str] = (), since: Snapshot | None = None, max_bytes: int = sys.maxsize
) -> Generator[bytes, None, None]:
    """A file that does not fit in `max_bytes` is only named, and last, so all else arrives before it is refused."""
    before, last = dict(since or {}), _line(kind="end")
    looked_ns = max((signature[3] for signature in before.values() if signature), default=sys.maxsize)
    first_names: dict[tuple[int, int], tuple[str, bool]] = {}  # of files with hard links, and whether each was sent
    for path, info in walk(root, skipped):
        if not (stat.S_ISDIR(info.st_mode) or stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
            continue
        earlier, first_name, is_sent = before.pop(path, ()), path, False
        is_changed = earlier != _signature(info)
        if stat.S_ISREG(info.st_mode) and info.st_nlink > 1 and info.st_ino:
            first_name, is_sent = first_names.setdefault((info.st_dev, info.st_ino), (path, is_changed))
        if not (is_changed or is_sent):
            continue
        full, size = os.path.join(root, path), info.st_size if stat.S_ISREG(info.st_mode) and first_name == path else 0
        if size > max(max_bytes, _BLOCK_BYTES):
            last = _line(path=path, kind="file", size=size)
            first_names.pop((info.st_dev, info.st_ino), None)
            continue
        max_bytes -= max(size, _BLOCK_BYTES)
        fields: dict[str, object] = {"path": path, "mode": info.st_mode & 0o777, "mtime": info.st_mtime_ns}
        if looked_ns < info.st_mtime_ns <= time.time_ns():  # It was dated by this machine's clock.
            fields["clock"] = time.time_ns()
        if first_name != path:
            yield _line(path=path, kind="hard link", target=first_name)
        elif stat.S_ISDIR(info.st_mode):
            yield _line(kind="folder", attributes=_attributes(full), **fields)
        elif stat.S_ISLNK(info.st_mode):
            yield _line(kind="link", target=os.readlink(full), **fields)
        else:
            touched = earlier[4:] == (info.st_ino,) and info.st_atime_ns == info.st_mtime_ns
            yield _line(kind="file", size=size, attributes=_attributes(full), touched=touched, **fields)
            with open(full, "rb") as file:
                for start in range(0, size, _CHUNK_BYTES):
                    wanted = min(_CHUNK_BYTES, size - start)
                    yield file.read(wanted).ljust(wanted, b"\0")
    for path in before:
        yield _line(path=path, kind="gone")
    yield last


def _attributes(full: str) -> dict[str, str] | None:
    """None where the disk has no attributes, which must not be taken for a run that removed them."""
    if sys.platform == "linux":
        try:
            os.getxattr(full, "user.helse", follow_symlinks=False)
        except OSError as error:
            if error.errno != errno.ENODATA:
                return None
        with contextlib.suppress(OSError):
            names = [name for name in os.listxattr(full, follow_symlinks=False) if name.startswith("user.")]
            return {name: base64.b64encode(os.getxattr(full, name, follow_symlinks=False)).decode() for name in names}
    return None


def _set_attributes(full: str, untrusted: dict[str, str] | None) -> None:
    if sys.platform == "linux" and untrusted is not None:
        for name in (_attributes(full) or {}).keys() - untrusted.keys():
            with contextlib.suppress(OSError):
                os.removexattr(full, name, follow_symlinks=False)
        for name, value in untrusted.items():
            if name.startswith("user."):
                with contextlib.suppress(OSError):
                    os.setxattr(full, name, base64.b64decode(value), follow_symlinks=False)


def _signature(info: os.stat_result) -> tuple[int, ...]:
    return info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


def _is_file(full: str) -> bool:
    return os.path.isfile(full) and not os.path.islink(full)


def _identity(full: str) -> tuple[int, int] | None:
    try:
        info = os.lstat(full)
    except FileNotFoundError:
        return None
    return (info.st_dev, info.st_ino) if info.st_ino else None


def _line(**fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


class Unpacker:
    """Writes an untrusted archive into `root`, which nothing else is changing, and never anywhere else.

    A file takes the place of an earlier one only once it is whole, so an archive that is cut short damages none.
    """

    def __init__(self, root: str, max_bytes: int, *, by_own_clock: bool = False) -> None:
        """With `by_own_clock`, what was dated by the sender's clock is dated by ours, if the two disagree."""
        self._clock_offset_ns = None if by_own_clock else 0
        self._root = os.path.normpath(root)
        self._left_bytes = max_bytes
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None
        self._entry: dict[str, Any] = {}
        self._folder_modes: dict[str, int] = {}  # set last, because a mode may forbid writing
        self._folder_dates: dict[str, int] = {}
        self._arrived: set[tuple[int, int]] = set()
        self.named: set[str] = set()  # each path that the archive has brought or taken away
        self._ended = False

    def feed(self, untrusted_data: bytes) -> None:
        self._buffer += untrusted_data
        while True:
            if self._file is not None:
                if not self._continue_file(self._file):
                    return
                continue
            end = self._buffer.find(b"\n", 0, _MAX_LINE_BYTES)
            if end < 0:
                if len(self._buffer) >= _MAX_LINE_BYTES:
                    raise ArchiveError("an entry's description is too long")
                return
            line = bytes(self._buffer[:end])
            del self._buffer[: end + 1]
            try:
                self._begin(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
                raise ArchiveError("an entry's description is malformed") from error

    def close(self) -> bool:
        """Returns whether the archive was whole."""
        if self._file is not None:
            with contextlib.suppress(OSError):  # On a full disk, this too may fail.
                self._file.close()
            self._remove(self._entry["draft"])
        for full, mtime in self._folder_dates.items():
            with contextlib.suppress(OSError):  # It may be someone else's.
                os.utime(full, ns=(mtime, mtime))
        for full in sorted(self._folder_modes, reverse=True):
            os.chmod(full, self._folder_modes[full])
        return self._ended

    def _begin(self, entry: dict[str, Any]) -> None:
        kind = entry["kind"]
        if self._ended or kind not in ("file", "folder", "link", "hard link", "gone", "end"):
            raise ArchiveError("an entry is of no known kind")
        if kind == "end":
            self._ended = True
            return
        size = int(entry.get("size", 0))
        self._left_bytes -= max(size, _BLOCK_BYTES) if kind != "gone" else 0
        if size < 0 or self._left_bytes < 0:
            raise TooLargeError("it holds too much")
        full = self._locate(entry["path"], must_exist=kind != "gone")
        # On a disk that ignores letter case, the old name of what was renamed from A to a now leads to the new.
        if full is None or (kind == "gone" and _identity(full) in self._arrived):
            return
        self.named.add(entry["path"])
        if (parent := os.path.dirname(full)) != self._root:
            self._folder_dates.setdefault(parent, os.lstat(parent).st_mtime_ns)
        if kind != "file" and not (kind == "folder" and self._open_folder(full)):
            self._remove(full)
        if kind == "folder":
            os.makedirs(full, 0o700, exist_ok=True)
            self._folder_modes[full], self._folder_dates[full] = entry["mode"] & 0o777, self._date(entry)
            _set_attributes(full, entry.get("attributes"))
        elif kind == "link":
            os.symlink(entry["target"], full)
            if os.utime in os.supports_follow_symlinks:
                os.utime(full, ns=(self._date(entry),) * 2, follow_symlinks=False)
        elif kind == "hard link":
            if not _is_file(target := self._locate(entry["target"], must_exist=True) or ""):
                raise ArchiveError("a hard link leads to something that is not a file")
            os.link(target, full)
        elif kind == "file":
            draft, attributes = os.path.join(parent, DRAFT), entry.get("attributes")
            self._entry = {**entry, "full": full, "draft": draft, "left": size, "mode": entry["mode"] & 0o777}
            self._entry["mtime"] = self._date(entry)
            self._remove(draft)
            self._file = open(draft, "xb")  # noqa: SIM115 (it stays open across calls)
            _set_attributes(draft, _attributes(full) if attributes is None else attributes)
        if kind != "gone" and (identity := _identity(self._entry["draft"] if kind == "file" else full)):
            self._arrived.add(identity)

    def _date(self, entry: dict[str, Any]) -> int:
        mtime = int(entry["mtime"])
        if "clock" in entry:
            if self._clock_offset_ns is None:
                offset = time.time_ns() - int(entry["clock"])
                self._clock_offset_ns = offset if abs(offset) > _SECOND_NS else 0
            mtime += self._clock_offset_ns
        return max(-(1 << 62), min(mtime, 1 << 62))

    def _continue_file(self, file: IO[bytes]) -> bool:
        entry = self._entry
        written = file.write(self._buffer[: entry["left"]])
        del self._buffer[:written]
        entry["left"] -= written
        if entry["left"]:
            return False
        file.close()
        full, draft, atime = entry["full"], entry["draft"], time.time_ns() + ATIME_LEAD_NS
        if entry.get("touched") and _is_file(full) and os.access(full, os.R_OK) and filecmp.cmp(full, draft, False):
            os.chmod(full, 0o600)  # It stays the same file, as it did on the other side.
            _set_attributes(full, _attributes(draft))
            os.unlink(draft)
            atime = entry["mtime"]
        else:
            if self._open_folder(full):
                self._remove(full)
            os.replace(draft, full)
        self._file = None
        os.chmod(full, entry["mode"])
        os.utime(full, ns=(atime, entry["mtime"]))
        return True

    def _locate(self, untrusted_path: str, *, must_exist: bool) -> str | None:
        """Its place on disk, provided that each folder above it is a real one."""
        parts = untrusted_path.split("/")
        if len(parts) > _MAX_DEPTH:
            raise TooLargeError("its folders are nested too deeply")
        if any(part in ("", ".", "..") or (os.name == "nt" and set(part) & set("\\:")) for part in parts):
            raise ArchiveError("a path leaves the folder")
        folder = self._root
        for part in parts[:-1]:
            folder = os.path.join(folder, part)
            if not self._open_folder(folder):
                if must_exist:
                    raise ArchiveError("a path leads through something that is not a folder")
                return None
        return os.path.join(folder, parts[-1])

    def _open_folder(self, full: str) -> bool:
        """Whether it is a real folder. If so, it can be written until the archive ends."""
        try:
            mode = os.lstat(full).st_mode
        except FileNotFoundError:
            return False
        if stat.S_ISDIR(mode) and mode & 0o700 != 0o700:
            self._folder_modes.setdefault(full, mode & 0o777)
            os.chmod(full, mode | 0o700)
        return stat.S_ISDIR(mode)

    def _remove(self, full: str) -> None:
        if not self._open_folder(full):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(full)
            return
        for name in os.listdir(full):
            self._remove(os.path.join(full, name))
        os.rmdir(full)
        # A link may take the folder's place, and its mode must not be set through that. On a disk that ignores
        # letter case, the folder may have been named otherwise.
        self._folder_modes = {path: mode for path, mode in self._folder_modes.items() if os.path.lexists(path)}
        self._folder_dates = {path: date for path, date in self._folder_dates.items() if os.path.lexists(path)}
