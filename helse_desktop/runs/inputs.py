"""The files that a batch's pattern names, and how many of their runs go at once."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.globs import matches
from helse_desktop.base.home import Home
from helse_desktop.base.text import count, format_size, printable, some_paths
from helse_desktop.files.change_set import Entry, EntryKind, is_file
from helse_desktop.files.exclusions import Exclusions
from helse_desktop.files.survey import ProjectLimits, survey_project
from helse_desktop.model.policy import Mount
from helse_desktop.runs.plan import Plan

MAX_INPUTS = 5000
MAX_JOBS = 100
_CLOUD_JOBS = 8
_LOCAL_JOBS = 4
_MAX_WILDCARDS = 8


@dataclass(frozen=True)
class Inputs:
    files: tuple[str, ...]  # relative to the project, in natural order
    project_bytes: int
    notices: tuple[str, ...] = ()
    jobs: int = 1
    summary: str = ""


def as_batch(plan: Plan, pattern: str, jobs: int | None, home: Home) -> Plan:
    """Blocks."""
    if plan.answer:
        from helse_desktop.runs.answers import for_each_file

        plan = for_each_file(plan)
    if plan.staged_project is None:
        raise InputError(
            "A batch takes its files from the project, and this run has none.",
            "Choose a project, and give the run its files.",
        )
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"A batch runs from 1 to {MAX_JOBS} jobs at a time.")
    is_live, is_remote = plan.policy.mount is Mount.READ_WRITE, plan.policy.level.traits.is_remote
    if is_live and jobs not in (None, 1):
        raise InputError(
            "Runs that write to the project itself cannot run together, as their changes would be mixed up.",
            "Use one job, or run it on a copy.",
        )
    inputs = find_inputs(pattern, plan.staged_project, home, plan.base.layer.wanted if plan.base else None)
    usual = 1 if is_live else _CLOUD_JOBS if is_remote else min(os.cpu_count() or 1, _LOCAL_JOBS)
    at_once = min(jobs or usual, len(inputs.files))
    summary = f"{count(len(inputs.files), 'run')}, {at_once} at a time: {some_paths(inputs.files)}."
    if is_remote:
        summary += f" Each has a billed sandbox, and uploads the project ({format_size(inputs.project_bytes)})."
    request = replace(plan.request, each=pattern, jobs=jobs)
    return replace(plan, request=request, batch=replace(inputs, jobs=at_once, summary=summary))


def find_inputs(pattern: str, project: Path, home: Home, of_step: Mapping[str, Entry | None] | None = None) -> Inputs:
    """Blocks. The pattern is matched against what a run gets of the project, so it never walks anywhere else.

    `of_step` is what an earlier step lays over that.
    """
    parts = _inside(pattern, project).split("/")
    survey = survey_project(project, Exclusions(project, home.folders), ProjectLimits(), lambda _: None)
    exact = "/".join(parts)  # A name may hold brackets.
    paths = {*survey.files, *(of_step or ())}
    named = [exact] if exact in paths else [path for path in paths if matches(parts, path.split("/"))]
    files = [path for path in named if _is_file_inside(project, path, survey.exclusions, of_step or {})]
    withheld = sum(matches(parts, path.split("/")) for path in survey.left_out)
    why = "Keys, .env files and what .helseignore names are left out of every run."
    if not files:
        example = f"{exact}/*" if exact and (project / exact).is_dir() else "data/**/*.csv"
        raise InputError(
            f"No file that a run can see matches {printable(pattern)} in {printable(str(project))}.",
            why if withheld else f"Write it relative to the project, in quotes, such as '{printable(example)}'.",
        )
    if len(files) > MAX_INPUTS:
        raise InputError(f"{len(files):,} files match, and a batch takes {MAX_INPUTS:,}.", "Narrow the pattern.")
    notices = (f"{count(withheld, 'more path matches', 'more paths match')}. {why}",) if withheld else ()
    size_bytes = sum(signature[1] for signature in survey.files.values() if not stat.S_ISDIR(signature[0]))
    return Inputs(tuple(sorted(files, key=_natural)), size_bytes, notices)


def _inside(pattern: str, project: Path) -> str:
    if not pattern.strip() or "\0" in pattern or len(pattern) > 1000 or pattern.count("*") > 2 * _MAX_WILDCARDS:
        raise InputError("That is not a usable pattern of file names.", "Give one such as 'data/*.csv'.")
    path = Path(os.path.normpath(os.path.expanduser(pattern.strip())))
    if path.is_absolute():
        # The project's own name may hold brackets, or be reached through a link.
        top = next((folder for folder in path.parents if Path(os.path.realpath(folder)) == project), None)
        path = path.relative_to(top) if top else path
    if path.is_absolute() or path.parts[:1] == ("..",):
        raise InputError(
            f"{printable(pattern)} is outside the project, which is all that a run can see.",
            "Name the folder that holds the files with --project.",
        )
    return path.as_posix()


def _is_file_inside(project: Path, path: str, exclusions: Exclusions, of_step: Mapping[str, Entry | None]) -> bool:
    """A link counts if the run also gets what it leads to."""
    entry = of_step.get(path)
    if entry and entry.kind is EntryKind.LINK:
        path = os.path.join(os.path.dirname(path), entry.content)
    elif path in of_step:
        return is_file(entry)
    if not (real := Path(os.path.realpath(project / path))).is_relative_to(project):
        return False
    target = real.relative_to(project).as_posix()
    return is_file(of_step[target]) if target in of_step else real.is_file() and not exclusions.covers(target)


def _natural(path: str) -> tuple[list[str], str]:
    """So that part2 comes before part10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), part.casefold()) for part in path.split("/")], path
