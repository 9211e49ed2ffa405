"""What a run was seen to do, in the same words for a terminal, a report and the window."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from helse_desktop.base.text import count, shorten
from helse_desktop.model.events import Connection
from helse_desktop.model.findings import Severity
from helse_desktop.model.observed import Contact, Observed, Program

SURPRISES, PROGRAMS, CONNECTIONS, FILES = "Surprises", "Programs it started", "Hosts it tried", "Files it read"
INCOMPLETE = "It did more than is listed here."
_MAX_INDENT = 12
_COMMAND_LENGTH = 160  # A linker's whole line would bury the tree.


@dataclass(frozen=True)
class Line:
    untrusted_text: str
    depth: int = 0
    severity: Severity | None = None

    @property
    def plain(self) -> str:
        label = f"{self.severity.label}: " if self.severity and self.severity is not Severity.INFO else ""
        text = shorten(self.untrusted_text, _COMMAND_LENGTH) if self.depth else self.untrusted_text
        return "  " * min(self.depth, _MAX_INDENT) + label + text


def summary_of(observed: Observed) -> str:
    if not observed.available:
        return observed.reason or "This run was not observed."
    started = sum(bool(program.parent) for program in observed.processes)
    hosts = len({contact.host for contact in observed.connections})
    numbers = ((len(observed.read), "file"), (started, "program"), (hosts, "host"))
    files, programs, tried = (count(number, noun) if number else f"no {noun}s" for number, noun in numbers)
    return f"It read {files}, started {programs} and tried {tried}." + f" {INCOMPLETE}" * observed.truncated


def sections_of(observed: Observed, connections: Iterable[Connection]) -> dict[str, list[Line]]:
    """`connections` are the gateway's, which tell what became of each attempt."""
    verdicts = {(each.host.strip("[]"), each.port): each.allowed for each in connections}
    surprises = sorted(observed.surprises, key=lambda surprise: -surprise.severity.rank)
    return {
        SURPRISES: [Line(surprise.text, severity=surprise.severity) for surprise in surprises],
        PROGRAMS: list(_tree(observed.processes)) if observed.ran else [],
        CONNECTIONS: list(dict.fromkeys(_contact(contact, verdicts) for contact in observed.connections)),
        FILES: [Line(path) for path in observed.read],
    }


def _contact(contact: Contact, verdicts: dict[tuple[str, int], bool]) -> Line:
    verdict = {True: " (allowed)", False: " (blocked)", None: ""}[
        verdicts.get((contact.host.strip("[]"), contact.port))
    ]
    return Line(f"{contact.host}:{contact.port}{f', by {contact.program}' if contact.program else ''}{verdict}")


def _tree(programs: Sequence[Program]) -> Iterator[Line]:
    children: dict[int, list[Program]] = {}
    for program in programs:
        children.setdefault(program.parent, []).append(program)
    waiting = [(program, 0) for program in reversed(children.pop(0, []))]
    while waiting:
        program, depth = waiting.pop()
        yield Line(program.command, depth)
        waiting += [(child, depth + 1) for child in reversed(children.pop(program.number, []))]
