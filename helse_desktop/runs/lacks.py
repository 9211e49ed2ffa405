"""What the code wants, this machine has, and the run does not get: a path or a variable, each with its remedy.

A program that finds no file or variable often goes on and exits 0, so the audit's wants are checked before the run,
and a failure's words after it. The answers tell what exists on this machine, so an agent's run gets none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from helse_desktop.base.text import printable
from helse_desktop.model.findings import Want
from helse_desktop.model.results import Lack, Origin
from helse_desktop.runs.lacking_paths import LackingPaths
from helse_desktop.runs.lacking_variables import lacking_variables
from helse_desktop.runs.missing_files import paths_not_found
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.projects import whole_repository

_MOST_WANTS = 100
_MOST_LACKS = 6
_TAIL = 4000
_UNSET = re.compile(r"KeyError|unbound variable|not set|unset|missing|required|undefined|not found", re.IGNORECASE)
_VARIABLE = re.compile(r"(?<![\w/.-])(?!DEBUG[ :\]])[A-Z][A-Z0-9_]+(?![\w/-])")  # DEBUG also starts a log's lines.


def with_lacks(parts: Parts, plan: Plan) -> Plan:
    """Blocks."""
    lacks = _lacks(parts, plan, plan.audit.wants)
    return replace(plan, lacks=lacks, notices=(*plan.notices, *(lack.notice for lack in lacks)))


def lacks_after_failure(parts: Parts, plan: Plan, untrusted_errors: str) -> tuple[Lack, ...]:
    """Blocks. Those that the plan did not foresee."""
    said, start = untrusted_errors[-_TAIL:], plan.policy.cwd or "."
    paths = (Want(path if path.startswith("/") else f"{start}/{path}") for path in paths_not_found(said))
    complaints = (line for line in said.split("\n") if _UNSET.search(line))
    variables = (Want(name, is_variable=True) for line in complaints for name in _VARIABLE.findall(line))
    known = {subject for lack in plan.lacks for subject in lack.subjects}
    lacks = tuple(lack for lack in _lacks(parts, plan, (*paths, *variables)) if not known.issuperset(lack.subjects))
    return lacks or _rest_of_repository(parts, plan)


def _rest_of_repository(parts: Parts, plan: Plan) -> tuple[Lack, ...]:
    """A package of a monorepo often needs what lies above it. Code that uses git is offered this however it ends."""
    is_likely = plan.script.is_command or plan.request.project_is_default
    if not is_likely or plan.lacks or plan.request.origin is Origin.AGENT or "git" in plan.audit.needs.programs:
        return ()
    if (remedy := whole_repository(plan.staged_project, plan.policy.cwd, parts.environ)) is None:
        return ()
    problem = f"The run saw only a part of the repository {printable(str(remedy.options['project']))}."
    return (Lack(("..",), problem, "", (remedy,), frozenset()),)


def _lacks(parts: Parts, plan: Plan, wants: Iterable[Want]) -> tuple[Lack, ...]:
    if plan.request.origin is Origin.AGENT:
        return ()
    wants = list(wants)
    paths = LackingPaths(parts, plan)
    found: dict[tuple[str, ...], Lack] = {}
    for want in [want for want in wants if not want.is_variable][-_MOST_WANTS:]:
        for lack in paths.of(want):
            first = found.setdefault(lack.subjects, lack)
            found[lack.subjects] = replace(first, lines=first.lines | lack.lines)
    variables = lacking_variables(plan, parts.environ, [want for want in wants if want.is_variable], paths.env_files)
    return (*list(found.values())[:_MOST_LACKS], *variables)
