"""Which of the project's files each file that a run touched is, wherever the run moved or linked it."""

from __future__ import annotations

import posixpath
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass
from operator import itemgetter

from helse_desktop.files.change_set import Entry
from helse_desktop.files.scanning import Signature

_Key = Callable[[str, Entry], Hashable]


@dataclass(frozen=True)
class Origins:
    """Both sides are as the run's own tree had them, and hold only the paths that the run touched."""

    before: Mapping[str, Entry]
    after: Mapping[str, Entry]

    def trace(self, untouched: Mapping[str, str]) -> dict[str, str]:
        """By path after the run, the path before it. `untouched` has a name of each file that also kept one."""
        found = {file: untouched[file] for path in self.after if (file := self.file_after(path)) in untouched}
        taken = set(untouched)
        # Files that travel to a remote box and back get new inodes, so the later keys go by what they hold.
        keys: list[_Key] = [
            lambda path, entry: (path, _lasting_identity(entry)) if _lasting_identity(entry) else None,
            lambda _, entry: _lasting_identity(entry),
            lambda _, entry: (entry.metadata.identity, entry.content, entry.metadata.mtime_ns),
            lambda path, entry: (path, entry.content, entry.metadata.mtime_ns),
            lambda path, entry: (posixpath.basename(path), entry.content, entry.metadata.mtime_ns),
            lambda _, entry: (entry.content, entry.metadata.mtime_ns),
            lambda _, entry: (entry.metadata.identity, entry.content) if entry.size else None,
            lambda path, entry: (path, entry.content),
        ]
        for key in keys:
            waiting = defaultdict(list)
            for path in sorted((path for path in self.before if self.file_before(path) not in taken), reverse=True):
                waiting[self.before[path].kind, key(path, self.before[path])].append(path)
            for path in sorted(path for path in self.after if self.file_after(path) not in found):
                entry, file = self.after[path], self.file_after(path)
                candidates = waiting.get((entry.kind, value), []) if (value := key(path, entry)) else []
                while candidates and file not in found:
                    if self.file_before(origin := candidates.pop()) not in taken:
                        found[file] = origin
                        taken.add(self.file_before(origin))
        return {path: found[file] for path in self.after if (file := self.file_after(path)) in found}

    def file_before(self, path: str) -> str:
        """The same for all the names of one file."""
        return self.before[path].metadata.identity or path

    def file_after(self, path: str) -> str:
        return self.after[path].metadata.identity or path


def _lasting_identity(entry: Entry) -> str:
    """Without a generation, an inode number may have been handed to a new file."""
    return "" if entry.metadata.identity.endswith(":0") else entry.metadata.identity


def hard_links(files: Mapping[str, Signature], paths: Set[str]) -> list[list[str]]:
    """All the names of each of these paths that has more than one."""
    counts = Counter(map(itemgetter(4), files.values()) if paths else ())
    if len(counts) + max(counts[0] - 1, 0) == len(files):  # Folders have 0.
        return []
    inodes = {files[path][4] for path in paths if path in files and stat.S_ISREG(files[path][0])} - {0}
    names = defaultdict(list)
    for path, signature in files.items() if inodes else ():
        if signature[4] in inodes:
            names[signature[:3], signature[4]].append(path)  # A project can span disks, which share inode numbers.
    return [sorted(group) for group in names.values() if len(group) > 1]
