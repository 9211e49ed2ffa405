"""`helse agent`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from helse_desktop.base.text import printable
from helse_desktop.cli.approval import has_keyboard, once_approved
from helse_desktop.cli.common import (
    aloud,
    confirm,
    current_folder,
    has_terminal,
    json_option,
    pass_service,
    print_json,
    print_table,
    report,
    say,
    warn,
    yes_option,
)
from helse_desktop.cli.options import OPTION_NAMES, check_workspace_alone, given, run_options, workspace_option
from helse_desktop.cli.run import CommandWithArguments, flag_options, run_to_end, screen_for, take_flags
from helse_desktop.cli.secret_prompts import read_hidden, with_key
from helse_desktop.model.changes import ReviewState
from helse_desktop.service.core import Service
from helse_desktop.service.exports.coding_agents import MissingKey
from helse_desktop.service.exports.runs import Request, Run


class _AgentGroup(click.Group):
    """Any word that is not one of its commands is the name of an agent."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names):
            args = [str(start.name), *args]
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name != start.name:
            return super().get_command(ctx, cmd_name)
        if ctx.resilient_parsing:  # A shell is asking for completions.
            from helse_desktop.cli.completion import teach

            teach(start, "agent NAME")
        return start

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        self.get_command(ctx, str(start.name))
        return start.params[0].shell_complete(ctx, incomplete) + super().shell_complete(ctx, incomplete)


@click.group(cls=_AgentGroup, subcommand_metavar="NAME [RUN OPTIONS] [-- ARGS] | COMMAND", options_metavar="")
def agent() -> None:
    """Run a coding agent, such as codex or claude, on a copy of the project.

    Each of its turns becomes a step that you can review and rewind. `helse agent NAME --help` lists the options.
    """


class _Start(CommandWithArguments):
    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        return super().make_context("agent", args, parent and parent.parent, **extra)


@click.command("NAME", cls=_Start)
@click.argument("name")
@click.option(
    "--project",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The project.  [default: the enclosing repository, or else the current folder]",
)
@workspace_option
@run_options(*(name for name in OPTION_NAMES if name != "language"), timeout="none", memory="the preset's")
@flag_options
def start(
    name: str, project: Path | None, workspace: str | None, arguments: tuple[str, ...] | None, **options: Any
) -> int:
    """Run a coding agent on a copy of the project. What follows -- goes to the agent."""
    flags = take_flags(options)
    check_workspace_alone(workspace, project, options)
    screen, started = screen_for(flags), list[Run]()

    async def begin(service: Service) -> Run:
        here, agents = current_folder(), service.coding_agents
        folder = project or service.enclosing_project(here)
        if folder is None and workspace is None:
            say("This is your home or root folder, so the agent has no project. Name one with --project.")
        place = Request("", project=folder, here=here, options=given(options), workspace=workspace)
        missing = await agents.missing_key(name, place)
        if missing and has_terminal() and not flags.yes and (missing.is_first_start or not missing.sign_in):
            with aloud():
                await _ask_for_key(service, missing)
        request = flags.added_to(await agents.request(name, arguments or (), place))
        launch = partial(service.start, can_ask=has_keyboard(), terminal=screen.terminal if screen else None)
        started.append(await once_approved(service, request, launch, yes=flags.yes))
        return started[0]

    code = run_to_end(begin, flags, forward_stdin=True, screen=screen)
    if started and started[0].ended and not (flags.as_json or flags.text_format):
        _say_what_next(started[0])
    return code


def _say_what_next(run: Run) -> None:
    result = run.finished.result
    if result.review is ReviewState.PENDING:
        if result.after:
            say("Take later turns back with `helse rewind STEP`.")
        say(f"Let it go on from here with `helse agent {result.agent} --after {result.id}`.")


@agent.command("list")
@json_option
@pass_service
async def list_(service: Service, as_json: bool) -> None:
    """Show the presets: those that come with Helse, and your own."""
    presets = await service.coding_agents.list()
    if as_json:
        print_json([preset.to_json() for preset in presets])
        return
    rows = [
        (
            each.name,
            each.label,
            "broken" if each.problem else "yours" if each.is_own else "Helse's",
            "kept" * each.has_home,
            " or ".join(each.secrets),
        )
        for each in presets
    ]
    print_table(("Name", "Agent", "Preset", "Home", "Key"), rows)
    for problem in filter(None, (preset.problem for preset in presets)):
        warn(problem)


@agent.command()
@click.argument("name")
@yes_option
@json_option
@pass_service
async def reset(service: Service, name: str, yes: bool, as_json: bool) -> None:
    """Delete an agent's home folder, with its sign-in and its conversations. On a terminal, this asks first."""
    confirm(f"Delete the home of {printable(name)}, with its sign-in and conversations?", yes=yes or not has_terminal())
    had_home = await service.coding_agents.reset(name)
    words = f"Deleted the home of {name}." if had_home else f"{name} has no kept home."
    report(as_json, {"status": "ok", "name": name, "deleted": had_home}, words)


async def _ask_for_key(service: Service, missing: MissingKey) -> None:
    say(missing.problem)
    say("Helse stores a key encrypted, and adds it to the agent's requests outside the sandbox.")
    if missing.sign_in:
        say(f"Or press Enter to go on without one. {missing.sign_in}")
    for secret in (each for each in missing.secrets if each.hosts):
        if value := read_hidden(f"{secret.name}, for {', '.join(secret.hosts)} (Enter to skip)").strip():
            await with_key(service, partial(service.secrets.save, secret, value))
            say(f"Saved {secret.name}.")
            return
