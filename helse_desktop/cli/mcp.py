"""`helse mcp`."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

import click

from helse_desktop.cli.common import current_folder, has_terminal, project_option, say
from helse_desktop.cli.options import check_workspace_alone, given, run_options, trust_option, workspace_option


@click.command()
@project_option
@workspace_option
@run_options()
@click.option("--yes", "-y", is_flag=True, help="Approve every run within these options.")
@trust_option
@click.option(
    "--elicitation/--no-elicitation",
    default=True,
    help="With no window open, let the client ask you about a run.  [default: on]",
)
def mcp(
    project: Path | None, workspace: str | None, yes: bool, trust_project: bool, elicitation: bool, **options: Any
) -> None:
    """Serve an agent by MCP, on standard input and output. The options are the most that it may have."""
    from helse_desktop.mcp_server.ceiling import Ceiling
    from helse_desktop.mcp_server.stdio import serve
    from helse_desktop.service.core import Service

    check_workspace_alone(workspace, project, options)
    folder = project.expanduser().resolve() if project else Service().default_project(current_folder())
    if folder is None and workspace is None:
        say("This is your home or root folder, so the agent has no project. Name one with --project.")
    if has_terminal():
        say("An MCP client starts this command and talks to it. Settings > Agents shows how. Ctrl+C ends it.")

    async def work() -> None:
        talking = await serve(Ceiling(folder, workspace, given(options), yes, trust_project, elicitation))
        if not talking.done():
            sys.stderr.flush()
            os._exit(0)
        if not talking.cancelled():
            talking.result()

    asyncio.run(work())
