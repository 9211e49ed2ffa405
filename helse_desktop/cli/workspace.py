"""`helse workspace`: making, listing, rolling back, syncing and deleting workspaces."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, format_size
from helse_desktop.cli import workspace_files
from helse_desktop.cli.common import (
    confirm,
    json_option,
    local_time,
    pass_service,
    print_json,
    print_table,
    report,
    say,
    warn,
    yes_option,
)
from helse_desktop.cli.secret_prompts import unlock_on_terminal
from helse_desktop.cli.storage import storage
from helse_desktop.cli.workspace_files import name_argument, report_done, unlock_workspace

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.exports.workspaces import Synced

keep_bucket_option = click.option(
    "--keep-bucket", is_flag=True, help="Keep the copy in the bucket, so that other machines still have it."
)


@click.group(commands=[*workspace_files.COMMANDS, storage])
def workspace() -> None:
    """Keep files from one run to the next. Work in one with `helse run --workspace NAME`."""


@workspace.command()
@click.argument("name")
@click.option("--storage", metavar="NAME", help="The storage to keep it in, or local.  [default: the default storage]")
@json_option
@pass_service
async def create(service: Service, name: str, storage: str | None, as_json: bool) -> None:
    """Make a workspace, or open the one of this name that a bucket holds."""
    await _unlock_storage(service, storage)
    made = await service.workspaces.create(name, storage)
    did = f"Opened {made.name} from {made.storage}, with {made.size}" if made.file_count else f"Made {made.name}"
    report(as_json, made.to_json(), f"{did}. Work in it with `helse run --workspace {made.name}`.")


@workspace.command("list")
@click.option("--storage", metavar="NAME", help="List those that this storage's bucket holds.")
@json_option
@pass_service
async def list_workspaces(service: Service, storage: str | None, as_json: bool) -> None:
    """List the workspaces, as of their last saves."""
    if storage is not None and storage.strip().lower() != "local":
        await _list_bucket(service, storage, as_json)
        return
    found = await service.workspaces.list()
    if as_json:
        print_json([each.to_json() for each in found])
        return
    rows = [
        (each.name, f"{each.file_count:,}", format_size(each.size_bytes), local_time(each.saved_at), each.standing)
        for each in found
    ]
    none_yet = "No workspaces yet. Make one with `helse workspace create NAME`."
    print_table(("NAME", "FILES", "SIZE", "SAVED", "STORAGE"), rows, none_yet)


@workspace.command()
@name_argument
@keep_bucket_option
@yes_option
@json_option
@pass_service
async def rm(service: Service, workspace: str, keep_bucket: bool, yes: bool, as_json: bool) -> None:
    """Delete a workspace for good, with its files, its saves and its runs."""
    if not keep_bucket:
        await unlock_workspace(service, workspace)
    found = await service.workspaces.describe(workspace)
    await service.workspaces.require_deletable(workspace)
    confirm(f"Delete the workspace {found.name}? {found.loss(keep_bucket=keep_bucket)}", yes=yes)
    await service.workspaces.delete(workspace, keep_bucket=keep_bucket)
    report_done(f"Deleted the workspace {found.name}.", as_json, deleted=found.name)


@workspace.command()
@name_argument
@click.option("--limit", type=click.IntRange(0), default=30, show_default=True, metavar="N", help="0 is all.")
@json_option
@pass_service
async def saves(service: Service, workspace: str, limit: int, as_json: bool) -> None:
    """List a workspace's saves, newest first. You can roll back to before any of them."""
    found = await service.workspaces.saves(workspace, limit or None)
    if as_json:
        print_json([save.to_json() for save in found])
        return
    rows = [(str(s.number), local_time(s.saved_at), s.run_id or "", f"{s.change_count:,}", s.label) for s in found]
    print_table(("SAVE", "WHEN", "RUN", "CHANGES", "WHAT"), rows, "Nothing has been saved in it yet.")


@workspace.command()
@name_argument
@click.argument("reference", metavar="RUN")
@json_option
@pass_service
async def rollback(service: Service, workspace: str, reference: str, as_json: bool) -> None:
    """Put the files back as they were before RUN: a run's id, `last`, or the number of a save."""
    await unlock_workspace(service, workspace)
    save, notices = await service.workspaces.roll_back(workspace, reference)
    words = "The files were already in that state, so nothing was changed."
    if save:
        undo = f"`helse workspace rollback {workspace.strip()} {save.number}` takes that back."
        words = f"{save.label}, with {count(save.change_count, 'change')}. {undo}"
    report_done(words, as_json, notices, save=save and save.to_json())


@workspace.command()
@name_argument
@click.option("--keep", type=click.IntRange(0), default=10, show_default=True, metavar="N", help="Saves to keep.")
@yes_option
@json_option
@pass_service
async def trim(service: Service, workspace: str, keep: int, yes: bool, as_json: bool) -> None:
    """Free space by forgetting older saves. The files as they are now are not touched."""
    if (older := len(await service.workspaces.saves(workspace)) - keep) > 0:
        confirm(f"Forget {count(older, 'save')}? You can then no longer roll the workspace back that far.", yes=yes)
    freed = await service.workspaces.trim(workspace, keep)
    report_done(f"Freed {format_size(freed)}.", as_json, freed_bytes=freed)


@workspace.command()
@name_argument
@json_option
@pass_service
async def sync(service: Service, workspace: str, as_json: bool) -> int:
    """Save it, fetch what other machines have saved, and upload what is waiting."""
    await unlock_workspace(service, workspace)
    return _report_sync(workspace, await service.workspaces.sync(workspace), as_json)


@workspace.command()
@name_argument
@click.argument("storage")
@json_option
@pass_service
async def move(service: Service, workspace: str, storage: str, as_json: bool) -> int:
    """Keep it in STORAGE from now on, or with `local`, only on this machine."""
    await _unlock_storage(service, storage)
    return _report_sync(workspace, await service.workspaces.move(workspace, storage), as_json)


async def _list_bucket(service: Service, name: str, as_json: bool) -> None:
    await _unlock_storage(service, name)
    names = await service.storages.workspaces_in(name)
    if as_json:
        print_json([{"name": each} for each in names])
    else:
        print_table(("NAME",), [(each,) for each in names], "That bucket holds no workspace.")


def _report_sync(name: str, synced: Synced, as_json: bool) -> int:
    notices = synced.notices(name.strip())
    if as_json:
        outcome = {"status": "error", "message": notices[-1]} if synced.problem else {"status": "ok"}
        print_json({**outcome, **{key: value for key, value in vars(synced).items() if key != "problem"}})
    else:
        for notice in notices:
            warn(notice)
        if not synced.problem:
            say(synced.summary)
    return 1 if synced.problem else 0


async def _unlock_storage(service: Service, name: str | None) -> None:
    if chosen := await service.storages.choose(name):
        await unlock_on_terminal(service, [chosen.secret])
