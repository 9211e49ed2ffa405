"""What a container on this machine must see of it, to use an environment as it is."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from helse_desktop.boxes.places import can_be_made
from helse_desktop.boxes.python.environment import Environment
from helse_desktop.boxes.python.installation import environment_setting, needs_of, steps_to_interpreter

_SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))  # The image has its own of these.
_SYSTEM_COMMANDS = (Path("/bin"), Path("/usr/bin"))


def base_interpreter(environment: Environment, project: Path | None) -> Path | None:
    """The Python that it starts, by the name that it uses. None when that is the project's own, or is missing."""
    for step in steps_to_interpreter(environment.python) if environment.python.is_file() else ():
        is_a_projects = project and (step.is_relative_to(project) or step.resolve().is_relative_to(project))
        if not is_a_projects and step.is_file() and not (step.parent.parent / "pyvenv.cfg").is_file():
            return step
    return None


def mounts_for(environment: Environment, project: Path | None, home: Path, private: Sequence[Path]) -> dict[str, Path]:
    """Each place in the box, with what goes there. Nothing that holds a `private` folder is among them."""
    readable, links = needs_of(environment.python, home)
    wanted = {part: part.resolve() for part in readable if part.parent not in _SYSTEM_PREFIXES} | links
    wanted = {place: source for place, source in wanted.items() if can_be_made(place)}
    base = base_interpreter(environment, project)
    if base and (real := base.resolve()).parent in _SYSTEM_COMMANDS and real.name == f"python{environment.version}":
        folders = [Path("/usr", name, real.name) for name in ("lib", "lib64", "include")]
        if environment_setting(environment.prefix, "include-system-site-packages") == "true":
            folders += [Path("/usr/lib/python3/dist-packages"), Path("/usr/local/lib", real.name, "dist-packages")]
        wanted |= {folder: folder for folder in folders if folder.is_dir()} | {real: real}
        wanted |= {base: real} if base.parent in _SYSTEM_COMMANDS else {}
    return {
        str(place): source
        for place, source in sorted(wanted.items())
        if not (project and (place.is_relative_to(project) or source.is_relative_to(project)))
        and not any(folder and folder.is_relative_to(source) for folder in (project, *private))
        and not any(parent in wanted for parent in place.parents)
    }


def find_uv(project: Path, environ: Mapping[str, str]) -> Path | None:
    """The program itself, which needs no other file."""
    folders = [entry for entry in environ.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    search = os.pathsep.join(folder for folder in folders if not Path(folder).is_relative_to(project))
    if (found := shutil.which("uv", path=search)) is None:
        return None
    candidates = [Path(found)]
    if candidates[0].parent.name == "shims":  # pyenv's stand-in for one that pip installed
        candidates += sorted(candidates[0].parent.parent.glob("versions/*/bin/uv"), reverse=True)
    return next((path.resolve() for path in candidates if is_linux_program(path)), None)


def is_linux_program(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"\x7fELF"
    return False
