"""Changes that a person or an agent makes from outside the box. Each is a save, so a rollback takes it back."""

from __future__ import annotations

import contextlib
import os
import posixpath
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.base.disk import is_disk_full
from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.text import format_size, printable, some_paths
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import is_private_name
from helse_desktop.files.tree import is_real_folder
from helse_desktop.files.workspaces.folder import MAX_BYTES
from helse_desktop.files.workspaces.manifest import Delta
from helse_desktop.files.workspaces.names import checked_path
from helse_desktop.files.workspaces.workspace import BETWEEN_RUNS, IN_USE_FIX, InUseError, OpenWorkspace
from helse_desktop.store.blobs import digest_of, read_chunks

UPLOADS = "uploads"


@dataclass
class Upload:
    sources: dict[str, Path] = field(default_factory=dict)  # the files, by their paths in the workspace
    folders: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    size_bytes: int = 0

    def notices(self) -> list[str]:
        said = (
            (self.left_out, "These links, keys or private files were left out (name one by itself to upload it)"),
            (self.replaced, "Replaced (a rollback brings back the earlier version)"),
        )
        return [f"{words}: {some_paths(paths)}." for paths, words in said if paths]


def plan_upload(sources: Sequence[Path], into: str = UPLOADS) -> Upload:
    """What is named is taken as it is. Inside a folder, what a project's copy would leave out stays behind."""
    upload, into = Upload(), checked_path(into)
    for source in sources:
        name = Path(os.path.abspath(source)).name
        if not source.exists():
            raise InputError(f"There is no file {printable(str(source))}.", "Check its name.")
        if not name or not (source.is_file() or source.is_dir()):
            raise InputError(f"{printable(str(source))} is not a file or a folder that can be uploaded.")
        waiting = [(source, posixpath.join(into, name))]
        while waiting:
            source, path = waiting.pop()
            if not os.access(source, os.R_OK):
                raise InputError(f"You have no permission to read {printable(str(source))}.")
            if not source.is_dir():
                _add_file(upload, source, checked_path(f"./{path}"))
                continue
            upload.folders.append(checked_path(f"./{path}"))
            for inner in sorted(source.iterdir()):
                if inner.is_symlink() or is_private_name(inner.name) or not (inner.is_file() or inner.is_dir()):
                    upload.left_out.append(str(inner))
                else:
                    waiting.append((inner, f"{path}/{inner.name}"))
    return upload


def _add_file(upload: Upload, source: Path, path: str) -> None:
    if not (earlier := upload.sources.setdefault(path, source)).samefile(source):
        both = f"{printable(str(earlier))} and {printable(str(source))}"
        raise InputError(f"{both} would both be {printable(path)}.", "Rename one, or upload their folders.")
    upload.size_bytes += source.stat().st_size
    if upload.size_bytes > MAX_BYTES:
        raise _too_large()


def carry_out(opened: OpenWorkspace, upload: Upload) -> None:
    folder, manifest = opened.folder, opened.state.manifest
    if upload.size_bytes + sum(row[2] for path, row in manifest.items() if path not in upload.sources) > MAX_BYTES:
        raise _too_large()
    if 2 * upload.size_bytes > (free := shutil.disk_usage(folder.tree.root).free):  # the file, and its saved version
        problem = f"The disk is too full: this takes {format_size(2 * upload.size_bytes)}, and has {format_size(free)}."
        raise InputError(problem, "Free some space; `helse prune` helps.")
    upload.replaced = _require_room(opened, list(upload.sources), upload.folders)
    named = sorted(upload.sources or upload.folders)
    with _editing(opened, [*upload.sources, *upload.folders], upload.replaced, f"Uploaded {some_paths(named, 2)}"):
        for path in upload.folders:
            folder.make_folders(path)
        for path, source in upload.sources.items():
            with source.open("rb") as file:
                folder.write(path, read_chunks(file), 0o644 | os.fstat(file.fileno()).st_mode & 0o111)


def write_file(
    opened: OpenWorkspace, path: str, data: bytes, expected: bytes | None = None, *, is_new: bool = False
) -> None:
    """With `expected`, only if the file still holds those bytes."""
    if not (path := checked_path(path)):
        raise InputError("The file needs a name.")
    tree = opened.folder.tree
    replaced = _require_room(opened, [path], [])
    if replaced and is_new:
        raise InputError(f"There is already a file {printable(path)}.", "Choose another name.")
    if expected is not None and not ((entry := tree.entry(path)) and entry.content == digest_of([expected])):
        raise ConflictError(f"{printable(path)} has changed since it was opened, so it was not saved.", paths=[path])
    with _editing(opened, [path], replaced, f"{'Edited' if replaced else 'Added'} {some_paths([path])}"):
        _write(opened, path, data)


def write_files(opened: OpenWorkspace, files: Mapping[str, bytes | None], label: str, run_id: str) -> Delta:
    """As one save, which goes by `run_id`. None removes a file."""
    paths = [checked_path(f"./{path}") for path in files]
    with _editing(opened, paths, _require_room(opened, paths, []), label, run_id=run_id) as delta:
        for path, data in files.items():
            if data is None:
                opened.folder.remove(path)
            else:
                _write(opened, path, data)
    return delta


def _write(opened: OpenWorkspace, path: str, data: bytes) -> None:
    status = opened.folder.tree.status(path)
    opened.folder.write(path, [data], status.st_mode & 0o777 if status and stat.S_ISREG(status.st_mode) else 0o644)


def remove_path(opened: OpenWorkspace, path: str) -> None:
    if not (path := checked_path(path)) or opened.folder.tree.status(path) is None:
        raise InputError(f"The workspace {opened.workspace.name} has no {printable(path) or 'file without a name'}.")
    with _editing(opened, [path], [path], f"Deleted {some_paths([path])}", frees_space=True):
        opened.folder.remove(path)


def _require_room(opened: OpenWorkspace, files: Sequence[str], folders: Sequence[str]) -> list[str]:
    """Returns the files that are there already."""
    tree = opened.folder.tree
    for path in {*folders, *(parent for inner in (*files, *folders) for parent in parents_of(inner))}:
        if (status := tree.status(path)) and not is_real_folder(status):
            raise InputError(f"{printable(path)} is a file or a link in the workspace, not a folder.", "Delete it.")
    statuses = {path: status for path in files if (status := tree.status(path))}
    for path, status in statuses.items():
        if is_real_folder(status):
            raise InputError(f"{printable(path)} is a folder in the workspace.", "Use another name.")
    return sorted(statuses)


@contextlib.contextmanager
def _editing(
    opened: OpenWorkspace,
    paths: Sequence[str],
    replaced: Sequence[str],
    label: str,
    *,
    frees_space: bool = False,
    run_id: str | None = None,
) -> Iterator[Delta]:
    """What it gives is filled in at the end, with what the save holds."""
    if replaced and opened.is_running:
        problem = f"The workspace {opened.workspace.name} is in use by a command that may be writing"
        raise InUseError(f"{problem} {some_paths(replaced)}.", IN_USE_FIX)
    try:
        if opened.has_unsaved_run and opened.is_idle:
            opened.save()
        opened.save_paths(replaced, BETWEEN_RUNS)
    except OSError as error:
        if not (frees_space and is_disk_full(error)):
            raise
    delta: Delta = {}
    try:
        yield delta
    finally:
        delta |= opened.save_paths(paths, label, run_id).delta


def _too_large() -> InputError:
    return InputError(f"That is too much: a workspace can hold {format_size(MAX_BYTES)}.", "Upload less.")
