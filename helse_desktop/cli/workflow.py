"""`helse workflow`: scripts that are approved once, and then run with no questions."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import format_duration, printable
from helse_desktop.cli import history_text
from helse_desktop.cli.answer_options import answer_options, take_answer_options
from helse_desktop.cli.approval import as_saved_now, once_approved
from helse_desktop.cli.common import (
    confirm,
    json_option,
    local_time,
    pass_service,
    print_json,
    print_table,
    project_of,
    quiet_option,
    say,
    warn,
    with_service,
    yes_option,
)
from helse_desktop.cli.ending import describe, exit_code_of
from helse_desktop.cli.live import LiveOutput, stop_on_signals
from helse_desktop.cli.options import OPTION_NAMES, code_option, given, run_options
from helse_desktop.cli.outputs import describe_outputs
from helse_desktop.cli.run import CommandWithArguments
from helse_desktop.cli.script_input import read_script
from helse_desktop.cli.secret_prompts import unlock_on_terminal
from helse_desktop.cli.workspace import keep_bucket_option
from helse_desktop.cli.workspace_files import report_done
from helse_desktop.model.results import result_of_error
from helse_desktop.service.exports.runs import Request

if TYPE_CHECKING:
    from helse_desktop.model.results import RunResult
    from helse_desktop.service.core import Service

name_argument = click.argument("workflow", metavar="NAME")


@click.group()
def workflow() -> None:
    """Save a script with its options, to run it later without questions, as from cron."""


@workflow.command(cls=CommandWithArguments)
@name_argument
@click.argument("file", required=False)
@code_option
@click.option("--workspace", "-w", metavar="NAME", help="The workspace that it uses.  [default: a new one of its name]")
@answer_options
@run_options(*(name for name in OPTION_NAMES if name not in ("mount", "keep")))
@yes_option
@json_option
@pass_service
async def save(
    service: Service,
    workflow: str,
    file: str | None,
    code: str | None,
    workspace: str | None,
    arguments: tuple[str, ...] | None,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Approve a script and save it as NAME. Its time limit is 30 minutes, unless --timeout is shorter.

    Saving an existing workflow edits it: what you leave out stays as it was, and an option that you give replaces
    the saved one.
    """
    earlier, with_choices = await service.workflows.find(workflow), take_answer_options(options)
    request = service.workflows.request_of(earlier) if earlier else Request("")
    kept = dict(request.options)
    if not earlier or file is not None or code is not None:
        text, path, encoding = read_script(file, code)
        request = replace(request, code=text, path=path, name="", encoding=encoding)
        kept.pop("language", None)
    args = request.args if arguments is None else arguments
    request = replace(with_choices(request), workspace=workspace, args=args, options=kept | given(options))
    async with service.workflows.drafting(workflow, request) as draft:
        keep, question = partial(service.workflows.save, workflow), "Save it, to run without asking?"
        saved = await once_approved(service, draft, keep, yes=yes, question=question, read_again=as_saved_now)
    words = f"Saved {saved.name}, with the workspace {saved.workspace}. Run it with `helse workflow run {saved.name}`."
    report_done(words, as_json, **saved.to_json())


@workflow.command("list")
@json_option
@pass_service
async def list_workflows(service: Service, as_json: bool) -> None:
    """List the workflows, each with its last run."""
    found = [(each, await service.workflows.runs(each.name, 1)) for each in await service.workflows.list()]
    if as_json:
        print_json([{**each.to_json(), "last_run": last[0].to_json() if last else None} for each, last in found])
        return
    rows = [
        (each.name, each.workspace, each.policy.level.label, each.script_name, _ending(last[0]) if last else "never")
        for each, last in found
    ]
    none_yet = "No workflows yet. Save one with `helse workflow save NAME FILE`."
    print_table(("NAME", "WORKSPACE", "LEVEL", "SCRIPT", "LAST RUN"), rows, none_yet)


@workflow.command()
@name_argument
@json_option
@quiet_option
def run(workflow: str, as_json: bool) -> int:
    """Run it in a fresh sandbox, on the files that its last run left. It asks nothing, and reads no input."""

    async def work(service: Service) -> RunResult:
        live = await service.workflows.start(workflow, project_of(service, None))
        for notice in live.plan.notices:
            warn(notice)
        live.close_stdin()
        with stop_on_signals(live.stop):
            await LiveOutput(shows_output=not as_json).replay(live, live.stop)
            return await live.wait()

    try:
        result = with_service(work)
    except HelseError as error:
        result = result_of_error(error)
    if as_json:
        print_json(result.to_json())
    else:
        describe(replace(result, remedies=()))  # They would change one run, and not the workflow.
        describe_outputs(result, [])
    return exit_code_of(result)


@workflow.command()
@name_argument
@click.option("--limit", type=click.IntRange(0), default=30, show_default=True, metavar="N", help="0 is all.")
@json_option
@pass_service
async def runs(service: Service, workflow: str, limit: int, as_json: bool) -> None:
    """List its runs with their outputs, newest first."""
    found = await service.workflows.runs(workflow, limit or None)
    if as_json:
        print_json([each.to_json() for each in found])
        return
    rows = [
        (each.id, _ending(each), f"{len(each.changes):,}", ", ".join(output.name for output in each.artifacts))
        for each in found
    ]
    print_table(("RUN", "ENDING", "CHANGES", "OUTPUTS"), rows, "It has not run yet.")
    if found:
        say("`helse show RUN` has what a run printed, and with --artifacts DIR saves its outputs.")


@workflow.command()
@name_argument
@json_option
@pass_service
async def show(service: Service, workflow: str, as_json: bool) -> None:
    """Print the code that was approved, and what it may do."""
    found = await service.workflows.get(workflow)
    if as_json:
        print_json(found.to_json())
        return
    policy = found.policy
    say(
        f"{printable(found.script_name)}, approved {local_time(found.approved_at)}, in the workspace {found.workspace}."
    )
    say(f"At the {policy.level.label} level, within {format_duration(policy.timeout_s)} and {policy.memory_mb} MB.")
    for access in policy.widened_access():
        warn(f"{access}.")
    history_text.print_code(found.code, found.encoding)


@workflow.command()
@name_argument
@click.option("--keep-workspace", is_flag=True, help="Keep its workspace, with the files, saves and runs.")
@keep_bucket_option
@yes_option
@json_option
@pass_service
async def rm(
    service: Service, workflow: str, keep_workspace: bool, keep_bucket: bool, yes: bool, as_json: bool
) -> None:
    """Delete a workflow for good, with its workspace and its runs unless you keep those."""
    found = await service.workflows.get(workflow)
    if keep_workspace:
        confirm(f"Delete the workflow {found.name}? Its workspace {found.workspace} stays.", yes=yes)
    else:
        its_workspace = await service.workflows.workspace_of(found)
        loss = its_workspace.loss(keep_bucket=keep_bucket) if its_workspace else ""
        question = f"Delete the workflow {found.name} and its workspace {found.workspace}?"
        confirm(f"{question} {loss} --keep-workspace keeps the files." if loss else question, yes=yes)
        if loss and not keep_bucket:
            await unlock_on_terminal(service, await service.workspaces.secrets_of(found.workspace))
    await service.workflows.delete(workflow, keep_bucket=keep_bucket, keep_workspace=keep_workspace)
    rest = f", and kept the workspace {found.workspace}" if keep_workspace else " and its workspace"
    report_done(f"Deleted the workflow {found.name}{rest}.", as_json, deleted=found.name)


def _ending(result: RunResult) -> str:
    return f"{local_time(result.started_at)}  {result.status.label}"
