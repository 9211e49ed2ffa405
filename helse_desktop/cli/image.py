"""`helse image`: the images that the Docker level runs in, and the containers that runs have kept."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, format_size, printable
from helse_desktop.cli.common import (
    ask,
    confirm,
    has_terminal,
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
from helse_desktop.cli.image_progress import PullDisplay, show_log
from helse_desktop.model.policy import DEFAULT_IMAGE

if TYPE_CHECKING:
    from helse_desktop.service.core import Service
    from helse_desktop.service.exports.runs import ImageNeed


_level_option = click.option(
    "--level",
    type=click.Choice(["docker", "e2b"], case_sensitive=False),
    default="docker",
    help="With e2b, work on the templates of your E2B account.",
)


@click.group()
def image() -> None:
    """List, build, pull and remove sandbox images and E2B templates.

    NAME is an image's name, or a preset: science (the default, helse-sandbox), minimal or browser. For build and
    use, it may also be devcontainer, which is the project's devcontainer.json.
    """


@image.command("list")
@click.option("--all", "everything", is_flag=True, help="Also list images that Helse has never made or used.")
@_level_option
@project_option
@json_option
@pass_service
async def list_images(service: Service, everything: bool, level: str, project: Path | None, as_json: bool) -> None:
    """List images, with their size, age and last use."""
    from helse_desktop.service.exports.images import ago

    if level == "e2b":
        from helse_desktop.cli.templates import list_templates

        await list_templates(service, project, as_json)
        return
    overview = await service.images.overview(project_of(service, project), everything=everything)
    if as_json:
        print_json([found.to_json() | {"in_use": found.name == overview.in_use} for found in overview.images])
        return
    rows = [
        (
            f"{'*' if found.name == overview.in_use else ' '} {found.name}",
            found.state.label,
            format_size(found.size_bytes),
            ago(found.created_at),
            ago(found.last_used_at),
        )
        for found in overview.images
    ]
    print_table(("  IMAGE", "STATE", "SIZE", "CREATED", "LAST USED"), rows, "There are no images yet.")
    if all(found.name != overview.in_use for found in overview.images):
        say(f"This project's runs use {overview.in_use}, which the first run will ask to build or pull.")


@image.command()
@click.argument("name", required=False)
@click.option("--trust-project", is_flag=True, help="Accept the project's Dockerfile and the files that it copies.")
@click.option("--force", "--no-cache", "fresh", is_flag=True, help="Repeat every step, even if the image is current.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask. A project's Dockerfile then needs --trust-project.")
@_level_option
@project_option
@json_option
@pass_service
async def build(
    service: Service,
    name: str | None,
    level: str,
    trust_project: bool,
    fresh: bool,
    yes: bool,
    project: Path | None,
    as_json: bool,
) -> None:
    """Build the project's sandbox.Dockerfile or dev container, or else helse-sandbox, or the preset NAME."""
    from helse_desktop.service.exports.images import skipped_settings

    folder, images = project_of(service, project), service.e2b if level == "e2b" else service.images
    can_consent = trust_project or (not yes and has_terminal())
    if name is None and not can_consent and await service.images.has_unused_devcontainer(folder):
        say(f"Building {DEFAULT_IMAGE}. With --trust-project, this builds the project's devcontainer.json.")
        name = DEFAULT_IMAGE
    need = await images.need_to_build(folder, name)
    if skipped := skipped_settings(need):
        warn(skipped)
    if need.untrusted and can_consent and (trust_project or _approves(need)):
        await service.images.trust(need)
    if level == "e2b":
        from helse_desktop.cli.e2b import unlocked_project

        await unlocked_project(service, project)
        built_name, built = need.source, await service.e2b.build(need, folder, show_log, fresh=fresh)
    else:
        built_name, built = need.name, await service.images.build(need, show_log, fresh=fresh)
    words = f"Built {built_name}." if built else f"{built_name} needs no build; --force builds it anyway."
    report(as_json, {"status": "ok", "name": built_name, "built": built}, words, on_stdout=True)


@image.command()
@click.argument("name", default=DEFAULT_IMAGE)
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
@json_option
@pass_service
async def pull(service: Service, name: str, as_json: bool) -> None:
    """Pull NAME from its registry, or else helse-sandbox from HELSE_REGISTRY_IMAGE."""
    with PullDisplay() as display:
        pulled = await service.images.pull(name, display.show)
    report(as_json, {"status": "ok", "name": pulled}, f"Pulled {pulled}.", on_stdout=True)


@image.command("rm")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@_level_option
@yes_option
@json_option
@pass_service
async def remove(service: Service, names: tuple[str, ...], level: str, yes: bool, as_json: bool) -> None:
    """Remove images that Helse made."""
    if level == "e2b":
        from helse_desktop.cli.templates import remove_templates

        _report_removed(await remove_templates(service, names, yes), as_json)
        return
    images = list(dict.fromkeys([await service.images.removable(name) for name in names]))
    confirm(f"Remove {', '.join(found.name for found in images)}?", yes=yes)
    for found in images:
        await service.images.remove(found)
    _report_removed([found.name for found in images], as_json)


