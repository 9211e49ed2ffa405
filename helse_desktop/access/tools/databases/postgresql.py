"""PostgreSQL: a read-only transaction that is never committed, and a cursor on the server."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pg8000.native import Connection, DatabaseError, InterfaceError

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
from helse_desktop.base.errors import InputError

_FIRST_BATCH, _LARGEST_BATCH = 16, 4096
_CANCELLED, _WRONG_PASSWORD = "57014", "28P01"
# Booleans, bytes, numbers, JSON, and arrays of those and of text. The rest stays as the server spells it.
_DECODED_TYPES = {16, 17, 20, 21, 23, 26, 700, 701, 1700, 114, 3802}
_DECODED_ARRAYS = {1000, 1005, 1007, 1016, 1021, 1022, 1231, 199, 3807, 1003, 1009, 1015, 2951}
_COLUMNS = """
    SELECT c.oid::regclass::text, CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END,
        a.attname, format_type(a.atttypid, a.atttypmod), NOT a.attnotnull,
        EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND a.attnum = ANY (conkey)),
        (SELECT k.confrelid::regclass::text || '.' || f.attname FROM pg_constraint k JOIN pg_attribute f
            ON f.attrelid = k.confrelid AND f.attnum = k.confkey[array_position(k.conkey, a.attnum)]
            WHERE k.conrelid = c.oid AND k.contype = 'f' LIMIT 1)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY 1, a.attnum
"""
_POWERS = """
    SELECT bool_or(rolsuper OR rolname ~ '^pg_(read_server_files|write_server_files|execute_server_program)$')
    FROM pg_roles WHERE pg_has_role(oid, 'USAGE')
"""


class PostgresSession:
    def __init__(self, address: Address, deadline: Deadline) -> None:
        self._address = address
        self._deadline = deadline
        self._connection = _connect(address)
        decoders = dict(self._connection.pg_types)
        for oid in decoders.keys() - _DECODED_TYPES:
            decoder = partial(_array, decoders[oid]) if oid in _DECODED_ARRAYS else str
            self._connection.register_in_adapter(oid, decoder)
        with self._explained():
            # Once a transaction has run a query, nothing can make it writable again.
            self._process = self._connection.run(
                "BEGIN READ ONLY; SET LOCAL standard_conforming_strings = on; SET LOCAL DateStyle = ISO;"
                # A database in SQL_ASCII holds any bytes, and would refuse to send those that are not UTF-8.
                "SELECT pg_backend_pid(), set_config('client_encoding', "
                "CASE current_setting('server_encoding') WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END, true)"
            )[0][0]
        self._connection._client_encoding = LENIENT_UTF8

    def read(self, sql: str, max_rows: int, *, is_query: bool) -> tuple[list[str], Iterator[Row]]:
        if not is_query:
            answer = self._run(sql)
            return _names(answer), iter(answer.rows or ())
        self._run(f"DECLARE helse NO SCROLL CURSOR FOR {sql}")
        asked = min(_FIRST_BATCH, max_rows)
        first = self._run(f"FETCH {asked} FROM helse")
        return _names(first), self._rows(first.rows, asked, max_rows)

    def columns(self) -> Iterator[Row]:
        return self.read(_COLUMNS, MAX_ROWS, is_query=True)[1]

    def caution(self) -> str:
        is_mighty = self._run(_POWERS).rows[0][0]
        return f"The role {self._address.user} is a superuser, or can reach the server's files." if is_mighty else ""

    def interrupt(self) -> None:
        with contextlib.closing(_connect(self._address)) as other:
            other.run("SELECT pg_cancel_backend(:process)", process=self._process)

    def close(self) -> None:
        with contextlib.suppress(InterfaceError, OSError):
            self._connection.close()

    def _rows(self, batch: list[Row], asked: int, left: int) -> Iterator[Row]:
        while True:
            yield from batch
            left -= len(batch)
            if len(batch) < asked or not left:
                return
            asked = min(4 * asked, _LARGEST_BATCH, left)
            batch = self._run(f"FETCH {asked} FROM helse").rows

    def _run(self, sql: str) -> Any:
        with self._explained():
            self._connection.run(f"SET LOCAL statement_timeout = {self._deadline.left_ms()}")
            # In the extended protocol, the server itself takes only one statement.
            return self._connection.execute_unnamed(sql)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            if _fields(error).get("C") == _CANCELLED and self._deadline.has_passed():
                raise self._deadline.error() from error
            raise _said(error) from error
        except (InterfaceError, OSError) as error:
            raise unreachable(self._address, error) from error


def _connect(address: Address) -> Any:
    path = address.socket
    if os.path.isdir(path):
        path = f"{path}/.s.PGSQL.{address.port}"
    # Left to itself, the driver would load all of the system's certificates for each connection, and check none.
    tls = not path and address.tls != "disable" and tls_context(address)
    try:
        # The socket's own limit would also cut a slow query short. The worker's limit covers a silent server.
        return Connection(
            address.user,
            host=address.host,
            port=address.port,
            unix_sock=path or None,
            sock=None if path else _dial(address),
            database=address.database or None,
            password=address.password or "no password",
            ssl_context=tls,
            application_name="helse",
        )
    except DatabaseError as error:
        if _fields(error).get("C") == _WRONG_PASSWORD:
            wanted = "did not accept the password" if address.password else "wants a password"
            raise PasswordError(f"PostgreSQL {wanted} for {address.user}.") from error
        raise _said(error) from error
    except (InterfaceError, OSError, KeyError) as error:
        if address.tls == "prefer" and str(error) == "Server refuses SSL":
            return _connect(replace(address, tls="disable"))
        raise unreachable(address, error) from error


def _dial(address: Address) -> socket.socket:
    connection = socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_S)
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _array(decode: Callable[[str], object], text: str) -> object:
    """One that does not count from 1 comes with its bounds, as in `[0:1]={7,8}`, which the driver cannot read."""
    return decode(text.partition("=")[2] if text.startswith("[") else text)


def _names(answer: Any) -> list[str]:
    return [column["name"] for column in answer.columns or ()]


def _fields(error: Exception) -> dict[str, str]:
    return error.args[0] if isinstance(error.args[0], dict) else {"M": str(error)}


def _said(error: Exception) -> InputError:
    fields = _fields(error)
    return InputError(f"PostgreSQL says: {fields.get('M', '').rstrip('.')}.", fields.get("H", ""))
