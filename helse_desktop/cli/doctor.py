"""`helse doctor`."""

from __future__ import annotations

import asyncio
from typing import Any

import click

from helse_desktop.base.text import printable
from helse_desktop.cli.common import json_option, pass_service, print_json
from helse_desktop.model.policy import Level
from helse_desktop.service.core import Service


@click.command()
@json_option
@pass_service
async def doctor(service: Service, as_json: bool) -> None:
    """Check each level and the keyring, and say how to fix what does not work."""
    probes, health = await asyncio.gather(service.probe(refresh=True), service.secrets.check())
    report = {
        level.value: _check(probe.available, probe.summary, probe.fix, dict(probe.not_enforced))
        for level, probe in probes.items()
    }
    report["keyring"] = _check(health.works, health.message, health.fix, {})
    if as_json:
        print_json(report)
        return
    for name, check in report.items():
        label = "Keyring" if name == "keyring" else Level(name).label
        verdict = (
            click.style("works      ", fg="green") if check["available"] else click.style("unavailable", fg="yellow")
        )
        click.echo(f"{label:<8} {verdict}  {printable(check['message'])}")
        for line in filter(None, [check["fix"], *(f"Not enforced: {gap}" for gap in check["not_enforced"].values())]):
            click.echo(f"{'':<22}{printable(line)}")


def _check(available: bool, message: str, fix: str, not_enforced: dict[str, str]) -> dict[str, Any]:
    return {"available": available, "message": message, "fix": fix, "not_enforced": not_enforced}
