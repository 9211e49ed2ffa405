"""The `.env` syntax: finding `NAME=value` lines, and changing some while keeping the rest.

python-dotenv is not used here. A project's file is untrusted and mostly written for other programs: reading it has to
take linear time, and a line that we cannot make sense of must not hide the ones after it. Nothing is ever expanded.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_SPACE = r"[^\S\n]"
_START = re.compile(
    rf"[\ufeff\u200b]?{_SPACE}*+(?:(?:export|set){_SPACE}++)?(?P<name>[A-Za-z_][\w.-]*+){_SPACE}*+"
    rf"(?P<sign>[=:]?){_SPACE}*+",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r"""(?:"(?P<double>(?:[^"\\]++|\\.)*+)"|'(?P<single>[^']*+)'|[“‘](?P<curly>[^“”‘’\n]*+)[”’])"""  # noqa: RUF001
    rf"{_SPACE}*+(?:#[^\n]*+)?(?=\n|\Z)",
    re.DOTALL,
)
_COMMENT = re.compile(r"(?<=\s)#")


@dataclass(frozen=True)
class Line:
    """One assignment, which a quoted value can spread over several lines of the file."""

    name: str  # in capitals
    value: str | None  # None when there is no `=`
    number: int
    start: int
    end: int  # where its line end is
    comment: str = ""


def parse(text: str) -> Iterator[Line]:
    """`text` has `\\n` line ends."""
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if head := _START.match(text, start, end):
            value, value_end, end = _read_value(text, head.end(), end)
            comment = text[value_end:end].strip()
            yield Line(head["name"].upper(), value if head["sign"] else None, number, start, end, comment)
        number += text.count("\n", start, end) + 1
        start = end + 1


def _read_value(text: str, start: int, line_end: int) -> tuple[str, int, int]:
    """Returns the value, where it ends, and where its last line ends."""
    if quoted := _QUOTED.match(text, start):
        style = str(quoted.lastgroup)
        value = re.sub(r'\\(["\\])', r"\1", quoted[style]) if style == "double" else quoted[style]
        return value, quoted.end(style) + 1, quoted.end()
    comment = _COMMENT.search(text, start, line_end)
    value_end = comment.start() if comment else line_end
    return text[start:value_end].strip(), value_end, line_end


def rewrite(text: str, changes: Mapping[str, str | None]) -> str:
    """Set each name to its value, or remove it when that is None. Every other line stays as it is."""
    missing = {name: value for name, value in changes.items() if value is not None}
    pieces, position = [], 0
    for line in parse(text):
        if line.name not in changes:
            continue
        pieces.append(text[position : line.start])
        position = line.end + 1
        if line.name in missing:
            pieces.append(f"{_assignment(line.name, missing.pop(line.name))} {line.comment}".rstrip() + "\n")
    kept = "".join(pieces) + text[position:]
    if missing and kept and not kept.endswith("\n"):
        kept += "\n"
    return kept + "".join(_assignment(name, value) + "\n" for name, value in missing.items())


def _assignment(name: str, value: str) -> str:
    if re.fullmatch(r"[\w.,:/@*\[\]-]*", value):
        return f"{name}={value}"
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'
