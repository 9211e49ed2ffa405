"""`helse workspace storage`: the buckets that workspaces can be kept in."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from helse_desktop.cli.common import json_option, pass_service, print_json, print_table
from helse_desktop.cli.secret_prompts import read_hidden, with_key
from helse_desktop.cli.workspace_files import report_done
from helse_desktop.service.exports.workspaces import DEFAULT_REGION, LOCAL, checked_storage

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


@click.group()
def storage() -> None:
    """Name the S3-compatible buckets that workspaces can be kept in."""


@storage.command()
@click.argument("name")
@click.argument("url", metavar="s3://BUCKET[/FOLDER]")
@click.option("--endpoint", default="", metavar="URL", help="The server, if it is not Amazon's.")
@click.option("--region", default="", metavar="NAME", help=f"[default: {DEFAULT_REGION}]")
@click.option("--secret", default="", metavar="NAME", help="A secret that holds ACCESS_KEY_ID:SECRET_ACCESS_KEY.")
@click.option("--default", "is_default", is_flag=True, help="Keep new workspaces there.")
@json_option
@pass_service
async def add(
    service: Service, name: str, url: str, endpoint: str, region: str, secret: str, is_default: bool, as_json: bool
) -> None:
    """Check a bucket and remember it. Without --secret, its keys come from a prompt, or as ID:KEY from stdin."""
    wanted = checked_storage(name, url, secret=secret, endpoint=endpoint, region=region)
    keys = None
    if not wanted.secret:
        is_typed = sys.stdin is not None and sys.stdin.isatty()
        keys = ":".join(map(read_hidden, ("Access key ID", "Secret access key") if is_typed else ("Keys",)))
    added = await with_key(service, lambda: service.storages.add(wanted, keys))
    if is_default:
        await service.storages.set_default(added.name)
    usage = f"`helse workspace create NAME --storage {added.name}` makes or opens a workspace there."
    report_done(f"{added.url} works, and its keys are the secret {added.secret}. {usage}", as_json, **added.to_json())


@storage.command("list")
@json_option
@pass_service
async def list_storages(service: Service, as_json: bool) -> None:
    """List the storages."""
    found, chosen = await service.storages.list(), await service.storages.default()
    if as_json:
        print_json([{**each.to_json(), "default": each.name == chosen} for each in found])
        return
    rows = [(LOCAL, "this machine", "", ""), *((each.name, each.url, each.endpoint, each.secret) for each in found)]
    marked = [(f"{name} (default)" if name == chosen else name, *rest) for name, *rest in rows]
    print_table(("NAME", "PLACE", "ENDPOINT", "SECRET"), marked, "")


@storage.command()
@click.argument("name")
@json_option
@pass_service
async def default(service: Service, name: str, as_json: bool) -> None:
    """Choose where new workspaces are kept: a storage, or local."""
    await service.storages.set_default(name)
    report_done(f"New workspaces go to {name.strip()}.", as_json, default=name.strip())


@storage.command()
@click.argument("name")
@json_option
@pass_service
async def rm(service: Service, name: str, as_json: bool) -> None:
    """Forget a storage. Nothing in its bucket is deleted."""
    gone = await service.storages.remove(name)
    report_done(f"Forgot {gone.name}. `helse secret rm {gone.secret}` deletes its keys.", as_json, deleted=gone.name)
