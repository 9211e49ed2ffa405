"""Moving a set of paths from one state to another, in such a way that a half-done move can be taken back."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from helse_desktop.base.disk import flush_folder
from helse_desktop.base.errors import ConflictError
from helse_desktop.base.flushing import MANY_FILES, flush_file_systems
from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import Entry, EntryKind, folders_above, is_exactly, is_file, is_folder, parents_of
from helse_desktop.files.scanning import Signature, signature_of
from helse_desktop.files.tree import Tree, User, is_unread
from helse_desktop.store.blobs import Blobs, read_chunks

_BATCH_BYTES = 32 << 20
_BLOCK_BYTES = 4096
_THREADS = 4


@dataclass(frozen=True, slots=True)
class Step:
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def keeps_its_file(self) -> bool:
        return (file := _file_of(self.old)) is not None and file == _file_of(self.new)


class Transaction:
    """Call `back_up`, write the journal, then call `perform`. `roll_back` needs only what the constructor takes.

    A file that is wanted elsewhere is moved or linked there, so that it keeps all that it has. The rest are written.

    Replacing a file can make the disk wait twice: to write the new one, and to free the old one. So when there are
    many, a batch of drafts is written and flushed first, and a few threads then rename them.
    """

    def __init__(
        self, tree: Tree, blobs: Blobs, steps: Sequence[Step], others: Mapping[str, Entry], token: str
    ) -> None:
        """`others` stay as they are, but may be given further names."""
        self._tree, self._blobs, self._token = tree, blobs, token
        self._steps = sorted(steps, key=lambda step: step.path.split("/"))
        self._numbers = {step.path: number for number, step in enumerate(self._steps)}
        self._others = others
        self._seen: dict[str, Signature | None] = {}
        self._parked: dict[str, str] = {}  # where each file is that has left one path and not reached the next
        self._placed: dict[tuple[str, str] | None, str] = {}  # a path that each file will keep
        self._written: set[str] = set()  # the paths of the files that were made anew, complete with their metadata
        self._waiting: dict[str, str] = {}  # by path, the draft that is ready to replace it
        self._waiting_bytes = self._batch_bytes = 0

    def back_up(self) -> None:
        """Store every file that is about to be replaced, and note exactly how it looks."""
        with self._tree.in_bulk():
            self._back_up()

    def _back_up(self) -> None:
        digests = set()
        for step in self._steps:
            if step.old is not None and is_file(step.old) and not is_unread(step.old):
                with self._tree.open(step.path, unlock=True) as file:
                    self._seen[step.path] = signature_of(os.fstat(file.fileno()))
                    digests.add(digest := self._blobs.put(read_chunks(file)))
                if digest != step.old.content:
                    raise _changed_meanwhile(step.path)
            elif step.old is None:
                self._seen[step.path] = None
        self._blobs.make_durable(digests)

    def perform(self) -> None:
        if len(self._steps) > MANY_FILES:  # A batch takes room beside the files that it will replace.
            self._batch_bytes = min(_BATCH_BYTES, shutil.disk_usage(self._tree.root).free // 4)
        with self._tree.in_bulk():
            self._write(self._steps)

    def roll_back(self) -> None:
        """Put back what `perform` wrote. A path that holds anything else has been edited since, and is left alone."""
        self._seen, self._written = {}, set()
        for draft in (self._own_draft(step.path) for step in self._steps if is_file(step.old)):
            if self._tree.status(draft) is not None:
                self._tree.unlink(draft)
        for folder in {"", *folders_above(step.path for step in self._steps)}:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                names = (
                    self._tree.names(folder) if not folder or is_folder(self._tree.entry(folder, read=False)) else []
                )
                self._parked |= {n: posixpath.join(folder, n) for n in names if n.startswith(f".helse-{self._token}-")}
            if self._tree.status(draft := self._draft_in(folder)) is not None:
                self._tree.unlink(draft)
        moved = ({_file_of(s.old) for s in self._steps} & {_file_of(s.new) for s in self._steps}) - {None}
        steps, others = [], {p: e for p, e in self._others.items() if _file_of(self._tree.entry(p)) == e.file}
        for step in self._steps:
            now, files = (
                self._tree.entry(step.path, read=not is_unread(step.old)),
                {_file_of(step.old), _file_of(step.new)},
            )
            if now is None:
                between = is_folder(step.old) != is_folder(step.new) or not moved.isdisjoint(files)
            else:
                between = is_folder(step.old) or is_folder(step.new) if is_folder(now) else now.file in files - {None}
            if now and is_exactly(now, step.old):
                others[step.path] = now
            elif (now or step.old) and (now in (step.old, step.new) or between) and not is_unread(step.old):
                steps.append(Step(step.path, now, step.old))
        self._others = others
        self._write(steps, rolling_back=True)
        for name, path in self._parked.items():  # The person has put something else where this one stood.
            self._tree.replace(path, posixpath.join(posixpath.dirname(path), "recovered" + name.removeprefix(".helse")))

    def _write(self, steps: Sequence[Step], *, rolling_back: bool = False) -> None:
        blocked: set[str] = set()
        for step in steps:
            if step.old is not None and is_folder(step.old) and step.old.mode & 0o700 != 0o700:
                self._tree.set_folder_mode(step.path, step.old.mode | 0o700)
        self._placed = {entry.file: path for path, entry in self._others.items() if entry.file}
        shared = set(self._placed)
        self._placed |= {_file_of(step.old): step.path for step in steps if step.keeps_its_file}
        parked = self._park(steps)
        for step in reversed(steps):  # Children go before their folders.
            if (
                step.old is not None
                and step.path not in parked
                and (step.new is None or is_folder(step.old) != is_folder(step.new))
            ):
                try:
                    self._remove(step)
                except OSError as error:
                    # After a crash, the person may have put files of their own into a folder that we made.
                    if not rolling_back or error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                        raise
                    blocked.add(step.path)
        for step in steps:
            if step.new is not None and step.path not in blocked:
                try:
                    self._put(step, step.new)
                except OSError as error:
                    if not rolling_back or error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                        error.filename = step.path  # not the draft's name
                        raise
                    blocked.add(step.path)
                if self._waiting_bytes > self._batch_bytes:
                    self._replace_waiting()
        self._replace_waiting()
        done = blocked | self._written
        for step in reversed(steps):  # A folder gets its mode and its date once it has been filled.
            if step.path not in done and step.new is not None and step.new.file not in shared:
                self._tree.set_metadata(step.path, step.new)
        self._flush(steps)

    def _park(self, steps: Sequence[Step]) -> set[str]:
        """Take the files that move out of the way, since two may swap places. Returns the paths that they left."""
        wanted, left = {_file_of(step.new) for step in steps} - {None} - self._placed.keys(), set()
        doomed = {step.path for step in steps if is_folder(step.old) and not is_folder(step.new)}
        for step in steps:
            if step.old and step.old.file in wanted and (name := self._parking_name(step.old)) not in self._parked:
                folder = next((f for f in reversed([*parents_of(step.path)]) if f not in doomed), "")
                self._require_unchanged(step.path)
                self._tree.replace(step.path, path := posixpath.join(folder, name))
                self._parked[name], self._seen[step.path] = path, None
                left.add(step.path)
        return left

    def _parking_name(self, entry: Entry) -> str:
        return f".helse-{self._token}-{hashlib.sha256(repr(entry.file).encode()).hexdigest()[:16]}"

    def _remove(self, step: Step) -> None:
        if is_folder(step.old):
            self._tree.remove_empty_folder(step.path)
        else:
            self._require_unchanged(step.path)
            self._tree.unlink(step.path)
        self._seen[step.path] = None

    def _put(self, step: Step, new: Entry) -> None:
        if step.keeps_its_file or (is_folder(new) and is_folder(step.old)):
            return
        user = new.metadata.owner or self._owner_for(step.path)
        if is_folder(new):
            self._tree.make_folder(step.path, new.mode | 0o700, user=user)
            return
        name = self._parking_name(new) if self._parked else ""
        if (parked := self._parked.get(name)) and new.file not in self._placed:
            self._require_unchanged(step.path)
            with contextlib.suppress(OSError):  # The two folders may be on different disks.
                self._tree.replace(parked, step.path)
                self._placed[new.file] = step.path
                del self._parked[name]
                return
        # Renaming a draft into place never writes through a link, hard or symbolic, and shows no half-written file.
        can_wait = self._batch_bytes and is_file(step.old) and not parked
        draft = self._own_draft(step.path) if can_wait else self._draft_in(posixpath.dirname(step.path))
        if new.kind is EntryKind.LINK:
            self._tree.make_link(draft, new.content, user=user)
        elif not self._link(new, draft):
            self._tree.create_as(draft, self._blobs.chunks(new.content), new, user)
            self._written.add(step.path)
        if new.file:
            self._placed.setdefault(new.file, step.path)
        if can_wait:
            self._waiting[step.path] = draft
            self._waiting_bytes += new.size + _BLOCK_BYTES
            return
        self._require_unchanged(step.path)
        self._tree.replace(draft, step.path)
        if parked:
            self._tree.unlink(self._parked.pop(name))

    def _replace_waiting(self) -> None:
        drafts, self._waiting, self._waiting_bytes = list(self._waiting.items()), {}, 0
        if len(drafts) <= MANY_FILES:
            self._replace(drafts)
            return
        flush_file_systems([self._tree.root])  # Only for speed: `_flush` is what makes them durable.
        share = -(-len(drafts) // _THREADS)
        with ThreadPoolExecutor(_THREADS) as pool:  # All have ended before an error leaves, and is rolled back.
            list(pool.map(self._replace, (drafts[start : start + share] for start in range(0, len(drafts), share))))

    def _replace(self, drafts: Sequence[tuple[str, str]]) -> None:
        with Tree(self._tree.root).in_bulk() as tree:
            for path, draft in drafts:
                self._require_unchanged(path, tree)
                try:
                    tree.replace(draft, path)
                except OSError as error:
                    error.filename = path
                    raise

    def _link(self, new: Entry, draft: str) -> bool:
        if new.file in self._placed:
            with contextlib.suppress(OSError):  # Some disks have no hard links.
                self._tree.make_hard_link(self._waiting.get(path := self._placed[new.file], path), draft)
                return True
        return False

    def _owner_for(self, path: str) -> User | None:
        """A replaced file keeps its owner. What root adds belongs to whoever owns the folder."""
        status = self._tree.status(path)
        if status is None and hasattr(os, "geteuid") and os.geteuid() == 0:
            folder = posixpath.dirname(path)
            status = self._tree.status(folder) if folder else self._tree.root.stat()
        return status and (status.st_uid, status.st_gid)

    def _require_unchanged(self, path: str, tree: Tree | None = None) -> None:
        if path in self._seen:
            status, seen = (tree or self._tree).status(path), self._seen[path]
            # Not ctime: replacing one name of a hard-linked file moves it for the others.
            if (status and signature_of(status)[:3]) != (seen and seen[:3]):
                raise _changed_meanwhile(path)

    def _flush(self, steps: Sequence[Step]) -> None:
        every = {"", *folders_above(step.path for step in steps)}
        folders = [self._tree.root / f for f in every if not f or is_folder(self._tree.entry(f, read=False))]
        if len(steps) > MANY_FILES and flush_file_systems(folders):
            return
        for step in steps:
            if is_file(step.new):
                with contextlib.suppress(OSError), self._tree.open(step.path) as file:
                    os.fsync(file.fileno())
        for folder in folders:
            flush_folder(folder)

    def _draft_in(self, folder: str) -> str:
        return posixpath.join(folder, f".helse-{self._token}")

    def _own_draft(self, path: str) -> str:
        folder, slash, _ = path.rpartition("/")
        return f"{folder}{slash}.helse-{self._token}.{self._numbers[path]}"


def _file_of(entry: Entry | None) -> tuple[str, str] | None:
    return entry.file if entry else None


def _changed_meanwhile(path: str) -> ConflictError:
    return ConflictError(f"{some_paths([path])} changed just now, so nothing was written.", "Try again.", paths=[path])
