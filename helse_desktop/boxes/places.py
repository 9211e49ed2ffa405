"""Where a box has the project and the home folder: at their real paths, wherever those can be made."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath

from helse_desktop.base.errors import InputError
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
_NEEDED = (
    *(BOX_PATHS.tmp, "/var/tmp", "/usr/share", "/usr/include", "/nix/store", "/gnu/store"),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", "hostname", "resolv.conf")),
)


def can_be_made(path: PurePath, in_use: Iterable[str] = ()) -> bool:
    """Whether a box can have a folder of ours at `path`, and still have its own and those `in_use`."""
    if not str(path).startswith("/"):
        return False
    inside = f"{str(path).rstrip('/')}/"  # Every box asks several times, and pathlib takes milliseconds over it.
    hides = any(f"{folder}/".startswith(inside) for folder in (*_CLOSED, *_NEEDED, *map(PurePosixPath, in_use)))
    return not hides and not inside.startswith(tuple(f"{folder}/" for folder in _CLOSED))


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


def real_paths_in_image(spec: BoxSpec, in_use: Iterable[str], otherwise: BoxPaths = BOX_PATHS) -> BoxPaths:
    paths = real_paths(spec, in_use, otherwise)
    is_out_of_reach = paths.project.startswith("/root/") and paths.home != "/root"  # Only root enters an image's.
    return replace(paths, project=otherwise.project) if is_out_of_reach else paths


def place_of(path: PurePath) -> str:
    """Where a box shows a path of this machine: at itself, or on Windows under its drive, as in /c/data."""
    drive = path.drive.replace("\\", "/").strip("/:").lower()
    return "/".join(["", drive, *path.parts[1:]]) if drive else str(path)


def check_shown(spec: BoxSpec, in_use: Sequence[str]) -> None:
    for place in (place for shown in spec.shown for place in shown.places):
        if not can_be_made(PurePosixPath(place), in_use):
            raise cannot_show(place)


def cannot_show(place: str) -> InputError:
    return InputError(
        f"This sandbox cannot show what --read names at {printable(place)}.",
        "Copy it into a folder of its own and name that, or choose another level.",
    )


def folders_to_make(paths: BoxPaths, spec: BoxSpec, writable: Sequence[str], in_use: Sequence[str]) -> list[str]:
    """What a box whose files are sent to it must be able to write, besides the folders that are `writable` anyway."""
    wanted = {PurePosixPath(paths.home), PurePosixPath(paths.project)}
    at_hand = [paths.home, *writable]
    for shown in spec.shown:
        for place in map(PurePosixPath, shown.places):
            folder = place if shown.copy.is_dir() else place.parent
            if not (any(map(folder.is_relative_to, at_hand)) or can_be_made(folder, in_use)):
                raise cannot_show(str(place))
            wanted.add(folder)
    outermost = (folder for folder in wanted if wanted.isdisjoint(folder.parents))
    return sorted(str(folder) for folder in outermost if not any(map(folder.is_relative_to, writable)))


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
