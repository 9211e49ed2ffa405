"""Where an E2B sandbox has the project, the home folder and what `--read` shows."""

from __future__ import annotations

from helse_desktop.boxes.base import BoxPaths, BoxSpec
from helse_desktop.boxes.places import folders_to_make, real_paths_in_image
from helse_desktop.boxes.supervised import BOX_PATHS

_IN_USE = ("/home/user",)  # A template's own user keeps what `pip install --user` installed there.


def paths_of(spec: BoxSpec) -> BoxPaths:
    return real_paths_in_image(spec, _IN_USE)


def folders_of(spec: BoxSpec) -> list[str]:
    """Those that the shim makes writable, besides /tmp and Helse's own."""
    return folders_to_make(paths_of(spec), spec, (BOX_PATHS.tmp,), _IN_USE)
