"""The folder that a box works in: finding what has changed in it, and putting a saved state back.

A box is free to fill it with links, so everything here goes through `Tree`, which follows none.
"""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import stat
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from helse_desktop.base.text import format_size, some_paths
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import BYTECODE_FOLDER
from helse_desktop.files.scanning import MAX_DEPTH, Scan, Signature, scan, signature_of
from helse_desktop.files.tree import Tree, User, is_real_folder
from helse_desktop.files.workspaces.contents import Contents
from helse_desktop.files.workspaces.journal import State
from helse_desktop.files.workspaces.manifest import FILE, LINK, Delta, Row, folder_row, is_folder_row
from helse_desktop.guest import archive
from helse_desktop.store.blobs import CHUNK_BYTES, digest_of

MAX_BYTES = 10 << 30
_DRAFT = ".helse-draft"
_LEFT_BY_A_CRASH = (_DRAFT, archive.DRAFT)
_NO_GROUP = 65533
_VANISHED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL)


@dataclass
class Look:
    """How the folder differs from the last save. The new contents are stored already."""

    delta: Delta = field(default_factory=dict)
    signatures: dict[str, Signature] = field(default_factory=dict)  # of the paths that were read
    new_digests: set[str] = field(default_factory=set)
    size_bytes: int = 0
    notices: list[str] = field(default_factory=list)


