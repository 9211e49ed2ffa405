"""What a box's home folder holds before anything has run: the way to the project, and tools that are mounted there."""

from __future__ import annotations

import os
import re

from .tree import read

_MAX_ENTRIES = 2000


def found_in(home: str, skipped: list[str]) -> dict[str, list[str]]:
    """Its plain folders, parents first, and all else. A mount, or a folder that is `skipped`, is not looked into."""
    places = (line.split(b" ")[4] for line in read("/proc/self/mountinfo").splitlines())
    mounts = {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in places}
    folders: list[str] = []
    others: list[str] = []
    unread = [""]
    while unread:
        above = unread.pop()
        for entry in os.scandir(os.path.join(home, above)):
            path = os.path.join(above, entry.name)
            is_plain = entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK | os.X_OK)
            if is_plain and entry.path not in mounts and entry.path not in skipped and len(folders) < _MAX_ENTRIES:
                folders.append(path)
                unread.append(path)
            else:
                others.append(path)
    return {"folders": folders, "others": others}
