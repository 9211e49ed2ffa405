"""Finding what a run changed, and storing both sides of it. Every process of the run has ended by now."""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from helse_desktop.base.errors import FixedLimitError, LimitError
from helse_desktop.base.text import format_size, some_paths
from helse_desktop.files import databases, held_back
from helse_desktop.files.change_set import (
    ChangeSet,
    Entry,
    EntryKind,
    FileChange,
    Metadata,
    is_file,
    is_folder,
    parents_of,
)
from helse_desktop.files.comparing import SecretScan, scanned, secret_notices, split_changes
from helse_desktop.files.exclusions import BYTECODE_FOLDER, is_dependency_folder
from helse_desktop.files.git.places import is_private_repository
from helse_desktop.files.git_ignore import GitIgnore, self_ignoring_folders
from helse_desktop.files.kept_copy import KeptCopy, staged_target
from helse_desktop.files.laying import Laid
from helse_desktop.files.metadata import users_own
from helse_desktop.files.metadata_changes import Comparison, Pairs
from helse_desktop.files.moved_away import hold_moved_away
from helse_desktop.files.origins import hard_links
from helse_desktop.files.renames import pair_renames
from helse_desktop.files.scan_cache import ScanCache
from helse_desktop.files.scanning import MAX_DEPTH, MAX_PATH_BYTES, Scan, Signature, Stamp, scan, signature_of
from helse_desktop.files.survey import Survey
from helse_desktop.files.tool_caches import CacheFinder
from helse_desktop.files.tree import Tree, is_real_folder, unread_entry
from helse_desktop.store.blobs import Blobs, digest_of, read_chunks

MAX_NEW_FILES = 100_000
_MAX_ATTRIBUTE_BYTES = 64 << 20
_SETTLED_NS = 2_000_000_000  # File times move in ticks, and a write within the same tick would leave no trace.


