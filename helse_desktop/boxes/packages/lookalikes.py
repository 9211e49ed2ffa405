"""The well-known package that a name could be mistaken for."""

from __future__ import annotations

import functools
import re

from rapidfuzz.distance import OSA

from helse_desktop.auditing.distributions import distribution_of, package_key
from helse_desktop.base.bundled import bundled
from helse_desktop.model.languages import Installer

# Words that make a name look official, and say nothing of their own.
_PADDING = {
    Installer.PIP: r"^(?:python3?|py3?)-?|-?(?:python3?|py3?|lib|official|[23])$",
    Installer.NPM: r"^(?:node|js)-|-?(?:node|nodejs|js|npm|lib|official|[23])$",
}
_SAME_LOOK = str.maketrans({"0": "o", "1": "l", "-": None, "@": None, "/": None})
_SHORTEST_WITH_A_SLIP, _SHORTEST_WITH_TWO = 5, 12  # Nearly every short name is one letter from another.


def resembled(name: str, installer: Installer) -> str | None:
    known, key = _well_known(installer), package_key(name)
    if name in known.values() or (installer is Installer.PIP and key in known):
        return None
    if installer is Installer.PIP:  # What code imports, where the package has another name.
        module = key.replace("-", "_")
        for meant in filter(None, map(distribution_of, (module, module.upper(), module.capitalize()))):
            if package_key(meant) != key and package_key(meant) in known:
                return known[package_key(meant)]
    bare, words = {_look(key), _look(re.sub(_PADDING[installer], "", key))}, sorted(key.split("-"))
    scope = key.partition("/")[0] if key.startswith("@") else None
    near = []
    for other, spelling in known.items():
        if scope and other.startswith(f"{scope}/"):
            return None  # Only its owner can publish there.
        slips = (len(other) >= _SHORTEST_WITH_A_SLIP) + (len(other) >= _SHORTEST_WITH_TWO)
        is_same = _look(other) in bare or sorted(other.split("-")) == words
        if (distance := 0 if is_same else OSA.distance(key, other, score_cutoff=slips)) <= slips:
            near.append((distance, spelling))
    return min(near)[1] if near else None


def _look(key: str) -> str:
    return key.translate(_SAME_LOOK).replace("rn", "m")


@functools.cache
def _well_known(installer: Installer) -> dict[str, str]:
    lines = bundled(f"resources/packages/{installer}.txt").read_text("utf-8").split("\n")
    return {package_key(name): name for line in lines if not line.startswith("#") for name in line.split()}
