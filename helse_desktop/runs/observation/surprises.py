"""What was seen, set beside what the audit foresaw."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Iterator

from helse_desktop.auditing.places import CREDENTIALS, STARTUP
from helse_desktop.base.text import printable, shorten, some_paths
from helse_desktop.boxes.sightings import Act
from helse_desktop.model.findings import Severity
from helse_desktop.model.observed import Observed, Program, Surprise
from helse_desktop.runs.plan import Plan

_MOST_NAMED = 8
_NAME_LENGTH = 120
# A part of a path, and the programs whose own file that is. They look for it whenever they start.
_OWNERS = {
    r"\.ssh|^/etc/ssh/": r"ssh.*|scp|sftp",
    r"netrc": r"git.*|curl|wget|ftp|go|uv|cargo|pip[\d.]*",
    r"\.git(-credentials|config)": r"git.*",
    r"\.npmrc": r"(p?np[mx]|yarn|corepack|bun|deno)\b.*",
    r"\.pypirc": r"twine|uv|flit|hatch|poetry",
    r"_history": r"(ba|z|da)?sh|i?python[\d.]*|node|sqlite3|psql|mysql|mariadb",
    r"\.pgpass": r"psql|pg_.*",
    r"\.my\.cnf": r"mysql.*|mariadb.*",
    r"\.gnupg": r"gpg.*",
    r"\.aws": r"aws",
    r"\.azure": r"az",
    r"\.kube": r"kubectl|helm",
    r"\.docker": r"docker",
    r"\.config/g(h|cloud)": r"gh|gcloud",
}
# Ordinary libraries check for these before each request or connection, so only opening one tells anything.
_CHECKED_BY_LIBRARIES = r"(netrc|\.pgpass|\.my\.cnf|\.npmrc|_history|\.mozilla|keyrings)$"
_LIBRARY_OPENS = r"huggingface/token$"


def danger_of(act: Act, name: str, program: Program) -> Surprise | None:
    """For a path outside the project. An attempt counts, whatever came of it."""
    if act in (Act.WRITE, Act.REFUSED) and (STARTUP.search(name) or CREDENTIALS.search(name)):
        tried, what = "tried to write", "decides what runs on a machine, or who may log in"
    elif act in (Act.READ, Act.OPEN, Act.LOOK) and CREDENTIALS.search(name) and not re.search(_LIBRARY_OPENS, name):
        if act is Act.LOOK and re.search(_CHECKED_BY_LIBRARIES, name):
            return None
        tried, what = "looked for" if act is Act.LOOK else "tried to read", "is a place for keys or passwords"
    else:
        return None
    owners = [programs for part, programs in _OWNERS.items() if re.search(part, name)]
    if any(re.fullmatch(owner, each) for owner in owners for each in program.names):
        return None
    who = _named(program.name) or "A program"
    text = f"{who} {tried} {_named(name)}, which {what}. Your own file was out of its reach."
    return Surprise(Severity.DANGER, text)


def is_foreseen(plan: Plan, name: str) -> bool:
    """Whether the audit has already told of this path, or of one in that folder."""
    told = (*plan.audit.needs.reads, *plan.audit.needs.writes)
    named = [path for path in told if CREDENTIALS.search(path) or STARTUP.search(path)]
    return bool(_matcher(named).match(name)) or any(path.startswith(f"{name}/") for path in named)


def beside_the_audit(plan: Plan, observed: Observed) -> Iterator[Surprise]:
    needs = plan.audit.needs
    is_host = _matcher(re.sub(r":\d+$", "", host.lower()) for host in needs.hosts)
    contacts = {(each.program, each.host): None for each in observed.connections if not is_host.match(each.host)}
    for program, host in list(contacts)[:_MOST_NAMED]:
        text = f"{_named(program) or 'A program'} tried to contact {_named(host)}, which the audit did not foresee."
        yield Surprise(Severity.WARNING, text)
    is_program = _matcher(name.rpartition("/")[2] for name in needs.programs)
    names = dict.fromkeys(path.rpartition("/")[2] for path in observed.ran)
    if programs := [name for name in names if not is_program.match(name)]:
        yield Surprise(Severity.INFO, f"The audit did not foresee that it starts {some_paths(programs, _MOST_NAMED)}.")
    is_read = _matcher((*needs.reads, *needs.writes))
    own = {path for path, _ in plan.audit.modules}
    if (script := plan.script.path) and plan.script_home and script.is_relative_to(plan.script_home):
        own.add(script.relative_to(plan.script_home).as_posix())
    if files := [path for path in observed.read if path not in own and not is_read.match(path)]:
        yield Surprise(Severity.INFO, f"The audit did not foresee that it reads {some_paths(files, _MOST_NAMED)}.")


def _matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    """Each pattern also covers what lies below it."""
    plain = [pattern.replace("[", "[[]") for pattern in patterns]
    return re.compile("|".join(fnmatch.translate(each + below) for each in plain for below in ("", "/*")) or "(?!)")


def _named(untrusted_name: str) -> str:
    return printable(shorten(untrusted_name, _NAME_LENGTH))
