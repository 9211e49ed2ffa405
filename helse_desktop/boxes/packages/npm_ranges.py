"""npm's ranges of versions, such as `^1.2`, `4.x` and `>=1 <3 || 5`."""

from __future__ import annotations

import operator
import re

Release = tuple[int, ...]
_PART = r"(?:\d{1,16}|[x*])"
_BOUND = re.compile(rf"(>=|<=|[<>=^]|~>?)?v?({_PART}(?:\.{_PART}){{0,2}})", re.ASCII | re.IGNORECASE)
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def release_of(untrusted_version: str) -> Release | None:
    """None for a pre-release, which a range does not take."""
    plain = re.fullmatch(r"(\d{1,16})\.(\d{1,16})\.(\d{1,16})(?:\+.*)?", untrusted_version, re.ASCII)
    return tuple(map(int, plain.groups())) if plain else None


def is_in_range(release: Release, text: str) -> bool:
    """Raises ValueError for what is no range of plain releases, such as a tag."""
    text = re.sub(r"([<>=^~]) +", r"\1", re.sub(r"(?<!\S)(\S+) +- +(\S+)", r">=\1 <=\2", text))
    results = [[_meets(release, bound) for bound in bounds.split()] for bounds in text.split("||")]
    return any(map(all, results))


def _meets(release: Release, text: str) -> bool:
    if not (bound := _BOUND.fullmatch(text)):
        raise ValueError(text)
    sign, given = bound[1] or "=", tuple(map(int, re.findall(r"\d+", re.split("[xX*]", bound[2])[0])))
    if sign in _COMPARE:
        return bool(_COMPARE[sign](release[: len(given)], given))
    first_not_zero = next((place for place, number in enumerate(given) if number), len(given))
    fixed = given[: {"=": 3, "^": first_not_zero + 1}.get(sign, 2)]
    return release[: len(fixed)] == fixed and release >= given
