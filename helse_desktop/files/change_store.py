"""Change sets on disk, by run id, and the only code that writes them to a project.

An apply or an undo backs up what it will replace, writes a journal, changes the project, and then stores the run's
ledger with the journal's token. That last write is the commit: a journal found without it is rolled back.
"""

from __future__ import annotations

import contextlib
import operator
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.base.home import Home
from helse_desktop.base.locks import locked
from helse_desktop.base.text import printable
from helse_desktop.files import records
from helse_desktop.files.change_set import ChangeSet, Entry, Ledger, is_alike, is_file
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.held_back import release_deletions
from helse_desktop.files.installs import Installs
from helse_desktop.files.shared_rows import load_rows, store_rows
from helse_desktop.files.tree import Tree, remove_tree
from helse_desktop.model.changes import ReviewState
from helse_desktop.store.blobs import Blobs

if TYPE_CHECKING:  # Every run stores its changes, and only an apply or an undo needs these.
    from helse_desktop.files.draft import Draft
    from helse_desktop.files.merging import FileMerge
    from helse_desktop.files.planning import Conflict
    from helse_desktop.files.selection import Selection
    from helse_desktop.files.undoing import UndoPlanner

_FEW_CHANGES = 16
_DIGEST = re.compile(r'"([0-9a-f]{64})"')
_PARTS = re.compile(r'"parts": \[([^]]*)')
_RUN_ID = re.compile(r"[\w-]{1,100}", re.ASCII)


