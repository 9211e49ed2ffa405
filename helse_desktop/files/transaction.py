"""Moving a set of paths from one state to another, in such a way that a half-done move can be taken back."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from helse_desktop.disk import flush_folder
from helse_desktop.errors import ConflictError
from helse_desktop.files.change_set import Entry, EntryKind, is_file, is_folder, parents_of
from helse_desktop.files.scanning import Signature, signature_of
from helse_desktop.files.tree import Tree, User, is_unread
from helse_desktop.store.blobs import Blobs, read_chunks
from helse_desktop.text import some_paths


@dataclass(frozen=True, slots=True)
class Step:
    path: str
    old: Entry | None
    new: Entry | None


class Transaction:
    """Call `back_up`, write the journal, then call `perform`. `roll_back` needs only the steps and the token."""

    def __init__(self, tree: Tree, blobs: Blobs, steps: Sequence[Step], token: str) -> None:
        self._tree, self._blobs, self._token = tree, blobs, token
        self._steps = sorted(steps, key=lambda step: step.path.split("/"))
        self._seen: dict[str, Signature | None] = {}

    def back_up(self) -> None:
        """Store every file that is about to be replaced, and note exactly how it looks."""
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
        self._write(self._steps)

    def roll_back(self) -> None:
        """Put back what `perform` wrote. A path that holds anything else has been edited since, and is left alone."""
        self._seen = {}
        for folder in {posixpath.dirname(step.path) for step in self._steps}:
            if self._tree.status(draft := self._draft_in(folder)) is not None:
                self._tree.unlink(draft)
        steps = []
        for step in self._steps:
            now = self._tree.entry(step.path, read=not is_unread(step.old))
            between = (now is None and is_folder(step.old) != is_folder(step.new)) or (
                is_folder(now) and (is_folder(step.old) or is_folder(step.new))
            )
            if now != step.old and (now == step.new or between) and not is_unread(step.old):
                steps.append(Step(step.path, now, step.old))
        self._write(steps, rolling_back=True)

    def _write(self, steps: Sequence[Step], *, rolling_back: bool = False) -> None:
        blocked: set[str] = set()
        for step in steps:
            if step.old is not None and is_folder(step.old) and step.old.mode & 0o700 != 0o700:
                self._tree.set_folder_mode(step.path, step.old.mode | 0o700)
        for step in reversed(steps):  # Children go before their folders.
            if step.old is not None and (step.new is None or is_folder(step.old) != is_folder(step.new)):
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
        for step in reversed(steps):  # A read-only folder gets its mode once it has been filled.
            if step.new is not None and is_folder(step.new) and is_folder(self._tree.entry(step.path, read=False)):
                self._tree.set_folder_mode(step.path, step.new.mode)
        self._flush(steps)

    def _remove(self, step: Step) -> None:
        if is_folder(step.old):
            self._tree.remove_empty_folder(step.path)
        else:
            self._require_unchanged(step.path)
            self._tree.unlink(step.path)
        self._seen[step.path] = None

    def _put(self, step: Step, new: Entry) -> None:
        user = self._owner_for(step.path)
        if is_folder(new):
            if not is_folder(step.old):
                self._tree.make_folder(step.path, new.mode | 0o700, user=user)
            return
        # Renaming a draft into place never writes through a link, hard or symbolic, and shows no half-written file.
        draft = self._draft_in(posixpath.dirname(step.path))
        if new.kind is EntryKind.LINK:
            self._tree.make_link(draft, new.content, user=user)
        else:
            self._tree.create(draft, self._blobs.chunks(new.content), new.mode, user=user)
        self._require_unchanged(step.path)
        self._tree.replace(draft, step.path)

    def _owner_for(self, path: str) -> User | None:
        """A replaced file keeps its owner. What root adds belongs to whoever owns the folder."""
        status = self._tree.status(path)
        if status is None and hasattr(os, "geteuid") and os.geteuid() == 0:
            folder = posixpath.dirname(path)
            status = self._tree.status(folder) if folder else self._tree.root.stat()
        return status and (status.st_uid, status.st_gid)

    def _require_unchanged(self, path: str) -> None:
        if path in self._seen:
            status, seen = self._tree.status(path), self._seen[path]
            # Not ctime: replacing one name of a hard-linked file moves it for the others.
            if (status and signature_of(status)[:3]) != (seen and seen[:3]):
                raise _changed_meanwhile(path)

    def _flush(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if is_file(step.new):
                with contextlib.suppress(OSError), self._tree.open(step.path) as file:
                    os.fsync(file.fileno())
        for folder in {"", *(parent for step in steps for parent in parents_of(step.path))}:
            if not folder or is_folder(self._tree.entry(folder, read=False)):
                flush_folder(self._tree.root / folder)

    def _draft_in(self, folder: str) -> str:
        return posixpath.join(folder, f".helse-{self._token}")


def _changed_meanwhile(path: str) -> ConflictError:
    return ConflictError(f"{some_paths([path])} changed just now, so nothing was written.", "Try again.", paths=[path])
