"""The names that belong to the project's own Python code. An index's package of such a name is not that code."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from helse_desktop.auditing.distributions import distribution_of, package_key
from helse_desktop.base.text import normalise_newlines
from helse_desktop.base.toml import read_toml, toml_text

_SOURCE_FOLDERS = ("src", ".", "lib", "python")
_MEMBERS = ("*", "packages/*", "libs/*", "apps/*")  # where a repository of several distributions usually has them
_NAMED = {
    "setup.cfg": re.compile(r"^\[metadata\][^\[]{0,5000}?^(?i:name)[ \t]*[=:][ \t]*([\w.-]+)", re.MULTILINE),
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
                    start = file.read(_MAX_SETUP_BYTES).decode("utf-8-sig", "replace")
                found = pattern.search(normalise_newlines(start))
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


def without_own(packages: Sequence[str], project: Path | None) -> tuple[str, ...]:
    """Those of pip's `packages` that are not named for a distribution or a module of the project."""
    own = set[str]()
    for root in _roots(project) if project and packages else ():
        modules = [module for folder in _SOURCE_FOLDERS for module in _modules_in(root / folder)]
        own |= {distribution_name(root), *modules, *filter(None, map(distribution_of, modules))}
    keys = set(map(package_key, own))
    return tuple(package for package in packages if package_key(package) not in keys)


def _roots(project: Path) -> Iterator[Path]:
    yield project
    for pattern in _MEMBERS:
        yield from (file.parent for file in sorted(project.glob(f"{pattern}/pyproject.toml"))[:_MAX_MEMBERS])


def _modules_in(folder: Path) -> Iterator[str]:
    """A folder with code and no __init__.py counts only in `src`. Elsewhere, one called `docker` is no module."""
    sign = "*.py" if folder.name == "src" else "__init__.py"
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(".py"):
                yield name.removesuffix(".py")
            elif name.isidentifier() and any((folder / name).glob(sign)):
                yield name
