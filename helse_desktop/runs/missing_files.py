"""Why a failed run did not find something that the person can see: it was never in the box.

The errors that are read here are the code's own words, and an agent may be told the answer. So a path is judged by its
name, and nothing that the run could not see is looked up for it.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import some_paths
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.exclusions import IGNORE_FILE, Exclusions
from helse_desktop.model.policy import Git
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.runtimes.python import folder_of_module, missing_module

_TAIL = 4000
_MOST_PATHS = 20
# Python's wording, Node's, and that of the shell and its tools.
_NOT_FOUND = re.compile(
    r"No such file or directory: '([^'\n]+)'"
    r"|no such file or directory, \w+ '([^'\n]+)'"
    r"|(?:'([^'\n]+)'|: ([^:'\n]+)): No such file or directory"
)


def explain_missing_files(
    plan: Plan, untrusted_stderr: str, explained: Container[str] = (), absent: Sequence[str] | None = None
) -> list[str]:
    """The person has been told more about the `explained` paths. `absent` are those that it was seen not to find."""
    said = untrusted_stderr[-_TAIL:]
    named = paths_not_found(said) if absent is None else [path for path in absent if posixpath.basename(path) in said]
    with contextlib.suppress(OSError, ValueError, InputError):
        return list(
            dict.fromkeys((*_about_modules(plan, said), *_about_paths(plan, said, named[-_MOST_PATHS:], explained)))
        )
    return []


def paths_not_found(untrusted_errors: str) -> list[str]:
    return ["".join(groups) for groups in _NOT_FOUND.findall(untrusted_errors)][-_MOST_PATHS:]


def _about_modules(plan: Plan, said: str) -> Iterator[str]:
    """For a script in any language, since any of them can start Python."""
    if module := missing_module(said).partition(".")[0]:
        folder = folder_of_module(plan, module)
        if folder and not (plan.staged_project and folder.is_relative_to(plan.staged_project)):
            fix = (
                "Give the run a copy of the project."
                if folder == plan.project
                else "Choose that folder as the project."
            )
            yield f"The module {module} is in {folder}, which the run does not get. {fix}"


def _about_paths(plan: Plan, said: str, named: Sequence[str], explained: Container[str]) -> Iterator[str]:
    if (project := plan.project) is None:
        return
    if plan.staged_project is None:
        if named:
            yield "With --mount none, a run starts in an empty folder and gets none of the project's files."
        return
    if "fatal: not a git repository" in said and plan.policy.git is Git.NONE:
        yield "With --git none, a run gets no git repository."
    exclusions, is_isolated = Exclusions(project), plan.policy.level.traits.isolates
    for name in named:
        by_real_place = Path(name).is_relative_to(project)
        path = posixpath.normpath(os.path.relpath(name, project) if by_real_place else name.removeprefix("/project/"))
        if path.startswith(("/", "../")) or any(step in explained for step in (path, *parents_of(path))):
            continue
        if exclusions.covers(path) or exclusions.names_folder(path):
            yield f"A run never gets {some_paths([path])}: keys, .env files and what {IGNORE_FILE} names are left out."
        elif is_isolated and (link := _link_that_leaves(project, path)):
            yield f"{some_paths([link])} is a link that leads out of the project, and a run sees only the project."


def _link_that_leaves(project: Path, path: str) -> str | None:
    steps = sorted((*parents_of(path), path), key=len)
    return next((step for step in steps if not Path(os.path.realpath(project / step)).is_relative_to(project)), None)
