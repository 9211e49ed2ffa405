"""What a run gets of a file or folder outside its project: all but what a project would leave out."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import format_size, printable
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import IGNORE_FILE, Exclusions, is_private_name
from helse_desktop.files.scanning import Scan, scan, signature_of
from helse_desktop.files.survey import ProjectLimits, Survey

# Where tools keep logins, beyond the names that a project leaves out. These turn up in a home folder.
_CREDENTIALS = re.compile(
    r"/(\.password-store|\.mozilla|Keychains|keyrings|\.my\.cnf|\.\w+_history|\.docker/config\.json"
    r"|\.config/(gcloud|gh|rclone|pip|google-chrome|chromium)|\.cargo/credentials(\.toml)?"
    r"|\.m2/settings(-security)?\.xml|\.gradle/gradle\.properties|huggingface/(token|stored_tokens))$"
    r"|^/etc/(g?shadow-?|sudoers|ssh|ssl/private)$"
)


class LeftOut:
    """The rules for all that is at or below the real path `top`, whichever folder above it they come from."""

    def __init__(self, top: Path, own_folders: Iterable[Path], others: Iterable[Path]) -> None:
        """`others` are more folders whose .env or .ssh may be a link to somewhere below `top`."""
        self._own = [folder.resolve() for folder in own_folders]
        self._linked = [target for folder in {*top.parents, *others} for target in _private_link_targets(folder)]
        self._ignoring = {folder: Exclusions(folder) for folder in top.parents if os.path.isfile(folder / IGNORE_FILE)}
        self._top = top

    def covers_top(self) -> bool:
        top = self._top
        if any(top.is_relative_to(place) for place in (*self._own, *self._linked)):
            return True
        folders = (top, *top.parents)
        if any(is_private_name(f.name) or _is_repository(f) or _holds_credentials(str(f)) for f in folders):
            return True
        rules = self._ignoring.items()
        return any(rule.covers(top.relative_to(base).as_posix(), is_folder=top.is_dir()) for base, rule in rules)

    def survey(self, project: Path | None, limits: ProjectLimits, tick: Callable[[int], None]) -> Survey:
        """Of `top`, or of its folder as if that held only the file. `project` stays empty: its copy goes there."""
        top, survey = self._top, Survey(Exclusions(None))
        try:
            if top.is_dir():
                listing = self._scan(project, limits, tick)
                survey.files, survey.folders = listing.found, listing.stamps
                survey.left_out = listing.passed_over + listing.special
                survey.unreachable = listing.unreadable + listing.too_deep
                self._leave_out_other_names(survey)
                if project and top in project.parents:  # The way to it is needed even where that is left out.
                    inside = project.relative_to(top).as_posix()
                    survey.files |= {way: signature_of((top / way).lstat()) for way in (*parents_of(inside), inside)}
            else:
                survey.files = {top.name: signature_of(top.lstat())}
        except OSError as error:
            raise InputError(f"{printable(str(top))} cannot be read: {error.strerror}.", "Check --read.") from error
        survey.size_bytes = sum(signature[1] for signature in survey.files.values())
        if survey.size_bytes > limits.max_bytes:
            raise self._too_large(format_size(limits.max_bytes))
        return survey

    def _scan(self, project: Path | None, limits: ProjectLimits, tick: Callable[[int], None]) -> Scan:
        top = self._top
        # Each set of rules, with the start of the paths that it is about, and what it has in front of the rest.
        rules = [("", f"{top.relative_to(base).as_posix()}/", rule) for base, rule in self._ignoring.items()]
        rules.append(("", "", Exclusions(top, self._own)))
        emptied = f"{project.relative_to(top).as_posix()}/" if project and project.is_relative_to(top) else "/"

        def about(path: str) -> Iterator[tuple[Exclusions, str]]:
            return ((rule, front + path[len(start) :]) for start, front, rule in rules if path.startswith(start))

        def admit(path: str, name: str) -> bool:
            if path.startswith(emptied) or _holds_credentials(f"{top}/{path}"):
                return False
            return all(rule.admits_file(known, name) for rule, known in about(path))

        def enter(path: str, name: str) -> bool:
            if is_private_name(name) or _is_repository(top / path) or _holds_credentials(f"{top}/{path}"):
                return False
            if path.startswith(emptied) or any(rule.names_folder(known) for rule, known in about(path)):
                return False
            if os.path.isfile(top / path / IGNORE_FILE):
                rules.append((f"{path}/", "", Exclusions(top / path)))
            return True

        def check(so_far: Scan) -> None:
            tick(len(so_far.found))
            if len(so_far.found) + len(so_far.passed_over) > limits.max_files:
                raise self._too_large(f"{limits.max_files:,} files")

        return scan(top, enter=enter, admit=admit, check=check)

    def _leave_out_other_names(self, survey: Survey) -> None:
        """A key is a key under any name: the one that a link called .env leads to, and its hard links."""
        top, targets, inodes = self._top, list(self._linked), set()
        for key in (top / path for path in survey.left_out if is_private_name(path.rpartition("/")[2])):
            with contextlib.suppress(OSError):
                targets += [Path(os.path.realpath(key))] if key.is_symlink() else []
                inodes.add(key.stat().st_ino)
        starts = tuple(f"{target.relative_to(top).as_posix()}/" for target in targets if top in target.parents)
        for path, (mode, *_, inode) in list(survey.files.items()):
            if f"{path}/".startswith(starts) or (stat.S_ISREG(mode) and inode and inode in inodes):
                del survey.files[path]
                survey.left_out.append(path)

    def _too_large(self, limit: str) -> InputError:
        return InputError(
            f"{printable(str(self._top))} is too large to copy for --read: it holds more than {limit}.",
            "Name only the folders or files in it that the code needs.",
        )


def _holds_credentials(path: str) -> bool:
    return bool(_CREDENTIALS.search(path.replace(os.sep, "/")))


def _is_repository(folder: Path) -> bool:
    """Git's own folder under any name, such as a bare clone. Its history may hold left-out files."""
    return os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects") and os.path.isdir(folder / "refs")


def _private_link_targets(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        links = [entry for entry in entries if entry.is_symlink() and is_private_name(entry.name)]
        return [Path(os.path.realpath(link)) for link in links]
    return []
