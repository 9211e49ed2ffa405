"""`helse usage`: what Helse's folders hold."""

from __future__ import annotations

import click

from helse_desktop.base.text import format_size
from helse_desktop.cli.common import json_option, print_json, print_table, say, with_service
from helse_desktop.service.exports.history import SHARED_LABELS, StorageUse


@click.command()
@json_option
def usage(as_json: bool) -> None:
    """Show the disk space that Helse uses, by project. `helse prune` frees it."""
    found = with_service(lambda service: service.history.usage())
    if as_json:
        print_json(found.to_json())
        return
    rows = [
        [
            format_size(each.total_bytes),
            *(format_size(each.sizes[use]) if each.sizes[use] else "-" for use in StorageUse),
            each.project or "(no project)",
        ]
        for each in found.projects
    ]
    print_table(
        ["TOTAL", *(use.label.upper() for use in StorageUse), "PROJECT"], rows, "Nothing is kept for any project."
    )
    shared = ", ".join(f"{SHARED_LABELS[name].lower()} {format_size(size)}" for name, size in found.shared.items())
    say(f"Shared by all projects: {shared}.")
    say(f"Helse uses {format_size(found.total_bytes)} in all, and its disk has {format_size(found.free_bytes)} free.")
    if advice := found.advice():
        say(advice)
