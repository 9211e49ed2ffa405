"""Finding a folder's real repository, without running git."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.files.git.places import GIT
from helse_desktop.files.git.program import GitError
from helse_desktop.files.tree import Tree

_MAX_SMALL_BYTES = 1 << 20


@dataclass(frozen=True)
class Location:
    top: Path  # the folder that has the `.git`
    own: Path  # HEAD and the index
    common: Path  # objects, refs and configuration, which worktrees share
    prefix: str  # the way from `top` to the project, ending in "/", when the project is only a part of it
    is_claimed: bool  # the repository is inside `top`, or itself says that it belongs to it


def locate(top: Path, folder: Path) -> Location:
    """A `.git` can point anywhere, so a downloaded folder could otherwise help itself to another project's history."""
    own = top / GIT
    if own.is_file():
        text = read_small(top, GIT)
        if not text.startswith(b"gitdir: "):
            raise GitError("its .git is a file that names no repository")
        own = _named(top, text.removeprefix(b"gitdir: "))
    own = Path(os.path.realpath(own))
    common = _named(own, shared) if (shared := read_small(own, "commondir")) else own
    if not read_small(own, "HEAD") or not (common / "objects").is_dir():
        raise GitError("its .git has no HEAD or no objects")
    if common != own:
        is_listed = own.parent == common / "worktrees" and _named(own, read_small(own, "gitdir")) == top / GIT
        is_claimed = is_listed and own != top / GIT
    else:
        worktrees = re.findall(rb"(?m)^\s*worktree = (.+)$", read_small(own, "config"))
        is_claimed = own == top / GIT or any(_named(own, path) == top for path in worktrees)
    return Location(top, own, common, "" if top == folder else f"{folder.relative_to(top).as_posix()}/", is_claimed)


def read_small(folder: Path, path: str) -> bytes:
    """A regular file that is reached through no link, or else nothing."""
    with contextlib.suppress(OSError), Tree(folder).open(path) as file:
        return file.read(_MAX_SMALL_BYTES)
    return b""


def _named(folder: Path, text: bytes) -> Path:
    return Path(os.path.realpath(folder / os.fsdecode(text.rstrip(b"\r\n").replace(b"\0", b""))))
