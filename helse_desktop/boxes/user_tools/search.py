"""All of the person's tools that one box gets."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from helse_desktop.boxes.base import BoxSpec
from helse_desktop.boxes.places import real_paths
from helse_desktop.boxes.user_tools.downloads import add_downloads
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.installations import read_start
from helse_desktop.boxes.user_tools.programs import find_programs

_GO_CACHE = ".go-build"
_GO_CACHE_MARK = b"This directory holds cached build artifacts from the Go build system."


def find_user_tools(spec: BoxSpec, environ: Mapping[str, str], own_folders: Sequence[Path]) -> UserTools:
    """`own_folders` are Helse's."""
    home, private = own_places(spec, environ, own_folders)
    box_home = Path(real_paths(spec).home)
    tools = find_programs(environ, home, box_home, private)
    add_safe_downloads(tools, spec, environ, home, box_home, private)
    shown = [Path(place) for each in spec.shown for place in each.places]
    on_path = [Path(entry) for entry in environ.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    tools.last_path += [folder for folder in on_path if _overlaps(folder, shown)]
    for each in spec.shown:  # It holds other projects' code, so only --read brings it. Go has to write there.
        if read_start(each.copy / "README", len(_GO_CACHE_MARK)) == _GO_CACHE_MARK:
            tools.downloads[_GO_CACHE] = each.copy
            tools.variables["GOCACHE"] = str(box_home / _GO_CACHE)
    return tools


def own_places(spec: BoxSpec, environ: Mapping[str, str], own_folders: Sequence[Path]) -> tuple[Path, list[Path]]:
    """The person's home, and the folders from which no tool may be taken."""
    private = [folder.resolve() for folder in (*own_folders, *([spec.project] if spec.project else []))]
    return Path(environ.get("HOME") or Path.home()).resolve(), private


def add_safe_downloads(
    tools: UserTools, spec: BoxSpec, environ: Mapping[str, str], home: Path, box_home: Path, private: Sequence[Path]
) -> None:
    """A download folder must not show anything private, nor land on the project or on what --read shows."""
    if spec.project and not spec.in_home:
        add_downloads(tools, spec.folder.root, environ, home)
    taken = [*private, *(Path(place) for each in spec.shown for place in each.places)]
    tools.downloads = {
        place: source
        for place, source in tools.downloads.items()
        if not home.is_relative_to(source) and not _overlaps(source, private) and not _overlaps(box_home / place, taken)
    }
    tools.emptied = [place for place in tools.emptied if _overlaps(Path(place), list(map(Path, tools.downloads)))]


def _overlaps(path: Path, others: Sequence[Path]) -> bool:
    return any(path.is_relative_to(other) or other.is_relative_to(path) for other in others)
