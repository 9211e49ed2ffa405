"""Which paths `--read` can show, and the names that it shows them under."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.auditing.real_places import RealPlaces
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.boxes.places import can_be_made, place_of
from helse_desktop.config.settings import Settings
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Origin
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Request
from helse_desktop.runs.projects import is_too_broad

if TYPE_CHECKING:
    from helse_desktop.files.read_survey import LeftOut

_KERNELS = ("/proc", "/sys", "/dev", "/run")
_MAX_LINKS = 40


def with_read_paths(
    parts: Parts, settings: Settings, request: Request, project: Path | None
) -> tuple[Settings, tuple[str, ...]]:
    """The settings with each path in full, and notices. A link counts as its own name and as what it leads to."""
    policy = settings.policy
    here = request.project if request.origin is Origin.WINDOW and request.project else request.here or Path.cwd()
    shown: list[Path] = []
    notices: list[str] = []
    staged = None if policy.mount is Mount.NONE else project
    for given in policy.read:
        path = here / _expanded(given, parts)
        real = Path(os.path.realpath(path))
        if error := why_not_readable(parts, real, project):
            raise error
        if staged and real.is_relative_to(staged):
            notices.append(f"{printable(given)} is in the project, so the run has it without --read.")
            continue
        names = (name for name in _names(path, real) if not (staged and name.is_relative_to(staged)))
        shown += [*(name for name in names if _can_stand_for(name, parts)), real]
    setting = replace(settings.values["read"], value=tuple(dict.fromkeys(map(str, shown))))
    return replace(settings, values={**settings.values, "read": setting}), tuple(notices)


def about_read_paths(policy: Policy) -> Iterator[str]:
    if policy.read and not policy.level.traits.isolates:
        yield (
            f"On Host, the code finds {some_paths(policy.read)} only by the full path, not through ~ or .., "
            "and nothing keeps it from writing there or reading the keys."
        )
    elif os.name == "nt":
        yield from (f"The run finds {printable(path)} at {printable(place_of(Path(path)))}." for path in policy.read)


def real_places(policy: Policy, project: Path | None) -> RealPlaces:
    """On Host an absolute path reaches the real project, so there it stays outside the copy."""
    is_real = policy.level.traits.isolates and not policy.workspace
    has_project = is_real and policy.mount is not Mount.NONE and project and can_be_made(project)
    home = Path.home().resolve().as_posix() if is_real else ""
    return RealPlaces(str(project) if has_project else "", home, tuple(place_of(Path(path)) for path in policy.read))


def why_not_readable(parts: Parts, real: Path, project: Path | None) -> InputError | None:
    """Blocks. `real` is absolute, and free of links."""

    def refusal(reason: str, fix: str = "Name the files or the folder that the code needs.") -> InputError:
        return InputError(f"--read cannot show {printable(str(real))}: {reason}.", fix)

    if is_too_broad(real, parts.environ):
        return refusal("it is or holds your home folder, so the code would see all your files")
    if any(real.is_relative_to(folder) for folder in _KERNELS):
        return refusal("it holds this machine's processes, devices or sockets, not files")
    if any(real.is_relative_to(own) or real == own.parent for own in map(Path.resolve, parts.home.folders)):
        return refusal("Helse's own folders are there, with its history and secrets")
    if not can_be_made(Path(place_of(real))) and os.name != "nt":
        return refusal("a sandbox has system files of its own there")
    if not os.path.lexists(real):
        return refusal("it does not exist", "Check its name.")
    if not (os.path.isdir(real) or os.path.isfile(real)):
        return refusal("it is neither a file nor a folder", "A sandbox gets no socket, pipe or device.")
    if not os.access(real, os.R_OK | (os.X_OK if real.is_dir() else 0)):
        return refusal("you have no permission to read it", "Check who owns it.")
    if left_out_of(parts, real, project).covers_top():
        reason = "keys, .env files, git's folders and what .helseignore names are always left out"
        return refusal(reason, "Pass a setting with --env, or a key with --secret.")
    return None


def left_out_of(parts: Parts, real: Path, project: Path | None) -> LeftOut:
    from helse_desktop.files.read_survey import LeftOut

    return LeftOut(real, parts.home.folders, [_expanded("~", parts), *([project] if project else [])])


def _expanded(given: str, parts: Parts) -> Path:
    home = parts.environ.get("HOME")
    return Path(home + given[1:] if home and f"{given}/".startswith("~/") else os.path.expanduser(given))


def _names(path: Path, real: Path) -> Iterator[Path]:
    """The path as it was given, and each link on the way from it to `real`."""
    for _ in range(_MAX_LINKS):
        if (name := Path(os.path.normpath(path))) != real and os.path.realpath(name) == str(real):
            yield name
        if not path.is_symlink():
            return
        path = Path(os.path.realpath(path.parent), path.readlink())


def _can_stand_for(name: Path, parts: Parts) -> bool:
    return can_be_made(name) and not is_too_broad(name, parts.environ)
