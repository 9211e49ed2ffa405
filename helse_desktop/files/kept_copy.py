"""A copy of a project that is kept between runs, and brought back in step by comparing stat data.

The last run was free to do anything to it. So nothing in it is written in place: whatever is not exactly as we left
it is removed and made again. The manifest lies beside the copy, out of a box's reach.
"""

from __future__ import annotations

import contextlib
import itertools
import marshal
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Container, Iterator
from pathlib import Path

from helse_desktop.disk import write_atomically
from helse_desktop.errors import InputError
from helse_desktop.files.aftermath import take_aftermath
from helse_desktop.files.change_set import Entry, EntryKind
from helse_desktop.files.scanning import Signature, scan, signature_of
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import Tree, User, is_real_folder, remove_tree
from helse_desktop.store.blobs import CHUNK_BYTES, digest_of, read_chunks
from helse_desktop.text import format_size

# A manifest of another format is dropped, and the project copied afresh.
_FORMAT = (1, *sys.version_info[:2])
_SLACK_BYTES = 16 << 20


class KeptCopy:
    def __init__(self, folder: Path, user: User | None) -> None:
        self.tree = Tree(folder / "copy")
        self._folder = folder
        self._user = user
        # The run may overwrite a file in the copy while the person edits it in the project. So that the diff still
        # has its "before" side, small text files are also appended to this one file.
        self._originals = folder / "originals"
        self.ready_ns = 0  # by the file system's clock: whatever a run writes is no older than this
        self.source: dict[str, Signature] = {}  # each path in the project, when it was copied
        self.copied: dict[str, Signature] = {}  # and in the copy, just afterwards
        self._contents: dict[str, tuple[str, int]] = {}  # digest or link target, and offset in the originals or -1

    def entry(self, path: str) -> Entry | None:
        """What was staged at `path`."""
        if (signature := self.source.get(path)) is None:
            return None
        if stat.S_ISDIR(signature[0]):
            return Entry.folder(stat.S_IMODE(signature[0]))
        if stat.S_ISLNK(signature[0]):
            return Entry.link(self._contents[path][0])
        return Entry(EntryKind.FILE, signature[0] & 0o777, signature[1], self._contents[path][0])

    def original(self, path: str) -> bytes | None:
        digest, offset = self._contents[path]
        if offset < 0:
            return None
        with contextlib.suppress(OSError), self._originals.open("rb") as file:
            file.seek(offset)
            data = file.read(self.source[path][1])
            return data if digest_of([data]) == digest else None
        return None

    def sync(self, project: Path | None, survey: Survey, tick: Callable[[int], None], *, thorough: bool) -> None:
        """Make the copy hold exactly `survey.files`. A file that cannot be read moves to `survey.unreachable`.

        Unless `thorough`, the scan that ended the last run stands in for a new one.
        """
        is_known = self.load()
        wanted = survey.files
        disturbed = take_aftermath(self._folder, self.tree.root)
        self._prepare_root()
        if disturbed is None or thorough or not is_known:
            self.resync(project, survey, tick)
        else:
            present = self._clear_out_only(disturbed | (self.copied.keys() - wanted.keys()), wanted)
            self._mend(project, survey, tick, present, disturbed & wanted.keys())

    def resync(
        self, project: Path | None, survey: Survey, tick: Callable[[int], None], spared: Container[str] = ()
    ) -> None:
        """As `sync`, for a copy that is already in use: the root stays, and so do the `spared` paths."""
        wanted = survey.files
        present = self._clear_out(wanted, spared, lambda: tick(len(wanted)))
        damaged = {path for path in wanted if self.copied.get(path, ()) != present.get(path)}
        self._mend(project, survey, tick, present, damaged)

    def follow(
        self, project: Path | None, survey: Survey, tick: Callable[[int], None], spared: Container[str], held: set[str]
    ) -> None:
        """As `resync`, but what stands at the `held` paths stays, and goes on counting as a run's work."""
        wanted, ready_ns = survey.files, self.ready_ns
        present = self._clear_out(wanted, spared, lambda: tick(len(wanted)))
        damaged = {path for path in wanted.keys() - held if self.copied.get(path, ()) != present.get(path)}
        try:
            self._mend(project, survey, tick, present, damaged)
        finally:
            self.ready_ns = ready_ns

    def _mend(
        self,
        project: Path | None,
        survey: Survey,
        tick: Callable[[int], None],
        present: dict[str, Signature],
        damaged: set[str],
    ) -> None:
        wanted = survey.files
        if wanted != self.source:
            damaged.update(path for path, signature in wanted.items() if self.source.get(path) != signature)
            for path in self.source.keys() - wanted.keys():
                self._forget(path)
        elif not damaged:
            self.ready_ns = self._read_the_clock()
            return
        stale = sorted(damaged)
        self._require_space(sum(wanted[path][1] - present.get(path, (0, 0))[1] for path in stale))
        try:
            if project is not None:
                self._copy_all(Tree(project), stale, present, survey, tick)
            self._compact_originals(survey.size_bytes)
            self.ready_ns = self._wait_for_the_clock()
        finally:  # What was copied before a cancellation need not be copied again.
            state = (_FORMAT, self.source, self.copied, self._contents)
            write_atomically(self._folder / "manifest", marshal.dumps(state, 2))  # Later formats are slower to write.

    def load(self) -> bool:
        """Read what was staged here last, and return whether that is known."""
        self.source, self.copied, self._contents = {}, {}, {}
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
            version, *state = marshal.loads((self._folder / "manifest").read_bytes())
            if version == _FORMAT:
                self.source, self.copied, self._contents = state
                return True
        return False

    def _prepare_root(self) -> None:
        root = self.tree.root
        if not os.path.lexists(root) or not is_real_folder(root.lstat()):
            remove_tree(root)
            root.mkdir(parents=True)
        if self._user is not None and sys.platform != "win32":
            os.chown(root, *self._user)
        root.chmod(0o755)

    def _clear_out_only(self, paths: set[str], wanted: dict[str, Signature]) -> dict[str, Signature]:
        """As `_clear_out`, when all but `paths` is known to be as we left it."""
        present = dict(self.copied)
        for path in sorted(paths):
            present.pop(path, None)
            if (status := self.tree.status(path)) is None:
                continue
            if is_real_folder(status) and path in wanted and stat.S_ISDIR(wanted[path][0]):
                self.tree.set_folder_mode(path, 0o700)
                present[path] = signature_of(status)
            else:
                remove_tree(self.tree.root / path)
        return present

    def _clear_out(
        self, wanted: dict[str, Signature], spared: Container[str], tick: Callable[[], None]
    ) -> dict[str, Signature]:
        """Remove all that does not belong, and return what is left."""
        root = self.tree.root

        def enter(path: str, _name: str) -> bool:
            if path not in wanted or not stat.S_ISDIR(wanted[path][0]):
                return False
            if not os.access(location := f"{root}/{path}", os.R_OK | os.W_OK | os.X_OK):
                os.chmod(location, 0o700)
                self._forget(path)
            return True

        listing = scan(root, enter=enter, check=lambda _: tick())
        strangers = listing.found.keys() - wanted.keys()
        for path in itertools.chain(strangers, listing.passed_over, listing.special, listing.too_deep):
            if path not in spared:
                remove_tree(root / path)
            listing.found.pop(path, None)
        if listing.unreadable:
            raise PermissionError(13, "Permission denied", str(root / listing.unreadable[0]))
        return listing.found

    def _copy_all(
        self,
        project: Tree,
        stale: list[str],
        present: dict[str, Signature],
        survey: Survey,
        tick: Callable[[int], None],
    ) -> None:
        with self._originals.open("ab") as originals:

            def keep_original(data: bytes) -> int:
                offset = originals.tell()
                originals.write(data)
                return offset

            # A folder sorts before what it holds.
            for done, path in enumerate(stale):
                if done % 256 == 0:
                    tick(done)
                signature = survey.files[path]
                self._forget(path)
                is_folder = stat.S_ISDIR(signature[0])
                if path in present and not (is_folder and stat.S_ISDIR(present[path][0])):
                    (self.tree.remove_empty_folder if stat.S_ISDIR(present[path][0]) else self.tree.unlink)(path)
                    del present[path]
                if is_folder and path in present:
                    self.tree.set_folder_mode(path, signature[0] & 0o777 | 0o700)
                elif is_folder:
                    self.tree.make_folder(path, signature[0] & 0o777 | 0o700, user=self._user)
                elif not self._copy(project, path, signature, keep_original, lambda: tick(done)):  # noqa: B023
                    survey.unreachable.append(path)
                    continue
                status = os.lstat(f"{self.tree.root}/{path}")
                self.copied[path] = signature_of(status)
                self.source[path] = signature if is_folder else _as_copied(signature, status)

    def _copy(
        self, project: Tree, path: str, signature: Signature, keep: Callable[[bytes], int], tick: Callable[[], None]
    ) -> bool:
        try:
            source = project.link_target(path) if stat.S_ISLNK(signature[0]) else project.open(path)
        except OSError:
            return False
        if isinstance(source, str):
            self.tree.make_link(path, staged_target(project.root, path, source), user=self._user)
            self._contents[path] = source, -1
            return True
        with source:
            first = source.read(min(CHUNK_BYTES, signature[1] + 1))

            def chunks() -> Iterator[bytes]:
                yield first
                if len(first) != signature[1]:
                    for chunk in read_chunks(source):
                        tick()
                        yield chunk

            digest = self.tree.create(path, chunks(), signature[0] & 0o777, user=self._user, mtime_ns=signature[2])
        is_small_text = len(first) == signature[1] and b"\0" not in first[:8192]
        self._contents[path] = digest, keep(first) if is_small_text else -1
        return True

    def _forget(self, path: str) -> None:
        for table in (self.source, self.copied, self._contents):
            table.pop(path, None)

    def _require_space(self, needed_bytes: int) -> None:
        free = shutil.disk_usage(self._folder).free
        if needed_bytes > free:
            raise InputError(
                f"Copying the project takes {format_size(needed_bytes)}, and the disk has {format_size(free)} free.",
                "Free some space (`helse prune` helps), or list large folders in .helseignore.",
            )

    def _compact_originals(self, project_bytes: int) -> None:
        if not self._originals.exists() or self._originals.stat().st_size < 2 * project_bytes + _SLACK_BYTES:
            return
        kept = {path: offset for path, (_, offset) in self._contents.items() if offset >= 0}
        draft = self._originals.with_suffix(".draft")
        with self._originals.open("rb") as old, draft.open("wb") as new:
            for path, offset in kept.items():
                old.seek(offset)
                self._contents[path] = self._contents[path][0], new.tell()
                new.write(old.read(self.source[path][1]))
        draft.replace(self._originals)

    def _wait_for_the_clock(self) -> int:
        """File times move in ticks. An edit within the tick in which we wrote a file would leave no trace."""
        written, deadline = self._read_the_clock(), time.monotonic() + 2.1
        while self._read_the_clock() <= written and time.monotonic() < deadline:
            time.sleep(0.001)
        return written

    def _read_the_clock(self) -> int:
        (probe := self._folder / "clock").touch()
        return probe.stat().st_mtime_ns


def _as_copied(signature: Signature, copy: os.stat_result) -> Signature:
    """The signature to remember for a project file: one that never matches if it changed too recently to trust."""
    mode, size, mtime_ns, ctime_ns, inode = signature
    changed_ns = ctime_ns or mtime_ns
    tick_ns = 20_000_000 if changed_ns % 1_000_000_000 else 2_000_000_000
    if stat.S_ISREG(mode) and (size != copy.st_size or abs(time.time_ns() - changed_ns) < tick_ns):
        return mode, copy.st_size, mtime_ns, -1, inode
    return signature


def staged_target(project: Path, path: str, target: str) -> str:
    """An absolute link into the project becomes relative, or it would lead a run from the copy to the real files."""
    if os.path.isabs(target) and Path(os.path.normpath(target)).is_relative_to(project):
        return os.path.relpath(target, (project / path).parent)
    return target
