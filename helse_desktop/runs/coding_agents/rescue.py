"""Stores what a coding agent had done since its last step, when the Helse that ran it has died."""

from __future__ import annotations

import contextlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError, LimitError
from helse_desktop.base.locks import locked, try_lock
from helse_desktop.files.change_set import ChangeSet, Ledger, in_review_order
from helse_desktop.files.collecting import Collector
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.layer import Layer
from helse_desktop.files.step_record import StepRecord, changes_between
from helse_desktop.files.survey import Survey
from helse_desktop.files.unsaved_note import UnsavedNote, drop_unsaved_note
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.runs.parts import Parts

_KEPT = "Helse ended while this agent was working. Its files were stored afterwards, but its output was not recorded."


def rescue_unsaved(parts: Parts, slot: Path) -> None:
    """What cannot be stored now, as on a full disk, stays where it is and is tried again next time."""
    with contextlib.suppress(OSError, HelseError), locked(slot.with_suffix(".rescue-lock")):
        if (lock := try_lock(slot.with_suffix(".lock"))) is None:
            return  # The agent is at work.
        try:
            with contextlib.suppress(InputError, LimitError):  # The run was deleted, or wrote more than it may.
                if note := UnsavedNote.read(slot):
                    run = parts.history.get(note.run_id)
                    if run.status is Status.RUNNING:  # It died just now.
                        return
                    if run.status is Status.INTERRUPTED and not run.changes:
                        _store(parts, slot, note, run)
            drop_unsaved_note(slot)
        finally:
            os.close(lock)


def _store(parts: Parts, slot: Path, note: UnsavedNote, run: RunResult) -> None:
    store, kept, project = parts.changes, KeptCopy(slot, None), Path(run.project) if run.project else None
    if not kept.load():
        return
    size_bytes, budget = sum(each[1] for each in kept.source.values()), run.policy.disk_mb << 20
    survey = Survey(Exclusions(project, parts.home.folders), dict(kept.source), size_bytes, note.dependencies)
    collector = Collector(project, kept.tree, kept, survey, False, set(), set(), store.blobs, budget, None)
    collector.laid = note.laid
    with store.storing():
        change_set = collector.collect()
        if change_set.changes:
            store.save(run.id, change_set, Ledger(without_project=project is None))
        if note.after:
            run = _go_on_from(parts, note.after, run, change_set, kept)
    changes = tuple(change.summary() for change in in_review_order(change_set.changes))
    run = replace(run, message=_KEPT, changes=changes, review=store.state(run.id), after=note.after)
    parts.history.finish(replace(run, notices=(*run.notices, *collector.notices)), ())
    if note.after:
        parts.history.set_review(note.after, store.carry(note.after, run.id))


def _go_on_from(parts: Parts, step: str, run: RunResult, change_set: ChangeSet, kept: KeptCopy) -> RunResult:
    """The run gets the commits and installs of its last step."""
    store = parts.changes
    old = Layer.of(*store.load(step), store.blobs).wanted
    own = changes_between(old, {path: kept.entry(path) for path in old}, change_set, store.blobs)
    replace(StepRecord.load(store.folder_of(step)) or StepRecord(), own=own).save(store.folder_of(run.id))
    if not store.commits_folder(step).exists():
        return run
    shutil.copytree(store.commits_folder(step), store.commits_folder(run.id), dirs_exist_ok=True)
    return replace(run, commits=parts.history.get(step).commits)
