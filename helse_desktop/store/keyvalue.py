"""Small durable state, for any part that needs no table of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from helse_desktop.store.database import Database, outlasts_damage
from helse_desktop.store.encoding import pack_json, pack_text, unpack_json, unpack_text

_SELECT = "SELECT value FROM key_values WHERE namespace = ? AND key = ?"
_REPLACE = "INSERT OR REPLACE INTO key_values VALUES (?, ?, ?)"


class KeyValues:
    """JSON values by name. Put a version in `namespace`, such as "grants/1", so that their form can change later."""

    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._namespace = namespace

    @outlasts_damage
    def get(self, key: str, default: Any = None) -> Any:
        with self._database.read() as connection:
            row = connection.execute(_SELECT, (self._namespace, pack_text(key))).fetchone()
        return unpack_json(row[0]) if row else default

    @outlasts_damage
    def set(self, key: str, value: object) -> None:
        with self._database.write() as connection:
            connection.execute(_REPLACE, (self._namespace, pack_text(key), pack_json(value)))

    @outlasts_damage
    def update(self, key: str, change: Callable[[Any], object], default: Any = None) -> Any:
        """Store and return `change(current value)`, with no other process's write in between."""
        with self._database.write() as connection:
            row = connection.execute(_SELECT, (self._namespace, pack_text(key))).fetchone()
            value = change(unpack_json(row[0]) if row else default)
            connection.execute(_REPLACE, (self._namespace, pack_text(key), pack_json(value)))
        return value

    @outlasts_damage
    def delete(self, key: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                "DELETE FROM key_values WHERE namespace = ? AND key = ?", (self._namespace, pack_text(key))
            )

    @outlasts_damage
    def items(self) -> list[tuple[str, Any]]:
        """Sorted by key."""
        with self._database.read() as connection:
            rows = connection.execute(
                "SELECT key, value FROM key_values WHERE namespace = ? ORDER BY key", (self._namespace,)
            ).fetchall()
        return [(unpack_text(key), unpack_json(value)) for key, value in rows]
