"""The note that a copy holds work which no step has yet. If its Helse dies, the copy waits for that to be stored."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.files import records
from helse_desktop.files.laying import Laid
from helse_desktop.files.live_note import UNSAVED


@dataclass(frozen=True)
class UnsavedNote:
    run_id: str
    after: str | None  # the step that the work builds on
    dependencies: list[str]
    laid: Laid

    def save(self, slot: Path) -> None:
        laid = self.laid
        entries = [records.pack_entries(laid.entries), records.pack_entries(laid.bases)]
        rest = [sorted(laid.written_dates), dict(laid.installs), laid.secrets]
        record = {"run": self.run_id, "after": self.after, "dependencies": self.dependencies, "laid": entries + rest}
        records.write_record(slot / UNSAVED, {**record, "applied": records.pack_entries(laid.applied)})

    @classmethod
    def read(cls, slot: Path) -> UnsavedNote | None:
        with contextlib.suppress(HelseError, OSError, KeyError, ValueError, TypeError):
            record = records.read_record(slot / UNSAVED) or {}
            entries, bases, dates, installs, secrets = record["laid"]
            secrets = {digest: tuple(names) for digest, names in secrets.items()}
            sides = records.unpack_entries(entries), records.unpack_entries(bases)
            laid = Laid(
                *sides, records.unpack_entries(record.get("applied", {})), frozenset(dates), dict(installs), secrets
            )
            return cls(record["run"], record["after"], record["dependencies"], laid)
        return None


def drop_unsaved_note(slot: Path) -> None:
    (slot / UNSAVED).unlink(missing_ok=True)
