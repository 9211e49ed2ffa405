"""The stored form of change sets, ledgers and journals: JSON, with a version.

Version 1 had no metadata. It is brought up to date as it is read, so its files stay as they were.
Version 2 needs no change. Version 3 may hold its rows in shared parts, which an older Helse would take for no changes.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError
from helse_desktop.files.change_set import (
    ChangeSet,
    Entry,
    EntryKind,
    FileChange,
    Ledger,
    Metadata,
    MetadataChange,
    Outcome,
)
from helse_desktop.files.held_back import LEFT_OUT, hold_deletions

VERSION = 3

Record = dict[str, Any]
_KINDS = {kind.value: kind for kind in EntryKind}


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
    return _from_version_1(record) if version == 1 else record


def _from_version_1(record: Record) -> Record:
    for side in record.keys() & {"folders_before", "folders_after"}:
        record[side] = {path: pack_entry(Entry.folder(mode)) for path, mode in record[side].items()}
    return {"hard_links": [], "folder_dates": {}, "others": {}, **record}


def _as_tuples(stored: Any) -> Any:
    return tuple(map(_as_tuples, stored)) if isinstance(stored, list) else stored


def pack_entry(entry: Entry | None) -> list[Any] | None:
    return None if entry is None else [entry.kind, entry.mode, entry.size, entry.content, *entry.metadata]


def unpack_entry(stored: list[Any] | None) -> Entry | None:
    if stored is None:
        return None
    metadata = [_as_tuples(value) if type(value) is list else value for value in stored[4:]]
    return Entry(_KINDS[stored[0]], stored[1], stored[2], stored[3], Metadata(*metadata))


def pack_entries(entries: Mapping[str, Entry | None]) -> Record:
    return {path: pack_entry(entry) for path, entry in entries.items()}


def unpack_entries(stored: Record) -> dict[str, Any]:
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
                *change.metadata,
            ]
            for change in change_set.changes
        ],
        "folders_before": pack_entries(change_set.folders_before),
        "folders_after": pack_entries(change_set.folders_after),
        "hard_links": change_set.hard_links,
        "databases": change_set.databases,
        "awaited": change_set.awaited,
        "ignored": [number for number, change in enumerate(change_set.changes) if change.ignored],
        "folder_dates": change_set.folder_dates,
    }


def unpack_change_set(stored: Record) -> ChangeSet:
    ignored = set(stored.get("ignored", ()))
    changes = tuple(
        FileChange(
            path,
            unpack_entry(before),
            unpack_entry(after),
            old_path,
            held_back,
            tuple(secrets),
            MetadataChange(*_as_tuples(metadata)),
            number in ignored,
        )
        for number, (path, before, after, old_path, held_back, secrets, *metadata) in enumerate(stored["changes"])
    )
    folders = unpack_entries(stored["folders_before"]), unpack_entries(stored["folders_after"])
    change_set = ChangeSet(stored["project"], changes, *folders, tuple(stored["hard_links"]), _folder_dates(stored))
    if "awaited" not in stored:  # In version 1, deletions did not wait.
        return hold_deletions(change_set, [c.name for c in changes if c.held_back == LEFT_OUT and not c.before])
    return replace(change_set, awaited=tuple(stored["awaited"]), databases=stored["databases"])


def _folder_dates(stored: Record) -> dict[str, tuple[int, int]]:
    return {path: (before, after) for path, (before, after) in stored["folder_dates"].items()}


def pack_ledger(ledger: Ledger) -> Record:
    return {
        "settled": ledger.settled,
        "hunks": ledger.hunks,
        "copies": ledger.copies,
        "originals": pack_entries(ledger.originals),
        "written": pack_entries(ledger.written),
        "discarded": ledger.discarded,
        "in_workspace": ledger.in_workspace,
        "without_project": ledger.without_project,
        "carried_to": ledger.carried_to,
        "folder_dates": ledger.folder_dates,
        "merged": pack_entries(ledger.merged),
    }


def unpack_ledger(stored: Record) -> Ledger:
    return Ledger(
        {name: Outcome(outcome) for name, outcome in stored["settled"].items()},
        stored["hunks"],
        stored["copies"],
        unpack_entries(stored["originals"]),
        unpack_entries(stored["written"]),
        stored["discarded"],
        stored.get("carried_to", ""),
        in_workspace=stored.get("in_workspace", False),
        without_project=stored.get("without_project", False),
        folder_dates=_folder_dates(stored),
        merged=unpack_entries(stored.get("merged", {})),
    )
