"""The page of `helse --help`: the commands in groups, the everyday ones first."""

from __future__ import annotations

import click

_GROUPS = {
    "Run code": ("run", "exec", "agent", "shell", "audit"),
    "Review what it changed": ("diff", "apply", "undo", "discard", "steps", "rewind"),
    "Past runs": ("history", "show", "rerun", "compare", "export", "rename", "pin", "unpin", "delete"),
    "Give runs access": ("host", "secret", "package", "database", "tool"),
    "Keep work between runs": ("workspace", "workflow", "session"),
}
_REST = "Set up"
_FIRST_STEPS = (
    ("helse run script.py", "Read what it will do, then run it on a copy of this folder."),
    ("helse diff last", "See what it changed."),
    ("helse apply last", "Write those changes to your files."),
    ("helse COMMAND --help", "Show the options of a command."),
)


def write_commands(group: click.Group, context: click.Context, page: click.HelpFormatter) -> None:
    names = group.list_commands(context)
    grouped = {name for members in _GROUPS.values() for name in members}
    width = max(map(len, names))
    for heading, members in {**_GROUPS, _REST: [name for name in names if name not in grouped]}.items():
        commands = ((name, group.get_command(context, name)) for name in members)
        with page.section(heading):
            page.write_dl([(name.ljust(width), each.get_short_help_str(200)) for name, each in commands if each])
    with page.section("To begin"):
        page.write_dl(_FIRST_STEPS)
