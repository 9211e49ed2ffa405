"""What a tool is, and what it gives back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: Mapping[str, Any]  # JSON Schema
    read_only: bool = False


@dataclass(frozen=True)
class ToolResult:
    """All but `summary` comes from a page, a database or a server, and is untrusted."""

    text: str
    structured: Mapping[str, Any] | None = None
    is_error: bool = False
    content: tuple[Mapping[str, Any], ...] = ()  # an attached server's own blocks, in MCP's JSON form
    summary: str = ""  # how it went, for the log


@dataclass(frozen=True)
class Offer:
    """A tool with what carries it out. `run` raises HelseError, and `describe` words a call for the log."""

    tool: Tool
    run: Callable[[Arguments], Awaitable[ToolResult]] = field(repr=False)
    describe: Callable[[Arguments], str] = field(repr=False)


def takes(required: Mapping[str, Any], optional: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The schema of a tool that has these arguments and no others."""
    properties = {**required, **(optional or {})}
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text_argument(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def number_argument(description: str, least: int, most: int | None = None) -> dict[str, Any]:
    return {"type": "integer", "description": description, "minimum": least, **({"maximum": most} if most else {})}
