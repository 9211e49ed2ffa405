"""The runs whose variables a cell has, as history holds them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from helse_desktop.auditing.cells import CODE, Cell, has_cells, join_cells, split_cells
from helse_desktop.auditing.python.magics import as_python, needs_ipython
from helse_desktop.auditing.python.names import names_in
from helse_desktop.auditing.python.parsing import is_valid
from helse_desktop.base.errors import InputError
from helse_desktop.config.options import options_of
from helse_desktop.model.events import Status
from helse_desktop.model.languages import USUAL, Language
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import RunResult

if TYPE_CHECKING:
    from helse_desktop.config.settings import Settings
    from helse_desktop.runs.history.history import History
    from helse_desktop.runs.plan import Request, Script

_MAX_FOLLOW_UP_LENGTH = 100_000
_OF_THE_BOX = ("read", "network", "env_secret")  # Without them it would get another box.


@dataclass(frozen=True)
class _Followed:
    run_id: str
    cells: str  # its code, and that of the runs before it
    policy: Policy | None  # None once history has lost it
    names: frozenset[str] = frozenset()  # those of theirs that the new code uses


def language_by_names(history: History, request: Request) -> Language | None:
    """For a line that uses only earlier names. By its syntax alone, `df` is a command."""
    if request.follows:
        return USUAL
    code = request.code.strip()
    if not request.may_follow or "\n" in code or not (followed := _found(history, request, code)):
        return None
    return USUAL if followed.names == names_in(code).used and is_valid(code) else None


def following(history: History, request: Request, script: Script, settings: Settings) -> tuple[Script, Settings]:
    """A script that follows another is a cell, and asks for what that one's box was made with."""
    if not script.language.traits.has_cells:
        return script, settings
    if request.follows:
        followed = _followed(history, request.follows)
    elif script.path is None and (found := _found(history, request, script.code)):
        followed = found
    else:
        return script, settings
    names = tuple(sorted(followed.names))
    script = replace(script, is_cell=True, follows=followed.run_id, earlier_cells=followed.cells, names=names)
    script = replace(script, earlier_packages=followed.policy.packages if followed.policy else ())
    earlier = options_of(followed.policy) if followed.policy else {}
    values: dict[str, Any] = {
        name: earlier[name] for name in _OF_THE_BOX if earlier.get(name) and name not in request.options
    }
    values["with"] = tuple(dict.fromkeys((*script.earlier_packages, *settings.policy.packages)))
    changed = {name: replace(settings.values[name], value=value) for name, value in values.items()}
    return script, replace(settings, values={**settings.values, **changed})


def uses_names_of(code: str, earlier: str) -> bool:
    return bool(names_in(as_python(code)).used & names_in(as_python(earlier)).bound)


def _found(history: History, request: Request, code: str) -> _Followed | None:
    if not request.may_follow or len(code) > _MAX_FOLLOW_UP_LENGTH:
        return None
    for run_id in request.may_follow if (free := names_in(as_python(code)).used) else ():
        followed = _followed(history, run_id)
        theirs = names_in(as_python(followed.cells))
        if names := free & (theirs.bound - theirs.used):
            return replace(followed, names=frozenset(names))
    return None


def _followed(history: History, run_id: str) -> _Followed:
    steps = steps_up_to(history, run_id)
    return _Followed(run_id, text_of(steps), steps[-1].policy if steps else None)


def by_itself(history: History, cell: RunResult) -> str:
    """The code that repeats a cell in a new interpreter: the cells before it, and then its own."""
    if cell.follows or not (has_cells(cell.code) or needs_ipython(cell.code)):
        return text_of(steps_up_to(history, cell.follows), cell.code)
    return cell.code


def steps_up_to(history: History, run_id: str | None) -> list[RunResult]:
    """That run and those before it in its interpreter, oldest first, as far as history still has them."""
    steps: list[RunResult] = []
    with contextlib.suppress(InputError):
        while run_id:
            steps.append(history.get(run_id))
            run_id = steps[-1].follows
    return steps[::-1]


def text_of(steps: Sequence[RunResult], last: str = "") -> str:
    """Their code as cells, and then `last`. One that failed or exited had set variables by then, so it may again."""
    cells = [
        Cell(cell.source.strip("\n"), may_fail=cell.may_fail or step.status is not Status.OK or "exit(" in cell.source)
        for step in steps
        for cell in (split_cells(step.code) if step.is_cell else [Cell(step.code)])
        if cell.kind == CODE
    ]
    return join_cells([*cells, *(replace(cell, source=cell.source.strip("\n")) for cell in split_cells(last) if last)])
