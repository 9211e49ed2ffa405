"""The files of a copy or a workspace, as an agent's tools may read them."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from dataclasses import dataclass

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.confined_paths import below, confined
from helse_desktop.files.exclusions import is_private_name
from helse_desktop.files.git.places import GIT
from helse_desktop.files.tree import Tree, is_real_folder
from helse_desktop.files.workspaces.browsing import MAX_READ_BYTES, FileInfo

MAX_WRITTEN_BYTES = 8 << 20


@dataclass(frozen=True)
class AgentFiles:
    """Every method blocks."""

    tree: Tree
    noun: str  # "project" or "workspace"
    tops: tuple[str, ...]  # the absolute paths that an agent may know the folder by
    dependencies: tuple[str, ...]  # folders that only a run sees into
    redactor: Redactor

    def path(self, untrusted_path: str) -> str:
        return confined(self.tree, untrusted_path, self.tops, self.noun, self.dependencies)

    def missing(self, path: str) -> InputError:
        hidden = self.noun == "project" and any(map(is_private_name, path.split("/")))
        fix = "Keys and .env files are left out of the copy." if hidden else "list_files shows what there is."
        return InputError(f"The {self.noun} has no {printable(path)}.", fix)

    def read(self, path: str, max_bytes: int = MAX_READ_BYTES) -> bytes:
        if path and (status := self.tree.status(path)) is None:
            raise self.missing(path)
        if not path or not status or not stat.S_ISREG(status.st_mode):
            raise InputError(f"{printable(path) or '.'} is not a file.", "Use list_files for a folder.")
        if status.st_size > max_bytes:
            problem = f"{printable(path)} is {format_size(status.st_size)}, and the limit is {format_size(max_bytes)}."
            raise InputError(problem, "Use run_command, with head or sed.")
        with self.tree.open(path) as file:
            return file.read(max_bytes)

    def require_room(self, path: str, data: bytes) -> None:
        if len(data) > MAX_WRITTEN_BYTES:
            raise InputError(f"A file tool writes at most {format_size(MAX_WRITTEN_BYTES)}.", "Have a program do it.")
        if not path or ((status := self.tree.status(path)) and is_real_folder(status)):
            raise InputError(f"{printable(path) or '.'} is a folder.", "Name a file.")
        for folder in parents_of(path):
            if (status := self.tree.status(folder)) and not is_real_folder(status):
                raise InputError(f"{printable(folder)} is a file, so it cannot hold {printable(path)}.")

    def listed(self, top: str) -> Iterator[FileInfo]:
        """All that is below a folder, the nearest first."""
        found = below(self.tree, top, self.dependencies)
        if self.noun != "project" or GIT in top.split("/"):
            return found
        return (info for info in found if GIT not in info.path.split("/"))

    def size_of_file(self, path: str) -> int | None:
        """None for a folder. Raises InputError if nothing is there."""
        if path and (status := self.tree.status(path)) is None:
            raise self.missing(path)
        return status.st_size if path and status and not is_real_folder(status) else None
