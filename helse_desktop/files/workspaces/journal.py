"""A workspace's saves, one file each. Writing that file is the commit; the index beside them is only a cache."""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError
from helse_desktop.files.scanning import Signature
from helse_desktop.files.workspaces.manifest import Delta, Manifest, afters, count_changes, overlay, row_of

VERSION = 1
_INDEX_FORMAT = (1, marshal.version)
_SAVE_FILE = re.compile(r"(\d{8})\.jsonl")
_MAX_INDEX_LAG = 20


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Save:
    number: int
    saved_at: str  # ISO 8601, UTC
    label: str
    change_count: int
    run_id: str | None = None
    is_whole: bool = False  # it holds every file, and the saves before it have been forgotten

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class State:
    """The workspace as of save `number`."""

    number: int = 0
    manifest: Manifest = field(default_factory=dict)
    signatures: dict[str, Signature] = field(default_factory=dict)  # of the paths known to match the manifest
    lag: int = 0  # how many saves the index is behind

    def advance(self, number: int, delta: Delta) -> None:
        self.number, self.lag = number, self.lag + 1
        overlay(self.manifest, afters(delta))
        for path in delta:
            self.signatures.pop(path, None)

    @property
    def index_is_stale(self) -> bool:
        return self.lag > _MAX_INDEX_LAG


class Journal:
    """Whoever writes holds the workspace's lock. Reading needs none."""

    def __init__(self, folder: Path) -> None:
        self._saves = folder / "saves"
        self._index = folder / "index"

    def numbers(self) -> list[int]:
        return sorted(int(found[1]) for name in os.listdir(self._saves) if (found := _SAVE_FILE.fullmatch(name)))

    def save(self, number: int) -> Save:
        with self._path(number).open("rb") as file:
            header = self._parse(number, file.readline())
        if header.get("version", 0) > VERSION:
            raise HelseError("This workspace was saved by a newer version of Helse.", "Update Helse to use it.")
        return Save(number, *(header[name] for name in ("saved_at", "label", "change_count", "run_id", "is_whole")))

    def delta(self, number: int) -> Delta:
        stored = self._parse(number, self._path(number).read_bytes().partition(b"\n")[2])
        return {path: (row_of(before), row_of(after)) for path, (before, after) in stored.items()}

    def load(self) -> State:
        numbers, state = self.numbers(), State()
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            form, number, manifest, signatures = marshal.loads(self._index.read_bytes())
            if form == _INDEX_FORMAT and number in (0, *numbers):
                state = State(number, manifest, signatures)
        for number in numbers:
            if number > state.number:
                if self.save(number).is_whole:
                    state = State()
                state.advance(number, self.delta(number))
        return state

    def commit(self, state: State, delta: Delta, label: str, run_id: str | None = None) -> Save:
        save = Save(state.number + 1, now(), label, count_changes(delta), run_id)
        self._write(save, delta)
        state.advance(save.number, delta)
        return save

    def write_index(self, state: State) -> None:
        with contextlib.suppress(OSError):
            stored = (_INDEX_FORMAT, state.number, state.manifest, state.signatures)
            write_atomically(self._index, marshal.dumps(stored))
            state.lag = 0

    def manifest_before(self, state: State, number: int) -> Manifest:
        manifest = dict(state.manifest)
        for later in range(state.number, number - 1, -1):
            overlay(manifest, {path: before for path, (before, _) in self.delta(later).items()})
        return manifest

    def forget_before(self, state: State, number: int) -> None:
        """Fold every save before `number` into one."""
        whole: Delta = {path: (None, row) for path, row in self.manifest_before(state, number).items()}
        last = self.save(number - 1)
        self._write(Save(last.number, last.saved_at, "Earlier saves", count_changes(whole), is_whole=True), whole)
        for earlier in self.numbers():
            if earlier < last.number:
                self._path(earlier).unlink()

    def _write(self, save: Save, delta: Delta) -> None:
        # The first line is all that a list of saves reads. ASCII escapes carry names that are not UTF-8.
        lines = json.dumps({"version": VERSION, **save.to_json()}), json.dumps(delta, separators=(",", ":"))
        write_atomically(self._path(save.number), "\n".join((*lines, "")).encode("ascii"), durable=True)

    def _parse(self, number: int, line: bytes) -> Any:
        try:
            return json.loads(line)
        except ValueError as error:
            raise HelseError(
                f"The workspace's record {self._path(number)} is damaged.",
                "Its files are not affected: download them, and upload them to a new workspace.",
            ) from error

    def _path(self, number: int) -> Path:
        return self._saves / f"{number:08}.jsonl"
