"""One command with its arguments, read the way that most programs read theirs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import Value


@dataclass(frozen=True)
class Arguments:
    options: dict[str, list[Value]] = field(default_factory=dict)
    operands: list[Value] = field(default_factory=list)

    def has(self, names: str) -> bool:
        return any(name in self.options for name in names.split())

    def values(self, names: str) -> list[Value]:
        return [value for name in names.split() for value in self.options.get(name, ())]

    @property
    def words(self) -> list[str]:
        return [operand.text for operand in self.operands]


@dataclass(frozen=True)
class Command:
    report: Report
    name: str
    arguments: Sequence[Value]
    stdin: Value | None = None

    @property
    def words(self) -> list[str]:
        return [argument.text for argument in self.arguments]

    def parse(self, valued: str = "", *, stop_at_operand: bool = False) -> Arguments:
        return parse_arguments(self.arguments, valued, stop_at_operand=stop_at_operand)


# Returns what the command prints, or None when that is unknown.
Handler = Callable[[Command], Value | None]


def parse_arguments(arguments: Sequence[Value], valued: str, *, stop_at_operand: bool = False) -> Arguments:
    """`valued` lists the options that take a value, as in `-o --output`."""
    parsed, takes_value = Arguments(), valued.split()
    remaining = iter(arguments)
    for argument in remaining:
        word = argument.text
        if word == "--":
            parsed.operands.extend(remaining)
        elif not word.startswith("-") or word == "-":
            parsed.operands.append(argument)
            if stop_at_operand:
                parsed.operands.extend(remaining)
        else:
            for name, attached in _split_options(word, takes_value):
                values = parsed.options.setdefault(name, [])
                if attached:
                    values.append(Value((attached,), taint=argument.taint))
                elif name in takes_value and (following := next(remaining, None)):
                    values.append(following)
    return parsed


def _split_options(word: str, takes_value: list[str]) -> list[tuple[str, str]]:
    """`-rfo x` is three options, and `--out=x` is one with its value attached."""
    if word.startswith("--") or word in takes_value:
        name, _, attached = word.partition("=")
        return [(name, attached)]
    options: list[tuple[str, str]] = []
    for index, letter in enumerate(word[1:40], 2):
        if f"-{letter}" in takes_value:
            return [*options, (f"-{letter}", word[index:])]
        options.append((f"-{letter}", ""))
    return options
