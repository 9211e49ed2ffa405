"""The options of a run and the ways to give a script, for every command that takes them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from helse_desktop.cli.common import current_folder, heeding_ctrl_c
from helse_desktop.config.options import parse_option
from helse_desktop.errors import InputError
from helse_desktop.text import decode, format_size, read_text_file

F = TypeVar("F", bound=Callable[..., Any])

MAX_SCRIPT_BYTES = 64 * 1024 * 1024

# Option name: its flag, its placeholder (None for a switch), and its help.
_OPTIONS: dict[str, tuple[str, str | None, str]] = {
    "level": (
        "--level",
        "LEVEL",
        "auto, host, jail, docker or e2b. nsjail and bwrap force a jail.  [default: auto]",
    ),
    "language": ("--language", "NAME", "auto, python, javascript, typescript or bash.  [default: auto]"),
    "mount": ("--mount", "MODE", "review (a copy), read-only, read-write (live) or none.  [default: review]"),
    "timeout": ("--timeout", "SECONDS", "The time limit.  [default: 60]"),
    "memory": ("--memory", "MB", "The memory limit.  [default: 1024]"),
    "processes": ("--processes", "N", "The most processes and threads.  [default: 512]"),
    "disk": ("--disk", "MB", "The most that it may write.  [default: 2048]"),
    "max_output": ("--max-output", "MB", "The most that it may print.  [default: 1024]"),
    "max_code_length": ("--max-code-length", "N", "The longest script, in characters.  [default: 1000000]"),
    "allow_imports": ("--allow-imports", "A,B", "The only modules that Python code may import."),
    "validation": ("--validation/--no-validation", None, "Show the audit's warnings. Limits always hold."),
    "network": ("--network/--no-network", None, "Give it a direct network: any protocol, not logged."),
    "allow_host": ("--allow-host", "HOST[:PORT]", "Let it reach this host through the gateway. Repeatable."),
    "secret": ("--secret", "NAME", "Have the gateway add this secret to requests. Repeatable."),
    "env_secret": ("--env-secret", "NAME", "Put this secret where the code can read it. Repeatable."),
    "database": ("--database", "NAME", "Let the code query this database, read-only. Repeatable."),
    "tool": ("--tool", "NAME", "Let the code call this tool, or an attached server's tools. Repeatable."),
    "with": ("--with", "PACKAGE", "Install this package for the run. Repeatable."),
    "image": ("--image", "NAME", "The Docker image.  [default: helse-sandbox]"),
    "runtime": ("--runtime", "NAME", "The container runtime, such as gVisor's runsc."),
    "keep": ("--keep/--no-keep", None, "Leave the container when the run ends."),
}
OPTION_NAMES = tuple(_OPTIONS)
_REPEATABLE = {"allow_host", "secret", "env_secret", "database", "tool", "with"}

code_option = click.option("-c", "code", metavar="CODE", help="The code itself, in place of FILE.")
workspace_option = click.option(
    "--workspace", "-w", metavar="NAME", help="Work in this workspace, in place of --project and --mount."
)
trust_option = click.option("--trust-project", is_flag=True, help="Accept the project's own settings and Dockerfile.")


def run_options(*names: str) -> Callable[[F], F]:
    """Add the named options, or all. They arrive as keyword arguments; pass those through `given`."""

    def decorate(command: F) -> F:
        for name in reversed(names or _OPTIONS):
            flag, placeholder, help_text = _OPTIONS[name]
            option = click.option(
                flag,
                name,
                metavar=placeholder,
                default=None,
                multiple=name in _REPEATABLE,
                callback=_check,
                help=help_text,
            )
            command = option(command)
        return command

    return decorate


def given(options: Mapping[str, object]) -> dict[str, object]:
    """Only the options that were on the command line."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def check_workspace_alone(workspace: str | None, project: Path | None, options: Mapping[str, object]) -> None:
    if workspace is not None and (project or options.get("mount")):
        raise click.UsageError("--workspace takes the place of --project and --mount. Give one or the other.")


@heeding_ctrl_c()
def read_script(file: str | None, code: str | None) -> tuple[str, Path | None]:
    """The text of `FILE | - | -c CODE`, and its file if it has one."""
    if (file is None) == (code is None):
        raise click.UsageError("Give one script: a FILE, - for standard input, or -c CODE.")
    if file is None:
        return code or "", None
    if file == "-":
        data = sys.stdin.buffer.read(MAX_SCRIPT_BYTES + 1) if sys.stdin else b""
        if len(data) > MAX_SCRIPT_BYTES:
            raise InputError(f"The input is too large: the limit is {format_size(MAX_SCRIPT_BYTES)}.")
        return decode(data, "The input").text, None
    text = read_text_file(Path(file), MAX_SCRIPT_BYTES).text
    path = current_folder() / file
    return text, path.parent.resolve() / path.name if path.is_file() else None  # A pipe has no place to run from.


def _check(context: click.Context, parameter: click.Parameter, value: object) -> object:
    if value is not None and value != ():
        try:
            parse_option(parameter.name or "", value)
        except InputError as error:
            raise click.UsageError(str(error), context) from error  # It names the option itself.
    return value
