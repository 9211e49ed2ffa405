"""The note that a copy is the snapshot of a live run. Until the run's changes are stored, it is the only way back."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.home import Home

_FILE = "live-1.json"
UNSAVED = "unsaved-1.json"  # see `unsaved_note`
_RESERVE = "reserve"
_RESERVE_BYTES = 1 << 20


@dataclass(frozen=True)
class LiveNote:
    run_id: str
    project: str
    max_bytes: int
    unseen: list[str]  # the project's paths that the snapshot lacks
    hidden_inodes: list[int]

    def save(self, slot: Path) -> None:
        """Also sets aside the room to record the run's changes, in case the disk fills up meanwhile."""
        (slot / _RESERVE).write_bytes(bytes(_RESERVE_BYTES))
        write_atomically(slot / _FILE, json.dumps(asdict(self)).encode("ascii"))


def read_note(slot: Path) -> LiveNote | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return LiveNote(**json.loads((slot / _FILE).read_bytes()))
    return None


def free_reserve(slot: Path) -> None:
    (slot / _RESERVE).unlink(missing_ok=True)


def drop_note(slot: Path) -> None:
    free_reserve(slot)
    (slot / _FILE).unlink(missing_ok=True)


def is_guarded(slot: Path) -> bool:
    return (slot / _FILE).exists() or (slot / UNSAVED).exists()


def live_notes(home: Home) -> dict[Path, LiveNote]:
    """By slot."""
    slots = (path.parent for path in (home.cache / "stages").glob(f"*/{_FILE}"))
    return {slot: note for slot in slots if (note := read_note(slot))}


def slots_with_unsaved_work(home: Home) -> list[Path]:
    return [path.parent for path in (home.cache / "stages").glob(f"*/{UNSAVED}")]
