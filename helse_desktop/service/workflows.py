"""Saving, running and deleting workflows. Saving one is its approval, so running one never asks."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import HelseError, InputError, RefusedError
from helse_desktop.base.text import printable, read_text_file
from helse_desktop.base.threads import uncancellable
from helse_desktop.config.options import options_of, parse_option
from helse_desktop.files.workspaces.catalog import WorkspaceInfo
from helse_desktop.files.workspaces.journal import now
from helse_desktop.files.workspaces.names import checked_name
from helse_desktop.files.workspaces.workflows import TIME_LIMIT_S, Workflow, Workflows
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.runs.approval import APPROVED_AHEAD, Approval, Unasked
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Request
from helse_desktop.runs.run import Run
from helse_desktop.runs.script import is_answer, read_script
from helse_desktop.service.door import BeforeStart, Door
from helse_desktop.service.subservice import in_thread
from helse_desktop.service.workspaces import WorkspaceService

_MAX_SOURCE_BYTES = 8 << 20


class WorkflowService:
    def __init__(self, parts: Parts, workspaces: WorkspaceService, door: Callable[[], Awaitable[Door]]) -> None:
        self._parts = parts
        self._workspaces = workspaces
        self._door = door

    async def list(self) -> Sequence[Workflow]:
        return await asyncio.to_thread(lambda: self._stored.all())

    async def get(self, name: str) -> Workflow:
        return await asyncio.to_thread(lambda: self._stored.get(name))

    async def find(self, name: str) -> Workflow | None:
        return await asyncio.to_thread(lambda: self._stored.find(name))

    @contextlib.asynccontextmanager
    async def drafting(self, name: str, request: Request) -> AsyncIterator[Request]:
        """Gives the request to prepare, show and `save`. A workspace that was made for it goes again if it is not."""
        name, options = checked_name(name, "workflow"), {"timeout": TIME_LIMIT_S, **request.options}
        _check_time_limit(parse_option("timeout", options["timeout"]))
        workspace, is_new = await asyncio.to_thread(self._workspace_for, name, request.workspace)
        if is_new:
            await self._workspaces.create(workspace)
        try:
            yield replace(request, workspace=workspace, options=options)
        finally:
            if is_new and not await uncancellable(asyncio.to_thread(self._stored.owner_of, workspace)):
                await uncancellable(self._workspaces.abandon(workspace))

    async def save(
        self, name: str, request: Request, approval: Approval, *, before: BeforeStart | None = None
    ) -> Workflow:
        """Add or replace a workflow. As `Service.start`, except that no setting lets it go unasked."""
        if approval.unasked is not Unasked.ALL:
            approval = replace(approval, unasked=Unasked.NONE)
        door = await self._door()
        if is_answer(request) and (await door.prepare(request)).only_writes:
            raise InputError("The answer has nothing to run, so it cannot be a workflow.", "Add --then COMMAND.")
        plan = await door.admit(request, approval, before)
        if plan.obstacle:
            raise plan.obstacle
        if approval.denial:
            raise RefusedError("The workflow was not approved, so it was not saved.", "Approve it, or add --yes.")
        _check_time_limit(plan.policy.timeout_s)
        assert plan.workspace
        script, source = plan.script, str(plan.script.path) if plan.script.path else None
        name = checked_name(name, "workflow")
        described = script.code, script.language, script.name, plan.request.args, plan.policy
        workflow = Workflow(name, plan.workspace.name, *described, now(), source, script.encoding)
        await uncancellable(asyncio.to_thread(lambda: self._stored.put(workflow)))
        return workflow

    def request_of(self, workflow: Workflow, project: Path | None = None) -> Request:
        """`project` is the one whose history is to list the run."""
        options = {**options_of(workflow.policy), "language": workflow.language}
        if not workflow.policy.level.traits.has_image:
            del options["image"]
        source = Path(workflow.source or "")
        return Request(
            workflow.code,
            path=source if source.is_relative_to(self._parts.home.state) else None,  # in its workspace, with its files
            name=workflow.script_name,
            project=project,
            args=workflow.args,
            options=options,
            origin=Origin.WORKFLOW,
            workspace=workflow.workspace,
            deadline_s=TIME_LIMIT_S,
            encoding=workflow.encoding,
        )

    async def start(self, name: str, project: Path | None = None, before: BeforeStart | None = None) -> Run:
        """No setting can make it differ from what was saved. `project` is the one whose history is to list the run."""
        workflow, door = await self.get(name), await self._door()
        _check_time_limit(workflow.policy.timeout_s)
        plan = await door.admit(self.request_of(workflow, project), APPROVED_AHEAD)
        approved = replace(workflow.policy, image=plan.policy.image) if plan.image is None else workflow.policy
        if plan.policy != approved:
            raise RefusedError(
                f"The workflow {workflow.name} would now run under another policy than the one that was approved.",
                f"Approve it again with `helse workflow save {workflow.name}`.",
            )
        notices = (*plan.notices, *await asyncio.to_thread(_about_source, workflow))
        plan = replace(plan, notices=notices, upload=None)  # That was shown when it was saved.
        if before:
            await before(plan)
        return door.launch(plan, APPROVED_AHEAD)

    @in_thread
    def runs(self, name: str, limit: int | None = None) -> Sequence[RunResult]:
        """Newest first, each with its outputs."""
        history, found = self._parts.history, []
        history.mark_interrupted(self._parts.owner.is_alive)
        for summary in history.page(RunFilter(workspace=self._stored.get(name).workspace)):
            with contextlib.suppress(HelseError):
                run = history.get(summary.id)
                found += [run] if run.origin is Origin.WORKFLOW and run.code else []
            if len(found) == limit:
                break
        return found

    async def workspace_of(self, workflow: Workflow) -> WorkspaceInfo | None:
        if not await asyncio.to_thread(lambda: self._parts.workspaces.find(workflow.workspace)):
            return None
        return await self._workspaces.describe(workflow.workspace)

    async def delete(self, name: str, *, keep_bucket: bool = False, keep_workspace: bool = False) -> None:
        """For good, and with its workspace and runs unless `keep_workspace`. Ask the person first."""
        workflow = await self.get(name)
        found = await asyncio.to_thread(lambda: self._parts.workspaces.find(workflow.workspace))
        if found and not keep_workspace:
            await self._workspaces.delete(workflow.workspace, keep_bucket=keep_bucket, with_workflow=True)
        await uncancellable(asyncio.to_thread(lambda: self._stored.remove(workflow)))

    @property
    def _stored(self) -> Workflows:
        return self._parts.workspaces.workflows

    def _workspace_for(self, name: str, named: str | None) -> tuple[str, bool]:
        """Its name, and whether it has yet to be made."""
        earlier = self._stored.find(name)
        wanted = checked_name(named if named is not None else earlier.workspace if earlier else name, "workspace")
        if (owner := self._stored.owner_of(wanted)) and owner != earlier:
            raise InputError(f"The workspace {wanted} belongs to the workflow {owner.name}.", "Choose another.")
        existing = self._parts.workspaces.find(wanted)
        if existing and named is None and not earlier and existing.saves(1):
            raise InputError(
                f"There is already a workspace {existing.name}, which holds files that the workflow could change.",
                f"Choose another name, or hand it to the workflow with --workspace {existing.name}.",
            )
        return wanted, existing is None


def _check_time_limit(timeout_s: object) -> None:
    if isinstance(timeout_s, int | float) and timeout_s > TIME_LIMIT_S:
        raise InputError("A workflow can run for at most 30 minutes.", f"Give it {TIME_LIMIT_S} seconds or fewer.")


def _about_source(workflow: Workflow) -> tuple[str, ...]:
    with contextlib.suppress(HelseError):
        if workflow.source and (path := Path(workflow.source)).is_file():
            file = read_text_file(path, _MAX_SOURCE_BYTES)
            request = Request(file.original, path, encoding=file.encoding)
            if read_script(request, workflow.language, _MAX_SOURCE_BYTES)[0].code != workflow.code:
                return (
                    f"{printable(workflow.source)} has changed since it was approved, and the approved code runs. "
                    f"`helse workflow save {workflow.name} FILE` approves the edit.",
                )
    return ()
