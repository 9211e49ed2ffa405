"""A database as the user set it up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from helse_desktop.base.errors import InputError

DEFAULT_TIMEOUT_S = 30
DEFAULT_MAX_ROWS = 1000
MAX_TIMEOUT_S = 3600
MAX_ROWS = 1_000_000
LABELS = {"sqlite": "SQLite", "postgresql": "PostgreSQL", "mysql": "MySQL"}


class PasswordError(InputError):
    """The server wants a password, or another one."""


@dataclass(frozen=True)
class DatabaseSource:
    name: str
    url: str  # in its usual spelling, with no password
    secret: str = ""  # the one that holds its password
    owns_secret: bool = False  # it was made for this database, and goes with it
    timeout_s: float = DEFAULT_TIMEOUT_S
    max_rows: int = DEFAULT_MAX_ROWS  # when a query names no limit

    @property
    def kind(self) -> str:
        return self.url.partition(":")[0]

    @property
    def label(self) -> str:
        return LABELS[self.kind]

    def to_json(self) -> dict[str, Any]:
        shown = {"name": self.name, "kind": self.kind, "url": self.url, "secret": self.secret or None}
        return shown | {"timeout": self.timeout_s, "max_rows": self.max_rows}


def check_limits(timeout_s: float, max_rows: int) -> None:
    if not 0.001 <= timeout_s <= MAX_TIMEOUT_S:
        raise InputError("The time limit cannot be used.", f"Give from 0.001 to {MAX_TIMEOUT_S:,} seconds.")
    if not 1 <= max_rows <= MAX_ROWS:
        raise InputError("The row limit cannot be used.", f"Give from 1 to {MAX_ROWS:,} rows.")
