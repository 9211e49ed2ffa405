"""`helse e2b`: the key, what would be uploaded, and the sandboxes that are live."""

from __future__ import annotations

import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import InputError, UnavailableError
from helse_desktop.base.text import count, format_duration, format_size, printable
from helse_desktop.cli.common import (
    confirm,
    json_option,
    pass_service,
    print_json,
    print_table,
    project_of,
    project_option,
    report,
    required_project,
    say,
    warn,
    yes_option,
)
from helse_desktop.cli.secret_prompts import read_hidden, with_key

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.e2b import KeyStatus
    from helse_desktop.service.exports.runs import Plan


@click.group()
def e2b() -> None:
    """Manage the key, uploads and sandboxes of the cloud level.

    Its templates are under `helse image`, with --level e2b.
    """


@e2b.group()
def key() -> None:
    """Save, check, move or remove the key."""


@key.command("set")
@click.option("--no-check", is_flag=True, help="Save it without asking E2B whether it is good.")
@json_option
@pass_service
async def set_key(service: Service, no_check: bool, as_json: bool) -> None:
    """Save the key in the system's keyring. It comes from a prompt or standard input."""
    pasted = read_hidden("E2B key")
    await with_key(service, lambda: service.e2b.set_key(pasted, check=not no_check))
    status = await service.e2b.key_status(project_of(service, None))
    _report_key(status, "Saved the key." if no_check else "E2B accepts the key. Saved it.", as_json)


@key.command()
@project_option
@json_option
@pass_service
async def check(service: Service, project: Path | None, as_json: bool) -> None:
    """Ask E2B whether it accepts the key in force."""
    folder = await unlocked_project(service, project)
    await service.e2b.check_key(folder)
    status = await service.e2b.key_status(folder)
    _report_key(status, f"E2B accepts the key ({status.source}).", as_json)


@key.command()
@project_option
@yes_option
@json_option
@pass_service
async def move(service: Service, project: Path | None, yes: bool, as_json: bool) -> None:
    """Move a key from the project's .env, or your settings file, to the keyring."""
    folder = project_of(service, project)
    before = await service.e2b.key_status(folder)
    if before.in_file and before.is_saved:
        confirm(f"Replace the saved key with the one in {before.in_file}?", yes=yes)
    path = await with_key(service, lambda: service.e2b.move_key(folder))
    _report_key(await service.e2b.key_status(folder), f"Saved the key, and took it out of {path}.", as_json)


@key.command("rm")
@yes_option
@json_option
@pass_service
async def remove_key(service: Service, yes: bool, as_json: bool) -> None:
    """Remove the saved key."""
    if not (await service.e2b.key_status(None)).is_saved:
        raise InputError("No E2B key is saved.")
    confirm("Remove the saved E2B key?", yes=yes)
    await service.e2b.delete_key()
    _report_key(await service.e2b.key_status(project_of(service, None)), "Removed the key.", as_json)


@e2b.command()
@project_option
@click.option("--workspace", "-w", metavar="NAME", help="List this workspace, in place of the project.")
@json_option
@pass_service
async def files(service: Service, project: Path | None, workspace: str | None, as_json: bool) -> None:
    """List what a run at this level would upload, the largest first. Nothing is sent."""

    if workspace is not None and project:
        raise click.UsageError("Give --workspace or --project, not both.")
    if workspace is not None:
        upload = await service.e2b.workspace_upload(workspace)
    else:
        upload = await service.e2b.upload(required_project(service, project))
    if as_json:
        print_json(upload.to_json())
        return
    rows = [(format_size(size), path) for path, size in upload.files]
    print_table(("SIZE", "FILE"), rows, f"The {upload.kind} is empty.")
    for path in upload.left_out:
        say(f"Stays here: {printable(path)}")
    say(f"{upload.amount} would leave this machine. {upload.advice}")


@e2b.command("list")
@project_option
@json_option
@pass_service
async def list_sandboxes(service: Service, project: Path | None, as_json: bool) -> None:
    """List the live sandboxes that Helse started on your account."""
    live, now = await service.e2b.sandboxes(await unlocked_project(service, project)), datetime.now(UTC)
    if as_json:
        print_json([sandbox.to_json() for sandbox in live])
        return
    rows = [(one.id, format_duration(one.age_s(now)), one.use.label, one.run_id, one.template) for one in live]
    print_table(("SANDBOX", "AGE", "STATE", "RUN", "TEMPLATE"), rows, "No sandbox is running.")


@e2b.command()
@click.argument("references", metavar="[SANDBOX | RUN]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="End every sandbox that `helse e2b list` shows.")
@project_option
@yes_option
@json_option
@pass_service
async def kill(
    service: Service, references: tuple[str, ...], everything: bool, project: Path | None, yes: bool, as_json: bool
) -> None:
    """End live sandboxes. A run in one of them ends too, and loses the files that it has written."""
    if bool(references) == everything:
        raise click.UsageError("Name sandboxes or runs, or give --all.")
    folder = await unlocked_project(service, project)
    chosen = await (service.e2b.find_sandboxes(references, folder) if references else service.e2b.sandboxes(folder))
    if chosen:
        confirm(f"Kill {count(len(chosen), 'sandbox', 'sandboxes')}?", yes=yes)
        await service.e2b.kill(chosen, folder)
    words = f"Killed {count(len(chosen), 'sandbox', 'sandboxes')}."
    report(as_json, {"status": "ok", "killed": [sandbox.id for sandbox in chosen]}, words, on_stdout=True)


async def unlocked_project(service: Service, given: Path | None) -> Path | None:
    """The project, once the key that goes with it can be read."""
    folder = project_of(service, given)
    await with_key(service, lambda: service.e2b.unlock_key(folder))
    return folder


async def unlock_for(service: Service, plan: Plan) -> None:
    """Before a run, ask for the passphrase that its key needs. If there is no way in, the run itself says so."""
    folder = Path(plan.policy.key_project) if plan.policy.key_project else None
    with contextlib.suppress(UnavailableError):
        await with_key(service, lambda: service.e2b.unlock_key(folder))


def _report_key(status: KeyStatus, done: str, as_json: bool) -> None:
    if as_json:
        in_file = status.in_file and str(status.in_file)
        print_json({"status": "ok", "source": status.source or None, "saved": status.is_saved, "in_file": in_file})
        return
    click.echo(printable(done))
    if status.is_outranked:
        warn(f"This project's runs use {status.source}, instead of the saved key.")
    if status.in_file:
        warn(f"{status.in_file} holds a key in plain text. `helse e2b key move` puts it in the keyring.")
