"""What a request starts from: the project, or an earlier step's changes on top of it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Origin
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Request
from helse_desktop.runs.script import is_answer
from helse_desktop.runs.steps import Base as Base
from helse_desktop.runs.steps import Steps

_TOLD_OF_PENDING = (Origin.COMMAND_LINE, Origin.PYTHON)  # The window always shows it, and an agent has its own steps.


def base_of(
    parts: Parts, request: Request, project: Path | None, policy: Policy
) -> tuple[Base | None, tuple[str, ...]]:
    """With notices."""
    try:
        return _base_of(parts, request, project, policy)
    except InputError:
        if request.after is None or not request.after_is_optional:
            raise
    base, notices = _base_of(parts, replace(request, after=None), project, policy)
    return base, (
        f"It first ran after step {request.after}. This run cannot build on that, and starts without its changes.",
        *notices,
    )


def check_can_follow(parts: Parts, request: Request, project: Path | None, policy: Policy) -> None:
    """Raises InputError where a run cannot start from a step. In an empty folder, it can from another such run."""
    if policy.workspace:
        raise InputError("A run in a workspace always goes on from the one before.", "Leave out --after.")
    if policy.mount is Mount.NONE and request.after is not None:
        step = Steps(parts, project, request.here).base(request.after, None, {}).step
        if step and parts.history.get(step.id).policy.mount is Mount.NONE:
            return
    if policy.mount not in (Mount.REVIEW, Mount.READ_ONLY):
        problem = f"A run with the mount {policy.mount} has no copy of the project to put pending changes in."
        raise InputError(problem, "Apply them first, or run it on a copy.")


def _base_of(
    parts: Parts, request: Request, project: Path | None, policy: Policy
) -> tuple[Base | None, tuple[str, ...]]:
    steps, base = Steps(parts, project, request.here), None
    is_on_a_copy = not policy.workspace and policy.mount in (Mount.REVIEW, Mount.READ_ONLY)
    if request.after is not None or (request.edits and not is_answer(request)):  # An answer's files go anywhere.
        check_can_follow(parts, request, project, policy)
    if request.after is not None or request.edits:
        base = steps.base(request.after, request.ticked, request.edits)
    has_nothing = base is None or not (base.change_set.changes or (base.step and base.step.after))
    is_told = has_nothing and is_on_a_copy and request.origin in _TOLD_OF_PENDING
    return base, steps.about_pending() if is_told else ()
