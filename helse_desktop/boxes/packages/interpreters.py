"""Which Python or Node a run will get on this machine, told from names and links alone: nothing is run."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.python.environment import activated_folders, find_environment, is_plain_folder
from helse_desktop.boxes.python.installation import environment_setting
from helse_desktop.files.exclusions import Exclusions, is_dependency_folder
from helse_desktop.model.policy import Policy

if TYPE_CHECKING:
    from helse_desktop.boxes.toolchain import Toolchain

_VERSIONED = re.compile(r"(?:python|pypy)(\d\.\d+)\w*")
_MAX_PROGRAM_BYTES = 64 << 20


@dataclass(frozen=True)
class Interpreter:
    identity: str  # the same for two interpreters that can use the same installed files
    label: str
    program: Path | None = None  # set when a box with no project would get another one
    version: str = ""  # set when only the project has this Python, so that another must install for it
    in_project: bool = False  # the run uses the project's own environment


def local_python(project: Path | None, dependencies: Sequence[str], environ: Mapping[str, str]) -> Interpreter:
    from helse_desktop.boxes.toolchain import find_toolchain

    toolchain = find_toolchain(project, dependencies, environ)
    usual = python_of(find_toolchain(None, (), environ) if project else toolchain, None).resolve()
    python = python_of(toolchain, project)
    real, in_project = _base_of(python, project), find_environment(project, dependencies, environ) is not None
    if real is None:
        version = _version_of(python.parent.parent)
        return Interpreter(f"{_identity(usual)} for {version}", f"Python {version}", None, version, in_project)
    return Interpreter(_identity(real), str(real), None if real == usual else real, "", in_project)


def python_version(policy: Policy, project: Path | None, environ: Mapping[str, str]) -> str:
    """Such as "3.12", or "" when it cannot be told without starting a box."""
    if policy.level.traits.uses_host_tools:
        python = local_python(project, top_dependencies(project, environ), environ)
        named = _VERSIONED.fullmatch(Path(python.label).name)
        return named[1] if named else python.version
    if policy.has_default_image and not find_environment(project, top_dependencies(project, environ), environ):
        base = re.search(r"python:(\d\.\d+)", bundled("sandbox.Dockerfile").read_text("utf-8"))
        return base[1] if base else ""
    return ""


def python_patch(policy: Policy, project: Path | None, environ: Mapping[str, str], version: str) -> int | None:
    """For the Python that installs, whose `python_version` is `version`. None when that cannot be told."""
    if not policy.level.traits.uses_host_tools:
        return None
    python = local_python(project, top_dependencies(project, environ), environ)
    if python.version:
        return 0  # pip is then told only the first two parts.
    program, start = Path(python.label), re.escape(f"{version}.").encode()
    pattern = rb'%b(?<=["\0]%b)(\d{1,2})(?:\+|[a-z]{1,2}\d)?["\0]' % (start, start)
    # A system's Python often has no headers, but then it is one file, which holds its version as text.
    for path in (program.parent.parent / "include" / program.name / "patchlevel.h", program):
        with contextlib.suppress(OSError):
            is_readable = path.is_file() and path.stat().st_size < _MAX_PROGRAM_BYTES
            if is_readable and len(found := set(re.findall(pattern, path.read_bytes()))) == 1:
                return int(found.pop())
    return None


def local_node(environ: Mapping[str, str]) -> Interpreter:
    from helse_desktop.boxes.toolchain import find_toolchain

    node = find_toolchain(None, (), environ).commands.get("node")
    if node is None:
        raise UnavailableError(
            "npm packages need Node.js, and this level has none.",
            "Install Node.js, or choose Docker with the helse-sandbox image.",
        )
    return Interpreter(_identity(node), str(node))


def python_of(toolchain: Toolchain, project: Path | None) -> Path:
    if project and toolchain.environment:
        return project / toolchain.environment / "bin" / "python"
    return toolchain.commands.get("python3") or toolchain.path[0] / "python3"


def top_dependencies(project: Path | None, environ: Mapping[str, str]) -> list[str]:
    """The dependency folders at the top of a project, and an activated one below, for use before it is staged."""
    if project is None:
        return []
    with os.scandir(project) as entries:
        names = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    names += [path for path in activated_folders(project, environ) if is_plain_folder(project / path, project)]
    found = [name for name in dict.fromkeys(names) if is_dependency_folder(project, name, name)]
    exclusions = Exclusions(project if found else None)
    # A virtual environment may be called `.env`, but no folder above it may.
    hidden = [path for path in found if "/" in path and exclusions.covers(posixpath.dirname(path), is_folder=True)]
    return [path for path in found if path not in hidden and not exclusions.names_folder(path)]


def _base_of(python: Path, project: Path | None) -> Path | None:
    """The real program behind `python`, unless it belongs to the project: that must not run with the network on."""
    candidates = [python.resolve()]
    if os.path.isabs(home := environment_setting(python.parent.parent, "home")):
        candidates.append(Path(home, f"python{_version_of(python.parent.parent)}").resolve())
    outside = (path for path in candidates if not (project and path.is_relative_to(project)) and path.is_file())
    return next(outside, None)


def _version_of(prefix: Path) -> str:
    versions = [match[1] for path in sorted(prefix.glob("lib/p*")) if (match := _VERSIONED.fullmatch(path.name))]
    return max(versions, key=len, default="3")


def _identity(program: Path) -> str:
    # A patch release keeps its place and its packages. A name with no version could be any release tomorrow.
    if _VERSIONED.fullmatch(program.name):
        return str(program)
    status = program.stat()
    return f"{program} {status.st_size} {status.st_mtime_ns}"
