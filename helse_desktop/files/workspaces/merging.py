"""Joining what two machines did to one workspace, so that neither's work is lost."""

from __future__ import annotations

import itertools
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from helse_desktop.files.change_set import parents_of
from helse_desktop.files.workspaces.manifest import Manifest, Row, folder_row, is_folder_row


@dataclass(frozen=True)
class Merged:
    manifest: Manifest
    set_aside: dict[str, str]  # a path that both changed, and where the version that gave way now is
    revived: list[str]  # deleted by one and changed by the other, so kept


def merge(base: Mapping[str, Row], ours: Mapping[str, Row], theirs: Mapping[str, Row]) -> Merged:
    """Theirs is in the bucket already, so it keeps the name. A folder keeps it against a file."""
    manifest: Manifest = {}
    losers: dict[str, Row] = {}
    revived = []
    for path in ours.keys() | theirs.keys():
        was, mine, other = base.get(path), ours.get(path), theirs.get(path)
        row = mine if other == was else other
        if was not in (mine, other) and mine != other:
            if mine is None or other is None:
                row = mine or other
                revived += [] if is_folder_row(row) else [path]
            elif is_folder_row(mine) and not is_folder_row(other):
                row, losers[path] = mine, other
            elif not is_folder_row(mine) and (mine[0], mine[3]) != (other[0], other[3]):
                losers[path] = mine
        if row:
            manifest[path] = row
    for folder in {parent for path in manifest for parent in parents_of(path)}:
        if not is_folder_row(row := manifest.get(folder)):
            losers |= {folder: row} if row else {}
            sides = (side.get(folder) for side in (theirs, ours))
            manifest[folder] = next((side for side in sides if side and is_folder_row(side)), folder_row())
    set_aside = {}
    for path, row in sorted(losers.items()):
        set_aside[path] = _free_name(path, manifest)
        manifest[set_aside[path]] = row
    return Merged(manifest, set_aside, sorted(revived))


def _free_name(path: str, taken: Mapping[str, Row]) -> str:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    stem, suffix = stem[:45], suffix[:12]  # At four bytes a character, the name still fits any file system.
    names = (f"{stem}.conflict-{number}{suffix}" for number in itertools.count(1))
    return next(free for name in names if (free := posixpath.join(folder, name)) not in taken)
