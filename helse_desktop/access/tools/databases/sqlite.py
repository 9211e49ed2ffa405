"""SQLite: the file is opened read-only, and nothing can be attached to it."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from helse_desktop.access.tools.databases.address import Address
from helse_desktop.access.tools.databases.driver import Deadline, Row
from helse_desktop.base.errors import InputError, RefusedError

_STEPS_BETWEEN_LOOKS = 2000
_MAX_VALUE_BYTES = 256 << 20
_SWITCHES = ("query_only", "writable_schema", "trusted_schema", "temp_store_directory", "data_store_directory")
_TABLES = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1"
_COLUMNS = """
    SELECT name, type, NOT "notnull" AND NOT pk, pk, (
        SELECT "table" || coalesce('.' || "to", '') FROM pragma_foreign_key_list(:table) WHERE "from" = c.name
    ) FROM pragma_table_xinfo(:table) AS c WHERE hidden != 1
"""


class SqliteSession:
    def __init__(self, address: Address, deadline: Deadline) -> None:
        self._path = path = address.database
        self._deadline = deadline
        if not os.path.isfile(path):
            raise InputError(f"The database's file {path} is gone.", "Put it back, or add the database again.")
        # A run that writes to the project could otherwise point the name at any other database of the user's.
        if os.path.realpath(path) != path:
            raise RefusedError(f"{path} has become a link to another place.", "If you meant that, add it again.")
        with self._explained():
            self._connection = connection = sqlite3.connect(
                f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=deadline.left_ms() / 1000, isolation_level=None
            )
        connection.text_factory = lambda data: data.decode(errors="surrogateescape")
        connection.execute("PRAGMA query_only = ON")
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
        connection.set_authorizer(_authorise)
        connection.set_progress_handler(deadline.has_passed, _STEPS_BETWEEN_LOOKS)

    def read(self, sql: str, max_rows: int, *, is_query: bool) -> tuple[list[str], Iterator[Row]]:
        with self._explained():
            cursor = self._connection.execute(sql)
        return [column[0] for column in cursor.description or ()], self._rows(cursor)

    def columns(self) -> Iterator[Row]:
        with self._explained():
            for table, kind in self._connection.execute(_TABLES).fetchall():
                # A view whose table is gone, or a table that needs an extension, must not hide the others.
                with contextlib.suppress(sqlite3.OperationalError):
                    yield from ((table, kind, *row) for row in self._connection.execute(_COLUMNS, {"table": table}))

    def caution(self) -> str:
        with self._explained():
            self._connection.execute("SELECT count(*) FROM sqlite_master")  # Opening alone reads nothing.
        return ""

    def interrupt(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()

    def _rows(self, cursor: sqlite3.Cursor) -> Iterator[Row]:
        with self._explained():
            while (row := cursor.fetchone()) is not None:
                yield row

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise InputError("The name of a column is not UTF-8.", "Select the other columns by name.") from error
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_INTERRUPT":
                raise self._deadline.error() from error
            if name == "SQLITE_NOTADB":
                raise InputError(f"{self._path} is not an SQLite database.") from error
            raise InputError(f"SQLite says: {str(error).rstrip('.')}.") from error


def _authorise(action: int, first: str | None, *_: str | None) -> int:
    lifts_a_guard = action == sqlite3.SQLITE_PRAGMA and (first or "").lower() in _SWITCHES
    return sqlite3.SQLITE_DENY if lifts_a_guard or action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK
