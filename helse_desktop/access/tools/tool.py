"""What a tool is, and what it gives back."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

Arguments = Mapping[str, Any]

# The most that one result holds. An agent reads it, while a program only processes it.
FOR_AN_AGENT = 100_000
FOR_A_PROGRAM = 32 << 20
_LISTED_NAMES = 30


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: Mapping[str, Any]  # JSON Schema
    read_only: bool = False


@dataclass(frozen=True)
class ToolResult:
    """It comes from a page, a database or a server, and is untrusted."""

    text: str
    structured: Mapping[str, Any] | None = None
    is_error: bool = False
    content: tuple[Mapping[str, Any], ...] = ()  # an attached server's own blocks, in MCP's JSON form
    summary: str = ""  # how it went, for the log


@dataclass(frozen=True)
class Offer:
    """A tool with what carries it out. `run` raises HelseError."""

    tool: Tool
    run: Callable[[Arguments], Awaitable[ToolResult]] = field(repr=False)
    logged: tuple[str, ...] = ()  # the arguments that the log shows; with none, all of them
    checks_itself: bool = False  # its schema is someone else's, and is not run here


def takes(required: Mapping[str, Any], optional: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The schema of a tool that has these arguments and no others."""
    properties = {**required, **(optional or {})}
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def text_argument(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def number_argument(description: str, least: int, most: int | None = None) -> dict[str, Any]:
    return {"type": "integer", "description": description, "minimum": least, **({"maximum": most} if most else {})}


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}\n[helse: {len(text) - most:,} more characters were cut here]"


def checked_name(kind: str, name: str) -> str:
    """The name that a person gives to a database or a server, in lower case."""
    tidy = name.strip().lower()
    if len(tidy) > 24 or not re.fullmatch(r"[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*", tidy):
        raise InputError(
            f'"{printable(name[:80])}" cannot name a {kind}.' if tidy else f"The {kind} needs a name.",
            "Use up to 24 letters and digits, with a letter first and single hyphens or underscores between words.",
        )
    return tidy


def unknown_name(kind: str, name: str, known: Iterable[str], when_none: str) -> InputError:
    names = list(known)
    listed = ", ".join(names[:_LISTED_NAMES]) + (", and more" if len(names) > _LISTED_NAMES else "")
    return InputError(
        f'There is no {kind} "{printable(name[:80])}" here.', f"Choose from: {listed}." if names else when_none
    )
