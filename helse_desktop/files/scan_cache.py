"""What a run left in its copy, noted so that the next run need not scan the copy again.

Collecting has just looked at every file, after the run's last process ended. If no folder has changed since, that look
still holds, but for a file edited in place, which the next collecting notices by its ctime.
"""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.files.scanning import Stamp, stamp_of
from helse_desktop.files.tree import Tree

_FILE = "aftermath-1.json"
_MAX_PATHS = 2000  # Past this, a scan is quicker than looking at each.


@dataclass
class ScanCache:
    disturbed: set[str]  # every path that is not as it was staged
    stamps: dict[str, Stamp]

    def save(self, slot: Path, copy: Tree, *, removed: Iterable[str]) -> None:
        """`removed` is what we have ourselves taken out of the copy since the scan."""
        if len(self.disturbed) > _MAX_PATHS:
            return
        with contextlib.suppress(OSError):  # Without the note, the next run scans.
            for folder in {posixpath.dirname(path) for path in removed} & self.stamps.keys():
                self.stamps[folder] = stamp_of((copy.root / folder).lstat())
            (slot / _FILE).write_text(json.dumps([list(self.disturbed), self.stamps]), encoding="ascii")


def take_aftermath(slot: Path, root: Path) -> set[str] | None:
    """The disturbed paths, or None when the copy must be scanned. The note is used up, so a crash leaves none."""
    try:
        note = (slot / _FILE).read_bytes()
    except FileNotFoundError:
        return None
    (slot / _FILE).unlink()
    with contextlib.suppress(OSError, ValueError, TypeError):
        disturbed, stamps = json.loads(note)
        if all(stamp_of(os.lstat(root / folder)) == tuple(stamp) for folder, stamp in stamps.items()):
            return set(disturbed)
    return None
