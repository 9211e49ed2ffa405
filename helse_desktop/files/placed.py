"""The note of what a live run put into the project, so that it is taken out again even after a crash."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.files.tree import Tree

_PLACED = "placed.json"


def note_placed(slot: Path, project: Path, placed: Mapping[str, str | None]) -> None:
    """`placed` has a script's digest, or None for a folder made for it."""
    note = {"version": 1, "project": str(project), "placed": placed}
    write_atomically(slot / _PLACED, json.dumps(note).encode())


def remove_placed(slot: Path, *, even_if_edited: bool = False) -> None:
    """Take a live run's script out of the project. After a crash, a file that differs may be the person's own."""
    try:
        note = json.loads((slot / _PLACED).read_bytes())
    except (OSError, ValueError):
        return
    project = Tree(Path(note["project"]))
    for path, digest in reversed(note["placed"].items()):
        with contextlib.suppress(OSError):
            if digest is None:
                project.remove_empty_folder(path)
            elif even_if_edited or ((entry := project.entry(path)) and entry.content == digest):
                project.unlink(path)
    (slot / _PLACED).unlink()
