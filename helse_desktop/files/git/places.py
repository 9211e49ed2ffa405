"""Where there are repositories. This is all of the package that a project without one imports.

Syncing and collecting leave a copy's private repositories alone.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Set
from pathlib import Path

from helse_desktop.base.disk import write_atomically

GIT = ".git"
MARK = "helse-private"  # a file in each, by which it is known after a run has moved it
_FILE = "repositories.json"


def enclosing_top(folder: Path) -> Path | None:
    """The nearest folder with a `.git`. Above `folder` itself, one that is no repository is passed over."""
    if os.path.lexists(folder / GIT):
        return folder
    return next((top for top in folder.parents if any(map(os.path.isfile, (top / GIT, top / GIT / "HEAD")))), None)


def read_places(slot: Path) -> set[str]:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return set(json.loads((slot / _FILE).read_bytes()))
    return set()


def write_places(slot: Path, places: Set[str]) -> None:
    write_atomically(slot / _FILE, json.dumps(sorted(places)).encode("ascii"))


def is_private_repository(root: Path, path: str, name: str) -> bool:
    return name == GIT and os.path.lexists(f"{root}/{path}/{MARK}")
