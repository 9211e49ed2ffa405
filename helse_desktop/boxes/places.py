"""Where a box has the project and the home folder: at their real paths, wherever those can be made."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from helse_desktop.base.text import printable
from helse_desktop.boxes.base import BoxPaths, BoxSpec
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.model.events import Emit, Notice

_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32", "libexec")
# Nothing may be mounted in, at or over these.
_CLOSED = (
    *("/proc", "/sys", "/dev", "/run/helse", BOX_PATHS.support, BOX_PATHS.project),
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in _PROGRAM_FOLDERS),
)
# A mount may lie in these, but not take their place.
_NEEDED = (BOX_PATHS.tmp, "/var/tmp", "/etc", "/usr/share", "/usr/include", "/nix/store", "/gnu/store")


def can_be_made(path: PurePath, in_use: Iterable[str] = ()) -> bool:
    """Whether a box can have a folder of ours at `path`, and still have its own and those `in_use`."""
    if not str(path).startswith("/"):
        return False
    hides = any(PurePosixPath(folder).is_relative_to(path) for folder in (*_CLOSED, *_NEEDED, *in_use))
    return not hides and not any(path.is_relative_to(folder) for folder in _CLOSED)


def real_paths(spec: BoxSpec, in_use: Iterable[str] = (), otherwise: BoxPaths = BOX_PATHS) -> BoxPaths:
    """A workspace is the same on every machine, so its box has no path of this one."""
    if spec.in_home or spec.user_home is None:
        return otherwise.for_spec(spec)
    paths, in_use = otherwise, tuple(in_use)
    if can_be_made(spec.user_home, in_use):
        paths = replace(paths, home=str(spec.user_home))
    if spec.project and can_be_made(spec.project, (*in_use, paths.home)):
        paths = replace(paths, project=str(spec.project))
    return paths


def has_second_name(paths: BoxPaths, spec: BoxSpec) -> bool:
    """Whether /project has to be made, as another name for the copy."""
    return not spec.in_home and paths.project != BOX_PATHS.project


def named_by(environment: Mapping[str, str]) -> list[str]:
    """The places that an image's variables name, which its programs can be taken to need."""
    return [path for value in environment.values() for path in re.split(r"[:\s]", value) if path.startswith("/")]


def say_if_moved(paths: BoxPaths, spec: BoxSpec, emit: Emit) -> None:
    if spec.user_home and spec.project and not spec.in_home and Path(paths.project) != spec.project:
        real = printable(str(spec.project))
        emit(
            Notice(
                f"This sandbox cannot have the project at {real}, so it is at {paths.project}. "
                "Use relative paths: what is written under the real path does not reach the project."
            )
        )
