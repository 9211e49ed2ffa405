"""Finds the person's interpreters for Host and Jail, and the folders that a jail must see for them to work.

A project's environment is untrusted, so this only reads links and names. It never runs anything from a project, and
never exposes a folder that does not have the shape of an installation.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.launching import is_frozen
from helse_desktop.boxes.python.environment import find_environment
from helse_desktop.boxes.python.installation import needs_of, pinned_python
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.model.languages import TOOLS

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")

# Python is found with its environment, and Bash is the system's.
_SCRIPT_TOOLS = tuple(tool for tool in TOOLS if tool not in ("python3", "bash"))
_WHERE_AM_I = {"python3": ("-I", "-c", "import sys; print(sys.executable)"), "node": ("-p", "process.execPath")}


@dataclass
class Toolchain:
    environment: str | None = None  # the project's own Python environment, relative to the project
    path: list[Path] = field(default_factory=list)  # folders for the front of PATH
    commands: dict[str, Path] = field(default_factory=dict)  # single programs, whose neighbours stay out of sight
    readable: list[Path] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)
    others: UserTools = field(default_factory=UserTools)  # the rest of PATH, for a jail


def supervisor_python() -> Path:
    """Helse's own Python, outside any virtual environment; the system's when Helse is a frozen app."""
    if not is_frozen():
        return Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    if found := shutil.which("python3", path=os.pathsep.join((*SYSTEM_PATH, "/opt/homebrew/bin"))):
        return Path(found).resolve()
    raise UnavailableError("This level needs Python 3 on this machine.", "Install python3, or choose Docker.")


def find_toolchain(project: Path | None, dependencies: Sequence[str], environ: Mapping[str, str]) -> Toolchain:
    toolchain = Toolchain()
    home = Path(environ.get("HOME") or Path.home())
    folders = [Path(entry) for entry in environ.get("PATH", "").split(os.pathsep) if os.path.isabs(entry)]
    search = os.pathsep.join(str(folder) for folder in folders if not (project and folder.is_relative_to(project)))

    own = find_environment(project, dependencies, environ)
    own = own if own and own.python.is_file() else None
    if own and own.in_project:
        toolchain.environment = own.in_project
        _expose_python(toolchain, own.python, home)
    else:
        python = own.python.with_name("python3") if own else pinned_python(project, environ, home)
        python = python or _find("python3", search, environ) or supervisor_python()
        _expose_python(toolchain, python, home)
        # At the front of PATH, the system's folder would hide the person's other tools.
        if python.parent.parent / "bin" in toolchain.readable and str(python.parent) not in SYSTEM_PATH:
            toolchain.path.append(python.parent)
        if python.name != "python3" or not toolchain.path:
            toolchain.commands["python3"] = python
        if not (toolchain.path and (python.parent / "python").exists()):
            toolchain.commands["python"] = python
    _expose_python(toolchain, supervisor_python(), home)

    for name in _SCRIPT_TOOLS:
        if tool := _find(name, search, environ):
            toolchain.commands[name] = tool = tool.resolve()
            toolchain.readable += _script_tool_parts(tool)
    return toolchain


def _find(name: str, search: str, environ: Mapping[str, str]) -> Path | None:
    found = shutil.which(name, path=search)
    if found is None:
        return None
    path = Path(found)
    if path.parent.name != "shims" and path.parent.parent.name != ".volta" and found != f"/snap/bin/{name}":
        return path
    if name in _WHERE_AM_I:
        return _behind_shim(path, tuple(sorted(environ.items())))
    return None


@functools.cache
def _behind_shim(shim: Path, environ: tuple[tuple[str, str], ...]) -> Path | None:
    """A version manager's stand-in needs the home folder, so ask it, away from any project, what it stands for."""
    try:
        argv = [str(shim), *_WHERE_AM_I[shim.name]]
        answer = subprocess.run(
            argv, env=dict(environ), cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    path = Path(os.fsdecode(answer.stdout.strip()))
    return path if path.is_file() else None


def _expose_python(toolchain: Toolchain, python: Path, home: Path) -> None:
    readable, links = needs_of(python, home)
    toolchain.readable += readable
    toolchain.links |= links


def _script_tool_parts(tool: Path) -> list[Path]:
    if "node_modules" in tool.parts:
        return [Path(*tool.parts[: tool.parts.index("node_modules") + 1])]
    prefix = tool.parent.parent
    return [tool, *([prefix / "lib"] if (prefix / "conda-meta").is_dir() else [])]


def link_commands(toolchain: Toolchain, folder: Path) -> None:
    for name, program in toolchain.commands.items():
        (folder / name).symlink_to(program)
