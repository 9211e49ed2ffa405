"""The places that a line of a traceback points to."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

_PATTERNS = (
    re.compile(r'File (?P<link>"(?P<path>[^"<]+)", line (?P<line>\d{1,9}))'),  # Python
    re.compile(r"^\s*File (?P<link>(?P<path>[^\"<:]+):(?P<line>\d{1,9}))"),  # IPython
    re.compile(r"^(?P<link>(?P<path>[^\s:][^:]*): line (?P<line>\d{1,9})):"),  # Bash
    # Node's frames, the line that opens its report, and Python's warnings
    re.compile(
        r"(?:^|\(|^\s+at (?:async )?(?![^(]*\())"
        r"(?P<link>(?P<path>(?:file://)?(?:[A-Za-z]:)?[^\s:()][^:()]*\.(?:[cm]?[jt]s|pyw?|sh|bash))"
        r":(?P<line>\d{1,9})(?::\d+)?)"
    ),
)
_LIBRARY = re.compile(r"[/\\](?:site-packages|dist-packages|node_modules|lib[/\\]python[\d.]*)[/\\]|^/helse/tools/")


class Location(NamedTuple):
    untrusted_path: str  # as the program saw it, inside its box
    line: int
    start: int  # the part of the text to underline
    end: int


def find_location(text: str) -> Location | None:
    """Frames in libraries are left out: their files are in the box, not on this machine."""
    if ":" not in text and "line " not in text:
        return None
    for pattern in _PATTERNS:
        if (match := pattern.search(text, 0, 400)) and not _LIBRARY.search(path := match["path"]):
            if path.startswith("file://"):
                path = unquote(path.removeprefix("file://"))
            return Location(path, int(match["line"]), *match.span("link"))
    return None
