"""Putting a run's commits on a new branch of the real repository.

Their pack came from a box, so it is checked in a view before any object leaves that. Git never gets the real
repository's configuration, where a hook could be named: Helse adds the pack and the ref by git's own rules.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable, shorten
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.errors import disk_errors
from helse_desktop.files.git.commits import MAX_OBJECT, PATIENCE_S
from helse_desktop.files.git.grafting import Graft
from helse_desktop.files.git.locating import Location, locate
from helse_desktop.files.git.places import enclosing_top
from helse_desktop.files.git.program import GitError, GitProgram, lines
from helse_desktop.files.git.settings import Settings
from helse_desktop.files.git.view import View, state_files
from helse_desktop.files.records import Record, read_record
from helse_desktop.files.tree import Tree, User
from helse_desktop.store.blobs import read_chunks

_ANOTHER_NAME = "Choose another name."


@dataclass(frozen=True)
class Branch:
    name: str
    tip: str
    commits: tuple[str, ...]  # those that it holds, by the ids that they had in the box
    was_moved: bool  # from a baseline to the real history, which gave them new ids


@dataclass(frozen=True)
class _Checked:
    """One repository's part of the branch, ready to be added."""

    location: Location
    view: View
    branch: Branch
    pack: list[str]
    has_tables: bool


def make_branch(stored: Path, project: Path, name: str, commit: str | None, *, may_be_unclaimed: bool) -> Branch:
    """`stored` is the run's folder of commits. A submodule with commits gets a branch of the same name."""
    problem = f"No branch {_shown(name)} was made"
    with disk_errors(problem), _git_errors(problem), tempfile.TemporaryDirectory(dir=stored.parent) as scratch:
        records = {
            path.parent: record for path in sorted(stored.glob("*/commits.json")) if (record := read_record(path))
        }
        if not records:
            raise GitError("the run's commits are no longer stored")
        if len(records) > 1 and any(record["folder"] and record["baseline"] for record in records.values()):
            raise GitError("a submodule had only a baseline commit, so the commits name one that it does not have")
        if (top := enclosing_top(project)) is None:
            raise GitError("the project is no longer in a git repository")
        if (git := GitProgram.find(project if Path.home().is_relative_to(top) else top, lambda: None)) is None:
            raise GitError("git is not installed on this machine")
        git, checked = replace(git, patience_s=PATIENCE_S), []
        for folder, record in records.items():
            location = locate(project / record["folder"] if record["folder"] else top, project / record["folder"])
            if not (location.is_claimed or may_be_unclaimed):
                raise GitError("the project's .git now leads to a repository that does not name it")
            checked.append(_check(git, folder, record, location, Path(scratch, folder.name), name, commit))
        for each in reversed(checked):  # The project's commits name its submodules'.
            _add(each)
    return replace(checked[0].branch, commits=tuple(commit for each in checked for commit in each.branch.commits))


