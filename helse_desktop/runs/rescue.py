"""Finishes storing a live run that has ended, so that what it wrote to the project can be seen and undone."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.locks import locked, try_lock
from helse_desktop.files.change_set import in_review_order
from helse_desktop.files.live_note import LiveNote, drop_note, read_note
from helse_desktop.files.snapshot import collector_from_note, not_stored, record_changes, store_contents
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Notice, Status
from helse_desktop.runs.parts import Parts


def rescue(parts: Parts, slot: Path, note: LiveNote) -> None:
    """Waits for another process that is at it. After a HelseError the snapshot stays, and this can be tried again."""
    if (run := parts.history.summary(note.run_id)).status is Status.RUNNING:
        return
    try:
        with locked(slot.with_suffix(".rescue-lock")):
            if read_note(slot) != note or (lock := try_lock(slot.with_suffix(".lock"))) is None:
                return  # It is done, or a session still works with this snapshot.
            try:
                _store(parts, slot, note)
                drop_note(slot)
            finally:
                os.close(lock)
    except (OSError, HelseError) as error:
        if run.review is ReviewState.NONE:  # So that whoever deletes the run is told what goes with it.
            parts.history.set_review(run.id, ReviewState.APPLIED)
        raise not_stored(slot, note.run_id, error) from error


def _store(parts: Parts, slot: Path, note: LiveNote) -> None:
    store, notices = parts.changes, list[str]()
    if store.ledger(note.run_id) is None:
        _, notices = record_changes(slot, note.run_id, collector_from_note(slot, note, store.blobs), store)
    change_set, result = store.load(note.run_id)[0], parts.history.get(note.run_id)
    if not change_set.changes:
        parts.history.set_review(note.run_id, ReviewState.NONE)
        return
    if not result.changes:
        changes = tuple(change.summary() for change in in_review_order(change_set.changes))
        events = [*parts.history.events(note.run_id), *(Notice(text, warning=True) for text in notices)]
        parts.history.finish(replace(result, changes=changes, review=store.state(note.run_id)), events)
    store_contents(slot, change_set, store)
