"""The paths that an agent gives, confined to its folder. A link is followed only as far as it stays inside."""

from __future__ import annotations

import re
import stat
from collections import deque
from collections.abc import Container, Iterator, Sequence

from helse_desktop.base.errors import InputError
from helse_desktop.base.globs import matches
from helse_desktop.base.text import printable
from helse_desktop.files.scanning import MAX_DEPTH, MAX_PATH_BYTES
from helse_desktop.files.tree import Tree
from helse_desktop.files.workspaces.browsing import FileInfo, children_of
from helse_desktop.files.workspaces.names import is_storable

_MAX_LINKS = 40
_MAX_GLOBS = 64
_MAX_WILDCARDS = 12
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def confined(tree: Tree, untrusted_path: str, tops: Sequence[str], noun: str, dependencies: Container[str] = ()) -> str:
    """The path from the top of `tree`, which is "". `tops` are the absolute paths that an agent may know it by."""
    shown = printable(untrusted_path[:200])
    fix = "Give a path from its top, such as data/sales.csv."
    unusable = InputError(f"{shown} cannot be a file's path.", "Use a shorter, plainer one.")
    if len(untrusted_path) > MAX_PATH_BYTES:
        raise unusable
    done: list[str] = []
    waiting, links = deque[str](), 0

    def outside() -> InputError:
        return InputError(f"{shown} leads outside the {noun}{', through a link' if links else ''}.", fix)

    def go(path: str) -> None:
        if top := next((top for top in tops if f"{path}/".startswith(f"{top}/")), None):
            path = path[len(top) :]
            done.clear()
        elif path.startswith("/") or path.split("/")[0] in ("~", "$HOME"):
            raise outside()
        waiting.extendleft(reversed([part for part in path.split("/") if part not in ("", ".")]))

    go(untrusted_path)
    while waiting:
        if (part := waiting.popleft()) == "..":
            if not done:
                raise outside()
            done.pop()
            continue
        if len(done) >= MAX_DEPTH or not is_storable(path := "/".join([*done, part])):
            raise unusable
        if path in dependencies:
            problem = f"{printable(path)} is a dependency folder, which only a run sees."
            raise InputError(problem, "Use run_command to look into it.")
        if (status := tree.status(path)) and stat.S_ISLNK(status.st_mode):
            if (links := links + 1) > _MAX_LINKS:
                raise InputError(f"{shown} leads through a loop of links.", fix)
            go(tree.link_target(path))
        else:
            done.append(part)
    return "/".join(done)


def below(tree: Tree, top: str, closed: Container[str] = ()) -> Iterator[FileInfo]:
    """All that a folder holds, the nearest first, so that a listing which is cut still shows its outline."""
    folders = deque([top])
    while folders:
        try:
            found = children_of(tree, folders.popleft())
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        yield from found
        inner = (info.path for info in found if info.is_folder and info.path not in closed)
        folders += [path for path in inner if path.count("/") < MAX_DEPTH]


class Glob:
    """Without a `/`, it matches names at any depth. `**` is any number of folders, and `{a,b}` either."""

    def __init__(self, untrusted_pattern: str) -> None:
        patterns = [untrusted_pattern.strip().removeprefix("./")]
        while len(patterns) <= _MAX_GLOBS and (found := _BRACES.search(patterns[0])):
            first, *patterns = patterns
            patterns += [first[: found.start()] + choice + first[found.end() :] for choice in found[1].split(",")]
        if len(patterns) > _MAX_GLOBS or untrusted_pattern.count("*") > _MAX_WILDCARDS:
            raise InputError("That glob has too many wildcards or choices.", "Give one such as src/**/*.py.")
        if untrusted_pattern.startswith(("/", "~")) or ".." in untrusted_pattern.split("/"):
            raise InputError("A glob is relative to the folder that is searched.", "Give one such as src/**/*.py.")
        self._patterns = [pattern.split("/") for pattern in patterns]

    def matches(self, path: str) -> bool:
        parts = path.split("/")
        return any(matches(pattern, parts if len(pattern) > 1 else parts[-1:]) for pattern in self._patterns)
