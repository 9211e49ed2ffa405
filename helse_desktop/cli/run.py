"""`helse run` and `helse rerun`."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.cli.answer_options import answer_options, take_answer_options
from helse_desktop.cli.approval import Start, as_saved_now, has_keyboard, once_approved
from helse_desktop.cli.common import (
    is_quiet,
    json_option,
    print_json,
    project_of,
    project_option,
    quiet_option,
    say,
    warn,
    with_service,
)
from helse_desktop.cli.ending import describe, exit_code_of
from helse_desktop.cli.live import LiveOutput
from helse_desktop.cli.options import (
    after_option,
    check_workspace_alone,
    code_option,
    given,
    run_options,
    trust_option,
    workspace_option,
)
from helse_desktop.cli.outputs import artifacts_option, describe_outputs
from helse_desktop.cli.script_input import GivenScript, read_script, script_of_step
from helse_desktop.cli.terminal_codes import write_output
from helse_desktop.model.events import Status
from helse_desktop.model.results import Origin, RunResult, blank_result, result_of_error
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Request, Run, command_line
from helse_desktop.service.loading import loading_the_end

if TYPE_CHECKING:
    from helse_desktop.cli.raw_terminal import RawTerminal

T = TypeVar("T")

_COULD_NOT_RUN = 125


@dataclass(frozen=True)
class CommandFlags:
    """How the command behaves, as opposed to what the run may do."""

    yes: bool
    trust_project: bool
    after: str | None
    requirements: bool
    artifacts: Path | None
    apply: bool
    as_json: bool
    text_format: str | None

    def added_to(self, request: Request) -> Request:
        wanted = replace(request, trust_project=self.trust_project, requirements=self.requirements)
        if self.after is not None:
            wanted = replace(wanted, after=self.after, after_is_optional=False)
        joins = request.is_command and not self.as_json and not self.text_format and _has_one_output()
        return replace(wanted, artifacts=self.artifacts, apply=self.apply, joins_output=joins)


def _has_one_output() -> bool:
    """Whether stdout and stderr are the same pipe, file or terminal. Two relays would mix up the order there."""
    out = os.fstat(1)
    is_discarded = stat.S_ISCHR(out.st_mode) and not os.isatty(1)
    return sys.platform != "win32" and not is_discarded and os.path.samestat(out, os.fstat(2))


def flag_options(command: Callable[..., int]) -> Callable[..., int]:
    for option in (
        click.option(
            "--format",
            "text_format",
            type=click.Choice(["text"], case_sensitive=False),
            help="Print one string at the end: stdout on success, else the status and the errors.",
        ),
        json_option,
        quiet_option,
        click.option(
            "--apply", is_flag=True, help="Apply the changes if the run succeeds, except for held-back paths."
        ),
        artifacts_option,
        click.option("--requirements", is_flag=True, help="Install the packages of the project's requirements.txt."),
        after_option,
        trust_option,
        click.option("--yes", "-y", is_flag=True, help="Approve the script and all that these options ask for."),
    ):
        command = option(command)
    return command


def take_flags(options: dict[str, Any]) -> CommandFlags:
    flags = CommandFlags(*(options.pop(field.name) for field in fields(CommandFlags)))
    if flags.as_json and flags.text_format:
        raise click.UsageError("Give --json or --format text, not both.")
    return flags


class CommandWithArguments(click.Command):
    """Hands whatever follows `--` to the script, so that it is never taken for FILE."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = tuple(args[end + 1 :]) if end < len(args) else None
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


@click.command(cls=CommandWithArguments)
@click.argument("file", required=False)
@code_option
@project_option
@workspace_option
@answer_options
@click.option("--each", metavar="GLOB", help="Run once for each file that matches, with that file as the argument.")
@click.option("--jobs", "-j", type=click.IntRange(1, 100), metavar="N", help="How many of those runs go at once.")
@run_options()
@flag_options
def run(
    file: str | None,
    code: str | None,
    project: Path | None,
    workspace: str | None,
    each: str | None,
    jobs: int | None,
    arguments: tuple[str, ...] | None,
    **options: Any,
) -> int:
    """Run a script on a copy of the project. FILE may be - for standard input, or a chat answer in a .md file."""
    flags, with_choices = take_flags(options), take_answer_options(options)
    if jobs is not None and each is None:
        raise click.UsageError("--jobs goes with --each.")
    check_workspace_alone(workspace, project, options)
    if workspace is not None and each is not None:
        raise click.UsageError("--each needs a project, since a workspace takes one run at a time.")

    def request_of(service: Service, of_step: GivenScript | None) -> Request:
        text, path, encoding = of_step or read_script(file, code)
        folder = project or project_of(service, None)
        if folder is None and workspace is None:
            say("This is your home or root folder, so the run has no project. Name one with --project.")
        asked = Request(text, path, project=folder, args=arguments or (), options=given(options))
        asked = replace(with_choices(asked), project_is_default=project is None)
        return flags.added_to(replace(asked, workspace=workspace, encoding=encoding, each=each, jobs=jobs))

    async def start(service: Service, begin: Start[T]) -> T:
        if code is None and (of_step := await script_of_step(service, file, project, flags.after)):
            return await once_approved(service, request_of(service, of_step), begin, yes=flags.yes)
        return await once_approved(service, request_of(service, None), begin, yes=flags.yes, read_again=as_saved_now)

    if each is not None:
        from helse_desktop.cli.batch import run_batch

        return run_batch(lambda service: start(service, service.start_batch), flags)
    return run_to_end(lambda service: start(service, _starter(service)), flags, forward_stdin=file != "-")


