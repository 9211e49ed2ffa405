"""Storing a live run's changes after its end: when the disk was full, its box failed, or its Helse died.

The changes are recorded by digest first, which takes almost no room. The originals then move out of the snapshot.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.files.change_set import ChangeSet, Ledger, is_file
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.collecting import Collector
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.live_note import LiveNote, free_reserve
from helse_desktop.files.placed import remove_placed
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import Tree, is_unread, remove_tree
from helse_desktop.store.blobs import Blobs, digest_of, read_chunks


class _DigestsOnly(Blobs):
    def put(self, chunks: Iterable[bytes]) -> str:
        return digest_of(chunks)


def collector_from_note(slot: Path, note: LiveNote, blobs: Blobs) -> Collector:
    project, kept = Path(note.project), KeptCopy(slot, None)
    if not project.is_dir():
        raise HelseError(f"The project folder {printable(note.project)} is not there.", "Move it back, or mount it.")
    if not kept.load():
        raise HelseError("This version of Helse cannot read the snapshot's index.", "Copy the files back by hand.")
    remove_placed(slot)
    survey = Survey(Exclusions(None), size_bytes=sum(each[1] for each in kept.source.values()), left_out=note.unseen)
    hidden = set(note.hidden_inodes)
    return Collector(project, Tree(project), kept, survey, True, set(), hidden, blobs, note.max_bytes, None)


def record_changes(slot: Path, run_id: str, collector: Collector, changes: ChangeStore) -> tuple[ChangeSet, list[str]]:
    """Save what the run changed, but no file's contents. Also returns the collector's notices."""
    free_reserve(slot)
    collector = replace(collector, blobs=_DigestsOnly(slot / "no-blobs"), notices=[], seen={})
    if (change_set := collector.collect()).changes:
        with changes.storing():
            changes.save(run_id, change_set, Ledger.of_live_run(change_set))
    return change_set, collector.notices


def store_contents(slot: Path, change_set: ChangeSet, changes: ChangeStore) -> bool:
    """Use up the snapshot. Raises OSError unless every original is safe; returns whether the new files are too."""
    snapshot = KeptCopy(slot, None).tree
    with changes.storing() as blobs:
        originals = {entry.content: path for path, entry in change_set.before.items() if is_file(entry)}
        for digest, path in originals.items():
            if not blobs.has(digest) and snapshot.status(path):
                blobs.move_in(snapshot.root / path)
        blobs.make_durable(filter(blobs.has, originals))
        remove_tree(snapshot.root)
        # Undo needs none of the new files, and stores those that it replaces.
        new = {
            entry.content: path for path, entry in change_set.after.items() if is_file(entry) and not is_unread(entry)
        }
        for digest, path in new.items():
            if change_set.project and not blobs.has(digest):
                with contextlib.suppress(OSError), Tree(Path(change_set.project)).open(path) as file:
                    blobs.put(read_chunks(file))
        return all(map(blobs.has, new))


def not_stored(slot: Path, run_id: str, cause: OSError | HelseError) -> HelseError:
    if isinstance(cause, OSError):
        cause = HelseError(f"{cause.strerror}.", "Free some space on the disk that holds Helse's folders.")
    return HelseError(
        f"This run has changed the project, and its changes could not be stored yet. {cause.problem} "
        f"The files as they were before it are kept in {printable(str(KeptCopy(slot, None).tree.root))}.",
        f"{cause.fix} `helse undo {run_id}` will then put them back.",
    )
