"""What differs between two runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from helse_desktop.auditing.source import with_line_ends
from helse_desktop.base.text import printable
from helse_desktop.files.line_diff import LineDiff
from helse_desktop.files.text_page import TextPage, text_page
from helse_desktop.model.results import RunResult
from helse_desktop.runs.history.facts import describe_change, describe_connections, facts_of, lines_of, plain_output


@dataclass(frozen=True)
class Fact:
    label: str
    old: str
    new: str

    @property
    def differs(self) -> bool:
        return self.old != self.new


@dataclass(frozen=True)
class ComparedText:
    """One text of both runs, such as their code. Control characters in it are already spelled out."""

    name: str
    title: str
    page: TextPage

    @property
    def diff(self) -> LineDiff:
        return self.page.diff

    @property
    def differs(self) -> bool:
        return bool(self.diff.hunks)

    def unified_lines(self) -> Iterator[str]:
        """The hunks of a unified diff, without line ends."""
        old, new = self.diff.old, self.diff.new
        for hunk in self.diff.hunks:
            yield hunk.header
            position = hunk.span.old_start
            for edit in hunk.edits:
                yield from _marked(" ", old[position : edit.old_start])
                yield from _marked("-", old[edit.old_start : edit.old_end])
                yield from _marked("+", new[edit.new_start : edit.new_end])
                position = edit.old_end
            yield from _marked(" ", old[position : hunk.span.old_end])

    def to_json(self) -> dict[str, Any]:
        added, removed = self.diff.counts
        return {"added": added, "removed": removed, "diff": "".join(f"{line}\n" for line in self.unified_lines())}


@dataclass(frozen=True)
class Comparison:
    old: RunResult
    new: RunResult
    facts: tuple[Fact, ...]
    sections: tuple[ComparedText, ...]

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse compare --json` prints it."""
        return {
            "old": self.old.id,
            "new": self.new.id,
            "facts": [asdict(fact) for fact in self.facts],
            "sections": {section.name: section.to_json() for section in self.sections},
        }


def compare_runs(old: RunResult, new: RunResult) -> Comparison:
    old_facts, new_facts = facts_of(old), facts_of(new)
    facts = (Fact(label, value, new_facts[label]) for label, value in old_facts.items() if value or new_facts[label])
    new_texts = _texts(new)
    sections = []
    for (name, title), lines in _texts(old).items():
        # The page takes its syntax colours from this extension.
        extension = new.language.extensions[0] if name == "code" and new.language else ".txt"
        page = text_page(_joined(lines), _joined(new_texts[name, title]), name + extension)
        sections.append(ComparedText(name, title, page))
    return Comparison(old, new, tuple(facts), tuple(sections))


def _texts(result: RunResult) -> dict[tuple[str, str], list[str]]:
    # A finding's line and outcome shift with every edit and level, so findings are matched by what they are about.
    findings = {f"{each.severity}: {each.action or each.message}" for each in result.findings}
    return {
        ("code", "Code"): lines_of(with_line_ends(result.code, result.language)),
        ("stdout", "Output"): lines_of(plain_output(result.stdout)),
        ("stderr", "Errors"): lines_of(plain_output(result.stderr)),
        ("changes", "Files"): [describe_change(change) for change in result.changes],
        ("findings", "Findings"): sorted(findings),
        ("connections", "Hosts"): sorted(describe_connections(result)),
    }


def _joined(untrusted_lines: list[str]) -> bytes:
    return "".join(f"{printable(line)}\n" for line in untrusted_lines).encode()


def _marked(mark: str, lines: Sequence[bytes]) -> Iterator[str]:
    return (mark + line[:-1].decode() for line in lines)
