"""Indenting and commenting, as functions of text."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise

_OPENS_BLOCK = re.compile(r"(?:[:{(\[]|\b(?:then|do|else))\s*$")
_LEAVES_BLOCK = re.compile(r"\s*(?:return|raise|pass|break|continue)\b[^;]*$")


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_unit(text: str) -> str:
    """One level of indentation, as this text has it."""
    indents = [indentation(line) for line in text[:20_000].split("\n") if line.strip()]
    steps = Counter(inner[len(outer) :] for outer, inner in pairwise(indents) if len(inner) > len(outer))
    return next((step for step, _ in steps.most_common() if step in ("\t", "  ", "    ")), "    ")


def next_indent(before_cursor: str, unit: str, *, closes_by_dedent: bool) -> str:
    indent = indentation(before_cursor)
    if _OPENS_BLOCK.search(before_cursor) and not before_cursor.lstrip().startswith(("#", "//")):
        return indent + unit
    if closes_by_dedent and _LEAVES_BLOCK.match(before_cursor):
        return indent.removesuffix(unit)
    return indent


def indented(lines: list[str], unit: str) -> list[str]:
    return [unit + line if line else line for line in lines]


def dedented(lines: list[str], unit: str) -> list[str]:
    return [re.sub(rf"^(?:\t| {{1,{len(unit.expandtabs(4))}}})", "", line) for line in lines]


def comments_toggled(lines: list[str], marker: str) -> list[str]:
    written = [line for line in lines if line.strip()]
    if all(line.lstrip().startswith(marker) for line in written):
        return [re.sub(rf"{re.escape(marker)} ?", "", line, count=1) for line in lines]
    column = min(len(indentation(line)) for line in written)
    return [f"{line[:column]}{marker} {line[column:]}" if line.strip() else line for line in lines]
