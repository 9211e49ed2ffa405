"""Splits a program's output into text and terminal codes. Whoever shows the output decides what each code does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# Every part is bounded, so a code that never ends cannot swallow the text after it.
_COMMAND_START = r"\[ ([0-?]{0,128}+) ([ -/]{0,4}+)"
_STRING_START = r"[\]P^_Xk] [^\x07\x1b\n]{0,4096}+"  # titles, links and clipboard requests
_ESCAPE = rf"""\x1b (?:
      {_COMMAND_START} ([@-~])
    | {_STRING_START} (?:\x07|\x1b\\)
    | (?P<unfinished> {_COMMAND_START} | {_STRING_START} \x1b? | [ -/]{{0,4}} ) \Z
    | [ -/]{{0,4}} [0-~]
)"""
_ESCAPES = re.compile(_ESCAPE, re.VERBOSE)
_CODES = re.compile(rf"{_ESCAPE} | [\x00-\x08\x0b-\x1f\x7f-\x9f]", re.VERBOSE)


class Code(NamedTuple):
    """An escape sequence, or a control character other than a tab or a line feed."""

    text: str
    parameters: str = ""  # of `ESC [ parameters command`
    command: str = ""

    @property
    def is_style(self) -> bool:
        return self.command == "m" and not self.parameters.strip("0123456789;:")


class Tokenizer:
    """One for each stream, since a code may be split between chunks."""

    def __init__(self) -> None:
        self._unfinished = ""

    def feed(self, untrusted_text: str) -> Iterator[str | Code]:
        text, self._unfinished, position = self._unfinished + untrusted_text, "", 0
        for code in _CODES.finditer(text):
            if code.start() > position:
                yield text[position : code.start()]
            position = code.end()
            if code["unfinished"] is not None:
                self._unfinished = code[0]
            else:
                yield Code(code[0], code[1], code[2] + code[3]) if code[3] else Code(code[0])
        if position < len(text):
            yield text[position:]


def without_escapes(untrusted_text: str) -> str:
    """Single control characters stay, and so does a sequence that is not finished."""
    return _ESCAPES.sub(lambda code: "" if code["unfinished"] is None else code[0], untrusted_text)
