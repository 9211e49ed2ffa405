"""The note that a copy is the snapshot of a live run. If Helse dies, that copy is the only way back."""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from helse_desktop.disk import write_atomically
from helse_desktop.home import Home

_FILE = "live-1.json"
_GUARDS_FOR_S = 30 * 24 * 3600  # Only a project that never comes back leaves a note for this long.


@dataclass(frozen=True)
class LiveNote:
    run_id: str
    project: str
    max_bytes: int
    unseen: list[str]  # the project's paths that the snapshot lacks
    hidden_inodes: list[int]

    def save(self, slot: Path) -> None:
        write_atomically(slot / _FILE, json.dumps(asdict(self)).encode("ascii"))


def read_note(slot: Path) -> LiveNote | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return LiveNote(**json.loads((slot / _FILE).read_bytes()))
    return None


def drop_note(slot: Path) -> None:
    (slot / _FILE).unlink(missing_ok=True)


def is_guarded(slot: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - (slot / _FILE).stat().st_mtime < _GUARDS_FOR_S
    return False


def noted_slots(home: Home) -> list[Path]:
    return [note.parent for note in (home.cache / "stages").glob(f"*/{_FILE}")]
