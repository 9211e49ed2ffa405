"""MySQL and MariaDB: a read-only session, and rows that are read as they arrive."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from helse_desktop.access.tools.databases.address import Address
from helse_desktop.access.tools.databases.driver import (
    CONNECT_TIMEOUT_S,
    LENIENT_UTF8,
    Deadline,
    Row,
    tls_context,
    unreachable,
)
from helse_desktop.access.tools.databases.source import MAX_ROWS, PasswordError
from helse_desktop.base.errors import HelseError, InputError

_ACCESS_DENIED = (1045, 1698)
_TIMED_OUT = (1969, 3024)  # MariaDB's, and MySQL's
_CLIENT_ERRORS = range(2000, 3000)
_TIMES = (FIELD_TYPE.DATE, FIELD_TYPE.TIME, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)  # left as the server spells them
# With these, the server would read quotes and backslashes in another way than the guard did.
_OTHER_GRAMMARS = {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "ORACLE", "MSSQL", "DB2", "POSTGRESQL", "MAXDB"}
_COLUMNS = """
    SELECT IF(c.table_schema = DATABASE(), c.table_name, CONCAT(c.table_schema, '.', c.table_name)),
        IF(t.table_type = 'VIEW', 'view', 'table'), c.column_name, c.column_type, c.is_nullable = 'YES',
        c.column_key = 'PRI', k.target
    FROM information_schema.columns c JOIN information_schema.tables t USING (table_schema, table_name)
    LEFT JOIN (
        SELECT table_schema, table_name, column_name,
            MIN(CONCAT(referenced_table_name, '.', referenced_column_name)) AS target
        FROM information_schema.key_column_usage GROUP BY 1, 2, 3
    ) k USING (table_schema, table_name, column_name)
    WHERE c.table_schema = DATABASE()
        OR (DATABASE() IS NULL AND c.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys'))
    ORDER BY 1, c.ordinal_position
"""
_POWERS = "SELECT COUNT(*) FROM information_schema.user_privileges WHERE privilege_type IN ('FILE', 'SUPER')"


class MysqlSession:
    def __init__(self, address: Address, deadline: Deadline) -> None:
        self._address = address
        self._deadline = deadline
        self._connection = _connect(address)
        self._connection.encoding = LENIENT_UTF8
        self._unread: Any = None
        with self._explained(), self._connection.cursor() as cursor:
            cursor.execute("SELECT @@sql_mode, VERSION()")
            modes, version = cursor.fetchone()
            self._is_mariadb = "mariadb" in version.lower()
            kept = [mode for mode in modes.split(",") if mode not in _OTHER_GRAMMARS]
            cursor.execute("SET SESSION sql_mode = %s", [",".join(kept)])
            # For the session too, since a statement such as DROP would end the transaction first.
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute("START TRANSACTION READ ONLY")

    def read(self, sql: str, max_rows: int, *, is_query: bool) -> tuple[list[str], Iterator[Row]]:
        left_ms = self._deadline.left_ms()
        limit = f"max_statement_time = {left_ms / 1000}" if self._is_mariadb else f"max_execution_time = {left_ms}"
        with self._explained():
            cursor = self._connection.cursor(SSCursor)
            cursor.execute(f"SET SESSION {limit}, sql_select_limit = {max_rows}")
            cursor.execute(sql)
        self._unread = cursor
        return [column[0] for column in cursor.description or ()], self._rows(cursor)

    def columns(self) -> Iterator[Row]:
        return self.read(_COLUMNS, MAX_ROWS, is_query=True)[1]

    def caution(self) -> str:
        is_mighty = list(self.read(_POWERS, 1, is_query=True)[1]) != [(0,)]
        return f"The account {self._address.user} has the FILE or SUPER privilege." if is_mighty else ""

    def interrupt(self) -> None:
        with _connect(self._address) as other, other.cursor() as cursor:
            cursor.execute("KILL QUERY %s", [self._connection.thread_id()])

    def close(self) -> None:
        if self._unread:  # The driver would read the rest of the result before it let go.
            with contextlib.suppress(pymysql.Error, HelseError):
                self.interrupt()
            with contextlib.suppress(pymysql.Error):
                self._unread.close()
        with contextlib.suppress(pymysql.Error):
            self._connection.close()

    def _rows(self, cursor: Any) -> Iterator[Row]:
        with self._explained():
            yield from iter(cursor.fetchone, None)
        self._unread = None
        if self._deadline.has_passed():  # SLEEP and BENCHMARK return as usual when they are cut short.
            raise self._deadline.error()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            if error.args[0] in _TIMED_OUT:
                raise self._deadline.error() from error
            raise _translated(error, self._address) from error


def _connect(address: Address) -> Any:
    wants_tls = not address.socket and address.tls != "disable"
    try:
        connection: Any = pymysql.connect(
            host=address.host,
            port=address.port,
            unix_socket=address.socket or None,
            user=address.user,
            password=address.password.encode(),  # As text, the driver would send it in Latin-1.
            database=address.database or None,
            charset="utf8mb4",
            conv={kind: convert for kind, convert in conversions.items() if kind not in _TIMES},
            connect_timeout=CONNECT_TIMEOUT_S,
            ssl=tls_context(address) if wants_tls else None,
            ssl_disabled=not wants_tls,
            program_name="helse",
            defer_connect=True,
        )
        # The driver's own way to prefer TLS loads all of the system's certificates each time, and checks none.
        connection._ssl_required = wants_tls and address.tls != "prefer"
        connection.connect()
    except pymysql.Error as error:
        # MariaDB lets an anonymous account in, and then denies it the database.
        if error.args[0] in _ACCESS_DENIED or (error.args[0] == 1044 and not address.password):
            wanted = "did not accept the password" if address.password else "wants a password"
            raise PasswordError(f"MySQL {wanted} for {address.user}.") from error
        raise _translated(error, address) from error
    return connection


def _translated(error: pymysql.Error, address: Address) -> HelseError:
    if error.args[0] in _CLIENT_ERRORS or len(error.args) < 2:
        return unreachable(address, error)
    return InputError(f"MySQL says: {str(error.args[1]).rstrip('.')}.")
