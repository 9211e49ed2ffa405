"""The names that belong to the project's own Python code. An index's package of such a name is not that code."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from helse_desktop.auditing.distributions import distribution_of, package_key
from helse_desktop.boxes.python.environment import read_toml, toml_text

_SOURCE_FOLDERS = ("src", ".", "lib", "python")
_MEMBERS = ("*", "packages/*", "libs/*", "apps/*")  # where a repository of several distributions usually has them
_NAMED = {
    "setup.cfg": re.compile(r"^\[metadata\][^\[]{0,5000}?^name[ \t]*[=:][ \t]*([\w.-]+)", re.MULTILINE),
    "setup.py": re.compile(r"""\bsetup\([^()]{0,2000}?\bname\s*=\s*["']([\w.-]+)["']"""),
}
_MAX_SETUP_BYTES = 100_000
_MAX_MEMBERS = 200


def distribution_name(folder: Path) -> str:
    """What the folder calls itself when it is installed, in one spelling, or ""."""
    settings = read_toml(folder / "pyproject.toml")
    name = toml_text(settings, "project", "name") or toml_text(settings, "tool", "poetry", "name")
    for file_name, pattern in _NAMED.items():
        with contextlib.suppress(OSError):
            if not name and (folder / file_name).is_file():
                with (folder / file_name).open("rb") as file:
                    found = pattern.search(file.read(_MAX_SETUP_BYTES).decode("utf-8-sig", "replace"))
                name = found[1] if found else ""
    return package_key(name)


def published_modules(project: Path) -> dict[str, str]:
    """The modules that an index's copy of the project would also have, each with the folder that holds it."""
    found: dict[str, str] = {}
    if name := distribution_name(project):
        for folder in _SOURCE_FOLDERS:
            for module in _modules_in(project / folder):
                if name in (package_key(module), package_key(distribution_of(module) or "")):
                    found.setdefault(module, folder)
    return found


def is_own_name(project: Path, package: str) -> bool:
    """Whether a distribution or a module of the project has the name of `package`."""
    key = package_key(package)
    for root in _roots(project):
        if key == distribution_name(root):
            return True
        # A module called `yaml` is not PyYAML, and a project that has one may well need that.
        modules = (module for folder in _SOURCE_FOLDERS for module in _modules_in(root / folder, key))
        if any(package_key(distribution_of(module) or "") == key for module in modules):
            return True
    return False


def _roots(project: Path) -> Iterator[Path]:
    yield project
    for pattern in _MEMBERS:
        yield from (file.parent for file in sorted(project.glob(f"{pattern}/pyproject.toml"))[:_MAX_MEMBERS])


def _modules_in(folder: Path, namespace: str = "") -> Iterator[str]:
    """A folder with code and no __init__.py counts only if it is called `namespace`."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(".py"):
                yield name.removesuffix(".py")
            elif name.isidentifier() and (
                os.path.isfile(folder / name / "__init__.py")
                or (package_key(name) == namespace and any((folder / name).glob("*.py")))
            ):
                yield name
