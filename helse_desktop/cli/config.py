"""`helse config`: see the settings in force, change your own, and trust or distrust a project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import printable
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
    with_service,
    yes_option,
)
from helse_desktop.model.option_kinds import format_value
from helse_desktop.service.exports.settings import OPTIONS, Settings, SettingSource, find_option

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_NO_PROJECT = "Your home folder and the root folder are not projects."


@click.group(invoke_without_command=True)
@project_option
@click.option("--trust-project", is_flag=True, help="Accept the project's own settings first.")
@json_option
@click.pass_context
def config(context: click.Context, project: Path | None, trust_project: bool, as_json: bool) -> None:
    """Show the settings in force, and where each comes from."""
    if context.invoked_subcommand:
        # The options count on either side of the subcommand's name.
        context.default_map = {context.invoked_subcommand: {"project": project, "as_json": as_json}}
        return
    settings = with_service(
        lambda service: service.settings.resolve(project_of(service, project), trust_project=trust_project)
    )
    if as_json:
        print_json(settings.to_json())
    else:
        _print_settings(settings)
    for notice in settings.notices:
        warn(notice)
    if settings.untrusted:
        say("`helse config trust` accepts it.")


def _print_settings(settings: Settings) -> None:
    rows = [
        (name, format_value(setting.value) or "-", setting.source, setting.where)
        for name, setting in settings.values.items()
        if OPTIONS[name].variable
    ]
    print_table(("SETTING", "VALUE", "SOURCE", ""), rows)


@config.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("value", required=False)
@project_option
@json_option
@pass_service
async def set_(service: Service, name: str, value: str | None, project: Path | None, as_json: bool) -> None:
    """Save a setting in your own file: `set timeout 120`, or `set HELSE_TIMEOUT=120`."""
    if value is None:
        name, sign, value = name.partition("=")
        if not sign:
            raise click.UsageError("Give a value too, as in `helse config set timeout 120`.")
    await _save(service, name, value, project, as_json)


@config.command()
@click.argument("name")
@project_option
@json_option
@pass_service
async def unset(service: Service, name: str, project: Path | None, as_json: bool) -> None:
    """Remove a setting from your own file."""
    await _save(service, name, None, project, as_json)


async def _save(service: Service, name: str, value: str | None, project: Path | None, as_json: bool) -> None:
    option = find_option(name)
    folder = project_of(service, project)
    await service.settings.save({option.name: value})
    own, in_force = await service.settings.own(), await service.settings.inspect(folder)
    shown = format_value(own.values[option.name].value) or "empty"
    words = f"{option.name} is now {shown}." if value is not None else f"{option.name} is back at its default, {shown}."
    report(as_json, {option.name: own.to_json()[option.name]}, words)
    setting = in_force.values[option.name]
    if setting.source in (SettingSource.ENVIRONMENT, SettingSource.PROJECT):
        warn(f"Here, {setting.where} overrides it.")


@config.command()
@json_option
@pass_service
async def path(service: Service, as_json: bool) -> None:
    """Print where your own settings file is."""
    found = str(service.settings.path)
    report(as_json, {"path": found}, printable(found), on_stdout=True)


@config.command()
@project_option
@yes_option
@json_option
@pass_service
async def trust(service: Service, project: Path | None, yes: bool, as_json: bool) -> None:
    """Accept the extra access that the project's .env asks for, until that file changes."""
    folder = required_project(service, project, _NO_PROJECT)
    lines, digest = await service.settings.project_lines(folder)
    if lines:
        warn(
            "\n".join([f"{folder / '.env'} asks for more than your settings allow:", *(f"  {line}" for line in lines)])
        )
        confirm("Trust it?", yes=yes)
        await service.settings.trust_project(folder, digest)
    words = (
        "Helse trusts the file until it changes."
        if lines
        else "This project's .env asks for no extra access, so there is nothing to trust."
    )
    report(as_json, {"status": "ok", "trusted": lines}, words)


@config.command()
@project_option
@json_option
@pass_service
async def distrust(service: Service, project: Path | None, as_json: bool) -> None:
    """Withdraw your consent to the project's .env and Dockerfile."""
    withdrawn = await service.settings.distrust_project(required_project(service, project, _NO_PROJECT))
    words = "The project is no longer trusted." if withdrawn else "The project was not trusted."
    report(as_json, {"status": "ok", "withdrawn": withdrawn}, words)
