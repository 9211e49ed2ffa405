"""An installed Python on this machine, and the folders that a box must see for it to work.

A project's environment says where its Python is, so only what has the shape of an installation is ever named here.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

_INSTALLATION_PARTS = ("bin", "lib", "lib64", "include")
_CONDA_PARTS = ("share", "ssl", "libexec")


def environment_setting(prefix: Path, name: str) -> str:
    """A value from a virtual environment's pyvenv.cfg."""
    if not os.path.isfile(prefix / "pyvenv.cfg"):
        return ""
    with (prefix / "pyvenv.cfg").open(errors="replace") as file:
        found = re.search(rf"^{name}[ \t]*=([^\0\n]*)$", file.read(10_000), re.MULTILINE)
    return found[1].strip() if found else ""


def pin_of(project: Path | None) -> str:
    """What the project's `.python-version` asks for first, or ""."""
    return _first_word(project / ".python-version") if project else ""


def pinned_python(project: Path | None, environ: Mapping[str, str], home: Path) -> Path | None:
    """The installed Python that `.python-version`, or else pyenv when it leads PATH, asks for."""
    pyenv = Path(environ.get("PYENV_ROOT") or home / ".pyenv")
    wanted = pin_of(project)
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


def needs_of(python: Path, home: Path) -> tuple[list[Path], dict[Path, Path]]:
    """What must be readable for `python` to start, and the links on the way to it, each with the real program."""
    real, readable, links = python.resolve(), list[Path](), dict[Path, Path]()
    parts_in = functools.cache(lambda prefix: _python_parts(prefix, home))  # Most steps stay in one installation.
    for step in steps_to_interpreter(python):
        parts = parts_in(step.parent.parent)
        readable += parts
        if step.is_symlink() and step.parent not in parts and parts_in(real.parent.parent):
            links[step] = real
    return readable, links


def steps_to_interpreter(python: Path) -> Iterator[Path]:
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


def _first_word(path: Path) -> str:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return re.sub(rb"[\0\xef\xbb\xbf\xfe\xff]", b"", file.read(200)).decode().split()[0]
    except (OSError, ValueError, IndexError):
        pass
    return ""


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