class ChangeStore:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.state / "changes"
        self._journals = self._folder / "journals"
        self._writing_lock = self._folder / "writing.lock"
        self._blobs_lock = self._folder / "blobs.lock"
        self.blobs = Blobs(home.state / "blobs")
        self.installs = Installs(home)

    @contextlib.contextmanager
    def storing(self) -> Iterator[Blobs]:
        """Keeps the garbage collector away until what refers to the new blobs has been saved."""
        self._home.create()
        with locked(self._blobs_lock, shared=True):
            yield self.blobs

    def save(self, run_id: str, change_set: ChangeSet, ledger: Ledger, *, is_step: bool = False) -> None:
        if ledger.written:  # After a live run, these are the only copies of what it replaced.
            self.blobs.make_durable(
                {e.content for e in change_set.before.values() if is_file(e) and self.blobs.has(e.content)}
            )
        record = records.pack_change_set(change_set)
        if is_step and len(change_set.changes) > _FEW_CHANGES:
            record |= {"changes": [], "parts": store_rows(record["changes"], self.blobs)}
        records.write_record(self._run(run_id) / "changes.json", record, durable=bool(ledger.written))
        self._save_ledger(run_id, change_set, ledger, durable=bool(ledger.written))

    def load(self, run_id: str) -> tuple[ChangeSet, Ledger]:
        """A run that changed nothing has an empty set."""
        changes, ledger = (records.read_record(self._run(run_id) / name) for name in ("changes.json", "ledger.json"))
        if changes is None or ledger is None:
            return ChangeSet(None, ()), Ledger()
        progress = records.unpack_ledger(ledger)
        changes["changes"] += load_rows(changes.get("parts", ()), self.blobs)
        return release_deletions(records.unpack_change_set(changes), progress), progress

    def ledger(self, run_id: str) -> Ledger | None:
        stored = records.read_record(self._run(run_id) / "ledger.json")
        return None if stored is None else records.unpack_ledger(stored)

    def state(self, run_id: str) -> ReviewState:
        ledger = records.read_record(self._run(run_id) / "ledger.json")
        return ReviewState.NONE if ledger is None else ReviewState(ledger["state"])

    def read(self, run_id: str, path: str) -> bytes | None:
        """The new bytes of a file that the run added or changed."""
        entry = self.load(run_id)[0].after.get(path)
        return self.blobs.read(entry.content) if entry and is_file(entry) and self.blobs.has(entry.content) else None

    def folder_of(self, run_id: str) -> Path:
        """What is kept there lasts as long as the run does, and so do the blobs that its records name."""
        return self._run(run_id)

    def reviewed_at_ns(self, run_id: str) -> int:
        """When its changes were stored, or something was last done with them."""
        with contextlib.suppress(OSError):
            return (self._run(run_id) / "ledger.json").stat().st_mtime_ns
        return 0

    def commits_folder(self, run_id: str) -> Path:
        """Where the commits that a run made are kept, for as long as the run is."""
        return self._run(run_id) / "commits"

    def conflicts(self, change_set: ChangeSet, ledger: Ledger) -> list[Conflict]:
        from helse_desktop.files.planning import ApplyPlanner

        with _project_errors(), _project_of(change_set).in_bulk() as project:
            return ApplyPlanner(change_set, ledger, project, self.blobs).conflicts()

    def merge_of(self, run_id: str, name: str) -> FileMerge:
        """What merging one change would come to. Raises CannotMergeError."""
        from helse_desktop.files.planning import ApplyPlanner

        change_set, ledger = self.load(run_id)
        with _project_errors():
            planner = ApplyPlanner(change_set, ledger, _project_of(change_set), self.blobs)
            return planner.merge_of(name, change_set.by_name[name].after)

    def rehearse(self, run_id: str, selection: Selection) -> Ledger:
        """The ledger as this apply would leave it. Neither it nor the project is written."""
        from helse_desktop.files.planning import ApplyPlanner

        with _project_errors(), self.storing():
            change_set, ledger = self.load(run_id)
            ApplyPlanner(change_set, ledger, _project_of(change_set), self.blobs).plan(selection)
            return ledger

    def apply(self, run_id: str, selection: Selection | None = None) -> ReviewState:
        """Write the chosen changes to the project, all or none. Raises ConflictError before anything is written."""
        from helse_desktop.files.planning import ApplyPlanner
        from helse_desktop.files.selection import Selection

        selection = selection or Selection()
        with self._writing():
            change_set, ledger = self.load(run_id)
            self._refuse_if_carried(ledger)
            if ledger.discarded:
                raise InputError("The changes of this run were discarded.", "`helse undo RUN` brings them back.")
            if selection.choose(change_set).keys() - ledger.settled.keys():
                with _project_of(change_set).in_bulk() as project:
                    draft = ApplyPlanner(change_set, ledger, project, self.blobs).plan(selection)
                self._carry_out(run_id, change_set, draft, ledger)
            return ledger.state(len(change_set.changes))

    def undo(self, run_id: str, *, keep_edited: bool = False) -> ReviewState:
        """Take back every apply of this run, and a discard. Its changes are pending again afterwards.

        The files that `keep_edited` leaves alone can still be undone later.
        """
        with self._writing():
            change_set, ledger = self.load(run_id)
            if not ledger.written:
                self._refuse_if_carried(ledger)
            if ledger == Ledger() or ledger.without_project:
                raise InputError("Nothing of this run has been applied, so there is nothing to undo.")
            if ledger.written:
                with _project_of(change_set).in_bulk() as project:
                    planner = self._undo_planner(run_id, change_set, ledger, project)
                    draft, ledger = planner.plan(keep_edited=keep_edited)
                self._carry_out(run_id, change_set, draft, ledger)
                return ledger.state(len(change_set.changes))
            self._save_ledger(run_id, change_set, Ledger())
            return ReviewState.PENDING

    def undo_refusal(self, run_id: str) -> ConflictError | None:
        with _project_errors():
            change_set, ledger = self.load(run_id)
            with _project_of(change_set).in_bulk() as project:
                return self._undo_planner(run_id, change_set, ledger, project).refusal()

    def _undo_planner(self, run_id: str, change_set: ChangeSet, ledger: Ledger, project: Tree) -> UndoPlanner:
        from helse_desktop.files.undoing import UndoPlanner

        def later_runs(now: Mapping[str, Entry | None]) -> dict[str, str]:
            found: dict[str, str] = {}
            ended_ns = (self._run(run_id) / "changes.json").stat().st_mtime_ns
            ledgers = {path.parent.name: path.stat().st_mtime_ns for path in self._folder.glob("runs/*/ledger.json")}
            for other in sorted(
                (r for r in ledgers if r != run_id and ledgers[r] >= ended_ns), key=ledgers.__getitem__
            ):
                with contextlib.suppress(HelseError):  # A damaged run is no reason to refuse this one.
                    its = self.ledger(other) or Ledger()
                    paths = [p for p in now.keys() & its.written.keys() if _came_after(its, ledger, p, now[p])]
                    if paths and self.load(other)[0].project == change_set.project:
                        found |= dict.fromkeys(paths, other)
            return found

        return UndoPlanner(change_set, ledger, project, later_runs)

    def discard(self, run_id: str) -> ReviewState:
        """Give up what has not been applied. The files stay stored for as long as the run does."""
        with self._writing():
            change_set, ledger = self.load(run_id)
            self._refuse_if_carried(ledger)
            if ledger.state(len(change_set.changes)) in (ReviewState.NONE, ReviewState.APPLIED, ReviewState.OUTPUTS):
                raise InputError("This run has no pending changes to discard.")
            ledger.discarded = True
            self._save_ledger(run_id, change_set, ledger)
            return ledger.state(len(change_set.changes))

    def carry(self, run_id: str, to: str) -> ReviewState:
        """Close what is pending of a run, because the changes of the later run `to` include it."""
        with self._writing():
            return self._reopen(run_id, carried_to=to) if self.state(run_id).is_open else self.state(run_id)

    def rewind(self, run_id: str, earlier: Sequence[str], later: Iterable[str]) -> dict[str, ReviewState]:
        """Make a step pending, with the `earlier` ones (nearest first) carried to it and the `later` ones discarded.

        Returns the new states. The step comes first, so that a crash leaves too much pending and never too little.
        """
        with self._writing():
            states = {run_id: self._reopen(run_id)}
            for step, child in zip(earlier, (run_id, *earlier), strict=False):
                if self.state(step).is_open or (self.ledger(step) or Ledger()).discarded:
                    states[step] = self._reopen(step, carried_to=child)
            return states | {step: self._reopen(step, discarded=True) for step in later if step != run_id}

    def _reopen(self, run_id: str, *, carried_to: str = "", discarded: bool = False) -> ReviewState:
        change_set, ledger = self.load(run_id)
        if change_set.changes:
            ledger.carried_to, ledger.discarded = carried_to, discarded
            self._save_ledger(run_id, change_set, ledger, durable=bool(ledger.written))
        return ledger.state(len(change_set.changes))

    def carrier(self, run_id: str) -> str:
        """The newest run that the changes of this one were carried to, or else this one."""
        while later := (records.read_record(self._run(run_id) / "ledger.json") or {}).get("carried_to"):
            run_id = later
        return run_id

    def stand_in(self, run_id: str) -> str:
        """The run's carrier, if that has the very same changes: to review one is then to review the other."""
        if (carrier := self.carrier(run_id)) == run_id:
            return run_id
        change_set, ledger = self.load(run_id)
        return carrier if not ledger.written and self.load(carrier)[0] == change_set else run_id

    def _refuse_if_carried(self, ledger: Ledger) -> None:
        if ledger.carried_to:
            carrier = self.carrier(ledger.carried_to)
            raise InputError(
                f"Later steps have built on this run, and all its changes are now those of run {carrier}.",
                f"Review that run with `helse diff {carrier}`, or go back to this one with `helse rewind`.",
            )

    def recover(self) -> list[str]:
        """Settle the journals of processes that died, and return the ids of their runs."""
        if not any(self._journals.glob("*.json")):
            return []
        with locked(self._writing_lock):  # Until its holder is done, the project may be half-way between two states.
            return self._recover()

    def delete(self, run_id: str) -> None:
        if self._run(run_id).exists():
            with self._writing():
                remove_tree(self._run(run_id))

    def collect_garbage(self) -> int:
        """Delete the blobs that no run needs, and return the bytes freed."""
        with locked(self._blobs_lock):
            needed, parts = set(), set()
            # Reading digests as text keeps the blobs of a damaged record, and of a newer version's.
            for path in (*self._folder.glob("runs/*/*.json"), *self._journals.glob("*.json")):
                needed.update(_DIGEST.findall(text := path.read_text("latin-1")))
                parts.update(_DIGEST.findall(" ".join(_PARTS.findall(text))))
            for part in filter(self.blobs.has, parts):
                needed.update(_DIGEST.findall(self.blobs.read_start(part, -1).decode("latin-1")))
            return self.blobs.keep_only(needed) + self.installs.keep_only(needed)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with _project_errors(), self.storing(), locked(self._writing_lock):
            self._recover()
            yield

    def _carry_out(self, run_id: str, change_set: ChangeSet, draft: Draft, ledger: Ledger) -> None:
        from helse_desktop.files.transaction import Transaction

        journal, token = self._journals / f"{run_id}.json", os.urandom(8).hex()
        if journal.exists():
            raise HelseError(
                "An earlier apply or undo of this run was cut short, and cannot be rolled back yet.",
                "Check that you can write to the project's folders, and that its disk has space.",
            )
        steps = draft.steps()
        dates = draft.dates_of_folders(steps)
        transaction = Transaction(draft.tree, self.blobs, steps, draft.others, token)
        transaction.back_up()
        packed = [[step.path, records.pack_entry(step.old), records.pack_entry(step.new)] for step in steps]
        note = {
            "project": change_set.project,
            "token": token,
            "steps": packed,
            "others": records.pack_entries(draft.others),
        }
        records.write_record(journal, note, durable=True)
        try:
            transaction.perform()
            draft.finish(steps, dates, ledger)
            self._save_ledger(run_id, change_set, ledger, token=token)
        except BaseException:
            self._recover()
            raise
        journal.unlink()

    def _recover(self) -> list[str]:
        from helse_desktop.files.transaction import Step, Transaction

        recovered = []
        for path in sorted(self._journals.glob("*.json")):
            # One that cannot be rolled back now (its disk is not mounted, say) is tried again next time.
            with contextlib.suppress(OSError, HelseError):
                journal = records.read_record(path) or {}
                ledger = records.read_record(self._run(path.stem) / "ledger.json") or {}
                if ledger.get("token") != journal["token"]:
                    steps = [Step(name, *map(records.unpack_entry, sides)) for name, *sides in journal["steps"]]
                    tree = _project_of(ChangeSet(journal["project"], ()))
                    others = records.unpack_entries(journal["others"])
                    Transaction(tree, self.blobs, steps, others, journal["token"]).roll_back()
                path.unlink()
                recovered.append(path.stem)
        return recovered

    def _save_ledger(
        self, run_id: str, change_set: ChangeSet, ledger: Ledger, *, token: str = "", durable: bool = True
    ) -> None:
        record = {"state": ledger.state(len(change_set.changes)), "token": token, **records.pack_ledger(ledger)}
        records.write_record(self._run(run_id) / "ledger.json", record, durable=durable)

    def _run(self, run_id: str) -> Path:
        if not _RUN_ID.fullmatch(run_id):
            raise InputError(f'"{printable(run_id)}" is not the id of a run.', "`helse history` lists them.")
        return self._folder / "runs" / run_id


def _came_after(later: Ledger, earlier: Ledger, path: str, now: Entry | None) -> bool:
    """Where the content is still the earlier run's, only dates and attributes can tell."""
    same = is_alike if now == earlier.written[path] else operator.eq
    found, left = later.originals[path], later.written[path]
    return not same(found, left) and (same(left, now) or same(found, earlier.written[path]))


def _project_of(change_set: ChangeSet) -> Tree:
    if change_set.project is None:
        raise InputError(
            "This run had no project, so there is nowhere to apply its files.",
            "Run it again in a project, or save them with `helse show RUN --artifacts DIR`.",
        )
    project = Path(change_set.project)
    if project.is_symlink() or not project.is_dir():
        raise InputError(
            f"The project folder {printable(change_set.project)} is no longer there.",
            "Move it back, or apply the patch from `helse diff RUN` where it is now.",
        )
    return Tree(project)


def _project_errors() -> contextlib.AbstractContextManager[None]:
    fix = "Check the project's permissions and the disk's free space, then try again."
    return disk_errors("Nothing was changed, because of an error", fix)
