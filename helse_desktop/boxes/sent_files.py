"""What `--read` shows, in a box that has no mount for it and is sent its own copy."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from helse_desktop.boxes.base import Shown
from helse_desktop.guest import archive

CAN_WRITE_WHAT_IS_READ = "The code can make its copy of what --read shows writable. What it writes there is dropped."


def archives_of(shown: Iterable[Shown], project: str) -> Iterator[tuple[Generator[bytes], dict[str, object]]]:
    """Each archive, with how the supervisor is to unpack it."""
    for each in shown:
        for place in each.places:
            if each.copy.is_dir():
                spared = [posixpath.relpath(project, place)]
                yield archive.pack(str(each.copy)), {"folder": place, "read_only": True, "spared": spared}
            else:
                folder, name = posixpath.split(place)
                yield _one_file(each.copy, name), {"folder": folder, "read_only": False}


def with_sizes_of(shown: Sequence[Shown], sizes: dict[str, int]) -> dict[str, int]:
    """What each measured folder holds before the code has written anything."""
    sizes = dict(sizes)
    for each in shown:
        for place in map(PurePosixPath, each.places):
            sizes[next(str(folder) for folder in (place, *place.parents) if str(folder) in sizes)] += each.size_bytes
    return sizes


def _one_file(file: Path, name: str) -> Generator[bytes]:
    """`file` is alone in its folder."""
    chunks = archive.pack(str(file.parent))
    entry = json.loads(next(chunks))
    yield json.dumps({**entry, "path": name, "mode": entry["mode"] & 0o555}).encode() + b"\n"
    yield from chunks
