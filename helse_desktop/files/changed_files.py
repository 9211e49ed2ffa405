"""Which entries of a large folder have changed since a moment. Every change moves a ctime, and nothing puts one back.

The system's `find` does the looking, so that two folders can be searched at once.
"""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from helse_desktop.files.scanning import scan

_FEW_ENTRIES = 500


def mark_time(stamp: Path) -> int:
    """Date the file `stamp` now, and return that time. Whatever changes after this returns has a later one."""
    stamp.touch()
    now_ns, deadline = stamp.stat().st_mtime_ns, time.monotonic() + 2.1
    while time.monotonic() < deadline:  # File times move in ticks.
        stamp.touch()
        if stamp.stat().st_mtime_ns > now_ns:
            break
        time.sleep(0.001)
    os.utime(stamp, ns=(now_ns, now_ns))
    return now_ns


def changed_since(searches: Sequence[tuple[Path, Path]], entries: int) -> list[set[str]]:
    """For each folder and stamp, the paths in the folder that changed after the stamp's date. Its own path is "".

    `entries` is about how many each folder holds. A monorepo has many small ones, which are not worth a process.
    """
    started = [_start_find(*search) if entries > _FEW_ENTRIES else None for search in searches]
    listings = [process.communicate()[0] if process else b"" for process in started]
    return [
        {path[2:] for path in os.fsdecode(listing).split("\0") if path}
        if process and process.returncode == 0
        else _by_scanning(*search)
        for search, process, listing in zip(searches, started, listings, strict=True)
    ]


def _start_find(folder: Path, stamp: Path) -> subprocess.Popen[bytes] | None:
    try:
        return subprocess.Popen(
            ["find", ".", "-cnewer", stamp, "-print0"],
            cwd=folder,
            env={"PATH": os.defpath},  # A relative entry of the person's PATH would now lead into the folder.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        return None


def _by_scanning(folder: Path, stamp: Path) -> set[str]:
    """Also for where there is no `find`, or it met a locked folder."""
    since_ns = stamp.stat().st_mtime_ns
    listing = scan(folder, enter=lambda *_: True, check=lambda _: None)
    changed = {path for path, signature in listing.found.items() if signature[3] > since_ns}
    changed.update(path for path, folder_stamp in listing.stamps.items() if folder_stamp[1] > since_ns)
    return changed.union(listing.unreadable, listing.too_deep, listing.special)
