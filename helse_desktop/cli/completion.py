"""`helse completion`, and what Tab offers for each argument. That is decided here, so commands need not know of it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem, get_completion_class

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.cli.common import warn

if TYPE_CHECKING:
    from helse_desktop.runs.parts import Parts

# Gives each word that fits, with a description that may be empty. It asks no engine, keyring or network.
Source = Callable[["Parts", click.Context], Mapping[str, str]]

_NEWEST_RUNS = 30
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
        elif parameter.metavar == "DIR" or parameter.name in _PATHS:
            kind = "dir" if parameter.metavar == "DIR" else "file"
            parameter.shell_complete = functools.partial(_leave_to_shell, kind)  # type: ignore[method-assign]
    for name, subcommand in command.commands.items() if isinstance(command, click.Group) else ():
        teach(subcommand, f"{path} {name}")


def _source_for(path: str, parameter: click.Parameter) -> Source | None:
    from helse_desktop.config.options import OPTIONS

    name = parameter.name or ""
    if path.startswith("workspace ") and parameter.metavar == "RUN":  # one of the workspace's, not the project's
        return None
    if parameter.metavar in ("RUN", "RUN...") or name == "run" or (path == "compare" and name in ("old", "new")):
        return _runs
    if parameter.metavar == "SESSION":
        return _sessions
    if isinstance(parameter, click.Option):
        if name in OPTIONS and hasattr(OPTIONS[name].kind, "choices"):
            return lambda *_: _choices(name)
        return _BY_GROUP.get(name.removeprefix("env_"))
    group, _, verb = path.rpartition(" ")
    if group == "config" and name == "value":
        return lambda _, context: _choices(context.params.get("name") or "")
    if name in ("name", "names", group) and verb not in ("create", "add"):
        return _BY_GROUP.get(group)
    return None


def _leave_to_shell(kind: str, _context: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type=kind)]


def _offer(source: Source, context: click.Context, incomplete: str) -> list[CompletionItem]:
    from helse_desktop.runs.parts import Parts

    with contextlib.suppress(HelseError, OSError), contextlib.closing(Parts(os.environ)) as parts:
        words = source(parts, context)
        for notice in parts.database.take_notices() if "database" in vars(parts) else ():
            warn(notice)  # No later command would hear that a damaged file was set aside.
        return [
            CompletionItem(word, help=printable(" ".join(description.split())) or None)
            for word, description in words.items()
            if word.startswith(incomplete) and _PLAIN_WORD.fullmatch(word)
        ]
    return []


def _runs(parts: Parts, context: click.Context) -> dict[str, str]:
    from helse_desktop.runs.history.listing import RunFilter
    from helse_desktop.runs.projects import is_too_broad

    folder = Path(context.params.get("project") or ".").expanduser().resolve()
    project = None if is_too_broad(folder, parts.environ) else folder
    runs = parts.history.page(RunFilter.of_project(project), limit=_NEWEST_RUNS)
    return {"last": "the newest run", **{run.id: f"{run.title} ({run.status})" for run in runs}} if runs else {}


def _choices(setting: str) -> dict[str, str]:
    from helse_desktop.config.options import find_option
    from helse_desktop.model.option_kinds import Switch

    kind = find_option(setting).kind
    return dict.fromkeys(("on", "off") if isinstance(kind, Switch) else getattr(kind, "choices", ()), "")


def _settings(_parts: Parts, _context: click.Context) -> dict[str, str]:
    from helse_desktop.config.options import OPTIONS

    return {name: option.label for name, option in OPTIONS.items()}


def _presets(_parts: Parts, _context: click.Context) -> dict[str, str]:
    from helse_desktop.boxes.images.names import PRESETS

    return {preset.image: preset.description for preset in PRESETS}


def _secrets(parts: Parts, _context: click.Context) -> dict[str, str]:
    return {entry.secret.name: ", ".join(entry.secret.hosts) for entry in parts.vault.entries()}


def _sessions(parts: Parts, _context: click.Context) -> dict[str, str]:
    from helse_desktop.runs.sessions.registry import Registry

    return {info.workspace or info.id: info.title for info in Registry(parts.database, parts.owner).sessions()}


def _workspaces(parts: Parts, _context: click.Context) -> dict[str, str]:
    return {workspace.name: "" for workspace in parts.workspaces.all()}


def _workflows(parts: Parts, _context: click.Context) -> dict[str, str]:
    return {workflow.name: "" for workflow in parts.workspaces.workflows.all()}


def _databases(parts: Parts, _context: click.Context) -> dict[str, str]:
    from helse_desktop.access.tools.catalog import Catalog

    return dict.fromkeys(Catalog(parts.database).databases.all(), "")


# What `helse GROUP VERB NAME` takes, and the option `--GROUP` too.
_BY_GROUP: dict[str, Source] = {
    "config": _settings,
    "database": _databases,
    "image": _presets,
    "secret": _secrets,
    "workflow": _workflows,
    "workspace": _workspaces,
}