@image.command()
@click.option("--all", "everything", is_flag=True, help="Every image that Helse made, presets included.")
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@_level_option
@yes_option
@json_option
@pass_service
async def prune(service: Service, everything: bool, level: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove Helse's leftovers of builds, and project images that are orphaned or unused for 30 days."""
    if level == "e2b":
        from helse_desktop.cli.templates import prune_templates

        await prune_templates(service, everything, dry_run, yes, as_json)
        return
    images, freed_bytes = await service.images.prunable(everything=everything), 0
    for found in images:
        say(f"{found.name}: {found.state.label.lower()}, {format_size(found.size_bytes)}")
    if images and not dry_run:
        confirm(f"Remove {count(len(images), 'image')}?", yes=yes)
        pruned = await service.images.prune(images)
        for found in pruned.in_use:
            warn(f"{found.name} stays: a container or another image uses it.")
        images, freed_bytes = list(pruned.removed), pruned.freed_bytes
    if as_json:
        names = [found.name for found in images]
        print_json({"status": "ok", "removed": names, "freed_bytes": freed_bytes, "dry_run": dry_run})
    elif dry_run:
        click.echo(f"{count(len(images), 'image')} would be removed.")
    else:
        click.echo(f"Removed {count(len(images), 'image')}, which freed {format_size(freed_bytes)}.")


@image.command()
@click.argument("name", required=False)
@click.option("--system", is_flag=True, help="Also the operating system's packages.")
@project_option
@json_option
@pass_service
async def packages(service: Service, name: str | None, system: bool, project: Path | None, as_json: bool) -> None:
    """List the packages in NAME, or else in the image that this project uses."""
    wanted = name or (await service.images.overview(project_of(service, project))).in_use
    found = await service.images.packages(wanted)
    listed = [dataclasses.asdict(package) for package in found if system or package.kind != "system"]
    if as_json:
        print_json(listed)
    else:
        print_table(("KIND", "PACKAGE", "VERSION"), [tuple(row.values()) for row in listed], "It has no packages.")


@image.command()
@click.argument("wanted", metavar="[PACKAGE]...", nargs=-1)
@click.option("--run", "run_id", metavar="RUN", help="Add the packages of this run. RUN may be `last`.")
@yes_option
@project_option
@json_option
@pass_service
async def add(
    service: Service, wanted: tuple[str, ...], run_id: str | None, yes: bool, project: Path | None, as_json: bool
) -> None:
    """Put packages into the project's sandbox.Dockerfile. Write an npm package as npm:NAME."""
    if bool(wanted) == bool(run_id):
        raise click.UsageError("Give either packages or --run.")
    run = await service.history.find(run_id, project_of(service, project)) if run_id else None
    if run and not run.policy.packages:
        raise InputError(f"The run {run.id} had no packages of its own.", "Name them: helse image add PACKAGE")
    folder = Path(run.project) if run and run.project and not project else required_project(service, project)
    addition = await service.images.addition(
        folder, run.policy.packages if run else wanted, run.language if run else None
    )
    words = f"{addition.path.name} lists these packages already."
    if addition.lines:
        for line in addition.lines:
            click.echo(f"+ {printable(line)}", err=True)
        confirm(f"{'Add this to' if addition.before else 'Create'} {printable(str(addition.path))}?", yes=yes)
        await service.images.add(addition)
        words = f"Wrote {addition.path.name}. The next run asks to build it, or you can run `helse image build` now."
    report(as_json, {"status": "ok", "path": str(addition.path), "lines": addition.lines}, words, on_stdout=True)


@image.command()
@click.argument("name", required=False)
@click.option("--reset", is_flag=True, help="Go back to the project's Dockerfile, or else the default image.")
@project_option
@json_option
@pass_service
async def use(service: Service, name: str | None, reset: bool, project: Path | None, as_json: bool) -> None:
    """Choose the image for this project's runs. With no NAME, print the one in use."""
    if name and reset:
        raise click.UsageError("Give either NAME or --reset.")
    if name or reset:
        await service.images.use(required_project(service, project), name)
    overview = await service.images.overview(project_of(service, project))
    if overview.overridden_by:
        warn(f"{overview.overridden_by} already sets the image, so a choice made with this command has no effect.")
    report(as_json, {"status": "ok", "name": overview.in_use}, overview.in_use, on_stdout=True)


@image.command()
@click.option("--rm", "to_remove", metavar="NAME", multiple=True, help="Remove the container with this name or run id.")
@click.option("--rm-all", is_flag=True, help="Remove all that have ended.")
@yes_option
@json_option
@pass_service
async def containers(service: Service, to_remove: tuple[str, ...], rm_all: bool, yes: bool, as_json: bool) -> None:
    """List or remove the containers that `helse run --keep` left."""
    from helse_desktop.service.exports.images import ago

    if to_remove or rm_all:
        names = [kept.id for kept in await service.images.containers() if not kept.running] if rm_all else to_remove
        if names:
            confirm(f"Remove {count(len(names), 'kept container')}?", yes=yes)
        _report_removed([(await service.images.remove_container(name)).name for name in names], as_json)
        return
    found = await service.images.containers()
    if as_json:
        print_json([kept.to_json() for kept in found])
    else:
        rows = [
            (kept.name, kept.run_id, kept.image, ago(kept.created_at), "Running" if kept.running else "Ended")
            for kept in found
        ]
        print_table(("CONTAINER", "RUN", "IMAGE", "CREATED", "STATE"), rows, "No containers are kept.")


def _approves(need: ImageNeed) -> bool:
    from helse_desktop.service.exports.images import copied_files

    for number, line in enumerate(need.dockerfile.removesuffix("\n").split("\n"), 1):
        click.echo(f"{number:>4} | {printable(line)}", err=True)
    say(copied_files(need))
    return ask("Building it runs these steps with the network on. Build it?")


def _report_removed(names: list[str], as_json: bool) -> None:
    words = printable(f"Removed {', '.join(names) or 'nothing'}.")
    report(as_json, {"status": "ok", "removed": names}, words, on_stdout=True)