@dataclass
class Collector:
    """Compares a tree with what was staged. A live run has already written the project, so there a broken limit is a
    notice, never an error: refusing would take away its undo."""

    project: Path | None
    tree: Tree
    kept: KeptCopy
    survey: Survey
    live: bool
    placed: set[str]  # the script, and the folders made for it
    hidden_inodes: set[int]  # of what a live run could not see, though it could move the folder around it
    blobs: Blobs
    max_bytes: int
    find_secrets: SecretScan | None
    max_new_files: int = MAX_NEW_FILES
    notices: list[str] = field(default_factory=list)
    # What earlier looks at the same copy found, which this one adds to: each file's entry, and the secrets in it.
    seen: dict[str, tuple[Signature, Entry, tuple[str, ...]]] = field(default_factory=dict)
    arrivals: Callable[[], Iterable[str]] = tuple  # what runs have put into the dependency folders
    laid: Laid = field(default_factory=Laid)  # what the run found of earlier steps
    pending: Set[str] = frozenset()  # the paths that earlier runs left changed
    contested: list[str] = field(default_factory=list)  # the changed paths that have changed in the project too
    scan_cache: ScanCache | None = None  # set when the whole copy could be seen
    caches: dict[str, set[str]] = field(default_factory=dict)  # those that the run changed, with their changed paths
    new_dependencies: list[str] = field(default_factory=list)  # the dependency folders that the project lacks
    _secrets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _stamps: dict[str, Stamp] = field(default_factory=dict)
    _attribute_bytes: int = 0

    def collect(self) -> ChangeSet:
        with self.tree.in_bulk():
            return self._collect()

    def _collect(self) -> ChangeSet:
        baseline = self.kept.source if self.live else self.kept.copied
        found = self._scan(baseline)
        touched = {} if found == baseline else {p: s for p, s in found.items() if baseline.get(p) != s}
        missing = baseline.keys() - found.keys()
        if self.scan_cache is not None:
            self.scan_cache.disturbed.update(touched, missing)
        touched = {p: s for p, s in touched.items() if p not in self.placed or stat.S_ISDIR(s[0])}
        self._drop_earlier_edits(touched)
        staged = {path: record[0 if self.live else 1] for path, record in self.kept.folders.items()}
        restamped = {path for path in staged.keys() & self._stamps.keys() if staged[path] != self._stamps[path]}
        touched |= {path: found[path] for path in restamped & found.keys()}
        git = self._git_rules(touched.keys() - baseline.keys())
        self.caches = CacheFinder(self.tree, self.kept, baseline, found, git, self.live).among({*touched, *missing})
        cached = set().union(*self.caches.values())
        touched, missing = {p: s for p, s in touched.items() if p not in cached}, missing - cached
        files = (path for path in (*touched, *missing) if stat.S_ISREG((found.get(path) or baseline[path])[0]))
        units = {
            path: databases.files_of(path)
            for path in set(map(databases.main_file, files))
            if self._is_database(path, found)
        }
        touched |= {path: found[path] for unit in units.values() for path in unit if path in found}
        too_large = self._past_the_budget(touched)
        # Before a file is read, which moves its atime.
        only_touched = {path for path, signature in touched.items() if self._looks_touched(path, signature)}
        read = {path: self._read(path, s, path in too_large) for path, s in touched.items()}
        for path in only_touched - self.seen.keys():
            self.seen[path] = (*touched[path][:3], -1, -1), read[path], ()
        after = {path: Entry(e.kind, e.mode, e.size, e.content, self._metadata(path)) for path, e in read.items()}
        gone = missing - self.placed
        comparison = Comparison(self.kept, self.live, after, gone, only_touched, self.laid.written_dates)
        pairs = comparison.pairs({path for group in hard_links(found, touched.keys()) for path in group} - self.placed)
        for database, unit in units.items():
            self._join_database(database, unit, pairs, comparison)
        self._keep_earlier_versions(pairs)
        self._keep_bases(pairs)
        self._keep_identities(pairs, touched)
        self._name_stranded(missing)
        changed_databases = {
            # The log of a database that was edited between two steps is no part of the change's "before".
            path: self.kept.checkpointed.get(path, "") if self.laid.bases.keys().isdisjoint(units[path]) else ""
            for path in units.keys() & pairs.keys()
        }
        change_set = replace(self._assemble(pairs, comparison, git), databases=changed_databases)
        self._name_what_apply_cannot_keep(change_set)
        dates = {
            path: (staged[path][0], self._stamps.get(path, (0,))[0]) for path in staged.keys() & (restamped | missing)
        }
        return replace(change_set, folder_dates=dates) if self.live else self._hold_deletions(change_set)

    def _git_rules(self, new_paths: set[str]) -> GitIgnore | None:
        if self.project is None:
            return None
        before = self.kept.tree if self.live else Tree(self.project)
        return GitIgnore(self.project, before, self.kept.source, self_ignoring_folders(self.tree, new_paths))

    def _is_database(self, path: str, found: dict[str, Signature]) -> bool:
        """Only one with a file beside it is opened, since that moves its atime."""
        if not any(beside in found or beside in self.kept.source for beside in databases.files_of(path)[1:]):
            return False
        earlier = self.kept.tree if self.live or self.project is None else Tree(self.project)
        return path not in self.placed and databases.is_database(self.tree if path in found else earlier, path)

    def _join_database(self, database: str, unit: list[str], pairs: Pairs, comparison: Comparison) -> None:
        """Either all its files are among the changes, or none is."""
        sides = {path: pair for path in unit if any(pair := comparison.pair(path))}
        before, after = ({path: pair[side] for path, pair in sides.items()} for side in (0, 1))
        has_other_metadata = database in pairs and before.get(database) == after.get(database)
        if has_other_metadata or not databases.holds_the_same(
            database, before, after, self.kept.checkpointed.get(database, "")
        ):
            pairs |= sides
        else:
            for path in unit:
                pairs.pop(path, None)

    def _name_what_apply_cannot_keep(self, change_set: ChangeSet) -> None:
        if self.project is None or self.live:
            return
        names = Counter(entry.file for path in change_set.hard_links if (entry := self.kept.entry(path)))
        staying = {
            entry.file
            for a in change_set.after.values()
            if (entry := self.kept.entry(a.metadata.origin)) and entry.content == a.content
        }
        parted, taken_over = [], []
        for change in change_set.changes:
            if change.before and is_file(change.before) and change.before.file not in staying:
                with contextlib.suppress(OSError):
                    status = os.lstat(f"{self.project}/{change.source}")
                    parted += [change.source] * (status.st_nlink > max(names[change.before.file], 1))
                    taken_over += [change.source] * (hasattr(os, "geteuid") and os.geteuid() not in (0, status.st_uid))
        for paths, words in (
            (
                parted,
                "These have hard links that the run could not see. "
                "Apply leaves those as they are, and undo does not link them again",
            ),
            (taken_over, "These belong to another user, and will be yours after an apply or its undo"),
        ):
            if paths:
                self.notices.append(f"{words}: {some_paths(sorted(paths))}.")

    def _hold_deletions(self, change_set: ChangeSet) -> ChangeSet:
        places = itertools.chain(self.new_dependencies, self.arrivals())
        change_set, notices = hold_moved_away(change_set, self.kept, places)
        self.notices += notices
        new_files = (c for c in change_set.changes if c.held_back and not c.before and is_file(c.after))
        change_set = held_back.hold_deletions(
            change_set, [c.name for c in new_files if self.survey.exclusions.covers(c.path)]
        )
        if change_set.awaited:
            self.notices.append(
                f"The run wrote {some_paths(change_set.awaited)}, which is held back. What the run deleted or moved "
                "may now be only there, so the deletions wait until you have applied it by name."
            )
        return change_set

    def _looks_touched(self, path: str, signature: Signature) -> bool:
        """Whether its last access and its last change have one time, as `touch` leaves them and writing does not."""
        if path in self.seen and self.seen[path][0][:3] == signature[:3] and self.seen[path][0][4] == -1:
            return True
        status = self.tree.status(path) if stat.S_ISREG(signature[0]) and path in self.kept.source else None
        return (
            status is not None
            and status.st_atime_ns == status.st_mtime_ns
            and status.st_size == self.kept.source[path][1]
        )

    def _metadata(self, path: str) -> Metadata:
        found = self.tree.metadata(path)
        attributes = users_own(found.attributes)
        self._attribute_bytes += sum(len(name) + len(value) for name, value in attributes)
        if self._attribute_bytes > _MAX_ATTRIBUTE_BYTES and not self.live:
            problem = f"The run's files have more than {format_size(_MAX_ATTRIBUTE_BYTES)} of extended attributes."
            raise FixedLimitError(problem, "Have it keep that data in files.")
        if attributes and self.find_secrets is not None:
            text = b"\n".join(os.fsencode(name) + b"\n" + base64.b64decode(value) for name, value in attributes)
            self._secrets[path] = tuple(sorted({*self._secrets.get(path, ()), *self.find_secrets(text)}))
        return Metadata(found.mtime_ns, attributes, found.identity)

    def _scan(self, baseline: dict[str, Signature]) -> dict[str, Signature]:
        root = self.tree.root
        if not os.path.lexists(root) or not is_real_folder(root.lstat()):
            return {}
        unseen = {*self.survey.dependencies, *(self.survey.left_out + self.survey.unreachable if self.live else ())}
        unseen |= self.kept.repositories
        new_dependencies, moved = self.new_dependencies, []

        def admit(path: str, _name: str) -> bool:
            if path in unseen:
                return False
            if self.hidden_inodes and path not in baseline and os.lstat(root / path).st_ino in self.hidden_inodes:
                moved.append(path)
                return False
            return True

        def enter(path: str, name: str) -> bool:
            if path in baseline and stat.S_ISDIR(baseline[path][0]):
                return True
            if name == BYTECODE_FOLDER or not admit(path, name) or is_private_repository(root, path, name):
                return False
            if is_dependency := is_dependency_folder(root, path, name):
                new_dependencies.append(path)
            return not is_dependency

        def check(so_far: Scan) -> None:
            if len(so_far.found) + len(so_far.special) + len(so_far.passed_over) > most:
                raise FixedLimitError(
                    f"The run made more than {self.max_new_files:,} files, which is the limit for a review.",
                    "Have it write fewer files, or one archive.",
                )

        most = len(baseline) + len(unseen) + len(self.placed) + self.max_new_files
        try:
            listing = scan(root, enter=enter, admit=admit if self.live else None, check=check, unlock=True)
        except LimitError as error:
            if not self.live:
                raise
            self.notices.append(f"{error.problem} Undo restores your files, but leaves the new ones.")
            return {path: signature_of(status) for path in baseline if (status := self.tree.status(path))}
        self._stamps = dict(listing.stamps)
        if not (self.live or listing.unreadable or listing.too_deep):
            self.scan_cache = ScanCache({*unseen, *listing.passed_over, *listing.special}, listing.stamps)
        for path in unseen:
            listing.found.pop(path, None)
        for folder in listing.unreadable:  # What we cannot see has not been deleted.
            listing.found.update({p: s for p, s in baseline.items() if (p + "/").startswith(folder + "/")})
        if too_deep := sorted(set(listing.too_deep) - unseen):
            problem = f"The run nested folders past the limit of {MAX_DEPTH} levels or {MAX_PATH_BYTES:,} bytes a path."
            if not self.live:
                raise FixedLimitError(problem, "Have it write a flatter tree.")
            self.notices.append(f"{problem} Undo leaves what lies deeper: {some_paths(too_deep, 1)}.")
        for paths, words in (
            (set(listing.special) - unseen, "Pipes, sockets and devices are not part of the changes"),
            (listing.unreadable, "These folders could not be read, so their changes are missing"),
            (set(new_dependencies) - self.laid.installs.keys(), "New dependency folders are not part of the changes"),
            (moved, "The run moved left-out files along with their folder, and undo will not move them back"),
        ):
            if paths:
                self.notices.append(f"{words}: {some_paths(sorted(paths))}.")
        return listing.found

    def _name_stranded(self, missing: set[str]) -> None:
        """Or a folder that the run moved would be split, without a word, from its .git and its .env."""
        unseen = (*self.survey.left_out, *self.survey.dependencies) if missing and not self.live else ()
        if stranded := sorted(path for path in unseen if not missing.isdisjoint(parents_of(path))):
            words = "The run removed or moved the folder of these left-out paths, and apply leaves them where they are"
            self.notices.append(f"{words}: {some_paths(stranded)}.")

    def _drop_earlier_edits(self, touched: dict[str, Signature]) -> None:
        """Someone edited these in the cache between two runs. The next sync mends them."""
        staged = {} if self.live else self.kept.copied
        # The inode must match too: a file keeps its old ctime when the run moves the folder around it.
        earlier = sorted(
            path
            for path, (*_, ctime_ns, inode) in touched.items()
            if path in staged and inode == staged[path][4] and staged[path][3] < ctime_ns < self.kept.ready_ns
        )
        for path in earlier:
            del touched[path]
        if earlier:
            edited = f"Helse's copy of {some_paths(earlier)} had been edited between runs"
            self.notices.append(f"{edited}, so this run did not see your project's version. Run it again.")

    def _past_the_budget(self, touched: dict[str, Signature]) -> set[str]:
        """Sizes are apparent ones and are added up before anything is read, so a sparse file cannot stall us."""
        staged = self.kept.source
        # A file that was only moved, touched or edited in place takes no more room than it did.
        growth = {
            path: signature[1] - min(signature[1], staged[path][1] if path in staged else 0)
            for path, signature in touched.items()
            if stat.S_ISREG(signature[0])
        }
        growth = {
            path: size - min(size, e.size if (e := self.laid.entries.get(path)) else 0) for path, size in growth.items()
        }
        if sum(growth.values()) <= self.max_bytes:
            return set()
        moved = {(s[4], s[1]) for s in (staged if self.live else self.kept.copied).values()}
        growth = {path: size for path, size in growth.items() if (touched[path][4], touched[path][1]) not in moved}
        # Hard links make many names for one moved file, and each name would have to be read.
        spare = sum(touched[path][1] for path in touched.keys() - growth.keys()) - self.survey.size_bytes
        if spare > 0:
            growth = {path: signature[1] for path, signature in touched.items() if stat.S_ISREG(signature[0])}
        total, excess = 0, set()
        for path in sorted(growth, key=growth.__getitem__):
            total += growth[path]
            if total > self.max_bytes:
                excess.add(path)
        if excess:
            problem = f"The run wrote {format_size(total)} of files, and the limit is {format_size(self.max_bytes)}."
            if not self.live:
                raise LimitError(problem, "Raise the disk limit (--disk), or have it write less.")
            self.notices.append(f"{problem} These can be undone, but not shown: {some_paths(sorted(excess))}.")
        return excess

    def _read(self, path: str, signature: Signature, too_large: bool) -> Entry:
        mode, size, mtime_ns = signature[:3]
        before = self.kept.entry(path)
        if stat.S_ISDIR(mode):
            if self.live:
                return Entry.folder(stat.S_IMODE(mode))
            # Folders always stay open to their owner, in the copy and after an apply.
            unchanged = before and is_folder(before) and before.mode & 0o77 == mode & 0o77
            return before if before and unchanged else Entry.folder(mode & 0o777 | 0o700)
        if stat.S_ISLNK(mode):
            target = self.tree.link_target(path)
            was_link = self.project and before and before.kind is EntryKind.LINK and not self.live
            if self.project and before and was_link and staged_target(self.project, path, before.content) == target:
                return before
            return Entry.link(target)
        if too_large:
            return unread_entry(mode, size, Metadata(mtime_ns))
        if (seen := self.seen.get(path)) and seen[0] == signature and self.blobs.has(seen[1].content):
            self._secrets[path] = seen[2]
            return seen[1]
        if before and is_file(before) and before.size == size and before.mode == mode & 0o777:
            with self.tree.open(path, unlock=True) as file:
                if digest_of(read_chunks(file)) == before.content:
                    return before
        is_settled = signature[3] and time.time_ns() - signature[3] > _SETTLED_NS
        entry = Entry(EntryKind.FILE, mode & 0o777, size, self.blobs.put(self._new_bytes(path, size)))
        if is_settled:
            self.seen[path] = signature, entry, self._secrets.get(path, ())
        return entry

    def _new_bytes(self, path: str, size: int) -> Iterator[bytes]:
        names: set[str] = set()
        with self.tree.open(path, unlock=True) as file:
            for chunk, secrets in scanned(read_chunks(file), self.find_secrets):
                names.update(secrets)
                yield chunk[:size]
                if (size := size - len(chunk)) <= 0:  # On Host, a process that escaped may still be appending.
                    break
        if names:
            self._secrets[path] = tuple(sorted(names))

    def _keep_earlier_versions(self, pairs: Pairs) -> None:
        if self.project is not None:
            with Tree(self.kept.tree.root if self.live else self.project).in_bulk() as untouched:
                self._keep_versions_in(untouched, pairs)

    def _keep_versions_in(self, untouched: Tree, pairs: Pairs) -> None:
        edited = []
        for path, (before, _) in sorted(pairs.items()):
            if before is None or not is_file(before):
                continue
            if path in self.laid.entries and self.blobs.has(before.content):
                continue
            digest = None
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if (
                    (status := untouched.status(path))
                    and stat.S_ISREG(status.st_mode)
                    and status.st_size == before.size
                ):
                    with untouched.open(path, unlock=self.live) as file:
                        digest = self.blobs.put(read_chunks(file))
            if digest != before.content:
                edited.append(path)
                if (data := self.kept.original(path)) is not None:
                    self.blobs.put([data])
        self.contested = [] if self.live else edited
        if fresh := [path for path in self.contested if path not in self.pending]:
            self.notices.append(f"The run changed these, and so did something else while it ran: {some_paths(fresh)}.")

    def _keep_bases(self, pairs: Pairs) -> None:
        """Where the project was edited between two steps, that edit must still show as a conflict."""
        taken_back = {p: (e, self.kept.entry(p)) for p, e in self.laid.applied.items() if p not in pairs}
        for path in self.laid.bases.keys() & pairs.keys():
            pairs[path] = self.laid.bases[path], pairs[path][1]
            if pairs[path][0] == pairs[path][1]:
                del pairs[path]
        pairs |= {path: pair for path, pair in taken_back.items() if pair[0] != pair[1]}

    def _keep_identities(self, pairs: Pairs, touched: dict[str, Signature]) -> None:
        """A file that is just as it was laid keeps the name of its identity, so that its row is the same again."""
        for path in self.laid.entries.keys() & pairs.keys() & touched.keys() & self.seen.keys():
            (before, after), (signature, entry, _) = pairs[path], self.seen[path]
            if after and entry is self.laid.entries[path] and signature == touched[path] and entry.metadata.identity:
                pairs[path] = before, after.having(identity=f"laid:{entry.metadata.identity.removeprefix('laid:')}")

    def _secrets_in(self, change: FileChange) -> tuple[str, ...]:
        earlier = self.laid.secrets.get(change.after.content, ()) if change.after else ()
        return tuple(sorted({*self._secrets.get(change.path, ()), *earlier}))

    def _assemble(self, pairs: Pairs, comparison: Comparison, git: GitIgnore | None) -> ChangeSet:
        files, folders, folders_before, folders_after = split_changes(pairs)
        files = [replace(c, held_back=self._reason(c.path, c.after), secrets=self._secrets_in(c)) for c in files]
        changes = pair_renames(files, self.blobs)
        for folder in folders:
            if (folder.before and folder.after) or folder.path not in self.placed:
                reason = held_back.reason_for_path(folder.path, self.survey.exclusions, is_folder=True)
                changes.append(replace(folder, held_back=reason))
        changes = [comparison.described(change) for change in changes]
        if git:
            changes = [
                replace(c, ignored=True) if git.ignores(c.name) and git.ignores(c.old_path or c.name) else c
                for c in changes
            ]
        self.notices += secret_notices(changes)
        if self.live and (risky := sorted(change.name for change in changes if change.held_back)):
            self.notices.append(f"The run wrote these, which a review would have held back: {some_paths(risky)}.")
        changes.sort(key=lambda change: change.name)
        linked = tuple(sorted(path for group in hard_links(self.kept.source, pairs.keys()) for path in group))
        project = str(self.project) if self.project else None
        return ChangeSet(project, tuple(changes), folders_before, folders_after, linked)

    def _reason(self, path: str, after: Entry | None) -> str:
        reason = held_back.reason_for_path(path, self.survey.exclusions)
        if not reason and after is not None and after.kind is EntryKind.LINK:
            return held_back.reason_for_link(self.tree.root, path, after.content, self.survey.exclusions)
        return reason
