"""Compares a revised script with one that ran: what changed, and which findings are new."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from helse_desktop.base.text import count, normalise_newlines
from helse_desktop.model.findings import Finding


@dataclass(frozen=True)
class Revision:
    added_lines: tuple[int, ...]  # in the revised script
    removed_count: int
    versions: tuple[str, str]  # the script that ran, and the revised one
    new_findings: tuple[Finding, ...]
    gone_findings: tuple[Finding, ...]

    @property
    def is_changed(self) -> bool:
        return bool(self.added_lines or self.removed_count)

    @property
    def summary(self) -> str:
        if not self.is_changed:
            return "The script is the same as when it last ran."
        new = count(len(self.new_findings), "new finding") if self.new_findings else "No new findings"
        gone = f", {len(self.gone_findings):,} gone" if self.gone_findings else ""
        return f"{count(len(self.added_lines), 'line')} added, {self.removed_count:,} removed. {new}{gone}."


def compare(old_code: str, old_findings: Sequence[Finding], code: str, findings: Sequence[Finding]) -> Revision:
    """A finding that only moved to another line, or is worded for another level, is not new."""
    from rapidfuzz.distance import Indel

    old, new = (normalise_newlines(text).removesuffix("\n").split("\n") for text in (old_code, code))
    numbers: dict[str, int] = {}
    interned = [[numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new)]
    steps = [step for step in Indel.opcodes(*interned) if step.tag != "equal"]
    added = tuple(line + 1 for step in steps for line in range(step.dest_start, step.dest_end))
    removed = [line + 1 for step in steps for line in range(step.src_start, step.src_end)]
    return Revision(
        added,
        len(removed),
        ("\n".join([*old, ""]), "\n".join([*new, ""])),
        _unmatched(findings, old_findings, set(added)),
        _unmatched(old_findings, findings, set(removed)),
    )


def _unmatched(findings: Sequence[Finding], others: Sequence[Finding], changed: set[int]) -> tuple[Finding, ...]:
    """Of several alike, those on changed lines are the ones left over."""
    spare = Counter(_identity(finding) for finding in others)
    left = []
    for finding in sorted(findings, key=lambda finding: finding.line in changed):
        spare[_identity(finding)] -= 1
        if spare[_identity(finding)] < 0:
            left.append(finding)
    return tuple(sorted(left, key=lambda finding: finding.line))


def _identity(finding: Finding) -> tuple[str, str]:
    action = re.sub(r"^(In .*?):\d+:", r"\1:", finding.action)
    # Once a run's output has been applied, the same write is an overwrite.
    return finding.rule.replace("overwrite", "write"), action.replace("Overwrites", "Writes").replace("overw", "w")
