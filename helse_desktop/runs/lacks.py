"""What the code wants, this machine has, and the run does not get: a path or a variable, each with its remedy.

A program that finds no file or variable often goes on and exits 0, so the audit's wants are checked before the run,
and what it was seen to miss after it. Where a run is not observed, a failure's words stand in for that. The answers
tell what exists on this machine, so an agent's run gets none.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from helse_desktop.base.text import printable
from helse_desktop.model.findings import Want
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import Lack, Origin, Remedy
from helse_desktop.runs.lacking_paths import LackingPaths
from helse_desktop.runs.lacking_variables import lacking_variables
from helse_desktop.runs.missing_files import paths_not_found
from helse_desktop.runs.observation.misses import (
    LEFT_OUT,
    LINKED,
    NOT_MOUNTED,
    NOT_WRITABLE,
    OUTSIDE,
    Missed,
    is_env_file,
)
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.projects import whole_repository

_MOST_WANTS = 100
_MOST_LACKS = 6
_HAS_REMEDY = (LEFT_OUT, LINKED, OUTSIDE)
_TAIL = 4000
_UNSET = re.compile(r"KeyError|unbound variable|not set|unset|missing|required|undefined|not found", re.IGNORECASE)
_VARIABLE = re.compile(r"(?<![\w/.-])(?!DEBUG[ :\]])[A-Z][A-Z0-9_]+(?![\w/-])")  # DEBUG also starts a log's lines.


def with_lacks(parts: Parts, plan: Plan) -> Plan:
    """Blocks."""
    lacks = _lacks(parts, plan, plan.audit.wants)
    return replace(plan, lacks=lacks, notices=(*plan.notices, *(lack.notice for lack in lacks)))


def lacks_of_run(
    parts: Parts, plan: Plan, missed: Sequence[Missed], untrusted_errors: str | None, *, guesses_paths: bool
) -> tuple[Lack, ...]:
    """Blocks. Those that the plan did not foresee. `untrusted_errors` is None unless the run has failed."""
    said, start = (untrusted_errors or "")[-_TAIL:], plan.policy.cwd or "."
    told = [each for each in missed if each.is_telling or untrusted_errors is not None]
    rest = () if untrusted_errors is None else _rest_of_repository(parts, plan)
    tops = tuple(f"{remedy.options['project']}/" for lack in rest for remedy in lack.remedies)
    in_rest = [each for each in told if each.miss.reason == OUTSIDE and each.sought.in_box.startswith(tops)]
    told = [each for each in told if each not in in_rest or each.sought.climbed]
    wants = [Want(each.sought.climbed or each.sought.name) for each in told if each.miss.reason in _HAS_REMEDY]
    if guesses_paths:
        wants += [Want(path if path.startswith("/") else f"{start}/{path}") for path in paths_not_found(said)]
    if any(is_env_file(posixpath.basename(want.name)) for want in wants):
        wants += [want for want in plan.audit.wants if want.is_variable]
    # Reading a variable takes no system call, so only a failure's words can tell of one.
    complaints = (line for line in said.split("\n") if _UNSET.search(line))
    wants += [Want(name, is_variable=True) for line in complaints for name in _VARIABLE.findall(line)]
    known = {subject for lack in plan.lacks for subject in lack.subjects}
    found = (*_lacks(parts, plan, wants), *list(_others(plan, told))[:_MOST_LACKS])
    lacks = tuple(lack for lack in found if not all(_is_known(subject, known) for subject in lack.subjects))
    return lacks or rest


def _is_known(subject: str, known: Set[str]) -> bool:
    return subject in known or any(subject.startswith((f"{each}/", f"{each}{os.sep}")) for each in known)


def _others(plan: Plan, missed: Iterable[Missed]) -> Iterator[Lack]:
    """Those that showing a path would not mend."""
    for each in missed:
        name, reason, remedies = each.miss.path, each.miss.reason, []
        if reason == NOT_WRITABLE:
            advice = "Write inside the project, or choose a wider project."
        elif reason == NOT_MOUNTED:
            advice, remedies = (
                "Give the run a copy of the project.",
                [Remedy("Give it a copy", {"mount": Mount.REVIEW.value})],
            )
        elif reason == OUTSIDE and is_env_file(posixpath.basename(name)):
            advice = "Set what it needs with --env NAME=VALUE."
        else:
            continue
        yield Lack((name,), each.in_words, advice, tuple(remedies), frozenset())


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
