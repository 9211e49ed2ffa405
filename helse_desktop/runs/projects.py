"""Which folders can be a project."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.model.results import Remedy


def is_too_broad(folder: Path, environ: Mapping[str, str]) -> bool:
    """Whether `folder` is the home folder or holds it, so that staging it would hand over everything."""
    home = Path(environ.get("HOME") or Path.home()).resolve()
    return home.is_relative_to(folder) or folder == folder.parent


def enclosing_repository(folder: Path, environ: Mapping[str, str]) -> Path | None:
    """The top of the git repository that `folder` is in, unless that is the home folder or someone else's."""
    for top in (folder, *folder.parents):
        if is_too_broad(top, environ):
            break
        if os.path.isfile(top / ".git") or os.path.lexists(top / ".git" / "HEAD"):
            # Anyone can put a .git into a shared folder such as /tmp, which would hand all of that to the run.
            return top if os.lstat(top / ".git").st_uid == os.stat(folder).st_uid else None
    return None


def about_wider_project(project: Path, environ: Mapping[str, str]) -> list[str]:
    """A notice, if a folder that became the project by default is only a part of a repository."""
    if (top := enclosing_repository(project, environ)) is None or top == project:
        return []
    flags = shlex.join(["--project", str(top), "--cwd", project.relative_to(top).as_posix()])
    return [
        f"The project is the current folder, {project.name}, so the run does not see the rest of its repository. "
        f"To give it that too, add: {flags}"
    ]


def whole_repository(project: Path | None, start: str | None, environ: Mapping[str, str]) -> Remedy | None:
    """For a project that is only a part of a repository. The run then starts where it did."""
    if project is None or (top := enclosing_repository(project, environ)) is None or top == project:
        return None
    folder = (project / (start or "")).relative_to(top).as_posix()
    return Remedy("Use the whole repository", {"project": str(top), "cwd": folder})


def checked_project(folder: Path, environ: Mapping[str, str]) -> Path:
    resolved = Path(os.path.realpath(folder.expanduser()))
    if not os.path.lexists(resolved):
        raise InputError(f"The project folder {folder} does not exist.", "Check its name.")
    if not resolved.is_dir():
        raise InputError(f"The project {folder} is a file, not a folder.", "Name the folder that holds it.")
    if not os.access(resolved, os.R_OK | os.X_OK):
        raise InputError(f"You have no permission to read the project folder {folder}.")
    if is_too_broad(resolved, environ):
        raise InputError(
            f"{resolved} cannot be a project: it is or holds your home folder, so the code would see all your files.",
            "Choose the folder that the script works on.",
        )
    return resolved
