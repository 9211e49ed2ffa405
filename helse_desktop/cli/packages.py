"""`helse package`, and suggesting packages before a run."""

from __future__ import annotations

import shlex
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import format_size, printable
from helse_desktop.cli.common import (
    json_option,
    pass_service,
    print_json,
    project_of,
    project_option,
    report,
    say,
    warn,
)

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.exports.packages import PackageSet
    from helse_desktop.service.exports.runs import Plan

_ID_LENGTH = 12
_MAX_SUGGESTED = 10


@click.group()
def package() -> None:
    """Check packages, and manage those that Helse has installed for runs."""


@package.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@project_option
@json_option
@pass_service
async def check(service: Service, names: tuple[str, ...], project: Path | None, as_json: bool) -> int:
    """Ask your index what a package is, and install nothing. Write npm:NAME for one of npm's.

    It exits with 1 if a name is unknown, new or like a well-known one, or if no version fits.
    """
    found = await service.packages.check(names, project_of(service, project))
    if as_json:
        print_json([facts.to_json() for facts in found])
    for facts in () if as_json else found:
        click.echo(click.style(facts.title, bold=True) + f" ({facts.installer})")
        for warning in facts.warnings:
            click.secho(f"  Warning: {warning}", fg="yellow")
        if facts.details:
            click.echo(f"  {printable(facts.details)}")
    return int(any(facts.warnings for facts in found))


@package.command()
@project_option
@json_option
@pass_service
async def science(service: Service, project: Path | None, as_json: bool) -> None:
    """Give Jail and Host numpy, pandas, matplotlib, scipy and scikit-learn. Your own Python is not touched."""

    from helse_desktop.cli.live import LiveOutput

    live = LiveOutput(shows_output=False)
    made = await service.packages.install_science(project_of(service, project), lambda event: live.show([event]))
    words = f"Jail and Host runs with {made.interpreter} have the science libraries ({format_size(made.size_bytes)})."
    report(as_json, _to_json(made), words)


@package.command("list")
@json_option
@pass_service
async def list_sets(service: Service, as_json: bool) -> None:
    """List the sets of packages that are kept, the last used first."""
    sets = await service.packages.list()
    if as_json:
        print_json([_to_json(each) for each in sets])
    elif not sets:
        say("No packages are kept. `helse run --with NAME` installs one for a run.")
    for each in () if as_json else sets:
        used = f"{datetime.fromtimestamp(each.last_used):%Y-%m-%d %H:%M}"
        click.echo(f"{each.key[:_ID_LENGTH]}  {format_size(each.size_bytes):>9}  {used}  {printable(each.title)}")
        click.echo(f"{'':{_ID_LENGTH}}  {each.installer} for {printable(each.interpreter)}")


@package.command("rm")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
@pass_service
async def remove(service: Service, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove sets of packages. A run that asks for one installs it again."""
    freed_bytes = sum([await service.packages.remove(reference) for reference in ids])
    report(as_json, {"freed_bytes": freed_bytes}, f"Freed {format_size(freed_bytes)}.")


async def suggest_packages(service: Service, plan: Plan) -> None:
    """Name the imports that the level is known to lack."""
    if not plan.audit.needs.packages:
        return
    found = await service.packages.suggestions(plan)
    if missing := found.missing[:_MAX_SUGGESTED]:
        flags = shlex.join(word for name in missing for word in ("--with", name))
        warn(
            f"This level does not seem to have {', '.join(missing)}. Check the names, and to install them add: {flags}"
        )
        if found.science_would_help:
            say("`helse package science` gives Jail and Host the science libraries from then on.")


def _to_json(each: PackageSet) -> dict[str, object]:
    return {
        "id": each.key[:_ID_LENGTH],
        "installer": each.installer,
        "requirements": list(each.requirements),
        "installed": list(each.installed),
        "interpreter": each.interpreter,
        "size_bytes": each.size_bytes,
        "science": each.science,
    }