class WorkingFolder:
    def __init__(self, root: Path, contents: Contents, max_bytes: int = MAX_BYTES) -> None:
        self.tree = Tree(root)
        self._contents = contents
        self._max_bytes = max_bytes

    @property
    def user(self) -> User | None:
        """Who must own what we add, when Helse is root and its boxes are not."""
        if sys.platform == "win32" or os.geteuid() != 0:
            return None
        status = self.tree.root.stat()
        return status.st_uid, status.st_gid

    def look(self, state: State) -> Look:
        listing, known = self._scan(), state.signatures
        found = listing.found
        look = Look(size_bytes=sum(signature[1] for signature in found.values()))
        touched = {} if found == known else {p: s for p, s in found.items() if known.get(p) != s}
        hidden = tuple(f"{folder}/" for folder in listing.unreadable)  # What we cannot see has not been deleted.
        gone = [path for path in state.manifest.keys() - found.keys() if not f"{path}/".startswith(hidden)]
        self._compare(state, touched, gone, look)
        for paths, words in (
            (listing.too_deep, f"These were not saved, because they are nested more than {MAX_DEPTH} folders deep"),
            (listing.unreadable, "These were not saved, because they cannot be read"),
        ):
            if paths:
                look.notices.append(f"{words}: {some_paths(sorted(paths))}.")
        return look

    def look_at(self, state: State, paths: Iterable[str]) -> Look:
        """As `look`, for only these paths and the folders above them."""
        statuses = {path: self.tree.status(path) for path in {p for path in paths for p in (*parents_of(path), path)}}
        found = {path: signature_of(status) for path, status in statuses.items() if status and _is_kept(status)}
        touched = {path: signature for path, signature in found.items() if state.signatures.get(path) != signature}
        no_longer_folders = tuple(
            f"{path}/"
            for path in statuses
            if is_folder_row(state.manifest.get(path)) and not (path in found and stat.S_ISDIR(found[path][0]))
        )
        gone = [path for path in statuses.keys() - found.keys() if path in state.manifest]
        gone += [path for path in state.manifest if path.startswith(no_longer_folders)] if no_longer_folders else []
        look = Look(size_bytes=sum(signature[1] for signature in touched.values()))
        self._compare(state, touched, gone, look)
        return look

    def check_out(self, delta: Delta) -> None:
        """Make each path what `delta` leads to. Doing it twice does no harm, so a crash is mended by repeating it."""
        ordered, user = sorted(delta, key=lambda path: path.split("/")), self.user
        for path in ordered:
            after, status = delta[path][1], self.tree.status(path)
            if status and (after is None or is_folder_row(after) != is_real_folder(status)):
                self.remove(path)
            if after and is_folder_row(after):
                self.make_folders(path)
                self.tree.set_folder_mode(path, after[1])
            elif after:
                draft = self._draft_for(path)
                if after[0] == LINK:
                    self.tree.make_link(draft, after[3], user=user)
                else:
                    self.tree.create(draft, self._contents.chunks(after[3]), after[1], user=user)
                self.tree.replace(draft, path)

    def write(self, path: str, chunks: Iterable[bytes], mode: int) -> None:
        """The file appears whole or not at all."""
        draft = self._draft_for(path)
        try:
            self.tree.create(draft, chunks, mode, user=self.user)
            self.tree.replace(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                self.tree.unlink(draft)
            raise

    def make_folders(self, path: str) -> None:
        for folder in (*parents_of(path), path) if path else ():
            if (status := self.tree.status(folder)) is None:
                self.tree.make_folder(folder, 0o755, user=self.user)
            elif not is_real_folder(status):
                raise NotADirectoryError(errno.ENOTDIR, "It is a file or a link, not a folder", folder)
            elif status.st_mode & 0o700 != 0o700:
                self.tree.set_folder_mode(folder, folder_row(status.st_mode)[1])

    def remove(self, top: str) -> None:
        self.make_folders(posixpath.dirname(top))
        waiting, emptied = [top], []
        while waiting:
            status = self.tree.status(path := waiting.pop())
            if status and is_real_folder(status):
                self.tree.set_folder_mode(path, 0o700)
                emptied.append(path)
                waiting += [f"{path}/{name}" for name in self.tree.names(path)]
            elif status:
                self.tree.unlink(path)
        for path in reversed(emptied):
            self.tree.remove_empty_folder(path)

    def hand_over(self, user: User | None, state: State) -> bool:
        """Give every file to the user of the next box. No box may be open. Returns whether there was any need."""
        if sys.platform == "win32":
            return False
        user = user or (0, os.getegid())
        if self.user in (None, user):
            return False
        root = self.tree.root
        os.lchown(root, 0, _NO_GROUP)  # If we die half-way, the next box's user is not taken for the owner.
        for path, signature in scan(root, enter=lambda *_: True, check=lambda _: None).found.items():
            os.lchown(location := f"{root}/{path}", *user)
            if state.signatures.get(path) == signature:  # A new owner moves the ctime, but is no change.
                state.signatures[path] = signature_of(os.lstat(location))
        os.lchown(root, *user)
        return True

    def _scan(self) -> Scan:
        root = self.tree.root
        root.mkdir(mode=0o755, exist_ok=True)
        if root.stat().st_mode & 0o700 != 0o700:
            root.chmod(0o755)
        tried: set[str] = set()
        while True:
            listing = scan(root, enter=lambda _, name: name != BYTECODE_FOLDER, check=lambda _: None)
            if not (locked := set(listing.unreadable) - tried):
                return listing
            tried |= locked
            for folder in locked:
                with contextlib.suppress(OSError):
                    self.tree.set_folder_mode(folder, 0o700)

    def _beyond_the_limit(self, touched: dict[str, Signature], look: Look) -> list[str]:
        """Sizes are apparent ones and are added up before anything is read, so sparse files cannot stall a save."""
        excess, size_bytes = [], look.size_bytes
        if size_bytes > self._max_bytes:
            for path in sorted(touched, key=lambda path: -touched[path][1]):
                if size_bytes > self._max_bytes and touched[path][1]:
                    excess.append(path)
                    size_bytes -= touched[path][1]
        if excess:
            look.notices.append(
                f"A workspace can hold {format_size(self._max_bytes)}. These are in its folder, but are not saved "
                f"for a rollback or a bucket: {some_paths(excess)}."
            )
        return excess

    def _compare(self, state: State, touched: dict[str, Signature], gone: Collection[str], look: Look) -> None:
        look.delta |= {path: (state.manifest[path], None) for path in gone}
        for path in self._beyond_the_limit(touched, look):
            del touched[path]
        for path, signature in touched.items():
            before = state.manifest.get(path)
            is_settled = _is_settled(signature)
            try:
                if posixpath.basename(path) in _LEFT_BY_A_CRASH and not stat.S_ISDIR(signature[0]):
                    self.tree.unlink(path)
                    continue
                after = self._read(path, signature, before, look)
            except OSError as error:
                if error.errno not in _VANISHED:
                    raise
                continue
            if is_settled:
                look.signatures[path] = signature
            if after != before:
                look.delta[path] = before, after

    def _read(self, path: str, signature: Signature, before: Row | None, look: Look) -> Row:
        mode, size = signature[:2]
        if stat.S_ISDIR(mode):
            return folder_row(mode)
        if stat.S_ISLNK(mode):
            return LINK, 0, size, self.tree.link_target(path)
        with self.tree.open(path, unlock=True) as file:
            digest = digest_of(_start_of(file, size)) if size <= CHUNK_BYTES or (before and before[2] == size) else ""
            if not (digest and self._contents.has_whole(digest, size)):
                file.seek(0)
                look.new_digests.add(digest := self._contents.put(_start_of(file, size)))
            return FILE, mode & 0o777, file.tell(), digest

    def _draft_for(self, path: str) -> str:
        self.make_folders(folder := posixpath.dirname(path))
        if self.tree.status(draft := posixpath.join(folder, _DRAFT)):
            self.remove(draft)
        return draft


def _start_of(file: BinaryIO, size: int) -> Iterator[bytes]:
    """No more than `size` bytes, since a background process may still be appending."""
    while size > 0 and (chunk := file.read(min(size, CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk


def _is_kept(status: os.stat_result) -> bool:
    return is_real_folder(status) or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)


def _is_settled(signature: Signature) -> bool:
    """File times move in ticks. A file that changed within this tick could change again and look the same."""
    changed_ns = signature[3] or signature[2]
    tick_ns = 20_000_000 if changed_ns % 1_000_000_000 else 2_000_000_000
    return abs(time.time_ns() - changed_ns) > tick_ns
