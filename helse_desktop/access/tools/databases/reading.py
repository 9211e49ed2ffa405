"""The jobs that a worker does on a database. Each has a connection of its own, so none leaves anything to the next."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from helse_desktop.access.tools.databases.address import stored_address
from helse_desktop.access.tools.databases.driver import Deadline, Session
from helse_desktop.access.tools.jobs import when_abandoned
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

# A byte that is not UTF-8 arrives as a surrogate. Western text is the likeliest, and no two bytes are read alike.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_AS_WESTERN = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)}
_NOT_UTF8 = "Some text is not UTF-8, and was read as Latin-1 (Windows-1252). Select it as bytes to see what is stored."


def query(url: str, password: str, timeout_s: float, sql: str, max_rows: int, max_bytes: int) -> dict[str, Any]:
    from helse_desktop.access.tools.databases.guard import checked

    statement = checked(sql, stored_address(url).kind)
    rows: list[list[Any]] = []
    truncated = is_guessed = False
    with open_session(url, password, timeout_s) as session:
        # One row past the limit tells whether there are more.
        columns, found = session.read(statement.sql, max_rows + 1, is_query=statement.is_query)
        for number, row in enumerate(found):
            values = [as_json(value) for value in row]
            max_bytes -= len(text := json.dumps(values, ensure_ascii=False)) + 2
            if truncated := number == max_rows or max_bytes < 0:
                break
            if _STRAY_BYTE.search(text):
                values, is_guessed = json.loads(text.translate(_AS_WESTERN)), True
            rows.append(values)
    names = [_text(name) for name in columns]
    notice = {"notice": _NOT_UTF8} if is_guessed or names != columns else {}
    return {"columns": names, "rows": rows, "truncated": truncated, **notice}


def schema(url: str, password: str, timeout_s: float, table: str, max_bytes: int) -> dict[str, Any]:
    """With `table`, only those whose name holds it."""
    tables: list[dict[str, Any]] = []
    with open_session(url, password, timeout_s) as session:
        for (name, kind), rows in itertools.groupby(session.columns(), lambda row: (_text(row[0]), _text(row[1]))):
            if table.lower() not in name.lower():
                continue
            tables.append({"name": name, "kind": kind, "columns": [_column(*row[2:]) for row in rows]})
            if (max_bytes := max_bytes - len(json.dumps(tables[-1]))) < 0:
                return {"tables": tables, "truncated": True}
    if table and not tables:
        raise InputError(f'No table has "{printable(table[:80])}" in its name.', "Leave the name out to see all.")
    return {"tables": tables, "truncated": False}


def check(url: str, password: str, timeout_s: float) -> str:
    with open_session(url, password, timeout_s) as session:
        return session.caution()


@contextlib.contextmanager
def open_session(url: str, password: str, timeout_s: float) -> Iterator[Session]:
    address, deadline = replace(stored_address(url), password=password), Deadline(timeout_s)
    session: Session
    if address.kind == "sqlite":
        from helse_desktop.access.tools.databases.sqlite import SqliteSession

        session = SqliteSession(address, deadline)
    elif address.kind == "postgresql":
        from helse_desktop.access.tools.databases.postgresql import PostgresSession

        session = PostgresSession(address, deadline)
    else:
        from helse_desktop.access.tools.databases.mysql import MysqlSession

        session = MysqlSession(address, deadline)
    when_abandoned.append(session.interrupt)
    with contextlib.closing(session):
        yield session


def as_json(value: object) -> Any:
    """What JSON cannot hold exactly becomes text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case Decimal() if value.is_finite() and abs(value.adjusted()) < 300:
            if value.as_tuple().exponent == 0:
                return int(value)
            return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
        case bytes() | bytearray():
            return f"\\x{value.hex()}"
        case list() | tuple():
            return [as_json(each) for each in value]
        case dict():
            return {key: as_json(each) for key, each in value.items()}
    return str(value)


def _column(name: object, type_name: object, nullable: object, in_key: object, references: object) -> dict[str, Any]:
    return {
        "name": _text(name),
        "type": _text(type_name),
        "nullable": bool(nullable),
        "primary_key": bool(in_key),
        "references": _text(references) if references else None,
    }


def _text(value: object) -> str:
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value  # MySQL 8 sends some as bytes.
    return str(text).translate(_AS_WESTERN)
