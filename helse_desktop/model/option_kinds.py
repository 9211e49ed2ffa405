"""Kinds of option. Each reads what a person typed or a program passed, and raises ValueError with what it expects."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Value = str | int | float | bool | tuple[str, ...] | None

_MAX_ITEMS = 1000
_MAX_NAME_LENGTH = 500
_MAX_VALUE_LENGTH = 30_000
_YES = ("on", "true", "yes", "y", "1", "enable", "enabled")
_NO = ("off", "false", "no", "n", "0", "disable", "disabled")
_NUMBER = re.compile(
    r"\+?(?P<digits>[1-9]\d{0,2}(?:[,_ ]\d{3}){1,5}|\d{1,18}|(?=\.\d))(?P<fraction>\.\d{1,18})?"
    r"(?P<exponent>e[-+]?\d{1,2})? *(?P<unit>[a-z]*)",
    re.ASCII,
)


@dataclass(frozen=True)
class Choice:
    choices: Mapping[str, str]  # each value, and the window's words for it
    aliases: Mapping[str, str] = field(default_factory=dict)

    def parse(self, raw: object) -> str:
        word = _word(raw).replace("_", "-")
        word = self.aliases.get(word, word)
        if word not in self.choices:
            raise ValueError(self.usage)
        return word

    @property
    def usage(self) -> str:
        *others, last = self.choices
        return f"Use {', '.join(others)} or {last}."


@dataclass(frozen=True)
class Switch:
    def parse(self, raw: object) -> bool:
        word = _word(raw)
        if word not in _YES + _NO:
            raise ValueError("Use on or off.")
        return word in _YES


@dataclass(frozen=True)
class Number:
    unit: str
    least: float
    most: int
    suffixes: Mapping[str, float] = field(default_factory=dict)  # how many of `unit` each stands for
    whole: bool = True

    def parse(self, raw: object) -> int | float:
        number = self._read(_word(raw))
        if number is None or not self.least <= number <= self.most or (self.whole and not number.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            raise ValueError(f"Use {kind} of {self.unit} from {self.least:,} to {self.most:,}.")
        return int(number) if number.is_integer() else number

    def _read(self, text: str) -> float | None:
        match = _NUMBER.fullmatch(text)
        if not match or match["unit"] not in ("", *self.suffixes):
            return None
        fraction = match["fraction"] or ""
        if self.whole and len(fraction) == 4:
            return None  # "2.000" is two thousand in much of the world
        digits = re.sub(r"\D", "", match["digits"])
        return float(digits + fraction + (match["exponent"] or "")) * self.suffixes.get(match["unit"], 1)


@dataclass(frozen=True)
class Name:
    pattern: str
    expected: str
    tidy: Callable[[str], str] = str

    def parse(self, raw: object) -> str:
        name = self.tidy(raw.strip()) if isinstance(raw, str) else ""
        if len(name) > _MAX_NAME_LENGTH or not name.isprintable() or not re.fullmatch(self.pattern, name):
            raise ValueError(f"Use {self.expected}.")
        return name


@dataclass(frozen=True)
class Names:
    each: Name
    phrases: bool = False  # an item may hold commas and spaces, so only a line end separates two
    repeatable: bool = True  # a second flag adds to the first

    def parse(self, raw: object) -> tuple[str, ...]:
        given = list(raw) if isinstance(raw, list | tuple | set | frozenset) else [raw]
        if not all(isinstance(item, str) for item in given):
            raise ValueError(f"Use {self.each.expected}.")
        separator = r"\n" if self.phrases else r"[,;\s]+"
        parts = [part for item in given for part in re.split(separator, str(item)) if part.strip()]
        if len(parts) > _MAX_ITEMS:
            raise ValueError(f"Give at most {_MAX_ITEMS:,}.")
        return tuple(dict.fromkeys(self.each.parse(part) for part in parts))


@dataclass(frozen=True)
class Variables(Names):
    """NAME or NAME=VALUE, whose value is kept exactly. A name counts once, as it was given last."""

    phrases: bool = True

    def parse(self, raw: object) -> tuple[str, ...]:
        if isinstance(raw, Mapping):
            raw = [name if value is None else f"{self.each.parse(name)}={value}" for name, value in raw.items()]
        given = list(raw) if isinstance(raw, list | tuple) else [raw] if raw != "" else []
        if len(given) > _MAX_ITEMS:
            raise ValueError(f"Give at most {_MAX_ITEMS:,}.")
        return tuple(dict(map(self._named, given)).values())

    def _named(self, item: object) -> tuple[str, str]:
        name, equals, value = item.partition("=") if isinstance(item, str) else ("", "", "")
        if "\0" in value or len(value) > _MAX_VALUE_LENGTH:
            raise ValueError(f"A value has at most {_MAX_VALUE_LENGTH:,} characters, and no zero byte.")
        return (name := self.each.parse(name)), name + equals + value


@dataclass(frozen=True)
class Ports(Names):
    """Kept as text, like every list."""

    each: Name = Name(r"[1-9][0-9]{0,4}", "a port's number, from 1 to 65535", lambda text: text.lstrip("0"))

    def parse(self, raw: object) -> tuple[str, ...]:
        ports = super().parse(list(map(str, raw if isinstance(raw, list | tuple | set | frozenset) else [raw])))
        if any(int(port) > 65535 for port in ports):
            raise ValueError(f"Use {self.each.expected}.")
        return ports


Kind = Choice | Switch | Number | Name | Names


def units(**factors: float) -> dict[str, float]:
    return {spelling: factor for spellings, factor in factors.items() for spelling in spellings.split("_")}


def megabytes(least: int) -> Number:
    return Number("MB", least, 1 << 24, units(m_mb_mib=1, g_gb_gib=1024))


def seconds(least: float) -> Number:
    suffixes = units(ms=0.001, s_sec_secs_second_seconds=1, m_min_mins_minute_minutes=60, h_hour_hours=3600)
    return Number("seconds", least, 30 * 86400, suffixes, whole=False)


def _word(raw: object) -> str:
    """Full-width letters and no-break spaces count as the plain ones."""
    return unicodedata.normalize("NFKC", str(raw)).strip().lower()


def format_value(value: Value, comma: str = ",") -> str:
    """As it is written in a settings file."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return comma.join(value)
    return "" if value is None else str(value)
