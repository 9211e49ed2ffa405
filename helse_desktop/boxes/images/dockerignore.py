"""The rules of `.dockerignore`. Unlike git's, a pattern starts at the top folder unless it begins with `**`."""

from __future__ import annotations

import fnmatch
import posixpath
from collections.abc import Sequence

Parts = tuple[str, ...]


class DockerIgnore:
    def __init__(self, text: str = "") -> None:
        self._rules: list[tuple[Parts, bool]] = []
        for line in text.split("\n"):
            pattern = line.strip()
            if not line.startswith("#") and (parts := split_path(pattern.removeprefix("!").strip())):
                self._rules.append((parts, not pattern.startswith("!")))

    def ignores(self, path: Parts) -> bool:
        """The last rule that matches the path, or a folder above it, decides."""
        return next((ignored for rule, ignored in reversed(self._rules) if _match(rule, path)[0]), False)

    def makes_exception_below(self, folder: Parts) -> bool:
        """Whether a `!` rule could bring back something inside this ignored folder."""
        return any(_match(rule, folder)[1] for rule, ignored in self._rules if not ignored)


def split_path(path: str) -> Parts:
    """Docker takes every path to be inside the context, so `/` and `..` stop at its top."""
    return tuple(part for part in posixpath.normpath(f"/{path}").split("/") if part)


def name_matches(pattern: str, name: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern.replace("[^", "[!"))


def _match(rule: Sequence[str], path: Parts) -> tuple[bool, bool]:
    """Whether the rule matches the path or a folder above it, and whether it could match something below it."""
    positions = {0}
    for name in path:
        for position, pattern in enumerate(rule[:-1]):
            if pattern == "**" and position in positions:
                positions.add(position + 1)
        staying = {position for position in positions if "**" in rule[position]}
        positions = staying | {position + 1 for position in positions if name_matches(rule[position], name)}
        if len(rule) in positions:
            return True, False
    return False, bool(positions)
