"""`helse tool`: list and call tools, read their log, and choose a search provider."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, printable
from helse_desktop.cli import attach
from helse_desktop.cli.common import (
    confirm,
    json_option,
    pass_service,
    print_json,
    print_table,
    project_of,
    project_option,
    report,
    say,
    yes_option,
)
from helse_desktop.cli.database import CALLER
from helse_desktop.cli.options import given, run_options
from helse_desktop.cli.script_input import read_script
from helse_desktop.cli.secret_prompts import read_hidden, unlock_on_terminal, with_key
from helse_desktop.model.policy import Policy
from helse_desktop.service.exports.tools import FOR_A_PROGRAM, LABELS, NO_PROVIDER

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


@click.group(commands=[attach.attach, attach.choose, attach.servers, attach.detach])
def tool() -> None:
    """Set up and try the tools of agents and scripts: the web, and attached MCP servers."""


@tool.command("list")
@json_option
@pass_service
async def list_(service: Service, as_json: bool) -> None:
    """List the tools that an agent is offered."""
    async with service.tools.toolbox(Policy(), None) as toolbox:
        tools = await toolbox.list()
    if as_json:
        print_json([asdict(each) for each in tools])
    else:
        print_table(("TOOL", "DOES"), [(each.name, attach.gist(each.description)) for each in tools], "")


@tool.command("call")
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@run_options("allow_host", "secret", "tool")
@project_option
@json_option
@pass_service
async def call(
    service: Service, name: str, arguments: str, project: Path | None, as_json: bool, **options: object
) -> None:
    """Call a tool as an agent would. JSON holds its arguments; - reads them from standard input."""
    try:
        parsed = json.loads(read_script("-", None)[0] if arguments == "-" else arguments)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise click.UsageError("""Give the arguments as one JSON object, such as '{"url": "https://example.org"}'.""")
    folder = project_of(service, project)
    policy = (await service.settings.resolve(folder, given(options))).policy
    await unlock_on_terminal(service, (*policy.secrets, *(await service.tools.granted(policy)).secret_names))
    async with service.tools.toolbox(policy, folder, caller=CALLER, most=FOR_A_PROGRAM) as toolbox:
        result = await toolbox.call(name, parsed)
    if result.is_error:
        raise HelseError(result.text)
    words = printable(result.text, keep_newlines=True)
    report(as_json, result.structured or {"text": result.text}, words, on_stdout=True)


@tool.command("search")
@click.argument("provider", type=click.Choice([*LABELS, "off"], case_sensitive=False), required=False)
@click.argument("url", default="")
@json_option
@pass_service
async def search(service: Service, provider: str | None, url: str, as_json: bool) -> None:
    """Choose the provider of web_search, or show it.

    searxng takes the URL of an instance. brave asks for its API key, or reads it from standard input.
    """
    key = read_hidden("API key") if provider == "brave" else ""
    setup = service.tools.setup
    if provider == "off":
        await setup.remove_search()
    elif provider:
        await with_key(service, lambda: setup.set_search(provider, url, key))
    chosen = (await setup.read()).search
    if as_json:
        print_json({"provider": chosen and chosen.kind, "url": chosen and chosen.url})
    elif chosen:
        say(f"web_search asks {chosen.label} at {chosen.url}. Grant it with --tool web_search.")
    else:
        say(" ".join(NO_PROVIDER))


@tool.command("log")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, metavar="N", help="How many.  [default: 50]")
@click.option("--clear", is_flag=True, help="Delete the log.")
@yes_option
@json_option
@pass_service
async def log(service: Service, limit: int, clear: bool, yes: bool, as_json: bool) -> None:
    """List the calls of agents and commands, newest first. `helse show RUN` lists those of a run."""
    if clear:
        confirm("Delete the log of tool calls?", yes=yes)
        deleted = await service.tools.clear_log()
        report(as_json, {"deleted": deleted}, f"Deleted {count(deleted, 'call')}.")
        return
    entries = await service.tools.log(limit)
    if as_json:
        print_json([entry.to_json() for entry in entries])
        return
    rows = [
        (e.at, e.caller, e.call.tool, attach.gist(e.call.summary), e.call.status, attach.gist(e.call.detail))
        for e in entries
    ]
    print_table(("WHEN", "BY", "TOOL", "ASKED", "STATUS", "RESULT"), rows, "No tool has been called.")
