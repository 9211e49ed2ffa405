"""Reading a workspace as it is now, with no lock. A link is shown as one, and never followed."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import decode, format_size, printable
from helse_desktop.files.change_set import EntryKind
from helse_desktop.files.scanning import MAX_DEPTH
from helse_desktop.files.tree import Tree, is_real_folder
from helse_desktop.files.workspaces.names import checked_path
from helse_desktop.files.workspaces.workspace import Workspace
from helse_desktop.store.blobs import read_chunks

MAX_READ_BYTES = 64 << 20
MAX_SEARCHED_BYTES = 8 << 20
MAX_MATCHES = 500
_EXCERPT_LENGTH = 200


@dataclass(frozen=True)
class FileInfo:
    path: str
    kind: EntryKind
    size_bytes: int
    modified_at: str  # ISO 8601, UTC

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_folder(self) -> bool:
        return self.kind is EntryKind.FOLDER

    @property
    def size(self) -> str:
        return format_size(self.size_bytes) if self.kind is EntryKind.FILE else self.kind.value

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Match:
    path: str
    line: int  # 0 when it is the name that matches
    untrusted_text: str = ""


def list_files(workspace: Workspace, path: str = "", *, recursive: bool = False) -> list[FileInfo]:
    """What is in a folder, with folders first. For a file, that file."""
    with workspace.errors("read"):
        if (path := checked_path(path)) and not (info := _existing(workspace, path)).is_folder:
            return [info]
        tree = workspace.folder.tree
        return list(_walk(tree, path)) if recursive else children_of(tree, path)


def read_file(workspace: Workspace, path: str, max_bytes: int = MAX_READ_BYTES) -> bytes:
    with workspace.errors("read"):
        info = _existing(workspace, path := checked_path(path))
        if info.kind is not EntryKind.FILE:
            raise InputError(f"{printable(path)} is a {info.kind}, not a file.")
        if info.size_bytes > max_bytes:
            problem = f"{printable(path)} is too large to open: the limit is {format_size(max_bytes)}."
            raise InputError(problem, "Download it instead.")
        with workspace.folder.tree.open(path) as file:
            return file.read(max_bytes)


def search(workspace: Workspace, text: str, cancel: threading.Event) -> list[Match]:
    """Names and lines that hold `text`, in any letter case. One more than MAX_MATCHES means that there are others."""
    tree, pattern = workspace.folder.tree, re.compile(re.escape(text.strip()), re.IGNORECASE)
    matches: list[Match] = []
    with workspace.errors("searched"):
        for info in _walk(tree, "") if text.strip() else ():
            if cancel.is_set() or len(matches) > MAX_MATCHES:
                break
            if pattern.search(info.name) and not info.is_folder:
                matches.append(Match(info.path, 0))
            if info.kind is EntryKind.FILE and info.size_bytes <= MAX_SEARCHED_BYTES:
                with contextlib.suppress(OSError, InputError), tree.open(info.path) as file:
                    matches += _lines(info.path, decode(file.read(MAX_SEARCHED_BYTES), "").text, pattern)
    return matches[: MAX_MATCHES + 1]


def download(workspace: Workspace, path: str, target: Path, *, replace: bool = False) -> list[str]:
    """Copy a file or a folder to `target`. Returns the links and special files, which are left behind."""
    with workspace.errors("downloaded"):
        path, tree = checked_path(path), workspace.folder.tree
        is_folder = not path or _existing(workspace, path).is_folder
        found = list(_walk(tree, path)) if is_folder else [_existing(workspace, path)]
        if not is_folder and found[0].kind is not EntryKind.FILE:
            raise InputError(f"{printable(path)} is a {found[0].kind}, not a file.")
        places = {info: target / info.path[len(path) :].lstrip("/") for info in found}
        taken = [place for info, place in places.items() if info.kind is EntryKind.FILE and os.path.lexists(place)]
        if taken and not replace:
            problem = f"{printable(str(taken[0]))} is there already, so nothing was downloaded."
            raise ConflictError(problem, "Choose another place, or add --force.", paths=map(str, taken))
        (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
        for info, place in places.items():
            if info.is_folder:
                place.mkdir(exist_ok=True)
            elif info.kind is EntryKind.FILE:
                _copy_out(tree, info.path, place)
        return [info.path for info in found if info.kind in (EntryKind.LINK, EntryKind.SPECIAL)]


def _copy_out(tree: Tree, path: str, place: Path) -> None:
    outside, draft = Tree(place.parent.resolve()), f".helse-{os.urandom(8).hex()}"
    try:
        with tree.open(path) as file:
            outside.create(draft, read_chunks(file), os.fstat(file.fileno()).st_mode & 0o755 | 0o600)
        outside.replace(draft, place.name)
    finally:
        (outside.root / draft).unlink(missing_ok=True)


def _lines(path: str, text: str, pattern: re.Pattern[str]) -> list[Match]:
    matches: list[Match] = []
    line, position = 1, 0
    while len(matches) <= MAX_MATCHES and (found := pattern.search(text, position)):
        line += text.count("\n", position, found.start())
        start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - _EXCERPT_LENGTH // 4)
        position = end if (end := text.find("\n", found.end())) >= 0 else len(text)
        matches.append(Match(path, line, text[start : min(position, start + _EXCERPT_LENGTH)].strip()))
    return matches


def _existing(workspace: Workspace, path: str) -> FileInfo:
    if not path:
        raise InputError("That is the whole workspace, not a file.", "Name a file in it.")
    if (status := workspace.folder.tree.status(path)) is None:
        raise InputError(f"The workspace {workspace.name} has no {printable(path)}.", "Check its name.")
    return _info(path, status)


def children_of(tree: Tree, folder: str) -> list[FileInfo]:
    paths = [f"{folder}/{name}" if folder else name for name in tree.names(folder)]
    found = [_info(path, status) for path in paths if (status := tree.status(path))]
    return sorted(found, key=lambda info: (not info.is_folder, info.name.casefold(), info.name))


def _walk(tree: Tree, top: str) -> Iterator[FileInfo]:
    for info in children_of(tree, top):
        yield info
        if info.is_folder and info.path.count("/") < MAX_DEPTH:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                yield from _walk(tree, info.path)


def _info(path: str, status: os.stat_result) -> FileInfo:
    kinds = {stat.S_IFREG: EntryKind.FILE, stat.S_IFLNK: EntryKind.LINK}
    kind = EntryKind.FOLDER if is_real_folder(status) else kinds.get(stat.S_IFMT(status.st_mode), EntryKind.SPECIAL)
    modified = datetime.fromtimestamp(min(max(status.st_mtime, 0), 1 << 33), UTC)  # The box chooses it.
    size_bytes = 0 if kind is EntryKind.FOLDER else status.st_size
    return FileInfo(path, kind, size_bytes, modified.isoformat(timespec="seconds").replace("+00:00", "Z"))
