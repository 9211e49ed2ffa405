"""Writes an approved answer's files as a step of their own, wherever its run is going to work.

| The run works | The step is | It is taken back by |
|---|---|---|
| On a copy, or in an empty folder | What the run starts from | Discarding it, or a rewind |
| On an agent's copy | Written to that copy, as the agent's edits are | The same |
| On the project itself | Applied at once | Undo |
| In a workspace | One save | A rollback |
"""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from helse_desktop.base.text import count, some_paths
from helse_desktop.base.threads import uncancellable
from helse_desktop.files.errors import disk_errors
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import RunResult
from helse_desktop.runs.answers import note_answer, require_same_files
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.steps import Steps
from helse_desktop.runs.written_step import record_save, write_step

if TYPE_CHECKING:
    from helse_desktop.files.workspaces.workspace import OpenWorkspace
    from helse_desktop.runs.shared_copy import SharedCopy
    from helse_desktop.service.core import Service


async def with_answer_stored(service: Service, plan: Plan, shared: SharedCopy | None) -> Plan:
    """The plan that is returned is the same run, after that step."""
    answer, parts = plan.answer, service.parts
    if answer is None or (answer.entry and not answer.edits) or plan.request.ticked:  # A trial keeps nothing.
        return plan
    title = f"Answer: {some_paths(list(answer.edits))}" if answer.edits else "Answer"
    is_live, way_back = plan.policy.mount is Mount.READ_WRITE, ""
    if plan.workspace:
        step = await _save(service, plan, title)
    else:
        await asyncio.to_thread(require_same_files, parts, plan)
        if shared:
            with disk_errors("The answer's files could not be written"):
                step = await shared.write(answer.edits, title)
        else:
            mount = Mount.NONE if plan.policy.mount is Mount.NONE else Mount.REVIEW
            step = await write_step(parts, replace(plan, policy=replace(plan.policy, mount=mount)), title)
    if step.changes and plan.workspace:
        rollback = f"helse workspace rollback {plan.workspace.name} {step.id}"
        way_back = f"The answer was saved in the workspace, as step {step.id}. `{rollback}` takes it back."
    elif step.changes and is_live:
        way_back = f"The answer was applied, and has its own entry in history. `helse undo {step.id}` takes that back."

    def note() -> Plan:
        note_answer(parts, plan, step.id)
        said = (*plan.notices, *step.notices, *filter(None, [way_back]))
        message = f"Wrote {count(len(answer.edits), 'file')} of the answer."
        parts.history.finish(
            replace(step, exit_code=0, message=message, notices=said, findings=plan.audit.findings), ()
        )
        is_in_place = plan.workspace or shared or is_live
        base = None if is_in_place else Steps(parts, plan.project).base(step.id, None, {})
        request = replace(plan.request, after=step.id, edits={})
        notices = (*plan.notices, *(step.notices if is_in_place else ()), *filter(None, [way_back]))
        return replace(plan, request=request, base=base, notices=notices, way_back=way_back)

    stored = await uncancellable(asyncio.to_thread(note))
    if step.changes and is_live:  # With the held-back paths, which the run could write as well.
        await service.reviews.apply(step.id, [change.path for change in step.changes])
    return stored


async def _save(service: Service, plan: Plan, title: str) -> RunResult:
    assert plan.workspace
    is_ours = service.sessions.own(plan) is not None

    def write(opened: OpenWorkspace) -> RunResult:
        if not is_ours:  # The run would be refused, with the files written.
            opened.workspace.require_idle()
        require_same_files(service.parts, plan)
        return record_save(service.parts, opened, plan, title)

    step, notices = await service.workspaces.edit(plan.workspace.name, "written to", write)
    return replace(step, notices=(*step.notices, *notices))
