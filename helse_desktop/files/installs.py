"""What steps wrote into dependency folders, kept so that the next step has it. It is never applied.

Each is a cached folder with all that differs from the real dependency folder. Steps that install nothing more share
it, and one that does links the files that it left alone.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import stat
import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from helse_desktop.base.home import Home
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import Tree, User, is_real_folder, remove_tree
from helse_desktop.store.blobs import digest_of, read_chunks

MAX_KEPT_BYTES = 4 << 30  # of all of them together; the longest unused go first
_NEW_S = 600
_NOTE, _FILES = "note.json", "files"
_PACKAGE = re.compile(r"/site-packages/(\w+)|(?:^|/)node_modules/((?:@[^/]+/)?[^/]+)")
_CACHE = re.compile(r"(?:^|/)(?:__pycache__|\.cache|\.vite|\.vite-temp|\.vitest|\.tmp)(?:/|$)")


@dataclass(frozen=True)
class Written:
    """How one dependency folder of a copy differs from the real one. Paths are the project's."""

    entries: Mapping[str, Signature]
    removed: Sequence[str]

    def without_caches(self) -> Written:
        entries = {path: signature for path, signature in self.entries.items() if not _CACHE.search(path)}
        return Written(entries, sorted(path for path in self.removed if not _CACHE.search(path)))

    @property
    def size_bytes(self) -> int:
        return sum(signature[1] for signature in self.entries.values() if stat.S_ISREG(signature[0]))

    @property
    def names(self) -> str:
        return digest_of([json.dumps([sorted(self.entries), self.removed]).encode()])


class Installs:
    def __init__(self, home: Home) -> None:
        self._folder = home.cache / "installs"

    def save(self, copy: Tree, written: Written, earlier: str, laid_ns: int) -> str:
        """Returns its key. `earlier` is the key of what the copy has held since `laid_ns`, or "". Raises OSError."""
        files = {path: signature for path, signature in written.entries.items() if not stat.S_ISDIR(signature[0])}
        is_untouched = all(signature[3] <= laid_ns for signature in files.values())
        if is_untouched and self._note(earlier).get("names") == written.names:
            return earlier
        key, before = os.urandom(32).hex(), Tree(self._folder / earlier / _FILES)
        (root := self._folder / key / _FILES).mkdir(mode=0o700, parents=True)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(remove_tree, root.parent)
            for path, (mode, size, mtime_ns, ctime_ns, _) in sorted(written.entries.items()):
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                was = before.status(path) if earlier and stat.S_ISREG(mode) and ctime_ns <= laid_ns else None
                if was and (was.st_size, was.st_mtime_ns) == (size, mtime_ns):
                    os.link(before.root / path, root / path)
                else:
                    _copy(copy, Tree(root), path, mode, mtime_ns, None)
            note = {"names": written.names, "removed": written.removed, "size_bytes": written.size_bytes}
            note["packages"] = sorted(
                {found[1] or found[2] for path in written.entries if (found := _PACKAGE.search(path))}
            )
            (root.parent / _NOTE).write_text(json.dumps(note), encoding="ascii")
            on_failure.pop_all()
        self._thin(key)
        return key

    def size_bytes(self, key: str) -> int | None:
        """None when it is no longer kept. To ask counts as using it."""
        if not (note := self._note(key)):
            return None
        os.utime(self._folder / key)
        return int(note["size_bytes"])

    def packages(self, key: str) -> list[str]:
        """The names of the packages and modules in it."""
        return list(self._note(key).get("packages", ()))

    def lay(self, key: str, copy: Tree, user: User | None, tick: Callable[[int], None]) -> None:
        """Raises OSError."""
        kept = Tree(self._folder / key / _FILES)
        for path in self._note(key)["removed"]:
            if copy.status(path):
                remove_tree(copy.root / path)
        for folder, folders, files in os.walk(kept.root):
            tick(0)
            for name in (*folders, *files):
                path, status = Path(folder, name).relative_to(kept.root).as_posix(), os.lstat(f"{folder}/{name}")
                if there := copy.status(path):
                    if is_real_folder(there) and is_real_folder(status):
                        continue
                    remove_tree(copy.root / path)
                _copy(kept, copy, path, status.st_mode, status.st_mtime_ns, user)

    def keep_only(self, keys: Container[str]) -> int:
        """Returns the bytes freed. One that was just saved or used stays, since its run may not be stored yet."""
        others = [folder for folder in self._folder.glob("*") if folder.name not in keys]
        return sum(remove_tree(folder) for folder in others if time.time() - folder.stat().st_mtime > _NEW_S)

    def _thin(self, newest: str) -> None:
        total = 0
        for note in sorted(self._folder.glob(f"*/{_NOTE}"), key=lambda note: -note.parent.stat().st_mtime_ns):
            total += self._note(note.parent.name).get("size_bytes", 0)
            if total > MAX_KEPT_BYTES and note.parent.name != newest:
                note.unlink()  # First, so that nobody takes what is left for the whole.
                remove_tree(note.parent)

    def _note(self, key: str) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads((self._folder / key / _NOTE).read_bytes())) if key else {}
        return {}


def _copy(source: Tree, target: Tree, path: str, mode: int, mtime_ns: int, user: User | None) -> None:
    if stat.S_ISDIR(mode):
        target.make_folder(path, mode & 0o777 | 0o700, user=user)
        return
    if stat.S_ISLNK(mode):
        target.make_link(path, source.link_target(path), user=user)
    else:
        with source.open(path, unlock=True) as file:
            target.create(path, read_chunks(file), mode & 0o777 | 0o400, user=user)
    target.set_date(path, mtime_ns)
