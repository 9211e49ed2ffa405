"""The files that an answer's changes are placed on: a folder's, under those of the step that it follows."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from helse_desktop.auditing.project_view import Changed
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import BYTECODE_FOLDER, Exclusions, is_dependency_folder
from helse_desktop.files.tree import Tree, is_plain_path

MAX_FILE_BYTES = 4 * 1024 * 1024
_MOST_LISTED = 20_000
_MAX_NAME_BYTES, _MAX_DEPTH = 255, 40


class AnswerFiles:
    """It follows no link, and reads nothing that is left out of runs."""

    def __init__(
        self, folder: Path | None, changed: Mapping[str, Changed], exclusions: Exclusions, tops: Iterable[str]
    ) -> None:
        """`tops` are the names that a run has for the folder."""
        self._project, self._changed, self._exclusions, self._tops = folder, changed, exclusions, tuple(tops)

    def resolve(self, untrusted_path: str) -> str:
        path, shown = posixpath.normpath(untrusted_path.strip().replace("\\", "/")), printable(untrusted_path[:200])
        for top in self._tops:
            path = path.removeprefix(f"{top}/")
        if re.match(r"/|~|\.\.(/|$)|[A-Za-z]:|\$|%\w+%", path):
            raise InputError(f"{shown} leads outside the project.")
        parts = path.split("/")
        is_too_long = len(parts) > _MAX_DEPTH or any(
            len(part.encode(errors="replace")) > _MAX_NAME_BYTES for part in parts
        )
        if not is_plain_path(path) or not path.isprintable() or is_too_long:
            raise InputError(f"{shown} cannot be a file's path.")
        for folder in parents_of(path):
            if (kind := self._kind(folder)) not in (None, stat.S_IFDIR):
                raise InputError(
                    f"{shown} leads through {folder}, which is a {'link' if kind == stat.S_IFLNK else 'file'}."
                )
            if self._is_closed(folder):
                raise InputError(f"{shown} is in {folder}, which an answer may not change.")
        if parts[-1].lower() == ".git" or (self._exclusions.covers(path) and self._in_project(path) is not None):
            raise InputError(f"{shown} is left out of runs, so an answer cannot change it.")
        return path

    def read(self, path: str) -> bytes | None:
        if (kind := self._kind(path)) is None:
            return None
        if kind != stat.S_IFREG:
            raise InputError(f"{path} is a {'folder' if kind == stat.S_IFDIR else 'link or a special file'}.")
        try:
            if callable(read := self._changed.get(path)):
                data = read(MAX_FILE_BYTES + 1)
            else:
                with Tree(self._project or Path()).open(path) as file:
                    data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        if len(data) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is too large for an answer to change: the limit is {format_size(MAX_FILE_BYTES)}."
            )
        return data

    def paths(self) -> Sequence[str]:
        return self._paths

    @cached_property
    def _paths(self) -> list[str]:
        found, folders = [path for path, what in self._changed.items() if callable(what)], deque([""])
        while self._project and folders and len(found) + len(folders) < _MOST_LISTED:
            try:
                entries = sorted(
                    os.scandir(self._project / (folder := folders.popleft())), key=lambda entry: entry.name
                )
            except OSError:
                continue
            for entry in entries:
                path = posixpath.join(folder, entry.name)
                if entry.is_dir(follow_symlinks=False):
                    folders += [] if entry.name == BYTECODE_FOLDER or self._is_closed(path) else [path]
                elif path not in self._changed and self._exclusions.admits_file(path, entry.name):
                    found.append(path)
        return found

    def _is_closed(self, folder: str) -> bool:
        is_dependency = (
            is_dependency_folder(self._project, folder, posixpath.basename(folder)) if self._project else False
        )
        return is_dependency or self._exclusions.covers(folder, is_folder=True)

    def _kind(self, path: str) -> int | None:
        if path in self._changed and (what := self._changed[path]) is not None:
            return stat.S_IFREG if callable(what) else stat.S_IFLNK
        if any(what and other.startswith(f"{path}/") for other, what in self._changed.items()):
            return stat.S_IFDIR
        return None if path in self._changed else self._in_project(path)

    def _in_project(self, path: str) -> int | None:
        try:
            status = Tree(self._project).status(path) if self._project else None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error
        return stat.S_IFMT(status.st_mode) if status else None
