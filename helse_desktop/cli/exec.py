"""`helse exec`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from helse_desktop.cli.approval import has_keyboard, once_approved
from helse_desktop.cli.common import current_folder, say
from helse_desktop.cli.options import OPTION_NAMES, check_workspace_alone, given, run_options, workspace_option
from helse_desktop.cli.run import flag_options, run_to_end, screen_for, take_flags
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Request, Run, command_line


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND [ARG]...", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--project",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The project.  [default: the enclosing repository, or else the current folder]",
)
@workspace_option
@run_options(*(name for name in OPTION_NAMES if name != "language"), timeout="30 minutes")
@flag_options
def exec(words: tuple[str, ...], project: Path | None, workspace: str | None, **options: Any) -> int:
    """Run a command, such as pytest or npm test, on a copy of the project.

    It starts in the current folder, and has a terminal when you have one. You are asked first only about a danger,
    the Host level or widened access.
    """
    flags = take_flags(options)
    if not words:
        raise click.UsageError("Give a command, as in: helse exec -- pytest")
    check_workspace_alone(workspace, project, options)
    screen = screen_for(flags)

    async def start(service: Service) -> Run:
        here = current_folder()
        folder = project or service.enclosing_project(here)
        if folder is None and workspace is None:
            say("This is your home or root folder, so the command has no project. Name one with --project.")
        request = Request(
            command_line(words), is_command=True, project=folder, here=here, options=given(options), workspace=workspace
        )
        begin = partial(service.start, can_ask=has_keyboard(), terminal=screen.terminal if screen else None)
        return await once_approved(service, flags.added_to(request), begin, yes=flags.yes)

    return run_to_end(start, flags, forward_stdin=True, screen=screen)
