"""The names that exist, each with a description that may be empty, for a shell's Tab. It asks no engine or keyring."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path

from helse_desktop.runs.parts import Parts

_NEWEST_RUNS = 30


def names_of(kind: str, folder: Path, environ: Mapping[str, str], warn: Callable[[str], None]) -> Mapping[str, str]:
    """Blocks. `folder` is the project whose runs are wanted."""
    with contextlib.closing(Parts(environ)) as parts:
        names = _runs(parts, folder) if kind == "run" else _LISTS[kind](parts)
        for notice in parts.database.take_notices() if "database" in vars(parts) else ():
            warn(notice)  # No later command would hear that a damaged file was set aside.
        return names


def _runs(parts: Parts, folder: Path) -> dict[str, str]:
    from helse_desktop.runs.history.listing import RunFilter
    from helse_desktop.runs.projects import is_too_broad

    project = None if is_too_broad(folder, parts.environ) else folder
    runs = parts.history.page(RunFilter.of_project(project), limit=_NEWEST_RUNS)
    return {"last": "the newest run", **{run.id: f"{run.title} ({run.status})" for run in runs}} if runs else {}


def _settings(_parts: Parts) -> dict[str, str]:
    from helse_desktop.config.options import OPTIONS

    return {name: option.label for name, option in OPTIONS.items()}


def _presets(_parts: Parts) -> dict[str, str]:
    from helse_desktop.boxes.images.names import PRESETS

    return {preset.image: preset.description for preset in PRESETS}


def _agents(parts: Parts) -> dict[str, str]:
    from helse_desktop.runs.coding_agents.presets import Presets

    return dict.fromkeys(Presets(parts.home).paths(), "")


def _secrets(parts: Parts) -> dict[str, str]:
    return {entry.secret.name: ", ".join(entry.secret.hosts) for entry in parts.vault.entries()}


def _sessions(parts: Parts) -> dict[str, str]:
    from helse_desktop.runs.sessions.registry import Registry

    return {info.workspace or info.id: info.title for info in Registry(parts.database, parts.owner).sessions()}


def _workspaces(parts: Parts) -> dict[str, str]:
    return {workspace.name: "" for workspace in parts.workspaces.all()}


def _workflows(parts: Parts) -> dict[str, str]:
    return {workflow.name: "" for workflow in parts.workspaces.workflows.all()}


def _databases(parts: Parts) -> dict[str, str]:
    from helse_desktop.access.tools.catalog import Catalog

    return dict.fromkeys(Catalog(parts.database).databases.all(), "")


_LISTS: dict[str, Callable[[Parts], dict[str, str]]] = {
    "agent": _agents,
    "config": _settings,
    "database": _databases,
    "image": _presets,
    "secret": _secrets,
    "session": _sessions,
    "workflow": _workflows,
    "workspace": _workspaces,
}
