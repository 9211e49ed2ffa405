"""`helse session`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import some_paths
from helse_desktop.cli.common import json_option, pass_service, print_json, print_table, report, warn

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.exports.sessions import SessionInfo

_PORT = click.IntRange(1, 65535)


@click.group()
def session() -> None:
    """List or stop the sandboxes of windows, shells and agents. SESSION is an id, or a workspace's name."""


@session.command("list")
@json_option
@pass_service
async def list_(service: Service, as_json: bool) -> None:
    """List the live sessions of every Helse process."""
    live = await service.sessions.list()
    if as_json:
        print_json([info.to_json() for info in live])
    else:
        header = ("ID", "FILES", "LEVEL", "OPENED BY", "SHUTS DOWN IN", "PORTS")
        print_table(header, [_cells(info) for info in live], "No session is live.")


@session.command()
@click.argument("reference", metavar="SESSION", required=False)
@click.option("--all", "every", is_flag=True, help="Stop every session.")
@json_option
@pass_service
async def stop(service: Service, reference: str | None, every: bool, as_json: bool) -> None:
    """End a session's processes and installs. Its files are kept."""
    if every == (reference is not None):
        raise click.UsageError("Name one session, or give --all.")
    stopped = await service.sessions.stop_all() if reference is None else [await service.sessions.stop(reference)]
    for name in filter(None, (info.workspace for info in stopped)):
        if waiting := (await service.workspaces.describe(name)).not_uploaded:
            again = f"`helse workspace sync {name}` uploads them."
            warn(f"Saved on this machine, but not yet uploaded: {some_paths(waiting)}. {again}")
    words = "\n".join(f"Stopped {info.id} ({info.title})." for info in stopped) or "No session is live."
    report(as_json, {"stopped": [info.id for info in stopped]}, words)


@session.command()
@click.argument("reference", metavar="SESSION")
@click.argument("port", type=_PORT)
@click.option("--local-port", type=_PORT, metavar="PORT", help="The port to open here.  [default: any that is free]")
@click.option("--close", is_flag=True, help="Close the preview again.")
@json_option
@pass_service
async def preview(
    service: Service, reference: str, port: int, local_port: int | None, close: bool, as_json: bool
) -> None:
    """Make a PORT of the sandbox reachable from your own loopback while it lives, and print the address."""
    if close:
        await service.sessions.end_preview(reference, port)
        report(as_json, {"port": port, "url": None}, f"Closed the preview of port {port}.")
    else:
        url = await service.sessions.preview(reference, port, local_port or 0)
        report(as_json, {"port": port, "url": url}, url, on_stdout=True)


def _cells(info: SessionInfo) -> tuple[str, ...]:
    from helse_desktop.service.exports.sessions import preview_url

    previews = {port: f"{port} at {preview_url(local)}" for port, local in info.previews.items()}
    previews |= {port: f"{previews[port]} (no server)" for port in previews.keys() - info.ports}
    ports = ", ".join(previews.get(port, str(port)) for port in sorted({*info.ports, *previews}))
    return info.id, info.title, info.level.label, info.opener, info.time_left() or "(running)", ports
