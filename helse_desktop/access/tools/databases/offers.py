"""`query_database` and `database_schema`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from helse_desktop.access.tools.databases.source import MAX_ROWS, DatabaseSource, PasswordError
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import (
    Arguments,
    Offer,
    Tool,
    ToolResult,
    number_argument,
    takes,
    text_argument,
    unknown_name,
)
from helse_desktop.access.tools.workers import Workers
from helse_desktop.base.errors import LimitError
from helse_desktop.base.text import count, format_size

_GRACE_S = 15  # for connecting, and for a server that ignores its limit
_NONE_HERE = "The user can add one in Settings or with `helse database add`, and grant it to code with --database NAME."


class DatabaseTools:
    def __init__(self, sources: Mapping[str, DatabaseSource], keys: Keys, workers: Workers, most: int) -> None:
        self._sources = sources
        self._keys = keys
        self._workers = workers
        self._most = most

    def offers(self) -> list[Offer]:
        known = ", ".join(f"{name} ({source.label})" for name, source in self._sources.items()) or "none is set up"
        name = text_argument(f"The database: {known}.")
        query = Tool(
            "query_database",
            "Run one read-only SQL statement. Returns columns, rows (each an array) and whether they were truncated.",
            takes(
                {"name": name, "sql": text_argument("One SELECT, in the database's own dialect.")},
                {"max_rows": number_argument("The most rows to return; usually 1,000.", 1, MAX_ROWS)},
            ),
            read_only=True,
        )
        schema = Tool(
            "database_schema",
            "List a database's tables and views, with their columns, types and keys.",
            takes({"name": name}, {"table": text_argument("Only the tables whose name holds this.")}),
            read_only=True,
        )
        return [Offer(query, self._query, ("name", "sql")), Offer(schema, self._schema, ("name", "table"))]

    async def _query(self, arguments: Arguments) -> ToolResult:
        source = self._source(arguments)
        max_rows = int(arguments.get("max_rows", source.max_rows))
        found = await self._job("query", source, sql=arguments["sql"], max_rows=max_rows)
        summary, note = count(len(found["rows"]), "row"), ""
        if found["truncated"]:
            at_row_limit = len(found["rows"]) == max_rows
            summary += ", cut at the row limit" if at_row_limit else f", cut at {format_size(self._most)}"
            note = f"\n[helse: {summary}. {'Raise max_rows' if at_row_limit else 'Select less'}, or aggregate in SQL.]"
        text = await asyncio.to_thread(json.dumps, found, ensure_ascii=False)
        return ToolResult(text + note, found, summary=summary)

    async def _schema(self, arguments: Arguments) -> ToolResult:
        found = await self._job("schema", self._source(arguments), table=arguments.get("table", "").strip())
        lines = [describe_table(table) for table in found["tables"]] or ["There are no tables that can be read."]
        lines += ["[helse: more tables were cut here. Narrow the list with `table`.]"] if found["truncated"] else []
        return ToolResult("\n".join(lines), found, summary=count(len(found["tables"]), "table"))

    def _source(self, arguments: Arguments) -> DatabaseSource:
        if source := self._sources.get(arguments["name"].strip().lower()):
            return source
        raise unknown_name("database", arguments["name"], self._sources, _NONE_HERE)

    async def _job(self, job: str, source: DatabaseSource, **arguments: object) -> Any:
        password = await self._keys.value(source.secret)
        try:
            return await run_job(self._workers, job, source, password, max_bytes=self._most, **arguments)
        except PasswordError as error:
            raise PasswordError(error.problem, f"Add {source.name} again, to give it the right one.") from error


async def run_job(workers: Workers, job: str, source: DatabaseSource, password: str, **arguments: object) -> Any:
    timeout_s = source.timeout_s
    try:
        return await workers.run(
            job, timeout_s + _GRACE_S, url=source.url, password=password, timeout_s=timeout_s, **arguments
        )
    except LimitError as error:
        if isinstance(error.__cause__, TimeoutError):
            raise LimitError(f"The database {source.name} timed out.", error.problem) from error
        raise


def describe_table(table: Mapping[str, Any]) -> str:
    columns = (f"  {column['name']} {describe_column(column)}".rstrip() for column in table["columns"])
    return "\n".join([f"{table['kind']} {table['name']}", *columns])


def describe_column(column: Mapping[str, Any]) -> str:
    rule = "primary key" if column["primary_key"] else "" if column["nullable"] else "not null"
    return ", ".join(filter(None, [column["type"], rule, column["references"] and f"refers to {column['references']}"]))


def cell_text(value: object, null: str) -> str:
    return null if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
