"""What to tell about a run that has failed, or has gone without something that the person has."""

from __future__ import annotations

import re

from helse_desktop.base.text import some_paths
from helse_desktop.boxes.sightings import Act
from helse_desktop.model.results import Lack, Remedy
from helse_desktop.runs.lacks import lacks_of_run
from helse_desktop.runs.missing_commands import lack_of_command, missing_command
from helse_desktop.runs.missing_files import explain_missing_files
from helse_desktop.runs.observation.recorder import Recorder
from helse_desktop.runs.own_tools import lacks_of_own_tools
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan

_MOST_COMMANDS = 3
_TAIL = 8000


def explain(
    parts: Parts, plan: Plan, seen: Recorder, untrusted_failure: tuple[str, str] | None
) -> tuple[tuple[Lack, ...], list[str]]:
    """Blocks. Returns what it lacked, and all the notices. A failure is the run's output and its errors."""
    is_seen = seen.observed.available and not seen.observed.truncated
    errors = untrusted_failure[1] if untrusted_failure else None
    lacks = lacks_of_run(parts, plan, seen.missed, errors, guesses_paths=not is_seen)
    # Programs look for many commands that they can do without, so the rest count only if the failure names them.
    words = set(re.findall(r"[\w+-]+", (errors or "")[-_TAIL:]))
    names = [each.name for each in seen.absent if each.act is Act.COMMAND and each.name in words]
    names += [each.miss.path for each in seen.missed if each.sought.act is Act.COMMAND]
    commands = [lack for name in dict.fromkeys(names) for lack in lack_of_command(plan, name, parts.environ)]
    lacks += tuple(commands[:_MOST_COMMANDS])
    if names := list(seen.interrupted):  # Python too: it cannot try again for compiled code, such as SQLite.
        problem = (
            f"A signal interrupted {some_paths(names)} while Helse recorded it, so a call on a file may have failed."
        )
        remedy = Remedy("Run it unobserved", {"observe": False})
        lacks += (Lack((), problem, "If the result looks wrong, add --no-observe.", (remedy,), frozenset()),)
    reasons = []
    if untrusted_failure:
        lacks += () if commands else missing_command(plan, untrusted_failure[1], parts.environ)
        lacks += lacks_of_own_tools(plan, *untrusted_failure)
        explained = {subject for lack in (*plan.lacks, *lacks) for subject in lack.subjects}
        absent = [each.name for each in seen.absent if each.act is not Act.COMMAND] if is_seen else None
        reasons = explain_missing_files(plan, untrusted_failure[1], explained, absent)
    return lacks, [*reasons, *(lack.notice for lack in lacks)]
