"""The open tabs and their unsaved text, kept on disk so that neither a crash nor quitting loses them.

Each window has a file of its own. A new window takes over the files of windows that are gone.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError

_VERSION = 1


@dataclass(frozen=True)
class Draft:
    title: str
    path: str | None = None
    text: str | None = None  # None when the file holds it all
    stamp: Sequence[int] | None = None  # of the file that `text` was edited from
    args: Sequence[str] = ()
    requirements: bool = False
    options: dict[str, object] = field(default_factory=dict)


class Drafts:
    """Blocking; call it from a thread."""

    def __init__(self, folder: Path, owner_id: str, is_alive: Callable[[str], bool]) -> None:
        self._folder = folder
        self._file = folder / f"{owner_id}.json"
        self._is_alive = is_alive
        self._lock = threading.Lock()

    def recover(self) -> list[Draft]:
        drafts: list[Draft] = []
        for file in sorted(self._folder.glob("*.json")):
            if self._is_alive(file.stem.partition("-")[0]):
                continue
            # Renaming is the claim, so two new windows never take the same text. A crash now still leaves the file.
            claimed = file.with_stem(f"{self._file.stem}-{os.urandom(4).hex()}")
            with contextlib.suppress(OSError):
                file.rename(claimed)
                if (found := _read(claimed)) is None:
                    claimed.rename(claimed.with_suffix(".unreadable"))
                drafts += found or []
        return drafts

    def save(self, drafts: Sequence[Draft]) -> None:
        data = json.dumps({"version": _VERSION, "drafts": [asdict(draft) for draft in drafts]})
        try:
            with self._lock:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                write_atomically(self._file, data.encode("ascii"), durable=True)
                for claimed in self._folder.glob(f"{self._file.stem}-*.json"):
                    claimed.unlink()
        except OSError as error:
            raise HelseError(
                f"Helse cannot keep your unsaved text in {self._folder}: {error.strerror}.", "Save it to a file."
            ) from error


def _read(file: Path) -> list[Draft] | None:
    try:
        stored = json.loads(file.read_bytes())
        drafts = [Draft(**draft) for draft in stored["drafts"]]
        return drafts if stored["version"] == _VERSION and all(map(_is_sound, drafts)) else None
    except (ValueError, KeyError, TypeError):
        return None


def _is_sound(draft: Draft) -> bool:
    texts = (draft.title, draft.path or "", draft.text or "", *draft.args)
    has_stamp = draft.stamp is None or len(draft.stamp) == 2
    return all(isinstance(text, str) for text in texts) and has_stamp and isinstance(draft.options, dict)
