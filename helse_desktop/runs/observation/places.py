"""A box's paths, as the person knows them."""

from __future__ import annotations

import contextlib
import posixpath
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from helse_desktop.boxes.base import BoxPaths
from helse_desktop.boxes.places import place_of
from helse_desktop.boxes.sightings import Act
from helse_desktop.model.observed import Program
from helse_desktop.runs.plan import Plan

# What tools keep in a home folder for themselves. Any hidden name there is taken for that as well.
_TOOLS_FOLDERS = ("go", "snap", "node_modules", "nltk_data", "scikit_learn_data", "seaborn-data", "tensorflow_datasets")
_TEMPORARY = ("/tmp/", "/var/tmp/")


class Sought(NamedTuple):
    """A path that was not there, or a command that was not."""

    act: Act
    name: str  # as in `Observed`
    in_box: str
    climbed: str  # relative to the project, if the code got there by `..`
    program: Program


class Places:
    def __init__(self, plan: Plan, paths: BoxPaths) -> None:
        self._plan = plan
        self.project, self.home = paths.project, paths.home
        real = (each for path in map(Path, plan.policy.read) for each in (path, path.resolve()))
        self._shown = tuple(f"{place_of(path)}/" for path in real)
        self._keeps_home = plan.preset is not None

    @cached_property
    def code(self) -> str:
        """Blocks. The script, and the project's files that the audit read with it."""
        texts, root = [self._plan.script.code], self._plan.request.files or self._plan.script_home
        for path, _ in self._plan.audit.modules:
            with contextlib.suppress(OSError):
                if root and (root / path).is_file():
                    texts.append((root / path).read_text("utf-8", "replace"))
        return "\n".join(texts)

    def name_of(self, path: str) -> str:
        if self.is_in_project(path):
            return path[len(self.project) + 1 :] or "."
        return f"~{path[len(self.home) :]}" if f"{path}/".startswith(f"{self.home}/") else path

    def from_project(self, path: str) -> str:
        return posixpath.relpath(path, self.project)

    def is_in_project(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.project}/")

    def is_granted(self, path: str) -> bool:
        return self.is_in_project(path) or f"{path}/".startswith(self._shown)

    def is_above_project(self, folder: str) -> bool:
        return self.project.startswith(f"{folder.rstrip('/')}/")

    def is_temporary(self, path: str) -> bool:
        """A home or a project may itself lie in /tmp."""
        folder = posixpath.dirname(path)
        is_ours = path.startswith(f"{self.home}/") or (self.is_above_project(folder) and f"{folder}/" not in _TEMPORARY)
        return path.startswith(_TEMPORARY) and not is_ours

    def is_work(self, path: str) -> bool:
        """Whether a file that is written here would be missed. Caches and settings would not."""
        name = self.name_of(path)
        if name.startswith("~/") and (self._keeps_home or name.split("/")[1] in _TOOLS_FOLDERS):
            return False
        below = path.removeprefix(posixpath.commonpath([path, self.project]))
        return "/." not in f"/{below}" and "/__pycache__/" not in below
