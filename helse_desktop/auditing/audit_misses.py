"""What a run did that its audit did not foresee."""

from __future__ import annotations

import re
from collections.abc import Iterable

from helse_desktop.base.text import printable
from helse_desktop.model.findings import Audit

_MAX_NAMED = 5
_VERBS = {"added": "Created", "modified": "Changed", "deleted": "Deleted", "renamed": "Renamed a file to"}
_REMOVING_RULES = ("delete-", "move-", "destructive-git")


def unforeseen(audit: Audit, changes: Iterable[tuple[str, str]], hosts: Iterable[str]) -> list[str]:
    """`changes` are (path, kind), and `hosts` are HOST or HOST:PORT. Returns sentences, a few for each kind."""
    written = _matcher(audit.needs.writes, below="(/.*)?")
    contacted = _matcher(_without_port(host) for host in audit.needs.hosts)
    # A script that was only said to write a file has still surprised us if it deletes that file.
    removes = not audit.validated or any(finding.rule.startswith(_REMOVING_RULES) for finding in audit.findings)
    surprises: dict[str, list[str]] = {}
    for path, kind in changes:
        if not written.fullmatch(path) or (kind == "deleted" and not removes):
            surprises.setdefault(_VERBS.get(kind, "Changed"), []).append(path)
    for host in dict.fromkeys(hosts):
        if not contacted.fullmatch(_without_port(host)):
            surprises.setdefault("Tried to contact", []).append(host)
    sentences = []
    for verb, names in surprises.items():
        sentences += [f"{verb} {printable(name)}" for name in names[:_MAX_NAMED]]
        if len(names) > _MAX_NAMED:
            sentences[-1] += f" and {len(names) - _MAX_NAMED:,} more"
    return sentences


def _without_port(host: str) -> str:
    return re.sub(r"^(\[.*\]|[^:]*):\d+$", r"\1", host.lower()).strip("[]")


def _matcher(patterns: Iterable[str], below: str = "") -> re.Pattern[str]:
    def translate(pattern: str) -> str:
        first, *rest = (
            re.escape(part) for part in re.split(r"(?:\*+/?)*\*+|\*\*/", "*" if pattern == "." else pattern)
        )
        # Atomic groups keep a pattern with many stars from backtracking without end.
        return first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + "".join(f".*{part}" for part in rest[-1:])

    return re.compile("(?:" + ("|".join(map(translate, patterns)) or "(?!)") + ")" + below, re.DOTALL)
