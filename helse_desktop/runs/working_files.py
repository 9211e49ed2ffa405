"""What a box works on: a project's staged copy, or a workspace."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol


class WorkingFiles(Protocol):
    root: Path
    size_bytes: int
    dependencies: tuple[str, ...]
    masked: tuple[tuple[str, bool], ...]
    git_mounts: tuple[tuple[Path, str, int], ...]

    def place(self, relative: str, data: bytes) -> str:
        """Put the script under `root` for this run only, and return its path there."""
