"""`helse shell`."""

from __future__ import annotations

import asyncio
import contextlib
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import format_duration
from helse_desktop.cli.approval import has_keyboard, once_approved
from helse_desktop.cli.common import project_of, project_option, quiet_option, say, warn, with_service
from helse_desktop.cli.ending import describe, exit_code_of, flags_of
from helse_desktop.cli.live import LiveOutput, stop_on_signals
from helse_desktop.cli.options import (
    OPTION_NAMES,
    after_option,
    check_workspace_alone,
    given,
    run_options,
    trust_option,
    workspace_option,
)
from helse_desktop.cli.raw_terminal import RawTerminal
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult, result_of_error
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Approval, Request, Run, Unasked
from helse_desktop.service.exports.terminals import shell_request

_NOT_BY_CHOICE = (Status.OUT_OF_MEMORY, Status.LIMIT_EXCEEDED, Status.ERROR)
_ABOUT_A_SCRIPT = ("language", "max_code_length", "validation")


@click.command()
@workspace_option
@project_option
@run_options(*(name for name in OPTION_NAMES if name not in _ABOUT_A_SCRIPT))
@after_option
@trust_option
@quiet_option
@click.option("--yes", "-y", is_flag=True, help="Approve all that these options ask for.")
def shell(
    workspace: str | None, project: Path | None, after: str | None, trust_project: bool, yes: bool, **options: Any
) -> int:
    """Open Bash in a sandbox, on a copy of the project or in a workspace.

    On a terminal it has no time limit unless you give --timeout, and its sandbox is shut down when it is idle.
    """
    check_workspace_alone(workspace, project, options)
    is_interactive = os.isatty(0) and os.isatty(1)

    async def work(service: Service) -> RunResult:
        folder = project or project_of(service, None)
        if folder is None and workspace is None:
            say("This is your home or root folder, so the shell has no project. Name one with --project.")
        place = Request(
            "",
            project=folder,
            options=given(options),
            trust_project=trust_project,
            workspace=workspace,
            project_is_default=project is None,
            after=after,
        )
        request = shell_request(place, is_interactive=is_interactive)
        screen = RawTerminal() if is_interactive else None
        start = partial(
            service.start, can_ask=bool(screen) or has_keyboard(), terminal=screen.terminal if screen else None
        )
        run = await once_approved(service, request, start, yes=yes, question="Open the shell?", is_shell=is_interactive)
        return await (_converse(service, run, screen) if screen else _read_commands(run))

    try:
        result = with_service(work)
    except HelseError as error:
        describe(result := result_of_error(error))
    return exit_code_of(result)


async def _converse(service: Service, run: Run, screen: RawTerminal) -> RunResult:
    plan = run.plan
    if not run.is_refused:
        idle = format_duration(plan.settings.idle_timeout_s)
        say(f"{plan.policy.level.label} level, {plan.files_in_words}. It shuts down after {idle} idle. Ctrl+D leaves.")
    same_access = Approval(Unasked.TYPED, access=frozenset(plan.access))
    with screen.taken(), stop_on_signals(screen.give_up):
        while True:
            started = asyncio.Event()
            await screen.attend(run, started)
            result = await run.wait()
            was_cut_off = started.is_set() and (screen.terminal.went_idle or result.status in _NOT_BY_CHOICE)
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                _describe(result)
                if was_cut_off:
                    warn("Press Enter for a new shell with the same files, or Ctrl+D to leave.")
            if not (was_cut_off and await screen.wants_more()):
                return result
            run = await service.start(
                replace(plan.request, after=None), same_access, can_ask=True, terminal=screen.terminal
            )


async def _read_commands(run: Run) -> RunResult:
    """With no terminal, Bash reads its commands from standard input, as it does outside."""
    watcher = LiveOutput(shows_output=True)
    _describe(result := await watcher.watch(run, forward_stdin=True))
    return result


def _describe(result: RunResult) -> None:
    """A shell is not run again: it is opened with other options."""
    describe(replace(result, remedies=()))
    for remedy in result.remedies:
        say(f"{remedy.label}: add {flags_of(remedy.options)}")
