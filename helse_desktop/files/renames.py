"""Telling a renamed file from one deletion and one addition."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from helse_desktop.files.change_set import Entry, FileChange, is_file
from helse_desktop.store.blobs import Blobs

_MIN_SIMILARITY = 0.6
_MAX_CANDIDATES = 100  # on each side, for files that were also edited
_MAX_COMPARED_BYTES = 256 * 1024

_Side = dict[str, Entry]


def pair_renames(changes: Iterable[FileChange], blobs: Blobs) -> list[FileChange]:
    by_name = {change.name: change for change in changes}
    gone = {c.name: c.before for c in by_name.values() if c.before and not c.after and is_file(c.before)}
    new = {c.name: c.after for c in by_name.values() if c.after and not c.before and is_file(c.after)}
    identities = {c.name: c.before.metadata.identity for c in by_name.values() if c.before}
    for find in (partial(_moved, identities), _identical, _similar):
        for old_path, path in list(find(gone, new, blobs)):
            if old_path in gone and path in new:
                deletion, addition = by_name.pop(old_path), by_name[path]
                held_back = addition.held_back or deletion.held_back
                by_name[path] = replace(addition, before=gone.pop(old_path), old_path=old_path, held_back=held_back)
                del new[path]
    return list(by_name.values())


def _moved(identities: dict[str, str], gone: _Side, new: _Side, _blobs: Blobs) -> Iterator[tuple[str, str]]:
    names = defaultdict(list)  # A file with hard links can lose several.
    for path in sorted(gone, reverse=True):
        names[identities[path] or path].append(path)
    for path, entry in sorted(new.items()):
        if candidates := names.get(identities.get(entry.metadata.origin) or entry.metadata.origin):
            yield candidates.pop(), path


def _identical(gone: _Side, new: _Side, _blobs: Blobs) -> Iterator[tuple[str, str]]:
    used: set[str] = set()
    paired: set[str] = set()
    for by_base_name in (True, False):  # Among equal files, prefer the one that kept its name.
        waiting: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(gone.keys() - used, reverse=True):
            waiting[gone[path].content, path.rpartition("/")[2] * by_base_name].append(path)
        for path in sorted(new.keys() - paired):
            # Empty files are all alike, so their likeness says nothing.
            if new[path].size and (
                candidates := waiting.get((new[path].content, path.rpartition("/")[2] * by_base_name))
            ):
                used.add(old_path := candidates.pop())
                paired.add(path)
                yield old_path, path


def _similar(gone: _Side, new: _Side, blobs: Blobs) -> Iterator[tuple[str, str]]:
    if not gone or not new or max(len(gone), len(new)) > _MAX_CANDIDATES:
        return
    old_lines, new_lines = _lines(gone, blobs), _lines(new, blobs)
    scored = []
    for old_path, old in old_lines.items():
        for path, lines in new_lines.items():
            shared = sum(len(line) * min(old[line], lines[line]) for line in old.keys() & lines.keys())
            if (score := shared / max(gone[old_path].size, new[path].size)) >= _MIN_SIMILARITY:
                scored.append((-score, old_path, path))
    for _, old_path, path in sorted(scored):
        yield old_path, path


def _lines(side: _Side, blobs: Blobs) -> dict[str, Counter[bytes]]:
    small = {path: e for path, e in side.items() if 0 < e.size <= _MAX_COMPARED_BYTES and blobs.has(e.content)}
    contents = {path: blobs.read(entry.content) for path, entry in small.items()}
    return {path: Counter(data.splitlines(keepends=True)) for path, data in contents.items() if b"\0" not in data}
