"""What `helse image` does with --level e2b."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.base.text import count, format_size
from helse_desktop.cli.common import confirm, print_json, print_table, report, say
from helse_desktop.cli.e2b import unlocked_project
from helse_desktop.service.exports.images import ago

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


async def list_templates(service: Service, project: Path | None, as_json: bool) -> None:
    overview = await service.e2b.templates(await unlocked_project(service, project))
    if as_json:
        print_json([found.to_json() | {"in_use": found.name == overview.in_use} for found in overview.templates])
        return
    rows = [
        (
            f"{'*' if found.name == overview.in_use else ' '} {found.name}",
            found.state.capitalize(),
            format_size(found.size_bytes),
            ago(found.created_at),
            ago(found.last_used_at),
        )
        for found in overview.templates
    ]
    print_table(("  TEMPLATE", "STATE", "DISK", "CREATED", "LAST USED"), rows, "Your account has no templates.")
    if overview.in_use and all(found.name != overview.in_use for found in overview.templates):
        say(f"This project's runs use {overview.in_use}.")


async def remove_templates(service: Service, names: Sequence[str], yes: bool) -> list[str]:
    folder = await unlocked_project(service, None)
    chosen = {found.name: found for name in names for found in await service.e2b.find_templates(name, folder)}
    confirm(f"Remove {', '.join(chosen)} from your E2B account?", yes=yes)
    for found in chosen.values():
        await service.e2b.remove_template(found, folder)
    return list(chosen)


async def prune_templates(service: Service, everything: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    folder = await unlocked_project(service, None)
    chosen = await service.e2b.prunable(folder, everything=everything)
    for found in chosen:
        say(f"{found.name}: {found.state}, made {ago(found.created_at)}")
    if chosen and not dry_run:
        confirm(f"Remove {count(len(chosen), 'template')}?", yes=yes)
        for found in chosen:
            await service.e2b.remove_template(found, folder)
    names = [found.name for found in chosen]
    templates = count(len(names), "template")
    words = f"{templates} would be removed." if dry_run else f"Removed {templates}."
    report(as_json, {"status": "ok", "removed": names, "freed_bytes": 0, "dry_run": dry_run}, words, on_stdout=True)
