"""Finds characters that make code look different from what it is."""

from __future__ import annotations

import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from helse_desktop.auditing.report import Report

# Compiled on first use, since plain ASCII never needs them.
_DIRECTION = "[\u202a-\u202e\u2066-\u2069]"
_SUSPECT = re.compile("[^\t\n -~]")
_INVISIBLE = (
    "[\0-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u115f\u1160\u180e\u200b\u2028\u2029\u2060-\u2064\u3164\ufeff\uffa0]"
    # Joiners and marks belong in emoji and in Arabic or Indic text, but have no business among ASCII.
    "|(?<![^\0-\x7f])[\u061c\u200c-\u200f](?![\u0590-\u1cff])"
    # One selector styles an emoji, and tags spell a flag. Runs of them carry hidden text.
    "|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{2}|(?<![\U0001f3f4\U000e0000-\U000e007f])[\U000e0000-\U000e007f]"
    "|[\U000e0000-\U000e007f]{8}"
)


def check_characters(report: Report, code: str) -> None:
    if not _SUSPECT.search(code):
        return
    for rule, pattern in (("direction-character", _DIRECTION), ("invisible-character", _INVISIBLE)):
        line, position = 1, 0
        for match in re.finditer(pattern, code):
            line += code.count("\n", position, match.start())
            position, character = match.start(), match[0][0]
            report.line = line
            report.add(rule, f"U+{ord(character):04X} ({unicodedata.name(character, 'control character').lower()})")
    report.line = 1
