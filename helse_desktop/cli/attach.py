"""The `helse tool` commands for attached MCP servers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, shorten
from helse_desktop.cli.common import (
    current_folder,
    json_option,
    pass_service,
    print_json,
    print_table,
    report,
    say,
    warn,
)
from helse_desktop.cli.database import SECONDS
from helse_desktop.cli.secret_prompts import with_key
from helse_desktop.service.exports.tools import DEFAULT_CALL_TIMEOUT_S, Server, variables_of

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_WIDEST = 80
_all_option = click.option("--all", "everything", is_flag=True, help="Choose every tool that the server has now.")


@click.command()
@click.argument("name")
@click.argument("place", metavar="(URL | -- COMMAND...)", nargs=-1, required=True)
@click.option("--use", multiple=True, metavar="TOOL", help="Choose this tool. Repeatable.")
@_all_option
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable that is not a credential. Repeatable.")
@click.option(
    "--secret",
    "secrets",
    multiple=True,
    metavar="[VARIABLE=]SECRET",
    help="For a command, put this secret in a variable; repeatable. For a URL, send it in its header.",
)
@click.option(
    "--timeout", type=SECONDS, default=DEFAULT_CALL_TIMEOUT_S, metavar="S", help="For each call.  [default: 60]"
)
@json_option
@pass_service
async def attach(
    service: Service,
    name: str,
    place: tuple[str, ...],
    use: tuple[str, ...],
    everything: bool,
    env: tuple[str, ...],
    secrets: tuple[str, ...],
    timeout: float,
    as_json: bool,
) -> None:
    """Attach an MCP server, or replace the one of that name. A command runs on your machine, outside any sandbox."""
    if len(place) == 1 and re.match(r"\s*\w+://", place[0]):
        if len(secrets) > 1 or "=" in "".join(secrets):
            raise click.UsageError("A URL takes one --secret, by its name.")
        given = Server(name, url=place[0], env=variables_of(env), secret="".join(secrets), timeout_s=timeout)
    else:
        env_secrets = variables_of(secrets, of_secrets=True)
        given = Server(name, place, env=variables_of(env), env_secrets=env_secrets, timeout_s=timeout)
    server = await with_key(service, lambda: service.tools.setup.look_at(given, current_folder()))
    _show(await _save(service, server, use, everything=everything), as_json)


@click.command()
@click.argument("name")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@_all_option
@click.option("--none", "nothing", is_flag=True, help="Choose none.")
@click.option("--refresh", is_flag=True, help="Ask the server for its tools again.")
@json_option
@pass_service
async def choose(
    service: Service, name: str, tools: tuple[str, ...], everything: bool, nothing: bool, refresh: bool, as_json: bool
) -> None:
    """Choose which of a server's tools are offered. With none named, list them."""
    if bool(tools) + everything + nothing > 1:
        raise click.UsageError("Give one of: tools, --all, --none.")
    before = server = await service.tools.setup.server(name)
    if refresh:
        server = await with_key(service, lambda: service.tools.setup.look_at(before, current_folder()))
        if dropped := [each for each in before.chosen if each not in (*server.chosen, *tools)]:
            warn(f"These tools have changed or gone since you chose them: {', '.join(dropped)}.")
    _show(await _save(service, server, () if nothing else tools or server.chosen, everything=everything), as_json)


@click.command()
@json_option
@pass_service
async def servers(service: Service, as_json: bool) -> None:
    """List the attached servers."""
    found = (await service.tools.setup.read()).servers.values()
    if as_json:
        print_json([server.to_json() for server in found])
        return
    rows = [(s.name, f"{len(s.chosen)} of {len(s.tools)}", ", ".join(s.secret_names), s.place) for s in found]
    print_table(("NAME", "TOOLS", "SECRETS", "WHERE"), rows, "No server is attached. See `helse tool attach`.")


@click.command()
@click.argument("name")
@json_option
@pass_service
async def detach(service: Service, name: str, as_json: bool) -> None:
    """Forget an attached server. Its secrets stay."""
    server = await service.tools.setup.remove_server(name)
    report(as_json, server.to_json(), f"Detached {server.name}.")


def gist(untrusted_text: str) -> str:
    return shorten(" ".join(untrusted_text.split()), _WIDEST)


async def _save(service: Service, server: Server, tools: tuple[str, ...], *, everything: bool) -> Server:
    named = [name.strip() for listed in tools for name in listed.split(",") if name.strip()]
    server = server.choosing([tool.name for tool in server.tools] if everything else named)
    await service.tools.setup.save_server(server)
    return server


def _show(server: Server, as_json: bool) -> None:
    if as_json:
        print_json(server.to_json())
        return
    rows = [
        (tool.name, server.offered_name(tool.name) if tool.name in server.chosen else "-", gist(tool.description))
        for tool in server.tools
    ]
    print_table(("TOOL", "OFFERED AS", "DOES"), rows, f"{server.name} has no tools.")
    if server.chosen:
        say(f"Agents get {count(len(server.chosen), 'tool')}, as do scripts that are run with --tool {server.name}.")
    elif server.tools:
        say(f"None is offered yet. Choose with `helse tool choose {server.name} TOOL...`, or --all.")
