"""Finding the project's files that a run moved into a dependency folder, where no apply would bring them."""

from __future__ import annotations

import contextlib
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from helse_desktop.base.text import printable, some_paths
from helse_desktop.files.change_set import ChangeSet, FileChange, is_file
from helse_desktop.files.databases import main_file
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.scanning import scan
from helse_desktop.files.tree import Tree, is_real_folder
from helse_desktop.store.blobs import digest_of, read_chunks


def hold_moved_away(change_set: ChangeSet, kept: KeptCopy, arrivals: Iterable[str]) -> tuple[ChangeSet, list[str]]:
    """Hold back each change that would lose such a file, and say so. `arrivals` are the places to look."""
    if not (found := _moved_away(change_set, kept, arrivals)):
        return change_set, []
    # To apply one file of a database is to apply them all.
    databases = {main_file(name): place for name, place in found.items() if main_file(name) in change_set.databases}
    changes = []
    for change in change_set.changes:
        if place := found.get(change.name) or databases.get(main_file(change.source)):
            reason = f"The run put this file at {printable(place)}, in a dependency folder, which is never applied"
            changes.append(replace(change, held_back=reason))
        else:
            changes.append(change)
    notice = (
        f"The run moved {some_paths(sorted(found))} into a dependency folder, which is never applied. "
        "So that nothing is lost, an apply leaves your files where they are, unless you name them."
    )
    return replace(change_set, changes=tuple(changes)), [notice]


def _moved_away(change_set: ChangeSet, kept: KeptCopy, arrivals: Iterable[str]) -> dict[str, str]:
    """By the name of each change that gives up such a file, where it is now."""
    by_size, by_inode = defaultdict[int, list[FileChange]](list), defaultdict[int, list[FileChange]](list)
    for change in filter(_gives_up_a_file, change_set.changes):
        if change.before and change.source in kept.copied:
            by_size[change.before.size].append(change)
            by_inode[kept.copied[change.source][4]].append(change)
    found: dict[str, str] = {}
    for path, size, inode in _files(kept.tree, arrivals) if by_size else ():
        with contextlib.suppress(OSError):
            for change in by_inode.get(inode, ()):  # It may have been edited since.
                identity, staged = kept.tree.metadata(path).identity, kept.entry(change.source, in_copy=True)
                # Without a generation, an inode number may have been handed to a new file.
                if staged and staged.metadata.identity == identity and not identity.endswith(":0"):
                    found[change.name] = path
            if size in by_size:
                with kept.tree.open(path, unlock=True) as file:
                    digest = digest_of(read_chunks(file))
                found |= {c.name: path for c in by_size[size] if c.before and c.before.content == digest}
    return found


def _gives_up_a_file(change: FileChange) -> bool:
    """Whether it deletes or empties a file, or puts another in its place."""
    before, after = change.before, change.after
    if before is None or not is_file(before) or not before.size or change.has_same_content:
        return False
    return after is None or not is_file(after) or not after.size or after.metadata.origin != change.source


def _files(tree: Tree, places: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """The path, size and inode of each file at or below these places."""
    searched = set[str]()
    for place in places:
        if place in searched or (status := tree.status(place)) is None:
            continue
        if stat.S_ISREG(status.st_mode):
            yield place, status.st_size, status.st_ino
        elif is_real_folder(status):
            listing = scan(tree.root / place, enter=lambda *_: True, check=lambda _: None, unlock=True)
            searched.update(f"{place}/{folder}" for folder in listing.stamps)
            for path, (mode, size, _, _, inode) in listing.found.items():
                if stat.S_ISREG(mode):
                    yield f"{place}/{path}", size, inode
