"""One workspace: saving it, rolling it back, and keeping two users of it apart.

There are two locks. `open` is held by whoever writes the journal, and begins by finishing whatever a process that died
had left half done. `claim` is held for as long as a box works in the folder, and is only taken under the first. So
whoever has the workspace open and finds it unclaimed has it to itself.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from helse_desktop.base.disk import is_disk_full
from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.base.locks import locked, try_lock
from helse_desktop.base.text import printable
from helse_desktop.base.threads import abandon_if_set
from helse_desktop.files.records import read_record, write_record
from helse_desktop.files.workspaces.contents import Contents
from helse_desktop.files.workspaces.folder import Look, WorkingFolder
from helse_desktop.files.workspaces.journal import Journal, Save, State
from helse_desktop.files.workspaces.manifest import Manifest, afters, delta_between, digests_of

RECORD = "workspace.json"
IN_USE_FIX = "Wait for it to end, or stop it: `helse session list` shows the sessions."
BETWEEN_RUNS = "Changed between runs"


class InUseError(ConflictError):
    """A box is working in the workspace."""


class Workspace:
    """Every method blocks, and is safe from any thread or process."""

    def __init__(self, place: Path, is_alive: Callable[[str], bool]) -> None:
        record = read_record(place / RECORD)
        if record is None:
            raise FileNotFoundError(place / RECORD)
        self.name: str = record["name"]
        self.id: str = record["id"]
        self.created_at: str = record["created_at"]
        self.place = place
        self.root = place / "files"
        self.contents = Contents(place / "contents")
        self.folder = WorkingFolder(self.root, self.contents)
        self.journal = Journal(place)
        self.is_alive = is_alive

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Workspace) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @contextlib.contextmanager
    def locked(self, verb: str, cancel: threading.Event | None = None) -> Iterator[None]:
        """The journal's lock alone, which a damaged workspace can still give."""
        lock = locked(lock_path(self.place, "journal"), while_waiting=lambda: abandon_if_set(cancel))
        with self.errors(verb), lock:
            if (read_record(self.place / RECORD) or {}).get("id") != self.id:
                raise InputError(f"The workspace {self.name} has been deleted.")
            yield

    @contextlib.contextmanager
    def open(self, verb: str = "saved", cancel: threading.Event | None = None) -> Iterator[OpenWorkspace]:
        with self.locked(verb, cancel):
            opened = OpenWorkspace(self)
            opened.finish_checkout()
            yield opened

    def claim(self) -> int:
        """A descriptor to close when the box has gone. The caller holds the journal's lock."""
        if (descriptor := try_lock(lock_path(self.place, "box"))) is None:
            raise InUseError(f"The workspace {self.name} is in use by another run or session.", IN_USE_FIX)
        return descriptor

    def require_idle(self) -> None:
        os.close(self.claim())

    def saves(self, limit: int | None = None) -> list[Save]:
        """Those that it can be rolled back to before, newest first."""
        found: list[Save] = []
        for number in self.journal.numbers()[::-1][:limit]:
            if (save := self.journal.save(number)).is_whole:
                break
            found.append(save)
        return found

    def find_save(self, reference: str) -> Save:
        """By its number, by the id of its run or the start of one, or `last`: the newest run."""
        wanted, saves = reference.strip().lower(), self.saves()
        of_runs = [save for save in saves if save.run_id]
        found = of_runs[:1] if wanted == "last" else [save for save in saves if str(save.number) == wanted]
        found = found or [save for save in of_runs if len(wanted) >= 4 and str(save.run_id).startswith(wanted)]
        if len({save.run_id for save in found}) != 1:
            raise InputError(
                f'The workspace {self.name} has no single run or save "{printable(reference[:80])}".',
                f"`helse workspace saves {self.name}` lists them.",
            )
        return found[-1]

    @contextlib.contextmanager
    def errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"The workspace {self.name} could not be {verb}"
            if is_disk_full(error):
                fix = f"Nothing is lost. Free some space (`helse workspace trim {self.name}` helps), and try again."
                raise HelseError(f"{problem}: the disk is full.", fix) from error
            where = f" ({printable(os.fsdecode(error.filename))})" if isinstance(error.filename, str | Path) else ""
            raise HelseError(f"{problem}: {error.strerror}{where}.") from error


