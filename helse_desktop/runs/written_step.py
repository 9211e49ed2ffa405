"""A step that only writes files, and so needs no box."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from helse_desktop.base.threads import uncancellable
from helse_desktop.files.staged_copy import Collected
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult, blank_result
from helse_desktop.runs.lease import NOTHING_COLLECTED
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.project_copy import ProjectCopy

if TYPE_CHECKING:
    from helse_desktop.files.workspaces.workspace import OpenWorkspace


async def write_step(parts: Parts, plan: Plan, title: str) -> RunResult:
    """Store the edits of the plan's request as a step. Its code does not run."""
    copy = ProjectCopy(parts)
    try:
        await copy.acquire(plan)
        notices = await copy.go_on_from(plan)
        return await uncancellable(asyncio.to_thread(record_step, parts, copy, plan, title, notices))
    finally:
        await copy.close()


def record_step(parts: Parts, copy: ProjectCopy, plan: Plan, title: str, notices: Sequence[str] = ()) -> RunResult:
    """Blocks. Put the copy as it is now into history, as a step that has no code."""
    result = blank_result(Status.OK, f"{title}.")
    collected = copy.store(plan, result.id, None)
    return _into_history(parts, plan, title, result, replace(collected, notices=(*notices, *collected.notices)))


def record_save(parts: Parts, opened: OpenWorkspace, plan: Plan, title: str) -> RunResult:
    """Blocks. Write the edits of the plan's request to its workspace, and put that save into history as a step."""
    from helse_desktop.files.workspaces.editing import write_files
    from helse_desktop.files.workspaces.run_changes import store_changes

    project = plan.request.project
    result = replace(blank_result(Status.OK, f"{title}."), started_in=str(project) if project else None)
    delta = write_files(opened, plan.request.edits, title, result.id)
    collected = store_changes(opened.workspace, delta, parts.changes, result.id, None)
    return _into_history(parts, plan, title, result, collected)


def record_step_if_changed(
    parts: Parts, copy: ProjectCopy, plan: Plan, title: str, worded: Callable[[RunResult], RunResult] | None = None
) -> RunResult | None:
    """As `record_step`, unless the copy is still as its last step left it. `worded` has the last say on its record."""
    result = blank_result(Status.OK, f"{title}.")
    collected = copy.store(plan, result.id, None, only_if_changed=True)
    return None if collected is NOTHING_COLLECTED else _into_history(parts, plan, title, result, collected, worded)


def _into_history(
    parts: Parts,
    plan: Plan,
    title: str,
    result: RunResult,
    collected: Collected,
    worded: Callable[[RunResult], RunResult] | None = None,
) -> RunResult:
    result = replace(
        result,
        name=title,
        project=str(plan.project) if plan.project else None,
        changes=collected.changes,
        commits=collected.commits,
        review=collected.review,
        after=collected.after,
        notices=collected.notices,
        policy=plan.policy,
        origin=plan.request.origin,
        agent=plan.request.agent,
    )
    result = worded(result) if worded else result
    parts.history.finish(result, ())
    return result
