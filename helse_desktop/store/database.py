"""The SQLite database that every Helse process of one home shares."""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ParamSpec, TypeVar

from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.store import migrations

_OLDEST_SQLITE = (3, 34)  # brought the trigram index
_BUSY_TIMEOUT_S = 30
_WAL_KEPT_BYTES = 16 << 20
_CACHE_KB = 256  # Each connection has a cache of its own, and the system has the file in memory anyway.

_FileId = tuple[int, int]
_P = ParamSpec("_P")
_T = TypeVar("_T")


class DamagedError(HelseError):
    """A transaction met damage. The file has been set aside, so the next one finds a new, empty database."""


def outlasts_damage(work: Callable[_P, _T]) -> Callable[_P, _T]:
    """For work that makes sense on an empty database too: do it once more after a DamagedError."""

    @functools.wraps(work)
    def attempt(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return work(*args, **kwargs)
        except DamagedError:
            return work(*args, **kwargs)

    return attempt


class Database:
    """Opens on first use. Safe to use from any thread: each transaction borrows a connection of its own."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.path = home.state / "helse.sqlite3"
        self._lock = threading.Lock()
        self._idle: list[tuple[sqlite3.Connection, _FileId | None]] = []
        self._notices: list[str] = []
        weakref.finalize(self, _close_all, self._idle)

    def read(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """One consistent view, which neither waits for a writer nor holds one up."""
        return self._transaction("BEGIN")

    def write(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """Committed when the block ends, and rolled back when it raises."""
        # A transaction that asks for the write lock only later fails at once if another got there first.
        return self._transaction("BEGIN IMMEDIATE")

    def compact(self) -> int:
        """Give unused space back to the system. Returns the bytes freed."""
        with self._borrow() as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            before = self.path.stat().st_size
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return max(0, before - self.path.stat().st_size)

    def take_notices(self) -> list[str]:
        """What the person should hear about the database. Each notice is handed out once."""
        with self._lock:
            notices, self._notices = self._notices, []
        return notices

    def close(self) -> None:
        """A later use opens it again."""
        with self._lock:
            _close_all(self._idle)

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._borrow() as connection:
            connection.execute(begin)
            with connection:
                # A newer Helse may have been started since we opened it.
                self._refuse_newer(migrations.version_of(connection))
                yield connection

    @contextlib.contextmanager
    def _borrow(self) -> Iterator[sqlite3.Connection]:
        connection, file_id = self._take_idle() or self._open()
        try:
            yield connection
        except sqlite3.Error as error:
            connection.close()
            if not _means_damage(error):
                raise self._explain(error) from error
            raise DamagedError(self._set_aside(file_id), "Try again.") from error
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append((connection, file_id))

    def _take_idle(self) -> tuple[sqlite3.Connection, _FileId | None] | None:
        current = _identify(self.path)
        with self._lock:
            while self._idle:
                connection, file_id = self._idle.pop()
                if file_id == current:
                    return connection, file_id
                connection.close()  # Another process set the file aside, or the person removed it.
        return None

    def _open(self) -> tuple[sqlite3.Connection, _FileId | None]:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise UnavailableError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Helse needs 3.34 or later.",
                "Run Helse with a Python from python.org, uv or conda.",
            )
        try:
            file_id = _identify(self.path)
            try:
                connection = self._connect()
            except sqlite3.Error as error:
                if not _means_damage(error):
                    raise
                self._set_aside(file_id)
                connection = self._connect()
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error
        return connection, _identify(self.path)

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.home.create()
            # SQLite gives its log files the mode of this one.
            with self._setup_lock(), contextlib.suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        try:
            version = migrations.version_of(connection)
            self._refuse_newer(version)
            # In WAL mode a power cut can then lose the last commits, but cannot damage the file.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute(f"PRAGMA journal_size_limit = {_WAL_KEPT_BYTES}")
            connection.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
            if version < migrations.latest_version():
                # Two processes that both switch to WAL fail instead of waiting for each other.
                with self._setup_lock():
                    connection.execute("PRAGMA journal_mode = WAL")
                    migrations.migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _refuse_newer(self, version: int) -> None:
        if version > migrations.latest_version():
            raise UnavailableError(
                f"{self.path} was written by a newer version of Helse, and has been left as it is.",
                "Update Helse, or set HELSE_HOME to another folder.",
            )

    def _set_aside(self, damaged: _FileId | None) -> str:
        """Rename the damaged file, unless another process already has. Leaves a notice, and returns it."""
        self.close()
        stamp = time.strftime("%Y%m%d-%H%M%S")
        aside = self.path.with_name(f"helse.damaged-{stamp}-{os.urandom(2).hex()}.sqlite3")
        try:
            with self._setup_lock():
                if damaged is None or _identify(self.path) != damaged:
                    return f"Helse's database was damaged and has been set aside in {self.path.parent}."
                # The logs go first, so that a new database can never be paired with them.
                for suffix in ("-wal", "-shm", ""):
                    with contextlib.suppress(FileNotFoundError):
                        os.rename(f"{self.path}{suffix}", f"{aside}{suffix}")
        except OSError as error:
            raise UnavailableError(
                f"Helse's database {self.path} is damaged and cannot be set aside: {error.strerror}.",
                "Close every Helse, then move the file away.",
            ) from error
        notice = f"Helse's database was damaged, so history and consents start afresh. The old file is kept as {aside}."
        with self._lock:
            self._notices.append(notice)
        return notice

    def _setup_lock(self) -> contextlib.AbstractContextManager[object]:
        return locked(self.path.with_suffix(".lock"), timeout_s=_BUSY_TIMEOUT_S * 4)

    def _explain(self, error: sqlite3.Error | OSError) -> HelseError:
        if _primary_code(error) == sqlite3.SQLITE_BUSY or isinstance(error, TimeoutError):
            return UnavailableError(f"Another program keeps {self.path} locked.", "Close it, and try again.")
        # With no room for its shared-memory file, SQLite reports only an I/O error.
        if _primary_code(error) == sqlite3.SQLITE_FULL or _has_no_room(self.path.parent):
            return UnavailableError(f"The disk that holds {self.path} is full.", "Free some space, and try again.")
        return UnavailableError(
            f"Helse cannot use its database {self.path}: {error}.",
            "Check that its folder is writable and on a local disk, or set HELSE_HOME to one that is.",
        )


def _has_no_room(folder: Path) -> bool:
    import shutil

    try:
        return shutil.disk_usage(folder).free < 64 << 10
    except OSError:
        return False


def _primary_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _means_damage(error: sqlite3.Error) -> bool:
    return _primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _identify(path: Path) -> _FileId | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _close_all(idle: list[tuple[sqlite3.Connection, _FileId | None]]) -> None:
    while idle:
        idle.pop()[0].close()
