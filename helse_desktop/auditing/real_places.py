"""The paths that a box shares with this machine, so that the audit knows a file by any of its names."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from fnmatch import fnmatchcase

from helse_desktop.auditing.places import HOME


@dataclass(frozen=True)
class RealPlaces:
    """Each `path` here is a result of `places.resolve`."""

    project: str = ""  # empty unless the box has the copy at this path
    home: str = ""
    readable: tuple[str, ...] = ()  # what --read shows

    def shortened(self, path: str) -> str:
        """Relative to the project if it is in there, and else as it was."""
        if self.project and f"{(full := self._in_full(path))}/".startswith(f"{self.project}/"):
            return full[len(self.project) + 1 :] or "."
        return path

    def is_readable(self, path: str) -> bool:
        return f"{self._in_full(path)}/".startswith(tuple(f"{place}/" for place in self.readable))

    def holds_project(self, path: str) -> bool:
        """Whether this pattern names a folder above the project, or the project among others."""
        patterns, names = self._in_full(path).split("/"), self.project.split("/")
        return 1 < len(patterns) <= len(names) and all(map(fnmatchcase, names, patterns))

    def _in_full(self, path: str) -> str:
        if self.home and f"{path}/".startswith(f"{HOME}/"):
            return self.home + path[1:]
        if self.project and f"{path}/".startswith("../"):
            return posixpath.normpath(f"{self.project}/{path}")
        return path
