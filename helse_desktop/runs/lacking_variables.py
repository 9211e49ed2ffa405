"""The variables that the code reads and the run does not get. Only their names are ever used here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from helse_desktop.base.text import some_paths
from helse_desktop.config.sources import project_variables
from helse_desktop.model.findings import Want
from helse_desktop.model.results import Lack, Remedy
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.variables import can_be_given, keys_among

_MOST_NAMES = 8
_MOST_SINGLE_OFFERS = 3
# A box has its own values for these, and the person's would not fit it.
_OF_THE_MACHINE = re.compile(
    r"\w*PATH|\w*HOME|TZ|LANG\w*|LC_\w+|TERM\w*|COLORTERM|USER\w*|LOGNAME|SHELL|SHLVL|TE?MP(DIR)?|\w*DISPLAY|EDITOR"
    r"|PAGER|VIRTUAL_ENV|(XDG|SSH|DBUS|CONDA)_\w+|PYTHON\w+|\w+_(?i:proxy)"
)


def lacking_variables(
    plan: Plan, environ: Mapping[str, str], wants: Sequence[Want], env_files: Mapping[str, Set[int]]
) -> Iterator[Lack]:
    """`env_files` are the left-out files of variables that the code loads, with the lines that do."""
    if not wants and not env_files:
        return
    policy, project = plan.policy, plan.staged_project
    given = {*policy.set_variables, *policy.passed_variables, *policy.secrets, *policy.env_secrets}
    in_file = {
        name: value for name, value in (project_variables(project) if project else ()) if can_be_given(name, policy)
    }
    wanted = [name for name in dict.fromkeys(want.name for want in wants) if can_be_given(name, policy)]
    keys = set(keys_among({name: environ.get(name, in_file.get(name, "")) for name in (*wanted, *in_file)}).values())
    keys.update(plan.audit.needs.secrets)

    def lack(notice: str, names: Sequence[str], lines: Set[int] = frozenset()) -> Lack:
        """A key is never passed along with something else."""
        plain = [name for name in names if name not in keys][:_MOST_NAMES]
        groups = [*([plain] if plain else []), *([name] for name in names if name in keys)]
        flags = " ".join(f"--env {name}" for name in names[:_MOST_NAMES])
        advice = f"To pass {'it' if len(names) == 1 else 'them'} on, add: {flags}"
        lines = {*lines, *(want.line for want in wants if want.name in names)}
        return Lack(tuple(names), notice, advice, tuple(map(_passing, groups[:_MOST_SINGLE_OFFERS])), frozenset(lines))

    # Code that does not load the file would not find its variables outside either. A failure has no line.
    uses_file = ".env" in env_files or not any(want.line for want in wants)
    from_file = [name for name in wanted if name in in_file and name not in given] if uses_file else []
    if from_file:
        notice = f"The project's .env is left out of the run, so the code does not get {_listed(from_file)}."
        yield lack(notice, from_file, env_files.get(".env", frozenset()))
    elif ".env" in env_files and in_file and given.isdisjoint(in_file):
        notice = f"The code loads .env, which is left out of the run. It sets {_listed(list(in_file))}."
        offers = [_passing([name]) for name in in_file if name not in keys][:_MOST_SINGLE_OFFERS]
        fix = "Pass on those that the code needs with --env NAME."
        yield Lack((".env",), notice, fix, tuple(offers), frozenset(env_files[".env"]))
    for file in sorted(env_files.keys() - {".env"}) if not policy.env else ():
        notice = f"The code loads {some_paths([file])}, which is left out of the run."
        yield Lack((file,), notice, "Set what it needs with --env NAME=VALUE.", (), frozenset(env_files[file]))
    # The person's own keys have a better way in, as secrets.
    passed_over = {*given, *from_file, *keys}
    if own := [n for n in wanted if environ.get(n) and n not in passed_over and not _OF_THE_MACHINE.fullmatch(n)]:
        yield lack(f"You have set {_listed(own)}, but a run does not get your environment.", own)


def _passing(names: list[str]) -> Remedy:
    return Remedy(f"Pass {some_paths(names, 2)}", {"env": names})


def _listed(names: Sequence[str]) -> str:
    return some_paths(names, _MOST_NAMES)
