"""The stored form of change sets, ledgers and journals: JSON, with a version."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helse_desktop.disk import write_atomically
from helse_desktop.errors import HelseError
from helse_desktop.files.change_set import ChangeSet, Entry, EntryKind, FileChange, Ledger, Outcome

VERSION = 1

Record = dict[str, Any]


def write_record(path: Path, record: Record, *, durable: bool = False) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # ASCII escapes carry the bytes of names that are not UTF-8.
    write_atomically(path, json.dumps({"version": VERSION, **record}).encode("ascii"), durable=durable)


def read_record(path: Path) -> Record | None:
    try:
        record: Record = json.loads(path.read_bytes())
        version = int(record["version"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise HelseError(f"Helse's record {path} is damaged.", "Delete the run that it belongs to.") from error
    if version > VERSION:
        raise HelseError("These changes were stored by a newer version of Helse.", "Update Helse to use them.")
    return record


def pack_entry(entry: Entry | None) -> list[Any] | None:
    return None if entry is None else [entry.kind, entry.mode, entry.size, entry.content]


def unpack_entry(stored: list[Any] | None) -> Entry | None:
    return None if stored is None else Entry(EntryKind(stored[0]), *stored[1:])


def _pack_entries(entries: Mapping[str, Entry | None]) -> Record:
    return {path: pack_entry(entry) for path, entry in entries.items()}


def _unpack_entries(stored: Record) -> dict[str, Entry | None]:
    return {path: unpack_entry(entry) for path, entry in stored.items()}


def pack_change_set(change_set: ChangeSet) -> Record:
    return {
        "project": change_set.project,
        "changes": [
            [
                change.path,
                pack_entry(change.before),
                pack_entry(change.after),
                change.old_path,
                change.held_back,
                change.secrets,
            ]
            for change in change_set.changes
        ],
        "folders_before": change_set.folders_before,
        "folders_after": change_set.folders_after,
    }


def unpack_change_set(stored: Record) -> ChangeSet:
    changes = tuple(
        FileChange(path, unpack_entry(before), unpack_entry(after), old_path, held_back, tuple(secrets))
        for path, before, after, old_path, held_back, secrets in stored["changes"]
    )
    return ChangeSet(stored["project"], changes, stored["folders_before"], stored["folders_after"])


def pack_ledger(ledger: Ledger) -> Record:
    return {
        "settled": ledger.settled,
        "hunks": ledger.hunks,
        "copies": ledger.copies,
        "originals": _pack_entries(ledger.originals),
        "written": _pack_entries(ledger.written),
        "discarded": ledger.discarded,
        "in_workspace": ledger.in_workspace,
        "without_project": ledger.without_project,
        "carried_to": ledger.carried_to,
    }


def unpack_ledger(stored: Record) -> Ledger:
    return Ledger(
        {name: Outcome(outcome) for name, outcome in stored["settled"].items()},
        stored["hunks"],
        stored["copies"],
        _unpack_entries(stored["originals"]),
        _unpack_entries(stored["written"]),
        stored["discarded"],
        stored.get("carried_to", ""),
        in_workspace=stored.get("in_workspace", False),
        without_project=stored.get("without_project", False),
    )
