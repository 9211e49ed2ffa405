"""What git ignores and what it tracks in a project, read from `.gitignore`, `.git/info/exclude` and the index."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import has_too_many_wildcards
from helse_desktop.files.git_index import paths_in_index
from helse_desktop.files.tree import Tree

GITIGNORE = ".gitignore"
_MAX_RULES_BYTES = 1 << 20
_MAX_INDEX_BYTES = 256 << 20


class _Rule(NamedTuple):
    regex: re.Pattern[str]
    ignores: bool  # False for a line that starts with `!`
    folders_only: bool
    by_name: bool  # It has no `/`, so it is about the last part of a path.


@dataclass
class _Repository:
    git_folder: Path

    @cached_property
    def excluded(self) -> list[_Rule]:
        common = self.git_folder / _text(self.git_folder / "commondir").strip()  # A worktree shares its rules.
        return _rules(_text(common / "info" / "exclude"))

    @cached_property
    def tracked(self) -> set[bytes] | None:
        """Files, and the folders that hold them. None if the index cannot be read."""
        files: set[bytes] = set()
        try:
            for index in (self.git_folder / "index", *self.git_folder.glob("sharedindex.*")):
                if index.exists():
                    files |= paths_in_index(_read(index, _MAX_INDEX_BYTES))
        except (OSError, ValueError):
            return None
        folders = files
        while folders := {path.rpartition(b"/")[0] for path in folders} - files:
            files |= folders
        return files


class _Folder(NamedTuple):
    """What holds for the names in one folder. Paths here start at the root of the disk."""

    repository: _Repository | None
    top: str  # the repository's folder, with a `/` at the end
    rules: tuple[tuple[str, list[_Rule]], ...]  # each file's, with its folder, the nearest first
    is_ignored: bool


class GitIgnore:
    """The rules are the person's, from before the run. Or a run could push its own edits out of sight."""

    def __init__(self, project: Path, before: Tree, existing: Container[str], self_ignoring: Container[str]) -> None:
        """`before` has the `existing` paths as the run found them. The `self_ignoring` folders are new."""
        self._project, self._before, self._existing, self._self_ignoring = project, before, existing, self_ignoring
        self._prefix = project.as_posix().rstrip("/") + "/"
        self._folders: dict[str, _Folder] = {}

    def ignores(self, name: str) -> bool:
        """A folder's name ends in `/`."""
        path = name.removesuffix("/")
        return self._verdict(self._prefix + path, is_folder=path != name) and not self.tracks(path)

    def is_wanted(self, path: str, *, is_folder: bool) -> bool:
        """Whether git tracks it or something in it, or a `!` rule spells out its name."""
        full, name = self._prefix + path, path.rpartition("/")[2]
        rule = _last_match(self._around(full), full, is_folder=is_folder)
        return bool(rule and not rule.ignores and re.escape(name) in rule.regex.pattern) or self.tracks(path)

    def tracks(self, path: str) -> bool:
        folder = self._around(full := self._prefix + path)
        if folder.repository is None:
            return False
        if (tracked := folder.repository.tracked) is None:
            return path in self._existing
        return os.fsencode(full.removeprefix(folder.top)) in tracked

    def _verdict(self, full: str, *, is_folder: bool) -> bool:
        folder = self._around(full)
        return folder.is_ignored or bool((rule := _last_match(folder, full, is_folder=is_folder)) and rule.ignores)

    def _around(self, full: str) -> _Folder:
        location = full.removesuffix("/").rpartition("/")[0] + "/"
        if location not in self._folders:
            self._folders[location] = self._look_at(location)
        return self._folders[location]

    def _look_at(self, location: str) -> _Folder:
        inside = location.removeprefix(self._prefix).removesuffix("/") if location.startswith(self._prefix) else None
        is_there = not inside or inside in self._existing
        outer = self._around(location) if location.count("/") > 1 else _Folder(None, "", (), False)
        if is_there and (repository := _repository_at(Path(location))):
            outer = _Folder(repository, location, ((location, repository.excluded),), False)
        elif outer.rules or outer.is_ignored:
            outer = outer._replace(is_ignored=self._verdict(location[:-1], is_folder=True))
        if inside is None:
            text = _text(Path(location, GITIGNORE)) if outer.repository else ""
            return outer._replace(rules=((location, _rules(text)), *outer.rules))
        if not inside and outer.is_ignored:  # The repository around the project has no part in it.
            outer = _Folder(None, "", (), False)
        text = read_rules(self._before, f"{inside}/{GITIGNORE}".lstrip("/")) if is_there else ""
        rules = ((location, _rules(text)), *outer.rules) if text else outer.rules
        return outer._replace(rules=rules, is_ignored=outer.is_ignored or inside in self._self_ignoring)


def self_ignoring_folders(after: Tree, new_paths: set[str]) -> set[str]:
    """Those that a run made with a `.gitignore` of just `*`, as coverage does for its report."""
    return {
        folder
        for path in new_paths
        if path.endswith("/" + GITIGNORE) and (folder := [*parents_of(path)][-1]) in new_paths
        if [line for line in read_rules(after, path).splitlines() if line and not line.startswith("#")] == ["*"]
    }


def read_rules(tree: Tree, path: str) -> str:
    with contextlib.suppress(OSError), tree.open(path) as file:  # Git follows no link to one, either.
        return os.fsdecode(file.read(_MAX_RULES_BYTES))
    return ""


def _last_match(folder: _Folder, full: str, *, is_folder: bool) -> _Rule | None:
    name = _as_bytes(full.rpartition("/")[2])
    for location, rules in folder.rules:
        path = _as_bytes(full[len(location) :])
        for rule in rules:
            match = rule.regex.search(name if rule.by_name else path)
            # A group marks a match on a folder above the path, and that folder has had its own turn.
            if match and not match.lastgroup and (is_folder or not rule.folders_only):
                return rule
    return None


def _rules(text: str) -> list[_Rule]:
    """The last line first. As in git, a line that makes no sense matches nothing."""
    lines = [line.removesuffix("\r") for line in text.removeprefix("\ufeff").split("\n") if not line.startswith("#")]
    return [rule for line in reversed(lines) if line.strip() and (rule := _rule(line))]


def _rule(line: str) -> _Rule | None:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    folders_only = line.rstrip(" ").endswith("/")
    line = line.rstrip(" ")[:-1] if folders_only else line
    with contextlib.suppress(ValueError, re.error):
        if not has_too_many_wildcards(line) and (pattern := GitIgnoreSpecPattern(_as_bytes(line))).regex is not None:
            return _Rule(pattern.regex, bool(pattern.include), folders_only, "/" not in line)
    return None


def _as_bytes(text: str) -> str:
    """One character for each byte, which is what `?` stands for in git."""
    return text if text.isascii() else os.fsencode(text).decode("latin-1")


def _repository_at(folder: Path) -> _Repository | None:
    if os.path.isdir(git := folder / ".git"):
        return _Repository(git)
    pointer = _text(git)  # in a worktree or a submodule
    return _Repository(folder / pointer[7:].strip()) if pointer.startswith("gitdir:") else None


def _text(path: Path) -> str:
    with contextlib.suppress(OSError, ValueError):
        return os.fsdecode(_read(path, _MAX_RULES_BYTES))
    return ""


def _read(path: Path, max_bytes: int) -> bytes:
    if not path.is_file() or path.stat().st_size > max_bytes:
        raise ValueError("not a file of a usable size")
    return path.read_bytes()
