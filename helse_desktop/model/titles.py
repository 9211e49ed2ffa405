"""A name for code that has no file, from what it says about itself or else from what it does."""

from __future__ import annotations

import re
from collections.abc import Sequence

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.findings import Finding

MAX_TITLE_LENGTH = 80
_SEARCH_LENGTH, _LINE_LENGTH = 4000, 200
_PREAMBLE = re.compile(r"#!|#.*coding[:=]|set -|['\"]use strict|(?:#|//) *(?:%%|\$?!?(?:pip3?|npm) install)|\W*$")
_SAYS_LITTLE = re.compile(
    r"import\b|from \S+ import\b|.*\brequire\(|(?:async )?(?:def|function) main\b|if __name__|try:"
)
_INLINE_METADATA = re.compile(r"(?m)^# /// \w+\n(?:#.*\n)*?# ///$")
_DOCSTRING_START = re.compile(r"""(?m)^("{3}|'{3})\s+(?=\w)""")
_COMMENT = re.compile(r"""(?:#+|//+|/?\*+|"{3}|'{3})[ =*-]*(\w.*?)(?: [=*-]{2,}| ?\*/|"{3}|'{3})?""")
_FUNCTION = re.compile(r"(?m)^(?:async )?(?:def|function) ([a-z]+(?:_[a-z]+|[A-Z][a-z]+)+)\(")
_DRAWS = re.compile(r"\b(?:plt|px|sns|alt)\.\w|\.plot[.(]")
_TELLING_RULES = (  # the most telling first
    *("delete-project", "delete-outside", "move-file", "delete-folder"),
    *("overwrite-file", "write-file", "write-outside", "delete-file", "upload", "network"),
)
_UNKNOWN = "chosen at run time"


def title_of_code(code: str, findings: Sequence[Finding] = ()) -> str:
    """Empty only for code that is."""
    start = _DOCSTRING_START.sub(r"\1", _INLINE_METADATA.sub("", code[:_SEARCH_LENGTH].replace("\r", "")))
    lines = [line.strip()[:_LINE_LENGTH] for line in start.split("\n") if line.strip()]
    said = [line for line in lines if not _PREAMBLE.match(line)]
    if said and (heading := _COMMENT.fullmatch(said[0])):
        return _cut(heading[1])
    # A comment further down is usually about the next few lines only.
    telling = next((line for line in said if not _SAYS_LITTLE.match(line)), lines[0] if lines else "")
    comment = _COMMENT.fullmatch(telling)
    return _cut(_function_in(start) or _deed(start, findings) or (comment[1] if comment else telling))


def checked_title(text: str) -> str:
    """A name that a person typed. An empty one gives the naming back to Helse."""
    if len(title := printable(" ".join(text.split()))) > MAX_TITLE_LENGTH:
        raise InputError(f"A name can have at most {MAX_TITLE_LENGTH} characters.", "Choose a shorter one.")
    return title


def _function_in(code: str) -> str:
    """The name of its only function says what it is for. One of several may be a mere helper."""
    names = _FUNCTION.findall(code)
    return re.sub("_|(?=[A-Z])", " ", names[0]).capitalize() if len(names) == 1 else ""


def _deed(code: str, findings: Sequence[Finding]) -> str:
    actions = {each.rule: each.action.removesuffix(".") for each in findings[::-1] if _UNKNOWN not in each.action}
    if (read := actions.get("read-file", "")) and _DRAWS.search(code):
        return read.replace("Reads", "Charts", 1)
    return next((actions[rule] for rule in _TELLING_RULES if actions.get(rule)), read)


def _cut(title: str) -> str:
    return title if len(title) <= MAX_TITLE_LENGTH else title[: MAX_TITLE_LENGTH - 1] + "…"
