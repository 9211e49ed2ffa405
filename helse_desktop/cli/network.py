"""`helse host`: the hosts that are remembered for a project."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import printable
from helse_desktop.cli.common import json_option, pass_service, print_json, project_option, required_project, say

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.exports.network import Grant


@click.group()
def host() -> None:
    """See, add and revoke the hosts that a project's runs may always contact."""


@host.command("list")
@click.option("--all", "every_project", is_flag=True, help="List those of every project.")
@project_option
@json_option
@pass_service
async def list_hosts(service: Service, every_project: bool, project: Path | None, as_json: bool) -> None:
    """List the remembered hosts."""
    grants = await service.network.grants(None if every_project else _project(service, project))
    if as_json:
        print_json([asdict(grant) for grant in grants])
        return
    if not grants:
        say(f"No host is remembered for {'any' if every_project else 'this'} project.")
    width = max((len(grant.host) for grant in grants), default=0)
    for folder, its_grants in groupby(grants, lambda grant: grant.project):
        if every_project:
            click.echo(printable(folder))
        for grant in its_grants:
            click.echo(f"{'  ' if every_project else ''}{grant.host:{width}}  since {grant.granted_at[:10]}")


@host.command()
@click.argument("hosts", metavar="HOST[:PORT]...", nargs=-1, required=True)
@project_option
@json_option
@pass_service
async def allow(service: Service, hosts: tuple[str, ...], project: Path | None, as_json: bool) -> None:
    """Let every run in the project contact these hosts."""
    grants = await service.network.allow(_project(service, project), hosts)
    _report("Allowed", grants, as_json)


@host.command()
@click.argument("hosts", metavar="[HOST[:PORT]]...", nargs=-1)
@click.option("--all", "every_host", is_flag=True, help="Revoke every host of the project.")
@project_option
@json_option
@pass_service
async def revoke(
    service: Service, hosts: tuple[str, ...], every_host: bool, project: Path | None, as_json: bool
) -> None:
    """Forget remembered hosts. A host without a port is forgotten for every port."""
    if bool(hosts) == every_host:
        raise click.UsageError("Name the hosts to revoke, or give --all.")
    # A project's grants can be revoked after its folder is gone.
    folder = project.expanduser() if project else _project(service, None)
    grants = await (service.network.grants(folder) if every_host else service.network.find(folder, hosts))
    await service.network.revoke(grants)
    _report("Revoked", grants, as_json)


def _project(service: Service, given: Path | None) -> Path:
    return required_project(
        service, given, "Hosts are remembered for a project, and this folder is not one.", "Give --project DIR."
    )


def _report(verb: str, grants: Sequence[Grant], as_json: bool) -> None:
    if as_json:
        print_json([asdict(grant) for grant in grants])
    elif grants:
        say(f"{verb} {', '.join(grant.host for grant in grants)} for {printable(grants[0].project)}.")
    else:
        say("No host is remembered for this project.")
