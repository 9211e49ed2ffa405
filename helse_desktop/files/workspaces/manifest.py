"""The state of a workspace as plain data, and the difference between two states."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from helse_desktop.files.change_set import Entry, EntryKind, parents_of
from helse_desktop.files.workspaces.names import is_storable

# The fields of an `Entry`. A save loads one for every file, and plain tuples load many times faster.
Row = tuple[str, int, int, str]
Manifest = dict[str, Row]
Delta = dict[str, tuple[Row | None, Row | None]]  # by path: before and after

FILE, LINK, FOLDER = EntryKind.FILE.value, EntryKind.LINK.value, EntryKind.FOLDER.value
_DIGEST = re.compile(r"[0-9a-f]{64}")


def folder_row(mode: int = 0o755) -> Row:
    return FOLDER, mode & 0o777 | 0o700, 0, ""


def is_folder_row(row: Row | None) -> bool:
    return row is not None and row[0] == FOLDER


def entry_of(row: Row | None) -> Entry | None:
    return row and Entry(EntryKind(row[0]), *row[1:])


def row_of(stored: Any) -> Row | None:
    return stored and (stored[0], stored[1], stored[2], stored[3])


def digests_of(rows: Iterable[Row | None]) -> set[str]:
    return {row[3] for row in rows if row and row[0] == FILE}


def delta_between(old: Mapping[str, Row], new: Mapping[str, Row]) -> Delta:
    paths = {path for path, row in new.items() if old.get(path) != row} | (old.keys() - new.keys())
    return {path: (old.get(path), new.get(path)) for path in paths}


def overlay(manifest: Manifest, rows: Mapping[str, Row | None]) -> Manifest:
    """Changes `manifest`, and returns it. None removes a path."""
    for path, row in rows.items():
        if row is None:
            manifest.pop(path, None)
        else:
            manifest[path] = row
    return manifest


def afters(delta: Delta) -> dict[str, Row | None]:
    return {path: after for path, (_, after) in delta.items()}


def count_changes(paths: Iterable[str]) -> int:
    """A folder counts only when no other change lies inside it."""
    paths = set(paths)
    return len(paths - {parent for path in paths for parent in parents_of(path)})


def checked_rows(untrusted: Any) -> dict[str, Row | None]:
    """Rows that someone else wrote. Raises ValueError for any that Helse would not have."""
    if not isinstance(untrusted, dict):
        raise ValueError("it is not a list of files")
    rows: dict[str, Row | None] = {}
    for path, row in untrusted.items():
        if not is_storable(path):
            raise ValueError("a path leads outside the workspace, or is too long")
        match row:
            case None:
                rows[path] = None
            case ["file", int(mode), int(size), str(digest)] if size >= 0 and _DIGEST.fullmatch(digest):
                rows[path] = FILE, mode & 0o777, size, digest
            case ["link", int(), int(size), str(target)] if 0 < len(target) < 4096 and "\0" not in target:
                rows[path] = LINK, 0, size, target
            case ["folder", int(mode), int(), str()]:
                rows[path] = folder_row(mode)
            case _:
                raise ValueError("a file's description is not valid")
    return rows
