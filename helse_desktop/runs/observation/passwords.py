"""Taking passwords out of a command line, going by the options that carry them. It can miss one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from helse_desktop.access.credentials.redaction import redact_patterns

_MARK = "[redacted]"
_MOST_OF_A_KIND = 10
_NAME = r"(?i:pass(?:w(?:or)?d|phrase)?|pwd?|token|secret|api[_-]?key)"
_SPACE = r"[\x20\0]"
_PASSWORD = r"(?!\[redacted|[\x20\0])[^\0]+"
_IN_SCRIPT = r"""(?:'[^']*'|"[^"]*"|[^\s;|&])+"""
_LATER = r"\b[^;|&\n]{0,300}? "
# What comes just before a password.
_LEADS = (
    rf"(?<![^\s\0])--?(?:\w+-){{0,3}}{_NAME}(?:=| (?!-))",
    r"\b(?:\w{0,30}(?:PASSWORD|PASSWD|PASSPHRASE|TOKEN|SECRET|_PASS|_PWD?|API_KEY)|PW)=",
    r"""\b(?:curl|https?)\b[^\n]*? (?:-[a-zA-Z]{0,8}[uUa] ?|--(?:proxy-user|user|auth)(?: |=))['"]?[^\s:\0]*:""",
    rf"\b(?:mysql\w*|mariadb[\w-]*|7za?){_LATER}-p",
    rf"\b(?:sshpass|login|mongo\w*){_LATER}-p ?",
    rf"\bredis-cli{_LATER}-a ",
    rf"\b(?:un)?zip{_LATER}-P ?",
)


def without_passwords(words: Sequence[str]) -> str:
    """The command line. A password runs to the end of its word, unless that word is a script, as after `sh -c`."""
    line = "\0".join(words)
    for lead in _LEADS:
        for _ in range(_MOST_OF_A_KIND):  # One match takes up the rest of a script.
            line, found = re.subn(rf"({lead.replace(' ', _SPACE)}){_PASSWORD}", _masked, line)
            if not found:
                break
    return redact_patterns(shlex.join(line.split("\0")))


def _masked(found: re.Match[str]) -> str:
    lead, rest = found[1], found[0][len(found[1]) :]
    is_in_script = " " in (found.string[: found.start()] + lead).rpartition("\0")[2]
    in_script = re.match(_IN_SCRIPT, rest) if is_in_script else None
    return lead + _MARK + (rest[in_script.end() :] if in_script else "")
