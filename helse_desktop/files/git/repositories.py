"""The private repositories of one copy: the project's, and one for each submodule that is checked out."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.files.exclusions import BYTECODE_FOLDER
from helse_desktop.files.git import wording
from helse_desktop.files.git.commits import keep_commits
from helse_desktop.files.git.index import SKIP_WORKTREE, IndexEntry, index_bytes, stat_in_copy
from helse_desktop.files.git.locating import Location, locate
from helse_desktop.files.git.mirror import Mirror
from helse_desktop.files.git.places import GIT, write_places
from helse_desktop.files.git.program import GitError, GitProgram
from helse_desktop.files.git.settings import Setting, Settings
from helse_desktop.files.git.source import Source, SourceCache, digest
from helse_desktop.files.git.writes import lay_writes, save_writes
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.scanning import Signature
from helse_desktop.files.step_record import GitWrites
from helse_desktop.files.survey import Survey
from helse_desktop.files.tree import User, is_real_folder, remove_tree
from helse_desktop.model.commit import Commit
from helse_desktop.model.policy import Git, Mount, Policy
from helse_desktop.store.blobs import Blobs

_MOUNTED = "/run/helse/git"


@dataclass
class Repository:
    folder: str  # in the project: "" or a path that ends in "/"
    git: GitProgram
    location: Location
    settings: Settings
    source: Source
    cache: Path
    mirror: Mirror
    has_commits: bool = False
    after_run: dict[str, Signature] | None = None  # what `collect` found in it, if a run has touched it

    @property
    def place(self) -> str:
        return self.folder + GIT


@dataclass
class Repositories:
    """Every method blocks. A repository that cannot be used becomes a notice, and the run goes on without it."""

    project: Path
    kept: KeptCopy
    user: User | None  # who must own them, if not we
    for_agent: bool = False  # notices then name nothing that a run cannot see
    given: list[Repository] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    renewed: bool = False  # a repository that held a run's commits was replaced, and no run has been told yet
    _tops: list[Path] = field(default_factory=list)  # of all the real ones, given or not
    _settings: dict[str, Settings] = field(default_factory=dict)  # by folder, as they were last read

    @property
    def size_bytes(self) -> int:
        return sum(repository.mirror.size_bytes for repository in self.given)

    @property
    def personal_settings(self) -> Sequence[Setting]:
        return self.given[0].settings.personal if self.given else ()

    def mounts(self) -> list[tuple[Path, str, int]]:
        """For a live run: what covers each real `.git`, with its place in the project or the box, and its size."""
        mounts = []
        for each in self.given:
            if (self.project / each.place).is_file():  # A folder cannot be mounted on a file.
                elsewhere, pointer = f"{_MOUNTED}/{each.cache.name}", each.cache / "pointer"
                pointer.write_bytes(f"gitdir: {elsewhere}\n".encode())
                pointer.chmod(0o644)
                mounts += [(each.mirror.root, elsewhere, each.mirror.size_bytes), (pointer, each.place, 0)]
            else:
                mounts.append((each.mirror.root, each.place, each.mirror.size_bytes))
        return mounts

    def stand_ins(self) -> list[tuple[str, str, str]]:
        """For each real working tree: its top, the repository to use in its place, and the top that that has."""
        given = {each.location.top: (str(each.mirror.root), str(self.project / each.folder)) for each in self.given}
        return [(str(top), *given.get(top, (os.devnull, str(top)))) for top in self._tops]

    def all_notices(self) -> list[str]:
        return [*self.notices, *[wording.RENEWED] * self.renewed]

    def sync(self, top: Path | None, survey: Survey, policy: Policy, tick: Callable[[], None], *, keep: bool) -> None:
        """`top` has the project's `.git`. With `keep`, what runs have done stays while the real one stands still."""
        earlier, self.given, self.notices = {each.folder: each for each in self.given}, [], []
        self._tops = [top] if top else []
        self._tops += [(self.project / path).parent for path in survey.left_out if path.endswith(f"/{GIT}")]
        if top is not None and policy.git is not Git.NONE:
            if git := GitProgram.find(self.project if Path.home().is_relative_to(top) else top, tick):
                self._gather(git, top, "", survey, policy)
            else:
                self.notices.append(wording.NO_GIT)
        self._move_to({repository.place for repository in self.given})
        for repository in self.given:
            before = earlier.get(repository.folder) if keep else None
            is_same = before is not None and before.source.state == repository.source.state
            found = repository.mirror.look(tick)
            if before and is_same and found is not None and found != repository.mirror.written:
                repository.has_commits = before.has_commits
            else:
                self.renewed |= bool(before and before.has_commits and not is_same)
                self._write(repository, survey, policy, tick, is_intact=found == repository.mirror.written)

    def collect(self, target: Path, max_bytes: int) -> tuple[list[Commit], list[str]]:
        """Store the commits that the real repositories lack under `target`. Returns them, and notices."""
        commits, notices = [], []
        for number, each in enumerate(self.given):
            each.after_run = None
            try:
                found = each.mirror.look(lambda: None)
                if found and found != each.mirror.written:
                    each.after_run = found
                    made = keep_commits(
                        *(replace(each.git, tick=lambda: None), each.mirror, found, each.source, each.cache),
                        object_format=each.settings.object_format,
                        folder=each.folder,
                        target=target / str(number),
                        max_bytes=max_bytes,
                    )
                    each.has_commits = bool(made)
                    commits += made
            except (GitError, OSError) as error:
                notices.append(wording.commits_lost(each.folder, error))
        return commits, notices

    def writes(self, blobs: Blobs, max_bytes: int) -> tuple[GitWrites, ...]:
        """What runs have done to each, for the next step. Call `collect` first, which tells of what cannot be read."""
        writes = []
        for each in self.given:
            with contextlib.suppress(GitError, OSError):
                if each.after_run and (files := save_writes(each.mirror, each.after_run, blobs, max_bytes)):
                    writes.append(
                        GitWrites(each.folder, each.source.head, each.source.has_history, each.has_commits, files)
                    )
        return tuple(writes)

    def lay(self, writes: Sequence[GitWrites], blobs: Blobs) -> list[str]:
        """Go on from an earlier step, in each repository that begins where that step's did. Returns notices."""
        given, notices = {each.folder: each for each in self.given}, []
        for earlier in writes:
            each = given.get(earlier.folder)
            if each and (each.source.head, each.source.has_history) == (earlier.head, earlier.has_history):
                lay_writes(each.mirror, earlier.files, blobs, self.user)
                each.has_commits = earlier.has_commits
            elif earlier.has_commits:
                notices.append(wording.commits_left_behind(earlier.folder))
        return notices

    def _gather(self, git: GitProgram, top: Path, folder: str, survey: Survey, policy: Policy) -> None:
        def is_left_out(path: str) -> bool:
            return survey.exclusions.covers(folder + path)

        cache = self.kept.tree.root.parent / "git" / digest(folder)[:16]
        try:
            location = locate(top, self.project / folder)
            if not location.is_claimed and policy.git is not Git.HISTORY:
                self.notices.append(wording.unclaimed(folder))
                return
            is_part, is_remote = bool(location.prefix), policy.level.traits.is_remote and policy.git is Git.AUTO
            mode = Git.BASELINE if is_part or is_remote else policy.git
            settings = self._settings[folder] = Settings.read(git, location, self._settings.get(folder))
            rules = survey.exclusions.fingerprint
            source = SourceCache(git, cache, location, settings, mode, is_left_out, rules).current()
        except (GitError, OSError) as error:
            self.notices.append(wording.unusable(folder, error))
            return
        if is_part and not source.is_tracked:  # It merely lies inside one, such as a home folder that is kept in git.
            return
        has_no_mount_point = is_part or (top / GIT).is_symlink()
        if has_no_mount_point and policy.mount is Mount.READ_WRITE and policy.level.traits.isolates:
            self.notices.append(wording.NO_MOUNT_POINT)
            return
        user = _owner_of_live(self.project) if policy.mount is Mount.READ_WRITE else self.user
        mirror = Mirror(self.kept.tree, folder + GIT, cache, user)
        self.given.append(Repository(folder, git, location, settings, source, cache, mirror))
        self.notices += wording.shortcomings(folder, location, settings, source, policy.git, for_agent=self.for_agent)
        for path in source.submodules:
            if f"{folder}{path}/{GIT}" in survey.left_out:
                self._gather(git, self.project / folder / path, f"{folder}{path}/", survey, policy)

    def _move_to(self, places: set[str]) -> None:
        """The note comes last when one is removed, and first when one is added, so that none is ever overlooked."""
        if places != self.kept.repositories:
            for place in self.kept.repositories - places:
                if self.kept.tree.status(place):
                    remove_tree(self.kept.tree.root / place)
            write_places(self.kept.tree.root.parent, places)
            self.kept.repositories = places

    def _write(
        self, repository: Repository, survey: Survey, policy: Policy, tick: Callable[[], None], *, is_intact: bool
    ) -> None:
        source, folder, tree = repository.source, repository.folder, self.kept.tree
        if folder and not ((status := tree.status(folder[:-1])) and is_real_folder(status)):
            return  # A pending change has taken the submodule away.
        is_live = policy.mount is Mount.READ_WRITE
        owner = _owner_in_box(self.project if is_live else tree.root, policy)
        dependencies = [path.removeprefix(folder) for path in survey.dependencies if path.startswith(folder)]
        # A dependency folder may be a link in the box, which a rule such as `node_modules/` does not match.
        rules = [f"/{_literally(path)}\n!/{_literally(path)}/\n" for path in dependencies]
        # A live run sees a blank file where a left-out one is.
        rules += [f"/{_literally(path)}\n" for path in source.untracked if is_live and folder + path in survey.left_out]
        files = {
            **source.files,
            "config": repository.settings.for_box(
                has_history=source.has_history, short_id_length=source.short_id_length
            ),
            "info/exclude": os.fsencode("".join(rules)) + repository.settings.ignore_rules(repository.location),
        }
        unlike = self._unlike_the_real(repository, survey)
        recipe = digest(source.seen, source.state, owner, is_live, unlike, self.kept.revision())
        made_of, index = digest(recipe, files), repository.cache / f"index-{recipe}"
        if is_intact and repository.mirror.made_of == made_of:
            return
        if not index.exists():
            for stale in repository.cache.glob("index-*"):
                stale.unlink()
            stat_of = stat_in_copy(survey.files, survey.files if is_live else self.kept.copied, folder)
            entries = _skipping(source.entries(), unlike)
            write_atomically(index, index_bytes(entries, repository.settings.object_format, stat_of, owner))
        date_ns = tree.date_of(folder[:-1])
        repository.mirror.write(made_of, files | {"index": index.read_bytes()}, source.packs, source.index_ns, tick)
        if date_ns is not None:
            tree.set_date(folder[:-1], date_ns)

    def _unlike_the_real(self, repository: Repository, survey: Survey) -> list[str]:
        """The paths that git in the box must not compare, because they differ there through no edit."""
        folder = repository.folder
        stand_ins = {each.folder[:-1] for each in self.given if not each.source.has_history}
        paths = {*survey.left_out, *survey.unreachable, *survey.dependencies, *stand_ins} - {folder[:-1]}
        return sorted(path.removeprefix(folder) for path in paths if path.startswith(folder))


def _skipping(entries: list[IndexEntry], paths: list[str]) -> list[IndexEntry]:
    folders, bytecode = tuple(f"{path}/" for path in paths), f"/{BYTECODE_FOLDER}/"
    return [
        entry._replace(flags=entry.flags | SKIP_WORKTREE)
        if not entry.stage and (f"{entry.path}/".startswith(folders) or bytecode in f"/{entry.path}")
        else entry
        for entry in entries
    ]


def _owner_of_live(project: Path) -> User | None:
    """Root writes another user's project as that user."""
    status = project.stat()
    return (status.st_uid, status.st_gid) if hasattr(os, "geteuid") and os.geteuid() == 0 else None


def _owner_in_box(root: Path, policy: Policy) -> tuple[int, int]:
    status, user = root.stat(), policy.level.traits.box_user
    return (status.st_uid, status.st_gid) if user is None else (user, user)


def _literally(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")
