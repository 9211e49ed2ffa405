"""What becomes of each block of an answer, and how to say that to a person."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from helse_desktop.auditing.answers.entry import Entry
from helse_desktop.auditing.answers.reading import ChatAnswer
from helse_desktop.auditing.distributions import package_key
from helse_desktop.auditing.wording import listing
from helse_desktop.base.text import printable
from helse_desktop.model.findings import Audit, Finding
from helse_desktop.model.languages import NPM_PREFIX, Installer, Language

_MOST_LISTED = 12


class Use(StrEnum):
    NEW = "new"
    REPLACED = "replaced"
    PATCHED = "patched"
    RENAMED = "renamed"
    DELETED = "deleted"
    SAME = "unchanged"  # the project has it already
    RUN = "run"
    READ = "read"  # it gave names or packages
    LEFT_OUT = "left out"
    REFUSED = "refused"

    @property
    def is_kept(self) -> bool:
        return self in _VERBS or self is Use.SAME


_VERBS = {
    Use.NEW: "adds",
    Use.REPLACED: "replaces",
    Use.PATCHED: "patches",
    Use.RENAMED: "moves a file to",
    Use.DELETED: "deletes",
}


@dataclass(frozen=True)
class Item:
    number: int  # of its block, which can have several
    use: Use
    path: str = ""
    remark: str = ""  # in sentences; for what is refused, why
    starts_afresh: bool = False  # the file shares little with the one that it replaces

    @property
    def in_words(self) -> str:
        state = f" is {self.use}" if self.use in (Use.LEFT_OUT, Use.REFUSED) else ""
        return f"Block {self.number}{state}: {self.remark}" if self.remark else ""


@dataclass(frozen=True)
class Understanding:
    answer: ChatAnswer
    items: tuple[Item, ...] = ()  # at least one for every block
    edits: Mapping[str, bytes | None] = field(default_factory=dict)  # None deletes the file
    lines: Mapping[str, range] = field(default_factory=dict)  # of the answer: all of a file, or the first of a patch
    entry: Entry | None = None
    packages: tuple[str, ...] = ()  # suggestions; npm's have their prefix
    requirements: tuple[str, ...] | None = None  # those of its requirements.txt, if it has one
    is_script: bool = False  # it is one script, and changes no file
    found: Mapping[str, bytes | None] = field(default_factory=dict)  # what each of the `edits` was placed on
    refusal: str = ""  # why its files may not be written at all

    @property
    def problems(self) -> list[Item]:
        return [item for item in self.items if item.use is Use.REFUSED]

    @property
    def summary(self) -> str:
        uses = {item.path: item.use for item in reversed(self.items) if item.use in _VERBS}
        clauses = []
        for use, verb in _VERBS.items():
            if paths := [printable(path) for path in self.edits if uses.get(path) is use]:
                more = [f"{len(paths) - _MOST_LISTED:,} more"] if len(paths) > _MOST_LISTED else []
                clauses.append(f"{verb} {listing([*paths[:_MOST_LISTED], *more])}")
        changes = f"The answer {'; '.join(clauses)}." if clauses else "The answer has no change left to make."
        if self.entry:
            return f"{changes} {'Then' if clauses else 'Only'} {self.entry.in_words} runs."
        return f"{changes} Nothing runs."

    @property
    def remarks(self) -> list[str]:
        """What else a person should know. Every block that is not used is among these."""
        said = [item.in_words for item in self.items if item.remark and item.use is not Use.REFUSED]
        plain = [
            self.answer.blocks[item.number - 1] for item in self.items if item.use is Use.LEFT_OUT and not item.remark
        ]
        described = [f"{block.number} ({block.description})" for block in plain]
        return said + ([f"Left out: block{'s' * (len(plain) > 1)} {listing(described)}."] if plain else [])

    def as_stored(self) -> Understanding:
        """For an answer whose changes an earlier step has made. Whatever has happened to its files since then stays."""
        items = (Item(i.number, Use.SAME, i.path) if i.use.is_kept or i.use is Use.REFUSED else i for i in self.items)
        return replace(self, items=tuple(items), edits={}, found={}, is_script=False)

    def packages_for(self, language: Language) -> tuple[str, ...]:
        """As a run in that language names them."""
        if language.traits.installer is Installer.PIP:
            return self.packages
        return tuple(name.removeprefix(NPM_PREFIX) for name in self.packages if name.startswith(NPM_PREFIX))

    def added_to(self, audit: Audit) -> Audit:
        """With its refusal, its suggestions among the needs, and none of its own modules."""
        own = own_modules(self.lines)
        names = [name for name in audit.needs.packages if package_key(name) not in own]
        packages = {package_key(name): name for name in (*names, *self.packages_for(audit.language))}
        needs = replace(audit.needs, packages=tuple(packages.values()))
        return replace(audit, needs=needs, refusal=audit.refusal or self.refusal)

    def located(self, audit: Audit) -> Audit:
        """With each finding at its line of the answer, and not of what runs."""
        return replace(audit, findings=tuple(sorted(map(self._located, audit.findings), key=lambda found: found.line)))

    def _located(self, finding: Finding) -> Finding:
        entry, (path, _, line) = self.entry or Entry(), finding.source.rpartition(":")
        if entry.path and not finding.source:
            source = f"{printable(entry.path)}:{finding.line}"
            action = f"In {source}: {finding.action[0].lower()}{finding.action[1:]}"
            finding = replace(finding, source=source, action=action, message=f"{action} {finding.outcome}".strip())
        blocks = [self.answer.blocks[number - 1] for number in entry.blocks]
        own = [block.line + at for block in blocks for at in range(block.code.count("\n") + 1)]
        if path in self.lines:
            lines, number = list(self.lines[path]), int(line)
        else:
            lines, number = list(self.lines.get(entry.path, own[:1] if entry.command else own)), finding.line
        return replace(finding, line=lines[min(number, len(lines)) - 1] if lines else 1)


def own_modules(paths: Mapping[str, object]) -> set[str]:
    return {package_key(part) for path in paths if path.endswith(".py") for part in path[:-3].split("/")}
