"""The calls that were made outside any run: by agents, and on the command line. A run's calls are kept with the run."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from helse_desktop.model.events import ToolCall
from helse_desktop.store.database import Database, outlasts_damage
from helse_desktop.store.decoding import restore
from helse_desktop.store.encoding import pack_json, unpack_json

KEPT_CALLS = 10_000


@dataclass(frozen=True)
class LoggedCall:
    at: str  # ISO 8601, UTC
    caller: str
    project: str | None
    call: ToolCall

    def to_json(self) -> dict[str, Any]:
        return {"at": self.at, "caller": self.caller, "project": self.project, **asdict(self.call)}


class ToolLog:
    """Blocking."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @outlasts_damage
    def write(self, entry: LoggedCall, row: int | None = None) -> int:
        """Add an entry, or replace the one in `row`. Returns its row."""
        with self._database.write() as connection:
            cursor = connection.execute("REPLACE INTO tool_calls VALUES (?, ?)", (row, pack_json(asdict(entry))))
            written = cursor.lastrowid or 0
            connection.execute("DELETE FROM tool_calls WHERE number <= ?", (written - KEPT_CALLS,))
        return written

    @outlasts_damage
    def newest(self, limit: int) -> list[LoggedCall]:
        with self._database.read() as connection:
            rows = connection.execute("SELECT number, entry FROM tool_calls ORDER BY number DESC LIMIT ?", (limit,))
            return [_entry(number, unpack_json(data)) for number, data in rows]

    @outlasts_damage
    def clear(self) -> int:
        with self._database.write() as connection:
            return connection.execute("DELETE FROM tool_calls").rowcount


def _entry(number: int, stored: dict[str, Any]) -> LoggedCall:
    stored["call"]["number"] = number
    return restore(LoggedCall, stored)
