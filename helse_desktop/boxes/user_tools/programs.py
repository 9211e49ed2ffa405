"""The programs on the person's PATH that lie outside the system's folders.

A compiled program is shown, and so is one that belongs to an installation. A script of the person's own is not, since
that is where people keep tokens.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from helse_desktop.boxes.python.installation import needs_of
from helse_desktop.boxes.supervised import BOX_PATHS
from helse_desktop.boxes.toolchain import SYSTEM_PATH
from helse_desktop.boxes.user_tools.found import UserTools
from helse_desktop.boxes.user_tools.installations import credentials_in, parts_of, pnpm_parts, read_start, within

_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/nix/store/", "/gnu/store/")
_OWN_RUSTUP = Path(BOX_PATHS.support, "rustup")
_MAX_FOLDER_ENTRIES = 300
_MAX_MOUNTS = 400
# Shims need their manager's settings, Python is chosen elsewhere, and Windows' folders are slow to read from WSL.
_SKIPPED_FOLDER = re.compile(r"/(shims|condabin|\.volta/bin|snap/bin)$|^/mnt/[a-z]/")
_PYTHON = re.compile(r"(python|pip|pypy)[\d.]*t?(-config)?")
_PIP_SCRIPT = re.compile(
    rb"#!(/\S+/python[\d.]*)\n(?:#.*\n)?(?:import (?:re|sys)\n)+from [\w.]+ import \w+\nif __name__ == .__main__.:\n"
    rb"(?: +sys\.argv\[0\] = .*\n| +if sys\.argv\[0\].*\n)* +sys\.exit\([\w.]+\(\)\)\n"
)
_PNPM_SCRIPT = b"#!/bin/sh\nbasedir=$(dirname"
_MAVEN_SETTINGS = ("/etc/m2.conf", "/etc/maven/m2.conf", "/etc/maven/logging", "/etc/pki/java")


def find_programs(environ: Mapping[str, str], home: Path, box_home: Path, private: Sequence[Path]) -> UserTools:
    """Nothing is taken from the `private` folders. `home` and those are real paths."""
    search = Search(home, private)
    tools, is_after_system = search.tools, False
    for entry in dict.fromkeys(environ.get("PATH", "").split(os.pathsep)):
        is_after_system |= entry.rstrip("/") in ("/usr/bin", "/bin")
        if os.path.isabs(entry) and entry.rstrip("/") not in SYSTEM_PATH:
            folder = Path(os.path.realpath(entry))
            if ":" not in str(folder) and search.add_folder(folder):
                (tools.last_path if is_after_system else tools.path).append(folder)

    java_home = environ.get("JAVA_HOME", "")
    real = Path(os.path.realpath(java_home)) if os.path.isabs(java_home) else None
    if real and (search.add_installation(real) or is_system(real)):
        tools.variables["JAVA_HOME"] = str(real)
    for name in ("java", "mvn", "gradle", "go", "node"):  # A link in /usr/local/bin often leads to /opt.
        if program := shutil.which(name, path=os.pathsep.join(SYSTEM_PATH)):
            search.add_installation(Path(os.path.realpath(program)).parent.parent)
    add_java_settings(tools)
    add_rustup(tools, environ, home, box_home)
    return tools


def own_program(name: str, environ: Mapping[str, str]) -> Path | None:
    """The first on PATH, short of Pythons, shims and virtual environments. Its folder is a real path."""
    for entry in () if _PYTHON.fullmatch(name) else environ.get("PATH", "").split(os.pathsep):
        if os.path.isabs(entry) and os.path.isfile(f"{entry}/{name}") and os.access(f"{entry}/{name}", os.X_OK):
            folder = Path(os.path.realpath(entry))
            if not _is_passed_over(folder):
                return folder / name
    return None


class Search:
    def __init__(self, home: Path, private: Sequence[Path]) -> None:
        self.tools = UserTools()
        self.home = home
        self.private = private
        self._parts: dict[Path, list[Path]] = {}

    def add_folder(self, folder: Path) -> bool:
        """Returns whether the jail has anything there."""
        if self.is_private(folder) or _is_passed_over(folder):
            return False
        if folder in self.add_installation(folder.parent) or is_system(folder):
            return True
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            return False
        if len(names) > _MAX_FOLDER_ENTRIES:
            return False
        added = [self._add_program(folder / name) for name in names if not _PYTHON.fullmatch(name)]
        return any(added)

    def add_installation(self, prefix: Path) -> list[Path]:
        if prefix not in self._parts:
            is_settled = self.is_private(prefix) or is_system(prefix)
            self._parts[prefix] = parts = [] if is_settled else parts_of(prefix, self.home)
            self.tools.readable += parts
            self.tools.covers |= credentials_in(prefix) if parts or is_system(prefix) else {}
        return self._parts[prefix]

    def _add_program(self, program: Path) -> bool:
        real = Path(os.path.realpath(program))
        is_full = len(self.tools.readable) >= _MAX_MOUNTS
        if is_full or not os.path.isfile(real) or not os.access(real, os.X_OK) or self.is_private(real):
            return False
        if not is_system(real) and not self.show(real):
            return False
        if real != program:
            self.tools.links[program] = real
        return True

    def show(self, program: Path) -> bool:
        prefix, readable = program.parent.parent, self.tools.readable
        if program.parent in self.add_installation(prefix):
            return True
        if os.path.isfile(prefix / "pyvenv.cfg"):  # as pipx, uv and Poetry install a tool
            return program.parent in self.add_python(prefix / "bin" / "python")
        above, found, _ = str(program).partition("/lib/node_modules/")
        if found:
            readable.append(Path(above + found))
            self.tools.covers |= credentials_in(Path(above))
            return True
        start = read_start(program, 1024)
        if start.startswith(b"\x7fELF"):
            readable += [program, *pnpm_parts(program.parent)]
        elif start.startswith(_PNPM_SCRIPT) and (parts := pnpm_parts(program.parent)):
            readable += [program, *parts]
        elif prefix == self.home / ".local" and (script := _PIP_SCRIPT.fullmatch(start)):
            libraries = tuple(str(path.relative_to(prefix)) for path in prefix.glob("lib/python3*/site-packages"))
            readable += [program, *within(prefix, libraries)]
            self.add_python(Path(os.fsdecode(script[1])))
        else:
            return False
        return True

    def add_python(self, python: Path) -> list[Path]:
        readable, links = needs_of(python, self.home)
        self.tools.readable += readable
        self.tools.links |= links
        return readable

    def is_private(self, path: Path) -> bool:
        return any(f"{path}/".startswith(f"{folder}/") for folder in self.private)


def _is_passed_over(folder: Path) -> bool:
    return bool(_SKIPPED_FOLDER.search(str(folder))) or os.path.exists(folder.parent / "pyvenv.cfg")


def is_system(path: Path) -> bool:
    return f"{path}/".startswith(_SYSTEM)


def add_java_settings(tools: UserTools) -> None:
    """A distribution's Java keeps part of itself in /etc."""
    folders = [Path(entry.path) for entry in os.scandir("/etc") if entry.name.startswith("java") and entry.is_dir()]
    tools.readable += [*folders, *(Path(name) for name in _MAVEN_SETTINGS if os.path.exists(name))]
    for folder in folders:
        # Fedora has one folder for all versions, and Debian one for each.
        pattern = "*/*/*/management/*.password" if folder.name == "java" else "management/*.password"
        tools.covers |= dict.fromkeys(folder.glob(pattern), b"")


def add_rustup(tools: UserTools, environ: Mapping[str, str], home: Path, box_home: Path) -> None:
    rustup = Path(os.path.realpath(environ.get("RUSTUP_HOME") or home / ".rustup"))
    parts = within(rustup, ("toolchains", "settings.toml"))
    if len(parts) == 2 and shutil.which("rustup", path=environ.get("PATH", "")):
        tools.readable += parts
        if rustup != box_home / ".rustup":  # It does not start unless it can write beside them.
            tools.links |= {_OWN_RUSTUP / part.name: part for part in parts}
            tools.variables["RUSTUP_HOME"] = str(_OWN_RUSTUP)
        tools.variables |= {name: environ[name] for name in ("RUSTUP_TOOLCHAIN",) if name in environ}
    cargo = Path(os.path.realpath(environ.get("CARGO_HOME") or home / ".cargo"))  # In images it is under /usr.
    tools.covers |= dict.fromkeys(within(cargo, ("credentials", "credentials.toml", "config", "config.toml")), b"")