class OpenWorkspace:
    """What can be done under the journal's lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.folder = workspace.folder
        self._journal = workspace.journal
        self._run_note = workspace.place / "run.json"
        self._unsaved_note = workspace.place / "unsaved-run.json"
        self._checkout_note = workspace.place / "checkout.json"
        self.state: State = self._journal.load()

    @property
    def is_idle(self) -> bool:
        """Whether no box has the folder."""
        try:
            self.workspace.require_idle()
        except InUseError:
            return False
        return True

    @property
    def has_unsaved_run(self) -> bool:
        """Whether a run's changes wait in the folder, because Helse died or the disk was full."""
        return self._unsaved_note.exists() or (self._run_note.exists() and not self.is_running)

    @property
    def is_running(self) -> bool:
        """Whether a command is at work in the folder now."""
        note = read_record(self._run_note)
        return note is not None and self.workspace.is_alive(note["owner"])

    def begin_run(self, run_id: str, label: str, owner_id: str) -> None:
        """If Helse dies now, the next save knows whose changes it finds."""
        write_record(self._run_note, {"run_id": run_id, "label": label, "owner": owner_id, "placed": []})

    def place_script(self, path: str, data: bytes) -> None:
        """Add a file for this run only. The next save removes it, whoever makes that save."""
        note = read_record(self._run_note)
        assert note
        write_record(self._run_note, {**note, "placed": [*note["placed"], path]})
        self.folder.write(path, [data], 0o644)

    def save(self) -> Look:
        """Save the whole folder, under the name of the run that has begun, if one has. The caller holds the claim."""
        with contextlib.suppress(FileNotFoundError):
            self._run_note.replace(self._unsaved_note)  # The run is over even if this save fails.
        if (note := read_record(self._unsaved_note)) is None:
            return self._commit(self.folder.look(self.state), BETWEEN_RUNS)
        for path in note["placed"]:
            if self.folder.tree.status(path):
                self.folder.remove(path)
        saved = self._commit(self.folder.look(self.state), note["label"], note["run_id"])
        self._unsaved_note.unlink()
        return saved

    def save_paths(self, paths: Iterable[str], label: str, run_id: str | None = None) -> Look:
        return self._commit(self.folder.look_at(self.state, paths), label, run_id)

    def change_to(self, manifest: Manifest, label: str) -> Save | None:
        """Make the folder what `manifest` says, as one more save. The caller holds the claim, and has just saved."""
        if not (delta := delta_between(self.state.manifest, manifest)):
            return None
        write_record(self._checkout_note, {"number": self.state.number + 1}, durable=True)
        save = self._journal.commit(self.state, delta, label)
        self.finish_checkout()
        return save

    def roll_back(self, reference: str) -> Save | None:
        """To before the run or save that `reference` names. That is one more save, so it can be rolled back in turn."""
        self.workspace.require_idle()
        self.save()
        to_before = self.workspace.find_save(reference)
        manifest = self._journal.manifest_before(self.state, to_before.number)
        for digest in digests_of(afters(delta_between(self.state.manifest, manifest)).values()):
            self._require_intact(digest)
        what = f"run {to_before.run_id}" if to_before.run_id else f"save {to_before.number}"
        return self.change_to(manifest, f"Rolled back to before {what}")

    def trim(self, keep: int) -> int:
        """Forget all but the newest saves, and return the bytes freed."""
        keep = max(keep, self._checkout_note.exists())  # One that a full disk cut short is still needed.
        if len(saves := self.workspace.saves()) > keep:
            self._journal.forget_before(self.state, saves[keep].number + 1)
        needed = digests_of(self.state.manifest.values())
        for number in self._journal.numbers():
            needed |= digests_of(row for rows in self._journal.delta(number).values() for row in rows)
        return self.workspace.contents.keep_only(needed)

    def hand_over(self, user: tuple[int, int] | None) -> None:
        if self.folder.hand_over(user, self.state):
            self._journal.write_index(self.state)

    def _commit(self, look: Look, label: str, run_id: str | None = None) -> Look:
        if look.delta or run_id:
            self.workspace.contents.flush(look.new_digests)
            self._journal.commit(self.state, look.delta, label, run_id)
        self.state.signatures |= look.signatures
        # Until the index is written again, each look reads these few files anew, which costs less than writing it.
        if self.state.index_is_stale or _is_costly(look):
            self._journal.write_index(self.state)
        return look

    def finish_checkout(self) -> None:
        if note := read_record(self._checkout_note):
            if note["number"] == self.state.number:
                self.folder.check_out(self._journal.delta(self.state.number))
            self._checkout_note.unlink()

    def _require_intact(self, digest: str) -> None:
        try:
            for _ in self.workspace.contents.chunks(digest):
                pass
        except HelseError as error:
            problem = f"An earlier version of a file in {self.workspace.name} is damaged, so nothing was rolled back."
            raise HelseError(problem, "Choose another save.") from error


def _is_costly(look: Look) -> bool:
    read = look.signatures.values()
    return len(read) + len(look.delta) > 100 or sum(signature[1] for signature in read) > 1 << 20


def lock_path(place: Path, which: str) -> Path:
    """Outside the workspace, and never removed: that would let two holders in."""
    return place.parent / ".locks" / f"{place.name}.{which}"
