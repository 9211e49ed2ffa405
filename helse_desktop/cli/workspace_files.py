"""The commands of `helse workspace` that move, list and search its files."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, decode, printable, some_paths
from helse_desktop.cli.common import json_option, local_time, pass_service, print_json, print_table, say, warn
from helse_desktop.cli.secret_prompts import unlock_on_terminal
from helse_desktop.service.exports.workspaces import MAX_MATCHES, UPLOADS, checked_path

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

name_argument = click.argument("workspace", metavar="NAME")


async def unlock_workspace(service: Service, name: str, *, fetch: bool = False) -> None:
    """Have the keys of the workspace's bucket at hand. With `fetch`, also bring its files up to date."""
    if secrets := await service.workspaces.secrets_of(name):
        await unlock_on_terminal(service, secrets)
        for notice in (await service.workspaces.sync(name)).notices(name.strip()) if fetch else ():
            warn(notice)


def report_done(words: str, as_json: bool, notices: Sequence[str] = (), **fields: object) -> None:
    if as_json:
        print_json({"status": "ok", **fields, "notices": list(notices)})
        return
    say(words)
    for notice in notices:
        warn(notice)


@click.command()
@name_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--to",
    "folder",
    default=UPLOADS,
    show_default=True,
    metavar="FOLDER",
    help="The folder in the workspace. A dot means its top folder.",
)
@json_option
@pass_service
async def upload(service: Service, workspace: str, files: tuple[Path, ...], folder: str, as_json: bool) -> None:
    """Copy files and folders to ~/workspace/uploads."""
    await unlock_workspace(service, workspace)
    done = await service.workspaces.upload(workspace, files, folder)
    words = f"Uploaded {count(len(done.paths), 'file')}{f': {some_paths(done.paths)}' if done.paths else ''}."
    report_done(words, as_json, done.notices, paths=list(done.paths))


@click.command()
@name_argument
@click.argument("path", default="")
@click.option("--recursive", "-r", is_flag=True, help="Also list what the folders hold.")
@json_option
@pass_service
async def files(service: Service, workspace: str, path: str, recursive: bool, as_json: bool) -> None:
    """List its files, or those under PATH."""
    await unlock_workspace(service, workspace, fetch=True)
    found = await service.workspaces.files(workspace, path, recursive=recursive)
    if as_json:
        print_json([info.to_json() for info in found])
        return
    rows = [(info.size, local_time(info.modified_at), info.path + "/" * info.is_folder) for info in found]
    print_table(("SIZE", "CHANGED", "PATH"), rows, "There are no files here.")


@click.command()
@name_argument
@click.argument("path")
@pass_service
async def cat(service: Service, workspace: str, path: str) -> None:
    """Print one of its files."""
    await unlock_workspace(service, workspace, fetch=True)
    data = await service.workspaces.read(workspace, path)
    if sys.stdout.isatty():  # A terminal would obey what the file holds. A pipe gets the exact bytes.
        text = decode(data, printable(path)).text.replace("\r\n", "\n")
        click.echo(printable(text.removesuffix("\n"), keep_newlines=True))
    else:
        click.echo(data, nl=False)


@click.command()
@name_argument
@click.argument("path", default="")
@click.option("--to", "target", type=click.Path(path_type=Path), metavar="PLACE", help="[default: the current folder]")
@click.option("--force", is_flag=True, help="Replace files that are there already.")
@json_option
@pass_service
async def download(
    service: Service, workspace: str, path: str, target: Path | None, force: bool, as_json: bool
) -> None:
    """Copy a file, a folder or the whole workspace out. As with cp, a PLACE that is a folder gets it inside."""
    place = (target or Path()).expanduser()
    if place.is_dir():
        place /= checked_path(path).rpartition("/")[2] or workspace.strip()
    await unlock_workspace(service, workspace, fetch=True)
    left = await service.workspaces.download(workspace, path, place, replace=force)
    notices = [f"These links or special files were not copied: {some_paths(left)}."] if left else []
    report_done(f"Downloaded to {place}.", as_json, notices, path=str(place.absolute()))


@click.command()
@name_argument
@click.argument("text")
@json_option
@pass_service
async def search(service: Service, workspace: str, text: str, as_json: bool) -> None:
    """Find the names and lines that hold TEXT, in any letter case."""
    await unlock_workspace(service, workspace, fetch=True)
    found = await service.workspaces.search(workspace, text)
    if as_json:
        print_json([{"path": m.path, "line": m.line or None, "text": m.untrusted_text} for m in found[:MAX_MATCHES]])
    else:
        for match in found[:MAX_MATCHES]:
            click.echo(printable(f"{match.path}:{match.line}: {match.untrusted_text}" if match.line else match.path))
    if not 0 < len(found) <= MAX_MATCHES:
        say(f"These are the first {MAX_MATCHES}. Search for something longer." if found else "Nothing matches.")


@click.command("delete-file")
@name_argument
@click.argument("path")
@json_option
@pass_service
async def delete_file(service: Service, workspace: str, path: str, as_json: bool) -> None:
    """Delete one of its files or folders. A rollback brings it back."""
    await unlock_workspace(service, workspace)
    done = await service.workspaces.remove(workspace, path)
    report_done(f"Deleted {printable(path)}.", as_json, done.notices, paths=list(done.paths))


COMMANDS = (upload, files, cat, download, search, delete_file)
