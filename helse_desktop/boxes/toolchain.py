"""Finds the person's interpreters for Host and Jail, and the folders that a jail must see for them to work.

A project's environment is untrusted, so this only reads links and names. It never runs anything from a project, and
never exposes a folder that does not have the shape of an installation.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.launching import is_frozen
from helse_desktop.model.languages import TOOLS

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")

# Python is found with its environment, and Bash is the system's.
_SCRIPT_TOOLS = tuple(tool for tool in TOOLS if tool not in ("python3", "bash"))
_USUAL_ENVIRONMENTS = (".venv", "venv", "env")
_INSTALLATION_PARTS = ("bin", "lib", "lib64", "include")
_CONDA_PARTS = ("share", "ssl", "libexec")
_WHERE_AM_I = {"python3": ("-I", "-c", "import sys; print(sys.executable)"), "node": ("-p", "process.execPath")}


@dataclass
class Toolchain:
    environment: str | None = None  # the project's own Python environment, relative to the project
    path: list[Path] = field(default_factory=list)  # folders for the front of PATH
    commands: dict[str, Path] = field(default_factory=dict)  # single programs, whose neighbours stay out of sight
    readable: list[Path] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)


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

    toolchain.environment = project_environment(project, dependencies)
    if project and toolchain.environment:
        _expose_python(toolchain, project / toolchain.environment / "bin" / "python", home)
    else:
        python = _pinned_python(project, environ, home) or _find("python3", search, environ) or supervisor_python()
        _expose_python(toolchain, python, home)
        if python.parent.parent / "bin" in toolchain.readable:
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


def project_environment(project: Path | None, dependencies: Sequence[str]) -> str | None:
    usual_first = sorted(dependencies, key=lambda name: (*_USUAL_ENVIRONMENTS, name).index(name))
    working = (name for name in usual_first if project and (project / name / "bin" / "python").is_file())
    return next((name for name in working if "/" not in name), None)


def environment_setting(prefix: Path, name: str) -> str:
    """A value from a virtual environment's pyvenv.cfg."""
    if not os.path.isfile(prefix / "pyvenv.cfg"):
        return ""
    with (prefix / "pyvenv.cfg").open(errors="replace") as file:
        found = re.search(rf"^{name}[ \t]*=([^\0\n]*)$", file.read(10_000), re.MULTILINE)
    return found[1].strip() if found else ""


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


def _pinned_python(project: Path | None, environ: Mapping[str, str], home: Path) -> Path | None:
    """The installed Python that `.python-version`, or else pyenv when it leads PATH, asks for."""
    pyenv = Path(environ.get("PYENV_ROOT") or home / ".pyenv")
    wanted = _first_word(project / ".python-version") if project else ""
    if shutil.which("python3", path=environ.get("PATH", "")) == str(pyenv / "shims" / "python3"):
        wanted = environ.get("PYENV_VERSION") or wanted or _first_word(pyenv / "version")
    if not re.fullmatch(r"\w[\w.+-]*", wanted):
        return None
    uv = Path(environ.get("UV_PYTHON_INSTALL_DIR") or home / ".local/share/uv/python")
    patterns = ((pyenv / "versions", wanted), (pyenv / "versions", f"{wanted}.*"), (uv, f"cpython-{wanted}[.-]*"))
    for folder, pattern in patterns:
        if found := list(folder.glob(f"{pattern}/bin/python3")):
            return max(found, key=lambda path: [int(number) for number in re.findall(r"\d+", path.parts[-3])])
    return None


def _first_word(path: Path) -> str:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return re.sub(rb"[\0\xef\xbb\xbf\xfe\xff]", b"", file.read(200)).decode().split()[0]
    except (OSError, ValueError, IndexError):
        pass
    return ""


def _expose_python(toolchain: Toolchain, python: Path, home: Path) -> None:
    real = python.resolve()
    for step in _steps_to_interpreter(python):
        parts = _python_parts(step.parent.parent, home)
        toolchain.readable += parts
        if step.is_symlink() and step.parent not in parts and _python_parts(real.parent.parent, home):
            toolchain.links[step] = real


def _steps_to_interpreter(python: Path) -> Iterator[Path]:
    """Each link on the way from `python` to the real program, and the base of each virtual environment."""
    step = python
    for _ in range(10):
        yield step
        if not step.is_symlink():
            break
        step = Path(os.path.normpath(step.parent / step.readlink()))
    yield python.resolve()
    if (base := environment_setting(python.parent.parent, "home")).startswith("/"):
        yield Path(os.path.normpath(base)) / "python3"


def _python_parts(prefix: Path, home: Path) -> list[Path]:
    real = prefix.resolve()
    if (prefix / "pyvenv.cfg").is_file():
        names = [*_INSTALLATION_PARTS, "pyvenv.cfg"]
    elif any(prefix.glob("lib*/p*3*/os.py")):
        names = [*_INSTALLATION_PARTS, *(_CONDA_PARTS if (prefix / "conda-meta").is_dir() else ())]
    else:
        return []
    parts = [prefix / name for name in names]
    if home.resolve().is_relative_to(real) or real == (home / ".local").resolve():  # It holds more than a Python.
        parts = [*prefix.glob("bin/python3*"), *prefix.glob("lib/*python3*")]
    # A part that is a link could lead anywhere.
    parts = [part for part in parts if part.exists() and part.resolve().is_relative_to(real)]
    if parts and "Cellar" in real.parts:  # Homebrew's programs use each other's libraries.
        brew = Path(*real.parts[: real.parts.index("Cellar")])
        parts += [brew / name for name in ("Cellar", "opt", "lib") if (brew / name).is_dir()]
    return parts


def _script_tool_parts(tool: Path) -> list[Path]:
    if "node_modules" in tool.parts:
        return [Path(*tool.parts[: tool.parts.index("node_modules") + 1])]
    prefix = tool.parent.parent
    return [tool, *([prefix / "lib"] if (prefix / "conda-meta").is_dir() else [])]


def link_commands(toolchain: Toolchain, folder: Path) -> None:
    for name, program in toolchain.commands.items():
        (folder / name).symlink_to(program)
