"""The folder of the project that a run starts in."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.auditing.notebooks import is_notebook
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.config.settings import Settings
from helse_desktop.model.policy import Mount

if TYPE_CHECKING:
    from helse_desktop.runs.plan import Plan, Request
    from helse_desktop.runs.working_files import WorkingFiles


def with_start_folder(settings: Settings, request: Request, top: Path | None) -> Settings:
    """The same, with `cwd` relative to `top` and free of links, or None for the top itself."""
    given, top = settings.policy.cwd, None if settings.policy.mount is Mount.NONE else top
    # As in Jupyter, a notebook starts beside its file.
    wanted = request.path.parent if request.path and is_notebook(request.path.name) else request.here
    if given:
        inside = _inside(given, top)
    elif top and wanted and (here := Path(os.path.realpath(wanted))).is_relative_to(top):
        inside = here.relative_to(top).as_posix()
    else:
        return settings
    setting = replace(settings.values["cwd"], value=None if inside == "." else inside)
    return replace(settings, values={**settings.values, "cwd": setting})


def check_start_folder(plan: Plan, files: WorkingFiles) -> None:
    """Only the run's own files can tell: an earlier step may have made the folder, or it may be left out."""
    if not (folder := plan.policy.cwd) or os.path.isdir(files.root / folder):
        return
    shown, real = printable(folder), plan.project and plan.project / folder
    if real and os.path.isdir(real):
        if not any(Path(folder).is_relative_to(dependency) for dependency in files.dependencies):
            raise InputError(f"The run cannot start in {shown}, which is left out of its copy.", "Start elsewhere.")
    elif os.path.lexists(files.root / folder):
        raise InputError(f"The run cannot start in {shown}, which is not a folder.", "Name the folder that holds it.")
    else:
        whose = "workspace" if plan.workspace else "project"
        raise InputError(f"The {whose} has no folder {shown}.", f"Give --cwd relative to the top of the {whose}.")


def _inside(given: str, top: Path | None) -> str:
    if top is None:
        if os.path.normpath(given) == ".":
            return "."
        raise InputError(f"The run cannot start in {printable(given)}, since it has no project.", "Leave out --cwd.")
    top = Path(os.path.realpath(top))
    real = Path(os.path.realpath(top / os.path.expanduser(given)))
    if not real.is_relative_to(top):
        raise InputError(
            f"The run cannot start in {printable(given)}, which is outside the project {printable(str(top))}.",
            "Name a folder inside it, or a wider project with --project.",
        )
    return real.relative_to(top).as_posix()
