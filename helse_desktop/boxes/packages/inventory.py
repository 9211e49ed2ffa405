"""What is installed in a folder or for a Python, read from file names. Nothing is imported or run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from helse_desktop.base.text import printable
from helse_desktop.boxes.python.installation import environment_setting
from helse_desktop.files.tree import Tree
from helse_desktop.model.languages import Installer

_RECORD = re.compile(r"([\w.]+)-([\w.!+]+?)(?:-py[\d.]+)?\.(?:dist|egg)-info", re.ASCII)
_MAX_LOCK_BYTES = 20 * 1024 * 1024


def installed_in(untrusted_folder: Path, installer: Installer) -> list[str]:
    """Each package of a set, as "name version"."""
    return {Installer.PIP: _installed_by_pip, Installer.NPM: _installed_by_npm}[installer](untrusted_folder)


def _installed_by_pip(untrusted_folder: Path) -> list[str]:
    records = filter(None, map(_RECORD.fullmatch, _names(untrusted_folder)))
    return sorted(f"{record[1].replace('_', '-').lower()} {record[2]}" for record in records)


def _installed_by_npm(untrusted_folder: Path) -> list[str]:
    try:
        with Tree(untrusted_folder).open("package-lock.json") as file:
            locked = json.loads(file.read(_MAX_LOCK_BYTES))["packages"]
        found = (f"{path.rpartition('node_modules/')[2]} {about['version']}" for path, about in locked.items() if path)
        return sorted(printable(line[:200]) for line in found)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return []


def library_folders(python: Path) -> list[Path]:
    """The folders that this Python imports installed packages from."""
    prefix, real = python.parent.parent, python.resolve()
    prefixes = [prefix]
    if not (prefix / "pyvenv.cfg").is_file() or environment_setting(prefix, "include-system-site-packages") == "true":
        prefixes += [real.parent.parent, real.parent.parent / "local"]
    patterns = ("lib*/p*3*/site-packages", "lib/python3*/dist-packages")
    return list(dict.fromkeys(folder for each in prefixes for pattern in patterns for folder in each.glob(pattern)))


def python_names(folders: Iterable[Path]) -> Iterator[str]:
    """Every distribution and top-level module in `folders`."""
    for folder in folders:
        for name in _names(folder):
            record = _RECORD.fullmatch(name)
            yield record[1] if record else name.partition(".")[0]


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
