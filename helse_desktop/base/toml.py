"""Reading one setting from another tool's TOML file, which may be missing or broken."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

_MAX_BYTES = 1024 * 1024


def read_toml(path: Path) -> dict[str, Any]:
    """Empty for a file that cannot be read: the tool that owns it will say so in the box."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            import tomllib

            with path.open("rb") as file:
                return tomllib.loads(file.read(_MAX_BYTES).decode("utf-8-sig"))
    return {}


def toml_text(table: object, *keys: str) -> str:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, str) else ""
