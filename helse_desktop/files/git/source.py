"""All that a run may have of one real repository, kept in the cache and out of any box's reach."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from helse_desktop.base.disk import write_atomically
from helse_desktop.files.git.index import SKIP_WORKTREE, SUBMODULE, IndexEntry, read_index, read_tree
from helse_desktop.files.git.locating import Location, read_small
from helse_desktop.files.git.program import GitError, GitProgram, lines
from helse_desktop.files.git.settings import Settings
from helse_desktop.files.git.view import Refs, View, state_files
from helse_desktop.files.tree import remove_tree
from helse_desktop.model.policy import Git

PACKS = "objects/pack"
_FORMAT = 2
_OBJECT_ID = re.compile(r"\b[0-9a-f]{40,64}\b")


@dataclass
class Source:
    """It holds only plain values, so that `marshal` can store it."""

    rules: str = ""  # a digest of what decides which commits are seen, and which paths are left out
    seen: str = ""  # a digest of the real repository's stat data, and of what was asked for
    state: str = ""  # a digest of its refs and its index, which stays the same when git only refreshes the index
    has_history: bool = False
    is_tracked: bool = False  # it has, or has staged, a file of the project
    left_out: list[str] = field(default_factory=list)  # some of the paths for which its history is withheld
    damage: str = ""  # why its history cannot be read
    real_head: str = ""
    head: str = ""
    short_id_length: int = 0  # Git goes by the number of objects, and the real repository may have more.
    tips: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # HEAD and the refs, by their paths in a `.git`
    packs: list[str] = field(default_factory=list)
    index: bytes = b""  # its entries, which are unpacked only when the box's index must be written
    index_ns: int = 0
    submodules: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)  # left-out paths that only the real repository tracks
    layers: list[tuple[Any, ...]] = field(default_factory=list)
    baseline: tuple[str, str, list[str]] = ("", "", [])  # the real commit, its stand-in, and the pack

    def entries(self) -> list[IndexEntry]:
        return list(map(IndexEntry._make, marshal.loads(self.index)))


@dataclass(frozen=True)
class SourceCache:
    git: GitProgram
    folder: Path
    location: Location
    settings: Settings
    mode: Git
    is_left_out: Callable[[str], bool]
    exclusions: str  # changes whenever `is_left_out` does

    def current(self) -> Source:
        """While the real repository stands still, this runs no git."""
        place = self.location
        shared = state_files(place.common)
        own = state_files(place.own) if place.own != place.common else shared
        rules = digest(_FORMAT, place, self.exclusions, shared.get("shallow"), self.settings.is_partial)
        seen = digest(rules, self.mode, sorted(shared.items()), sorted(own.items()))
        earlier = self._load(rules)
        if earlier.seen == seen and not earlier.damage:  # The cause may have passed, as a full disk does.
            return earlier
        (self.folder / PACKS).mkdir(parents=True, exist_ok=True)
        has_tables = self.settings.get("extensions.refstorage") == "reftable"
        objects = [place.common / "objects"]
        view = View(self.git, self.folder / "view", self.settings.object_format, objects, reftable=has_tables)
        try:
            view.take(place.common, shared)
            if own is not shared:
                view.take(place.own, own, as_worktree=True)
            source = Source(rules, seen, layers=earlier.layers, baseline=earlier.baseline)
            source.index_ns = own["index"][2] if "index" in own else 0
            self._build(view, source)
        finally:
            remove_tree(view.folder)
        write_atomically(self.folder / "source", marshal.dumps(vars(source)))
        for name in set(os.listdir(self.folder / PACKS)) - _packs_kept(source):
            remove_tree(self.folder / PACKS / name)
        return source

    def _load(self, rules: str) -> Source:
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            source = Source(**marshal.loads((self.folder / "source").read_bytes()))
            if source.rules == rules and _packs_kept(source) <= set(os.listdir(self.folder / PACKS)):
                return source
        return Source()

    def _build(self, view: View, source: Source) -> None:
        from helse_desktop.files.git.baseline import contents_of

        refs, prefix = view.refs(), self.location.prefix
        committed = read_tree(view, refs.head, prefix) if refs.head else []
        staged = read_index(view, prefix)
        source.real_head, source.is_tracked = refs.head, bool(committed or staged)
        left_out = set(filter(self.is_left_out, {entry.path for entry in (*committed, *staged)}))
        entries = [entry for entry in staged if entry.path not in left_out]
        if self.mode is not Git.BASELINE:
            try:
                self._add_history(view, refs, source)
            except GitError as error:
                source.damage = str(error)
        if source.has_history:  # What is staged of a left-out file is no part of the history that was granted.
            entries += [entry._replace(flags=SKIP_WORKTREE) for entry in committed if entry.path in left_out]
            entries.sort(key=lambda entry: (os.fsencode(entry.path), entry.stage))
        else:
            committed = [entry for entry in committed if entry.path not in left_out]
            self._add_baseline(view, refs, committed, source)
        if only_staged := contents_of(entries) - contents_of(committed):
            source.packs += view.pack(self.folder / PACKS, sorted(only_staged))
        source.files["HEAD"] = lines([f"ref: {refs.branch}" if refs.branch else source.head])
        source.index = marshal.dumps([tuple(entry) for entry in entries])
        source.submodules = sorted({entry.path for entry in entries if entry.mode == SUBMODULE})
        source.untracked = sorted(left_out)
        source.state = digest(source.files, [entry[:4] for entry in entries])

    def _add_history(self, view: View, refs: Refs, source: Source) -> None:
        from helse_desktop.files.git.history import Layer, checked_layers, packed_layers

        merging = _OBJECT_ID.findall(read_small(view.own, "MERGE_HEAD").decode("latin-1"))
        tips = {*refs.ids.values(), *merging, refs.head} - {""}
        layers = checked_layers(view, [Layer(*layer) for layer in source.layers], tips, self.is_left_out)
        source.layers = [tuple(layer) for layer in layers]
        if self.mode is Git.AUTO and (found := sorted({path for layer in layers for path in layer.left_out})):
            source.left_out = found
            return
        layers = packed_layers(view, layers, self.folder / PACKS, self._pack_options)
        source.layers = [tuple(layer) for layer in layers]
        source.has_history, source.head, source.tips = True, refs.head, sorted(tips)
        source.short_id_length = len(view.words("rev-parse", "--short", "0" * len(refs.head))[0]) if refs.head else 0
        source.packs = [name for layer in layers for name in layer.packs or ()]
        plain = sorted(refs.ids.keys() - refs.symbolic.keys(), key=os.fsencode)
        source.files["packed-refs"] = lines(f"{refs.ids[name]} {name}" for name in plain)
        source.files |= {name: lines([f"ref: {target}"]) for name, target in refs.symbolic.items()}
        for folder, name in ((view.folder, "shallow"), (view.own, "MERGE_HEAD"), (view.own, "MERGE_MSG")):
            if data := read_small(folder, name):
                source.files[name] = data

    def _add_baseline(self, view: View, refs: Refs, committed: list[IndexEntry], source: Source) -> None:
        from helse_desktop.files.git.baseline import make_baseline

        if not refs.head:
            return
        if source.baseline[0] != refs.head:
            made = make_baseline(view, refs.head, committed, self.folder / PACKS, self._pack_options)
            source.baseline = refs.head, *made
        _, source.head, packs = source.baseline
        source.tips, source.packs = [source.head], list(packs)
        source.files["packed-refs"] = lines([f"{source.head} {refs.branch}"] if refs.branch else [])

    @property
    def _pack_options(self) -> tuple[str, ...]:
        return ("--missing=allow-any",) if self.settings.is_partial else ()


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _packs_kept(source: Source) -> set[str]:
    return {*source.packs, *source.baseline[2], *(name for *_, packs in source.layers for name in packs or ())}
