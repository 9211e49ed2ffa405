"""A command that a person typed, such as `pytest -x`. It is a line of Bash, with habits of its own."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

from helse_desktop.config.settings import Setting, Settings
from helse_desktop.config.sources import SettingSource

COMMAND_NAME = "command"
_TIMEOUT_S = 30 * 60
_KEYWORDS = {"case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in", "select"}
_KEYWORDS |= {"then", "until", "while"}


def command_line(argv: Sequence[str]) -> str:
    """One printable line from which Bash reads exactly these words."""
    words = [_quoted(word) for word in argv]
    if words and words[0] in _KEYWORDS:
        words[0] = f"'{words[0]}'"
    return " ".join(words)


def with_time_for_a_command(settings: Settings) -> Settings:
    """A test suite or a build takes longer than a script. A limit that someone has set stays."""
    if settings.values["timeout"].source is not SettingSource.DEFAULT:
        return settings
    return replace(settings, values={**settings.values, "timeout": Setting(_TIMEOUT_S)})


def _quoted(word: str) -> str:
    return shlex.quote(word) if word.isprintable() else f"$'{''.join(map(_escaped, word))}'"


def _escaped(character: str) -> str:
    if known := {"\\": r"\x5c", "'": r"\x27", "\n": r"\n", "\t": r"\t"}.get(character):
        return known
    return character if character.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
