"""What a command puts beside the project, as `../report.txt`. It looks saved, and it goes with the box."""

from __future__ import annotations

import contextlib
import os

_MOST_PATHS = 100


class Beside:
    def __init__(self, project: str) -> None:
        self._project = project
        self._known = self._listed()

    def new_paths(self) -> list[str]:
        before, self._known = self._known, self._listed()
        return sorted(self._known - before)[:_MOST_PATHS]

    def _listed(self) -> set[str]:
        """Hidden names are tools' caches, and what is in /tmp is not meant to last."""
        paths: set[str] = set()
        folder = os.path.dirname(self._project)
        while folder not in ("/", "/tmp", "/var/tmp", ""):
            with contextlib.suppress(OSError):
                paths.update(f"{folder}/{name}" for name in os.listdir(folder) if not name.startswith("."))
            folder = os.path.dirname(folder)
        return paths
