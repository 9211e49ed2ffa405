"""The mounts that put a toolchain's downloads in the jail's home, and that cover its credentials."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from helse_desktop.base.text import some_paths
from helse_desktop.boxes.jail.mount import JailMount, MountKind
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.model.events import Emit, Notice

WRITTEN = "/run/helse/written"  # what the code has added to the downloads, for the supervisor to measure


def make_folders(tools: UserTools, scratch: Path) -> None:
    """What the mounts need in a jail's scratch folder."""
    for name, content in tools.home_files.items():
        (scratch / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "home" / name).write_bytes(content)
    for number, content in enumerate(tools.covers.values()):
        (scratch / f"cover-{number}").write_bytes(content)
    for number in range(len(tools.downloads) + len(tools.emptied)):
        for folder in _layers(scratch, number):
            folder.mkdir(parents=True)


def download_mounts(tools: UserTools, scratch: Path, home: str) -> Iterator[JailMount]:
    for number, (place, source) in enumerate(tools.downloads.items()):
        if tools.can_overlay:
            upper, work = map(str, _layers(scratch, number))
            yield JailMount(MountKind.OVERLAY, str(source), f"{home}/{place}", upper, work)
        else:
            yield JailMount(MountKind.READ, str(source), f"{home}/{place}")
    for number, place in enumerate(tools.emptied, len(tools.downloads)):
        kind = MountKind.WRITE if tools.can_overlay else MountKind.READ
        yield JailMount(kind, str(_layers(scratch, number)[0]), f"{home}/{place}")
    if tools.downloads:
        yield JailMount(MountKind.READ, str(scratch / "written"), WRITTEN)


def cover_mounts(tools: UserTools, scratch: Path, entries: Sequence[JailMount]) -> Iterator[JailMount]:
    """One for each place where `entries` would show such a file."""
    for number, path in enumerate(tools.covers):
        real = os.path.realpath(path)
        for entry in entries:
            if entry.kind is not MountKind.LINK and f"{real}/".startswith(f"{entry.source}/"):
                place = entry.target + real.removeprefix(entry.source)
                yield JailMount(MountKind.READ, str(scratch / f"cover-{number}"), place)


def say_if_read_only(tools: UserTools, emit: Emit) -> None:
    if not tools.can_overlay:
        places = some_paths([f"~/{place}" for place in tools.downloads])
        verb = "is" if len(tools.downloads) == 1 else "are"
        emit(
            Notice(
                f"{places} {verb} read-only in this jail, so a build cannot add a dependency there. Writing takes an "
                "overlay, which needs Linux 5.11, and nsjail or bubblewrap 0.11."
            )
        )


def _layers(scratch: Path, number: int) -> tuple[Path, Path]:
    return scratch / "written" / str(number), scratch / "overlay-work" / str(number)
