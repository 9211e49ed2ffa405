"""Any Python string as bytes and back, lone surrogates and NULs included, which SQLite's TEXT cannot hold."""

from __future__ import annotations

import json
from dataclasses import fields
from typing import Any


def pack_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def unpack_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def pack_json(value: object) -> bytes:
    """A dataclass is written as the object of its fields."""
    # With ASCII escapes, two lone surrogates in a row would come back as one character.
    return pack_text(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_fields_of))


def unpack_json(data: bytes) -> Any:
    return json.loads(unpack_text(data))


def _fields_of(record: Any) -> dict[str, object]:
    return {field.name: getattr(record, field.name) for field in fields(record)}
