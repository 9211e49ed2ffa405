"""Collects a live run whose Helse died, so that what it wrote to the project can still be seen and undone."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from helse_desktop.errors import HelseError, InputError
from helse_desktop.events import Notice, Status
from helse_desktop.files.change_set import Ledger
from helse_desktop.files.collecting import Collector
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.live_note import LiveNote, drop_note, read_note
from helse_desktop.files.placed import remove_placed
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import Tree
from helse_desktop.locks import try_lock
from helse_desktop.parts import Parts


def rescue(parts: Parts, slot: Path) -> None:
    """What cannot be done now, such as with the project's disk not mounted, is tried again next time."""
    if (lock := try_lock(slot.with_suffix(".lock"))) is None:
        return
    try:
        with contextlib.suppress(OSError, HelseError):
            if (note := read_note(slot)) is None or _collect(parts, slot, note):
                drop_note(slot)
    finally:
        os.close(lock)


def _collect(parts: Parts, slot: Path, note: LiveNote) -> bool:
    """Returns whether the snapshot has done its job."""
    project, kept = Path(note.project), KeptCopy(slot, None)
    try:
        result = parts.history.get(note.run_id)
    except InputError:  # It has been deleted.
        return True
    if result.status is Status.RUNNING or not project.is_dir():
        return False
    if result.status is not Status.INTERRUPTED or not kept.load():
        return True
    remove_placed(slot)
    survey = Survey(Exclusions(None), size_bytes=sum(each[1] for each in kept.source.values()), left_out=note.unseen)
    with parts.changes.storing() as blobs:
        collector = Collector(
            project, Tree(project), kept, survey, True, set(), set(note.hidden_inodes), blobs, note.max_bytes, None
        )
        change_set = collector.collect()
        if not change_set.changes:
            return True
        parts.changes.save(note.run_id, change_set, ledger := Ledger.of_live_run(change_set))
    changes = tuple(change.summary() for change in change_set.changes)
    notices = [Notice(text, warning=True) for text in collector.notices]
    parts.history.finish(replace(result, changes=changes, review=ledger.state(len(changes))), notices)
    return True
