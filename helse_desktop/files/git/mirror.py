"""The `.git` that a box works on. The last run was free to do anything to it, so only untouched packs are reused."""

from __future__ import annotations

import contextlib
import marshal
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.git.places import MARK
from helse_desktop.files.git.source import PACKS
from helse_desktop.files.scanning import Signature, scan
from helse_desktop.files.tree import Tree, User, is_real_folder, remove_tree
from helse_desktop.store.blobs import read_chunks

_FOLDERS = ("hooks", "info", "objects/info", PACKS, "refs/heads", "refs/tags")
_SECOND_NS = 1_000_000_000


class Mirror:
    def __init__(self, copy: Tree, place: str, cache: Path, user: User | None) -> None:
        """It is at `place` in the `copy`. `cache` has the packs, and the note of what was written."""
        self.root = copy.root / place
        self.made_of = ""
        self.written: dict[str, Signature] = {}
        self._copy, self._place, self._cache, self._user = copy, place, cache, user
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            self.made_of, self.written = marshal.loads((cache / "mirror").read_bytes())

    @property
    def size_bytes(self) -> int:
        return sum(signature[1] for signature in self.written.values())

    def look(self, tick: Callable[[], None]) -> dict[str, Signature] | None:
        """All that is in it now. None when a run has removed it, or put something else in its place."""
        if (status := self._copy.status(self._place)) is None or not is_real_folder(status):
            return None
        listing = scan(self.root, enter=lambda *_: True, check=lambda _: tick(), unlock=True)
        return listing.found | dict.fromkeys((*listing.special, *listing.unreadable, *listing.too_deep), (0,) * 5)

    def write(
        self, made_of: str, files: Mapping[str, bytes], packs: list[str], index_ns: int, tick: Callable[[], None]
    ) -> None:
        """The folder itself stays, since a box may have it mounted."""
        (self._cache / "mirror").unlink(missing_ok=True)
        tree, found = Tree(self.root), self.look(tick)
        if found is None:
            remove_tree(self.root)
            self._copy.make_folder(self._place, 0o755, user=self._user)
        self._copy.set_folder_mode(self._place, 0o755)
        wanted = {f"{PACKS}/{name}" for name in packs}
        paths = (*files, *(f"{folder}/." for folder in _FOLDERS))
        folders = {folder for path in paths for folder in parents_of(path)}
        intact = {
            path for path in wanted | folders if found and path in found and found[path] == self.written.get(path)
        }
        for path in sorted((found or {}).keys() - intact):
            if tree.status(path):
                remove_tree(self.root / path)
        for folder in sorted(folders):
            if tree.status(folder) is None:
                tree.make_folder(folder, 0o755, user=self._user)
        for path in wanted:
            if tree.status(path) is None:
                with (self._cache / path).open("rb") as pack, tree.creating(path, 0o444, user=self._user) as copy:
                    for chunk in read_chunks(pack):
                        tick()
                        copy.write(chunk)
        for path, data in {**files, MARK: b""}.items():
            with tree.creating(path, 0o644, user=self._user) as file:
                file.write(data)
        # Git compares the contents of files that are no older than the index, as they may have changed unseen.
        tree.set_date("index", max(index_ns - index_ns % _SECOND_NS, _SECOND_NS))
        self.made_of, self.written = made_of, self.look(tick) or {}
        write_atomically(self._cache / "mirror", marshal.dumps((made_of, self.written)))

    def new_objects(self, found: Mapping[str, Signature]) -> list[str]:
        return [
            path
            for path, signature in found.items()
            if path.startswith("objects/") and stat.S_ISREG(signature[0]) and path not in self.written
        ]