def _check(
    git: GitProgram, folder: Path, record: Record, place: Location, scratch: Path, name: str, commit: str | None
) -> _Checked:
    settings = Settings.read(git, place)
    has_tables = settings.get("extensions.refstorage") == "reftable"
    view = View(git, scratch, settings.object_format, [place.common / "objects"], reftable=has_tables)
    view.env["GIT_ALLOC_LIMIT"] = MAX_OBJECT
    view.take(place.common, state_files(place.common))
    refs = view.refs()
    _require_free(view, name, [*refs.ids, refs.branch], ignores_case=settings.get("core.ignorecase") == "true")
    if record["real_head"] and not view.commits_of([record["real_head"]])[0]:
        raise GitError(f"your repository no longer has {record['real_head'][:8]}, the commit that the run started from")
    stored = [*record.get("baseline_pack", ()), *record["pack"]]
    for pack in (view.folder / "objects/pack" / each for each in stored if each.endswith(".pack")):
        shutil.copyfile(folder / pack.name, pack)
        try:  # The stored index is not used: this works out every id again.
            view.run("index-pack", "--fsck-objects", "--threads=1", str(pack))
        except GitError as error:
            raise GitError(f"the run's commits did not pass git's checks: {error}") from error
    listing = view.run("cat-file", "--batch-all-objects", "--batch-check", env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": ""})
    made = {row[0] for row in map(str.split, listing.decode().splitlines()) if row[1] == "commit"} - {
        record["baseline"]
    }
    own_tip = tip = _choose_tip(view, record, made, commit)
    if is_moved := bool(record["baseline"] or place.prefix):
        tip = Graft(view, record["real_head"], record["baseline"], os.fsencode(place.prefix)).move(tip)
    known = [f"^{each}" for each in {*refs.ids.values(), record["real_head"]} if each]
    # This fails if the commits need any object that is in neither the pack nor the repository.
    pack_files = view.pack(view.folder, [tip, *known], "--revs", *["--missing=allow-promisor"] * settings.is_partial)
    held = tuple(each for each in view.words("rev-list", own_tip) if each in made)
    return _Checked(place, view, Branch(name, tip, held, is_moved), pack_files, has_tables)


def _require_free(view: View, name: str, taken: Sequence[str], *, ignores_case: bool) -> None:
    try:
        if name != printable(name) or name.startswith("-") or name in ("HEAD", "@"):
            raise GitError
        view.run("check-ref-format", f"refs/heads/{name}")
    except GitError as error:
        fix = "Use letters, digits, - and /, as in fix/parser."
        raise InputError(f"{_shown(name)} cannot be the name of a branch.", fix) from error
    for other in (ref.removeprefix("refs/heads/") for ref in taken if ref.startswith("refs/heads/")):
        wanted, existing = (each.casefold() if ignores_case else each for each in (name, other))
        if wanted == existing:
            raise _exists(other)
        if wanted.startswith(f"{existing}/") or existing.startswith(f"{wanted}/"):
            raise InputError(f"Git cannot have a branch {_shown(name)} beside your {_shown(other)}.", _ANOTHER_NAME)


def _choose_tip(view: View, record: Record, made: set[str], commit: str | None) -> str:
    """The one that was asked for, or else where the run ended, or else the newest that it left on another branch."""
    if commit in made:
        return str(commit)
    if record["head"] in made:
        return str(record["head"])
    tips = made.intersection(view.commits_of(list(record["refs"].values())))
    if not tips:
        raise GitError("the run's pack does not hold its commits")
    return view.words("rev-list", "--stdin", "-n1", "--date-order", stdin=sorted(tips))[0]


def _add(checked: _Checked) -> None:
    real, view, ref = Tree(checked.location.common), checked.view, f"refs/heads/{checked.branch.name}"
    like = (real.root / "objects").stat()  # What is new is shared as widely as that, and has the same owner.
    user: User | None = (like.st_uid, like.st_gid) if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    mode = stat.S_IMODE(like.st_mode)
    for folder in ("objects/pack", *(() if checked.has_tables else parents_of(ref))):
        if real.status(folder) is None:
            real.make_folder(folder, mode, user=user)
    for name in checked.pack:  # Git looks for a pack by its index, which comes last.
        draft = f"objects/pack/tmp_pack_{os.urandom(6).hex()}"
        with (view.folder / name).open("rb") as file:
            _write(real, draft, f"objects/pack/{name}", read_chunks(file), mode & 0o444, user)
    if checked.has_tables:  # Only git can write those, and their folder holds their lock.
        shutil.rmtree(view.folder / "reftable")
        (view.folder / "reftable").symlink_to(real.root / "reftable", target_is_directory=True)
        view.run("update-ref", ref, checked.branch.tip, "")
        return
    if (status := real.status(ref)) and stat.S_ISDIR(status.st_mode):  # left by a deleted branch
        real.remove_empty_folder(ref)

    def if_still_free() -> Iterator[bytes]:
        packed = real.root / "packed-refs"
        if real.status(ref) or (packed.is_file() and b" " + lines([ref]) in packed.read_bytes()):
            raise _exists(checked.branch.name)
        yield lines([checked.branch.tip])

    _write(real, f"{ref}.lock", ref, if_still_free(), mode & 0o666, user)


def _write(tree: Tree, draft: str, path: str, chunks: Iterator[bytes], mode: int, user: User | None) -> None:
    """`draft` is also the lock: it must not exist yet."""
    with contextlib.ExitStack() as on_failure:
        with tree.creating(draft, mode, user=user) as file:
            on_failure.callback(tree.unlink, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        tree.replace(draft, path)
        on_failure.pop_all()


@contextlib.contextmanager
def _git_errors(problem: str) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise HelseError(f"{problem}, because {error}.", "The run's changed files can still be applied.") from error


def _exists(name: str) -> InputError:
    return InputError(f"Your repository already has a branch {_shown(name)}, and Helse moves none.", _ANOTHER_NAME)


def _shown(name: str) -> str:
    return f'"{printable(shorten(name, 80))}"'
