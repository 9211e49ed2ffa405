"""The caches that tools leave in a project. They are no changes, unless they hold something of the person's."""

from __future__ import annotations

import contextlib
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.git_ignore import GitIgnore
from helse_desktop.files.held_back import reason_for_name
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.scanning import Signature
from helse_desktop.files.tree import Tree
from helse_desktop.store.blobs import digest_of, read_chunks

_FOLDERS = frozenset(
    """
    .pytest_cache .mypy_cache .ruff_cache .hypothesis .pytype .import_linter_cache .grimp_cache .tox .nox
    .nyc_output .parcel-cache .sass-cache .turbo .phpunit.cache .zig-cache .aider.tags.cache.v3 .aider.tags.cache.v4
    """.split()  # noqa: SIM905
)
# In parallel mode, coverage adds the host, the process and a random part to its name.
_FILES = re.compile(
    r"\.coverage(\..+\.(pid)?\d+\.\w+(\.\w+)?)?|\.(eslint|stylelint|cspell)cache|\.dmypy\.json|\.phpunit\.result\.cache"
)
_TAG = "CACHEDIR.TAG"
_TAG_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


def has_cache_name(path: str) -> bool:
    *folders, name = path.split("/")
    return not _FOLDERS.isdisjoint(folders) or _FILES.fullmatch(name) is not None


@dataclass
class CacheFinder:
    tree: Tree  # as the run left it
    kept: KeptCopy
    baseline: Mapping[str, Signature]
    found: Mapping[str, Signature]
    git: GitIgnore | None
    live: bool

    def among(self, changed: Set[str]) -> dict[str, set[str]]:
        """Each cache, with the changed paths that belong to it."""
        caches: defaultdict[str, set[str]] = defaultdict(set)
        roots: dict[str, str] = {"": ""}

        def root_of(path: str) -> str:
            if path not in roots:
                roots[path] = root_of(path.rpartition("/")[0]) or (path if self._is_cache(path) else "")
            return roots[path]

        for path in changed:
            caches[root_of(path)].add(path)
        others = caches.pop("", set())
        for root in [root for root in caches if not self._can_go(root)]:
            others |= caches.pop(root)
        if not caches:
            return {}
        involved = self._involved_with(others, set(changed) - others)
        return {root: paths for root, paths in caches.items() if involved.isdisjoint(paths)}

    def _is_cache(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        if not (name.startswith(".") or "cache" in name.lower()):  # Cargo tags `target`, which holds the program.
            return False
        kinds = {stat.S_IFMT(side[path][0]) for side in (self.baseline, self.found) if path in side}
        if kinds == {stat.S_IFDIR}:
            return name in _FOLDERS or self._is_tagged(path)
        return kinds == {stat.S_IFREG} and _FILES.fullmatch(name) is not None

    def _is_tagged(self, folder: str) -> bool:
        """A run cannot make a cache of a folder that was there, nor hide what it writes to the project itself."""
        tag = f"{folder}/{_TAG}"
        if self.live or tag not in self.found or (folder in self.baseline and tag not in self.baseline):
            return False
        with contextlib.suppress(OSError), self.tree.open(tag) as file:
            return file.read(len(_TAG_SIGNATURE)) == _TAG_SIGNATURE
        return False

    def _can_go(self, root: str) -> bool:
        if any(folder not in self.found for folder in parents_of(root)):  # It would keep its deleted folder alive.
            return False
        is_folder = stat.S_ISDIR((self.found.get(root) or self.baseline[root])[0])
        return not (self.git and self.git.is_wanted(root, is_folder=is_folder))

    def _involved_with(self, others: set[str], cached: set[str]) -> set[str]:
        """The cached paths that a file was moved to or from, or that are another name of a file outside."""
        deleted: defaultdict[int, set[str]] = defaultdict(set)
        for path in others - self.found.keys():
            if (entry := self.kept.entry(path)) and entry.size:
                deleted[entry.size].add(entry.content)
        inodes = {signature[4] for path, signature in self.found.items() if path not in cached} - {0}
        arrived = {_file(self.found[path]) for path in others & self.found.keys()}

        def is_involved(path: str) -> bool:
            before, after = self.baseline.get(path), self.found.get(path)
            if before and stat.S_ISREG(before[0]) and _file(before) in arrived:
                return True
            if self.live and reason_for_name(path):
                return True
            if not after or not stat.S_ISREG(after[0]):
                return False
            return after[4] in inodes or (after[1] in deleted and self._digest(path) in deleted[after[1]])

        return set(filter(is_involved, cached))

    def _digest(self, path: str) -> str:
        with self.tree.open(path, unlock=True) as file:
            return digest_of(read_chunks(file))


def _file(signature: Signature) -> tuple[int, int, int]:
    return signature[1], signature[2], signature[4]


def cache_notices(caches: Iterable[str], words: str) -> list[str]:
    """Names those that somebody may miss: a cache that the script's `words` speak of, and that of no known tool."""

    def is_notable(path: str) -> bool:
        name = path.rpartition("/")[2]
        is_known = name in _FOLDERS or _FILES.fullmatch(name)
        return not is_known or re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", words) is not None

    if not (notable := sorted(filter(is_notable, caches))):
        return []
    return [
        f"Tools' caches are not part of the changes: {some_paths(notable)}. "
        "To keep one, track it with git, or add its name to .gitignore after a `!`."
    ]
