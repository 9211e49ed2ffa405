"""`helse mcp`."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.base.login_path import adopt_login_path
from helse_desktop.cli.common import current_folder, has_terminal, project_option, say
from helse_desktop.cli.options import (
    after_option,
    check_workspace_alone,
    given,
    run_options,
    trust_option,
    workspace_option,
)
from helse_desktop.service.agent_clients import CLIENTS, snippet


@click.command()
@project_option
@workspace_option
@run_options()
@after_option
@click.option("--keep-box", is_flag=True, help="Keep one sandbox, so that servers and installs last between calls.")
@click.option("--yes", "-y", is_flag=True, help="Approve every run within these options.")
@trust_option
@click.option(
    "--elicitation/--no-elicitation",
    default=True,
    help="With no window open, let the client ask you about a run.  [default: on]",
)
@click.option(
    "--only-named",
    is_flag=True,
    help="Offer no database or attached tool but those of --database and --tool.  [default: all, if none is named]",
)
@click.option(
    "--snippet",
    "client",
    type=click.Choice(list(CLIENTS), case_sensitive=False),
    help="Print what to give this client so that it starts the server with these options.",
)
def mcp(
    project: Path | None,
    workspace: str | None,
    after: str | None,
    keep_box: bool,
    yes: bool,
    trust_project: bool,
    elicitation: bool,
    only_named: bool,
    client: str | None,
    **options: Any,
) -> None:
    """Serve an agent through MCP, on standard input and output. The agent cannot get more than these options allow."""
    check_workspace_alone(workspace, project, options)
    if client:
        say(CLIENTS[client].where)
        click.echo(snippet(client, list(_given_words(click.get_current_context())), os.environ))
        return

    from helse_desktop.mcp_server.limits import ServerLimits
    from helse_desktop.mcp_server.stdio import serve
    from helse_desktop.service.core import Service

    adopt_login_path()
    folder = project.expanduser().resolve() if project else Service().default_project(current_folder())
    if folder is None and workspace is None:
        say("This is your home or root folder, so the agent has no project. Name one with --project.")
    if has_terminal():
        say("An MCP client starts this command and talks to it. --snippet shows how. Ctrl+C ends it.")

    async def work() -> None:
        talking = await serve(
            ServerLimits(
                folder, workspace, given(options), yes, trust_project, elicitation, only_named, after, keep_box
            )
        )
        if not talking.done():  # Everything is closed, but a thread waits for input, and Python would wait for it.
            sys.stderr.flush()
            os._exit(0)
        if not talking.cancelled():
            talking.result()

    share_one_heap()
    asyncio.run(work())


def _given_words(context: click.Context) -> Iterator[str]:
    """The options of this command line again, for a client that starts in any folder."""
    for option in context.command.params:
        name = option.name or ""
        if name == "client" or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        if isinstance(value, bool):
            yield (option.opts if value else option.secondary_opts)[0]
            continue
        for item in value if isinstance(value, tuple) else (value,):
            yield from (option.opts[0], str(item.expanduser().resolve() if isinstance(item, Path) else item))
