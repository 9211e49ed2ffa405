"""The commands of `helse`, and how their failures become exit codes."""

from __future__ import annotations

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

import click

from helse_desktop.base.errors import HelseError
from helse_desktop.base.version import __version__
from helse_desktop.cli.common import print_json, say

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each command with the module that holds it.
_COMMANDS = {
    "run": "run",
    "exec": "exec",
    "agent": "agent",
    "audit": "audit",
    "diff": "review",
    "apply": "review",
    "undo": "review",
    "discard": "review",
    "steps": "steps",
    "rewind": "steps",
    "history": "history",
    "show": "history",
    "rerun": "run",
    "compare": "history",
    "export": "history",
    "rename": "history",
    "pin": "history",
    "unpin": "history",
    "delete": "history",
    "prune": "history",
    "usage": "usage",
    "workspace": "workspace",
    "workflow": "workflow",
    "shell": "shell",
    "session": "session",
    "image": "image",
    "package": "packages",
    "host": "network",
    "secret": "secret",
    "e2b": "e2b",
    "mcp": "mcp",
    "database": "database",
    "tool": "tool",
    "config": "config",
    "doctor": "doctor",
    "completion": "completion",
    "desktop-entry": "desktop_entry",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"helse_desktop.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        if ctx.resilient_parsing:  # A shell is asking for completions.
            from helse_desktop.cli.completion import teach

            teach(command, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from helse_desktop.cli.overview import write_commands

        write_commands(self, ctx, formatter)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Without the commands' descriptions, for which every one of them would have to be imported."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in _COMMANDS if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="helse")
def helse() -> None:
    """Run code that an AI wrote: read what it will do, isolate it, and review what it changed."""


def main(argv: Sequence[str] | None = None) -> None:
    """For a process that is already running. `entry` has that of `helse` itself."""
    sys.exit(carry_out(list(sys.argv[1:] if argv is None else argv)))


def carry_out(arguments: list[str]) -> int:
    """Returns the exit code, with all output flushed."""
    as_json = _wants_json(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # An ASCII locale is one that nobody chose, as under cron. Programs' own output passes as UTF-8 there too.
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")
    try:
        returned = helse.main(arguments, prog_name="helse", standalone_mode=False)
        sys.stdout.flush()
        code = returned if isinstance(returned, int) else 0
    except click.ClickException as error:
        if as_json:
            print_json({"status": "error", "message": error.format_message()})
        error.show()
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = report_stop(arguments)
    except HelseError as error:
        code = _fail(str(error), as_json, 1)
    except BrokenPipeError:
        _drop(sys.stdout)
        code = 141
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        code = _fail(f"The system refused: {error.strerror or error}{place}.", as_json, 1)
    try:
        sys.stderr.flush()
    except OSError:  # Its terminal has closed.
        _drop(sys.stderr)
    return code


def report_stop(arguments: list[str]) -> int:
    return _fail("Stopped.", _wants_json(arguments), 130)


def _wants_json(arguments: list[str]) -> bool:
    return "--json" in (arguments[: arguments.index("--")] if "--" in arguments else arguments)


def _drop(stream: TextIO) -> None:
    """Or the flush at exit would fail, and turn the exit code into 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _fail(message: str, as_json: bool, code: int) -> int:
    try:
        if as_json:
            print_json({"status": "error", "message": message})
        sys.stdout.flush()
    except OSError:
        _drop(sys.stdout)
        as_json = False
    if not as_json:
        say(message, colour="red")
    return code
