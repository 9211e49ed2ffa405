"""`helse completion`, and what Tab offers for each argument. That is decided here, so commands need not know of it."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.cli.common import warn

# Gives each word that fits, with a description that may be empty.
Source = Callable[[click.Context], Mapping[str, str]]

# What `helse GROUP VERB NAME` takes, and the option `--GROUP` too.
_GROUPS = ("agent", "config", "database", "image", "secret", "workflow", "workspace")
_PLAIN_WORD = re.compile(r"[\w.:/@+-]+")  # Bash puts a word on the line unquoted.
_PATHS = ("file", "files", "paths")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that gives a shell Tab completion for helse.

    \b
    bash  in ~/.bashrc:                 eval "$(helse completion bash)"
    zsh   in ~/.zshrc, after compinit:  eval "$(helse completion zsh)"
    fish  once:  helse completion fish > ~/.config/fish/completions/helse.fish
    """
    writer = get_completion_class(shell)
    assert writer
    click.echo(writer(context.find_root().command, {}, "helse", "_HELSE_COMPLETE").source())


def teach(command: click.Command, path: str) -> None:
    """Give the parameters of `helse PATH`, and of its subcommands, their completions."""
    for parameter in command.params:
        if source := _source_for(path, parameter):
            parameter.shell_complete = functools.partial(_offer, source)  # type: ignore[method-assign]
        elif path == "exec" and parameter.name == "words":
            parameter.shell_complete = _command_word  # type: ignore[method-assign, assignment]
        elif parameter.metavar == "DIR" or parameter.name in _PATHS:
            kind = "dir" if parameter.metavar == "DIR" else "file"
            parameter.shell_complete = functools.partial(_leave_to_shell, kind)  # type: ignore[method-assign]
    for name, subcommand in command.commands.items() if isinstance(command, click.Group) else ():
        teach(subcommand, f"{path} {name}")


def _source_for(path: str, parameter: click.Parameter) -> Source | None:
    from helse_desktop.service.exports.settings import OPTIONS

    name = parameter.name or ""
    if path.startswith("workspace ") and parameter.metavar == "RUN":  # one of the workspace's, not the project's
        return None
    if parameter.metavar in ("RUN", "RUN...") or name == "run" or (path == "compare" and name in ("old", "new")):
        return functools.partial(_names, "run")
    if parameter.metavar == "SESSION":
        return functools.partial(_names, "session")
    if isinstance(parameter, click.Option):
        if name in OPTIONS and hasattr(OPTIONS[name].kind, "choices"):
            return lambda *_: _choices(name)
        if name == "env" and not path.startswith("tool "):
            return lambda *_: dict.fromkeys(sorted(os.environ), "")
        return _of_group(name.removeprefix("env_"))
    group, _, verb = path.rpartition(" ")
    if group == "config" and name == "value":
        return lambda context: _choices(context.params.get("name") or "")
    if name in ("name", "names", group) and verb not in ("create", "add"):
        return _of_group(group)
    return None


def _of_group(group: str) -> Source | None:
    return functools.partial(_names, group) if group in _GROUPS else None


def _leave_to_shell(kind: str, _context: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type=kind)]


def _command_word(context: click.Context, incomplete: str) -> list[CompletionItem]:
    """A program on the PATH, and after it files."""
    if context.params.get("words") or "/" in incomplete:
        return _leave_to_shell("file", context, incomplete)
    found = (path for folder in os.get_exec_path() for path in Path(folder).glob(f"{glob.escape(incomplete)}*"))
    return _offer(lambda _: dict.fromkeys(sorted(path.name for path in found), ""), context, incomplete)


def _offer(source: Source, context: click.Context, incomplete: str) -> list[CompletionItem]:
    with contextlib.suppress(HelseError, OSError):
        words = source(context)
        return [
            CompletionItem(word, help=printable(" ".join(description.split())) or None)
            for word, description in words.items()
            if word.startswith(incomplete) and _PLAIN_WORD.fullmatch(word)
        ]
    return []


def _choices(setting: str) -> dict[str, str]:
    from helse_desktop.model.option_kinds import Switch
    from helse_desktop.service.exports.settings import find_option

    kind = find_option(setting).kind
    return dict.fromkeys(("on", "off") if isinstance(kind, Switch) else getattr(kind, "choices", ()), "")


def _names(kind: str, context: click.Context) -> Mapping[str, str]:
    from helse_desktop.service.names import names_of

    return names_of(kind, Path(context.params.get("project") or ".").expanduser().resolve(), os.environ, warn)
