"""A repository of our own making, through which git reads another's refs and objects but none of its configuration."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.files.git.program import GitError, GitProgram, lines
from helse_desktop.files.git.settings import config_text, format_settings, quoted
from helse_desktop.files.scanning import Signature, scan
from helse_desktop.files.tree import Tree, remove_tree

# The stash, and refs that tools keep for themselves, can hold files that were never committed.
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes")
_STATE_FOLDERS = ("refs", "reftable")
_STATE_FILES = ("HEAD", "MERGE_HEAD", "MERGE_MSG", "index", "packed-refs", "shallow")
_REF_FIELDS = "%(refname) %(objectname) %(symref)"


@dataclass(frozen=True)
class Refs:
    branch: str  # the full name of the one that is checked out, or "" for none
    head: str  # "" before the first commit
    ids: Mapping[str, str]
    symbolic: Mapping[str, str]


def state_files(git_folder: Path) -> dict[str, Signature]:
    """The regular files that say where a repository stands."""

    def enter(path: str, _name: str) -> bool:
        return path in _STATE_FOLDERS or f"{path}/".startswith(tuple(f"{folder}/" for folder in _REFS))

    def admit(path: str, name: str) -> bool:
        if "/" in path:
            return enter(path.rpartition("/")[0], "") and path != "refs/stash" and not name.endswith(".lock")
        return name in _STATE_FILES or name.startswith("sharedindex.")

    found = scan(git_folder, enter=enter, admit=admit, check=lambda _: None).found
    return {path: signature for path, signature in found.items() if stat.S_ISREG(signature[0])}


class View:
    def __init__(
        self, git: GitProgram, folder: Path, object_format: str, borrowed: Sequence[Path], *, reftable: bool = False
    ) -> None:
        """`borrowed` are folders of objects, which it only reads."""
        self.folder = self.own = folder
        self.object_format = object_format
        self.env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted(str(path)) for path in borrowed)}
        self._git = git
        remove_tree(folder)
        for name in ("objects/pack", "refs", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "config").write_bytes(config_text(format_settings(object_format, reftable=reftable)))

    def take(self, source: Path, paths: Iterable[str], *, as_worktree: bool = False) -> None:
        if as_worktree:
            self.own = self.folder / "worktrees" / "linked"
            self.own.mkdir(parents=True)
            (self.own / "commondir").write_bytes(b"../..\n")
        for path in paths:
            (self.own / path).parent.mkdir(parents=True, exist_ok=True)
            with Tree(source).open(path) as original, (self.own / path).open("wb") as copy:
                shutil.copyfileobj(original, copy)

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        variables = {**self.env, "GIT_WORK_TREE": str(self.folder / "empty"), **(env or {})}
        return self._git.run(self.own, *arguments, stdin=stdin, env=variables)

    def words(self, *arguments: str, stdin: Iterable[str] = ()) -> list[str]:
        return os.fsdecode(self.run(*arguments, stdin=lines(stdin))).split()

    def refs(self) -> Refs:
        """Those that lead to commits. A tag can also name a bare file, which has no path to be judged by."""
        listing = os.fsdecode(self.run("for-each-ref", f"--format={_REF_FIELDS}", *_REFS))
        rows = [line.split(" ") for line in listing.split("\n") if line]
        *commits, head = self.commits_of([*(row[1] for row in rows), "HEAD"])
        ids = {name: object_id for (name, object_id, _), commit in zip(rows, commits, strict=True) if commit}
        symbolic = {name: target for name, _, target in rows if target in ids}
        branch = os.fsdecode(self.run("branch", "--show-current")).removesuffix("\n")
        if not head and (not branch or any(row[0] == f"refs/heads/{branch}" for row in rows)):
            raise GitError("its HEAD names a commit that it does not have")
        return Refs(branch and f"refs/heads/{branch}", head, ids, symbolic)

    def commits_of(self, names: Sequence[str]) -> list[str]:
        """The commit that each leads to, or ""."""
        asked = lines(f"{name}^{{commit}}" for name in names)
        answers = self.run("cat-file", "--batch-check=%(objectname)", stdin=asked).decode().splitlines()
        return ["" if " " in answer else answer for answer in answers]

    def pack(self, target: Path, wanted: Iterable[str], *options: str) -> list[str]:
        """Write a pack into the folder `target`, and return the names of its files. An empty one is not written."""
        made, arguments = self.folder / "made", ("-q", "--non-empty", "--delta-base-offset", *options)
        made.mkdir(exist_ok=True)
        packs = self.words("pack-objects", *arguments, str(made / "pack"), stdin=wanted)
        names = [f"pack-{pack}.{ending}" for pack in packs for ending in ("pack", "idx")]
        for name in names:
            remove_tree(target / name)
            (made / name).replace(target / name)
        return names
