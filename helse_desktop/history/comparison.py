"""What differs between two runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from helse_desktop.history.facts import describe_change, describe_connections, facts_of, lines_of, plain_output
from helse_desktop.results import RunResult
from helse_desktop.text import count

MAX_LINES = 5000  # of one section
_CONTEXT_LINES = 3
_MAX_LINE_LENGTH = 2000
_MAX_ALIGNED_PAIRS = 400_000_000  # Aligning takes a bit of memory for each pair of lines.

_Stretch = tuple[bool, range, range]  # whether the two are equal, and the old and the new lines


@dataclass(frozen=True)
class Line:
    kind: Literal["same", "removed", "added", "gap"]
    text: str
    old_number: int | None = None
    new_number: int | None = None


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lines: tuple[Line, ...] = ()  # empty when the two are the same
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Fact:
    label: str
    old: str
    new: str

    @property
    def differs(self) -> bool:
        return self.old != self.new


@dataclass(frozen=True)
class Comparison:
    old: RunResult
    new: RunResult
    facts: tuple[Fact, ...]
    sections: tuple[Section, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "old": self.old.id,
            "new": self.new.id,
            "facts": [asdict(fact) for fact in self.facts],
            "sections": {
                section.name: {
                    "added": section.added,
                    "removed": section.removed,
                    "lines": [asdict(line) for line in section.lines],
                }
                for section in self.sections
            },
        }


def compare_runs(old: RunResult, new: RunResult) -> Comparison:
    old_facts, new_facts = facts_of(old), facts_of(new)
    facts = (Fact(label, value, new_facts[label]) for label, value in old_facts.items() if value or new_facts[label])
    old_texts, new_texts = _texts(old), _texts(new)
    sections = (compare_lines(*key, lines, new_texts[key]) for key, lines in old_texts.items())
    return Comparison(old, new, tuple(facts), tuple(sections))


def compare_lines(name: str, title: str, old: Sequence[str], new: Sequence[str]) -> Section:
    if old == new:
        return Section(name, title)
    stretches = list(_align(old, new))
    lines: list[Line] = []
    for line in _lines(stretches, old, new):
        if len(lines) == MAX_LINES:
            lines.append(Line("gap", "More differences are not shown"))
            break
        lines.append(line)
    added = sum(len(new_lines) for equal, _, new_lines in stretches if not equal)
    removed = sum(len(old_lines) for equal, old_lines, _ in stretches if not equal)
    return Section(name, title, tuple(lines), added, removed)


def _texts(result: RunResult) -> dict[tuple[str, str], list[str]]:
    # A finding's line and outcome shift with every edit and level, so findings are matched by what they are about.
    findings = {f"{each.severity}: {each.action or each.message}" for each in result.findings}
    return {
        ("code", "Code"): lines_of(result.code),
        ("stdout", "Output"): lines_of(plain_output(result.stdout)),
        ("stderr", "Errors"): lines_of(plain_output(result.stderr)),
        ("changes", "Changed files"): [describe_change(change) for change in result.changes],
        ("findings", "Findings"): sorted(findings),
        ("connections", "Connections"): sorted(describe_connections(result)),
    }


def _align(old: Sequence[str], new: Sequence[str]) -> Iterator[_Stretch]:
    from rapidfuzz.distance import Indel, Postfix, Prefix

    numbers: dict[str, int] = {}
    left, right = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new))
    head = Prefix.similarity(left, right)
    tail = Postfix.similarity(left[head:], right[head:])
    old_middle, new_middle = range(head, len(old) - tail), range(head, len(new) - tail)
    if len(old_middle) * len(new_middle) > _MAX_ALIGNED_PAIRS:
        yield True, range(head), range(head)
        yield False, old_middle, new_middle
        yield True, range(old_middle.stop, len(old)), range(new_middle.stop, len(new))
        return
    old_at = new_at = 0
    for block in Indel.opcodes(left, right).as_matching_blocks():
        if (old_at, new_at) != (block.a, block.b):
            yield False, range(old_at, block.a), range(new_at, block.b)
        old_at, new_at = block.a + block.size, block.b + block.size
        yield True, range(block.a, old_at), range(block.b, new_at)


def _lines(stretches: list[_Stretch], old: Sequence[str], new: Sequence[str]) -> Iterator[Line]:
    for equal, old_lines, new_lines in stretches:
        if not equal:
            yield from (Line("removed", _clip(old[at]), at + 1, None) for at in old_lines)
            yield from (Line("added", _clip(new[at]), None, at + 1) for at in new_lines)
            continue
        lead = 0 if old_lines.start == new_lines.start == 0 else _CONTEXT_LINES
        trail = 0 if (old_lines.stop, new_lines.stop) == (len(old), len(new)) else _CONTEXT_LINES
        size = len(old_lines)
        hidden = size - lead - trail
        for step in [*range(lead), None, *range(size - trail, size)] if hidden > 1 else range(size):
            if step is None:
                yield Line("gap", count(hidden, "unchanged line"))
            else:
                yield Line("same", _clip(old[old_lines[step]]), old_lines[step] + 1, new_lines[step] + 1)


def _clip(line: str) -> str:
    return line if len(line) <= _MAX_LINE_LENGTH else line[:_MAX_LINE_LENGTH] + "…"
