"""Whether a path that the code reads is on this machine and not in the box, and what would show it."""

from __future__ import annotations

import contextlib
import glob
import itertools
import os
import shlex
import stat
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from helse_desktop.auditing.files import holds_secrets
from helse_desktop.auditing.places import Place, place_of
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, shorten, some_paths
from helse_desktop.files.exclusions import IGNORE_FILE, Exclusions, is_private_name
from helse_desktop.model.findings import Want
from helse_desktop.model.results import Lack, Remedy
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.projects import is_too_broad
from helse_desktop.runs.read_paths import why_not_readable

_MOST_MATCHES = 200
_MOST_FILES_SHOWN = 5
_NAME_LENGTH = 28


class LackingPaths:
    def __init__(self, parts: Parts, plan: Plan) -> None:
        self._parts, self._plan, self._project = parts, plan, plan.staged_project
        self._home = Path(parts.environ.get("HOME") or Path.home())
        self._isolates = plan.policy.level.traits.isolates
        self.env_files: dict[str, set[int]] = {}  # the project's that the code loads, with the lines that do

    def of(self, want: Want) -> list[Lack]:
        with contextlib.suppress(OSError, ValueError, InputError):
            if (path := self._in_full(want.name)) is None or self._is_the_runs_own(want.name):
                return []
            if self._project and path.is_relative_to(self._project):
                return list(self._inside(want, path, self._project))
            return list(self._outside(want, path))
        return []

    def _in_full(self, name: str) -> Path | None:
        if f"{name}/".startswith("~/"):
            return None if self._plan.workspace else self._home / name[2:]  # A workspace has a home of its own.
        return Path(os.path.normpath(Path(self._project or "", name))) if self._project or os.path.isabs(name) else None

    def _is_the_runs_own(self, name: str) -> bool:
        return any(f"{name}/".startswith(f"{written}/") for written in self._plan.audit.needs.writes)

    @cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(self._project)

    def _inside(self, want: Want, path: Path, project: Path) -> Iterator[Lack]:
        if path.name == ".env" and not path.exists():  # Dotenv libraries look in the folders above too.
            path = project / ".env"
        name, matches = path.relative_to(project).as_posix(), _matches(path)
        if not matches or name == "." or ".git" in name.split("/"):
            return
        if is_private_name(path.name) and ".env" in path.name.lower() and path.is_file():
            self.env_files.setdefault(name, set()).add(want.line)
        elif self._exclusions.covers(name, is_folder=path.is_dir()):
            reason = f"keys, .env files and what {IGNORE_FILE} names are left out"
            yield Lack((name,), f"A run never gets {some_paths([name])}: {reason}.", "", (), frozenset([want.line]))
        elif self._isolates:
            for link in dict.fromkeys(filter(None, (_link_that_leaves(project, match) for match in matches))):
                target, shown = Path(os.path.normpath(link.parent / link.readlink())), link.relative_to(project)
                if self._is_withheld(target):
                    problem = f"{some_paths([shown.as_posix()])} is a link that leads out of the project"
                    yield self._lack(want, shown.as_posix(), problem, [target])

    def _outside(self, want: Want, path: Path) -> Iterator[Lack]:
        if not self._isolates and os.path.isabs(want.name):
            return
        folder = _before_wildcards(path)
        if not self._is_withheld(folder) or not (matches := _matches(path)):
            return
        is_broad = is_too_broad(folder.resolve(), self._parts.environ) or _is_shared(folder)
        if is_broad and path.name.strip("*") in ("", folder.name):  # It names no file, so there is none to offer.
            return
        targets = [folder] if not is_broad else matches if len(matches) <= _MOST_FILES_SHOWN else []
        if not targets or (targets := list(filter(self._is_withheld, targets))):
            name = some_paths([os.path.normpath(want.name)])
            yield self._lack(want, str(folder), f"The code reads {name}, which is outside the project", targets)

    def _is_withheld(self, path: Path) -> bool:
        """False for what the run has, and for what is never suggested: keys, and the system's own files."""
        real = path.resolve()
        if any(real.is_relative_to(shown) for shown in self._plan.policy.read) or holds_secrets(real.as_posix()):
            return False
        return real.exists() and (place_of(real.as_posix()) is not Place.SYSTEM or real.is_relative_to("/var"))

    def _lack(self, want: Want, subject: str, problem: str, targets: list[Path]) -> Lack:
        remedies = []
        if not self._isolates:
            advice = "On Host, the code can use its full path."
        elif targets and all(map(self._can_show, targets)):
            flags = shlex.join(word for target in targets for word in ("--read", str(target)))
            what = f"{'the folder ' * targets[0].is_dir()}{_short(targets[0])}" if len(targets) == 1 else "these files"
            remedies.append(Remedy(f"Let it read {what}", {"read": [str(target) for target in targets]}))
            advice = f"To show it, read-only, add: {printable(flags)}"
        else:
            advice = "Name the files that it needs with --read, or copy them into the project."
        if want.name.removeprefix("./").startswith("..") and targets and (wider := self._wider_project(targets[0])):
            remedies.append(wider)
        return Lack(
            (subject,), f"{problem}, so the run does not see it.", advice, tuple(remedies), frozenset([want.line])
        )

    def _can_show(self, path: Path) -> bool:
        real = path.resolve()
        holds_settings = real.is_dir() and real.parent == self._home.resolve() and real.name.startswith(".")
        return not holds_settings and why_not_readable(self._parts, real, self._plan.project) is None

    def _wider_project(self, wanted: Path) -> Remedy | None:
        if self._project is None:
            return None
        top = Path(os.path.commonpath([self._project, wanted]))
        if is_too_broad(top, self._parts.environ) or _is_shared(top):
            return None
        start = (self._project / (self._plan.policy.cwd or "")).relative_to(top).as_posix()
        return Remedy(f"Use {_short(top)} as the project", {"project": str(top), "cwd": start})


def _short(path: Path) -> str:
    return printable(shorten(path.name, _NAME_LENGTH))


def _is_shared(folder: Path) -> bool:
    """As /tmp is."""
    return bool(folder.stat().st_mode & stat.S_ISVTX)


def _before_wildcards(path: Path) -> Path:
    return Path(*itertools.takewhile(lambda part: "*" not in part, path.parts))


def _matches(path: Path) -> list[Path]:
    """A pattern that spans folders could take minutes to expand, so its first folder stands for it."""
    if "*" in str(path.parent) or "**" in path.name:
        path = _before_wildcards(path)
    pattern = "*".join(map(glob.escape, str(path).split("*")))
    return sorted(map(Path, itertools.islice(glob.iglob(pattern), _MOST_MATCHES)))


def _link_that_leaves(project: Path, path: Path) -> Path | None:
    steps = [step for step in (*reversed(path.parents), path) if step.is_relative_to(project)]
    return next((s for s in steps if s.is_symlink() and not Path(os.path.realpath(s)).is_relative_to(project)), None)