@click.command(cls=CommandWithArguments)
@click.argument("reference", metavar="RUN")
@project_option
@workspace_option
@run_options()
@flag_options
def rerun(
    reference: str, project: Path | None, workspace: str | None, arguments: tuple[str, ...] | None, **options: Any
) -> int:
    """Run the code of a past run again, with any option changed. RUN is an id, or `last`."""
    flags = take_flags(options)
    check_workspace_alone(workspace, project, options)

    screen = screen_for(flags)

    async def start(service: Service) -> Run:
        earlier = await service.history.find(reference, project_of(service, project))
        if not earlier.code:
            problem = f"Step {earlier.id} only wrote files, so it has no code to run again."
            raise InputError(problem, f"To run something on those files, give `helse exec` --after {earlier.id}.")
        again = service.request_again(earlier, given(options))
        if workspace is not None or project or options["mount"]:
            again = replace(again, workspace=workspace)
        args = again.args if arguments is None else arguments
        if project and earlier.project and earlier.policy.cwd and not options["cwd"]:
            here = Path(earlier.project, earlier.policy.cwd)
            if here.is_relative_to(project.expanduser().resolve()):  # A wider project, and not another clone.
                again = replace(again, options={**again.options, "cwd": str(here)})
        if again.is_command and arguments:
            again, args = replace(again, code=f"{again.code} {command_line(arguments)}"), ()
        again = replace(again, project=project or again.project, args=args, origin=Origin.COMMAND_LINE)
        terminal = screen.terminal if screen and again.is_command else None
        begin = partial(service.start, can_ask=has_keyboard(), terminal=terminal)
        return await once_approved(service, flags.added_to(again), begin, yes=flags.yes)

    return run_to_end(start, flags, forward_stdin=True, screen=screen)


def _starter(service: Service) -> Start[Run]:
    return partial(service.start, can_ask=has_keyboard())


def screen_for(flags: CommandFlags) -> RawTerminal | None:
    """The terminal to hand to a command, if all three streams are one and this job is in its foreground."""
    if sys.platform != "win32" and not flags.as_json and not flags.text_format and all(map(os.isatty, (0, 1, 2))):
        from helse_desktop.cli.raw_terminal import RawTerminal

        with contextlib.suppress(OSError):
            return RawTerminal() if os.tcgetpgrp(0) == os.getpgrp() else None
    return None


def run_to_end(
    start: Callable[[Service], Awaitable[Run]],
    flags: CommandFlags,
    *,
    forward_stdin: bool,
    screen: RawTerminal | None = None,
) -> int:
    """Follow the run, say how it ended, and return the exit code. A command is handed `screen`."""
    terminal = LiveOutput(shows_output=not flags.as_json and not flags.text_format)
    saved: list[Path] = []

    async def work(service: Service) -> tuple[RunResult, int]:
        live = await start(service)
        async with loading_the_end(live):
            if screen and live.plan.script.is_command:
                result = await screen.watch(live)
            else:
                result = await terminal.watch(live, forward_stdin=forward_stdin)
        saved.extend(live.finished.saved_outputs)
        if lost := terminal.write_error:
            trouble = f"Its output could not be written: {lost.strerror}. `helse show {result.id}` still has it."
            result = replace(result, message=f"{result.message} {trouble}")
        if is_quiet() and (lost or live.finished.problem):
            warn(result.message)
        return result, _COULD_NOT_RUN if lost or live.finished.problem else exit_code_of(result)

    try:
        result, code = with_service(work)
    except HelseError as error:
        result = result_of_error(error)
        code = exit_code_of(result)
    except (KeyboardInterrupt, click.Abort):
        result = blank_result(Status.STOPPED, "Stopped before the code started.")
        code = exit_code_of(result)
    if flags.as_json:
        print_json(result.to_json())
    elif flags.text_format:
        write_output(result.to_text())
    else:
        describe(result)
        describe_outputs(result, saved)
    return code
