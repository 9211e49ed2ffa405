"""The options of a run and the ways to give a script, for every command that takes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from helse_desktop.base.errors import InputError
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Choice, Names, Ports, Switch, format_value
from helse_desktop.service.exports.settings import RUN_OPTIONS, parse_option

F = TypeVar("F", bound=Callable[..., Any])


OPTION_NAMES = tuple(RUN_OPTIONS)

code_option = click.option("-c", "code", metavar="CODE", help="The code itself, in place of FILE.")
workspace_option = click.option(
    "--workspace", "-w", metavar="NAME", help="Work in this workspace, in place of --project and --mount."
)
after_option = click.option(
    "--after", metavar="RUN", help="Start from this run's pending changes. RUN is an id, or `last`."
)
trust_option = click.option("--trust-project", is_flag=True, help="Accept the project's own settings and Dockerfile.")


def run_options(*names: str, **other_defaults: str) -> Callable[[F], F]:
    """Add the named options, or all. They arrive as keyword arguments; pass those through `given`."""

    def decorate(command: F) -> F:
        for name in reversed(names or OPTION_NAMES):
            command = _flag(RUN_OPTIONS[name], other_defaults.get(name))(command)
        return command

    return decorate


def _flag(option: Option, other_default: str | None) -> Callable[[F], F]:
    kind, flag = option.kind, option.flag
    is_switch, repeats = isinstance(kind, Switch), isinstance(kind, Names) and kind.repeatable
    help_text = option.help + (f" {kind.usage}" if isinstance(kind, Choice) else " Repeatable." if repeats else "")
    # Click is not given the default, because the settings come between it and the flag.
    if default := other_default or format_value(option.default):
        help_text += f"  [default: {default}]"
    return click.option(
        f"{flag}/--no-{flag[2:]}" if is_switch else flag,
        option.name,
        metavar=None if is_switch else option.metavar,
        type=click.INT if isinstance(kind, Ports) else None,
        default=None,
        multiple=repeats,
        callback=_check,
        help=help_text,
    )


def given(options: Mapping[str, object]) -> dict[str, object]:
    """Only the options that were on the command line."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def check_workspace_alone(workspace: str | None, project: Path | None, options: Mapping[str, object]) -> None:
    if workspace is not None and (project or options.get("mount")):
        raise click.UsageError("--workspace takes the place of --project and --mount. Give one or the other.")


def _check(context: click.Context, parameter: click.Parameter, value: object) -> object:
    if value is not None and value != ():
        try:
            parse_option(parameter.name or "", value)
        except InputError as error:
            raise click.UsageError(str(error), context) from error  # It names the option itself.
    return value
