"""What to run after an apply has changed the list of a project's packages, since no apply installs them."""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from helse_desktop.base.text import printable, some_paths

_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "bun.lockb": "bun install",
    "package-lock.json": "npm install",
    "npm-shrinkwrap.json": "npm install",
}
_PYTHON_LOCKS = {"uv.lock": "uv sync", "poetry.lock": "poetry install", "pdm.lock": "pdm install"}
_COMMANDS = _NODE_LOCKS | _PYTHON_LOCKS | {"Pipfile": "pipenv install", "Pipfile.lock": "pipenv install"}
_REQUIREMENTS = re.compile(r"(?:^|/)(?:requirements/[^/]+|(?:[^/]*[-_.])?requirements(?:[-_.][^/]*)?)\.txt$")
_MOST_COMMANDS = 3


def install_advice(project: str | None, applied_paths: Iterable[str]) -> str:
    """A sentence for the person, or "" when none of these paths lists packages."""
    top = Path(project or "")
    steps = {path: step for path in sorted(applied_paths) if project and (step := _step(top, path))}
    if not steps:
        return ""
    commands = [
        f"`{printable(command)}`" + (f" in {printable(folder)}" if folder else "")
        for command, folder in list(dict.fromkeys(steps.values()))[:_MOST_COMMANDS]
    ]
    return (
        f"{some_paths(list(steps))} changed, but what a run installs stays in its sandbox. "
        f"To update your project's own packages, run {' and '.join(commands)}."
    )


def _step(project: Path, path: str) -> tuple[str, str] | None:
    """The command, and the folder to run it in."""
    folder, name = posixpath.split(path)
    if name in _COMMANDS:
        step = _COMMANDS[name], folder
    elif name == "package.json":
        step = _nearest_lock(project, folder, _NODE_LOCKS) or ("npm install", folder)
    elif name == "pyproject.toml":
        step = _nearest_lock(project, folder, _PYTHON_LOCKS) or ("pip install -e .", folder)
    elif name in ("environment.yml", "environment.yaml"):
        step = f"conda env update -f {name}", folder
    elif _REQUIREMENTS.search(path):
        step = f"pip install -r {shlex.quote(path)}", ""
    else:
        return None
    return step if os.path.isfile(project / path) else None


def _nearest_lock(project: Path, folder: str, locks: dict[str, str]) -> tuple[str, str] | None:
    """A monorepo has one lock file, at its top."""
    while True:
        for name, command in locks.items():
            if os.path.isfile(project / folder / name):
                return command, folder
        if not folder:
            return None
        folder = posixpath.dirname(folder)
