"""What a box works on: a project's staged copy, or a workspace."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from helse_desktop.files.dependency_copies import DependencyCopy


class WorkingFiles(Protocol):
    root: Path
    dependencies: tuple[str, ...]
    masked: tuple[tuple[str, bool], ...]
    git_mounts: tuple[tuple[Path, str, int], ...]

    @property
    def size_bytes(self) -> int: ...

    @property
    def copies(self) -> Mapping[str, DependencyCopy]:
        """Those of the `dependencies` that a run may write."""

    def place(self, relative: str, data: bytes) -> str:
        """Put the script under `root` for this run only, and return its path there."""
