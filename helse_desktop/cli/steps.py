"""`helse rewind` and `helse steps`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.cli.common import json_option, pass_service, print_json, project_of, project_option, say, warn
from helse_desktop.model.events import Status
from helse_desktop.service.exports.history import REVIEW_WORDS
from helse_desktop.service.exports.listing import title_of

if TYPE_CHECKING:
    from helse_desktop.service.core import Service


@click.command()
@click.argument("run", metavar="RUN")
@project_option
@json_option
@pass_service
async def rewind(service: Service, run: str, project: Path | None, as_json: bool) -> None:
    """Go back to a step. Its changes become the pending ones, and the steps after it are discarded."""
    found = await service.history.find(run, project_of(service, project))
    was_pending = [step.id for step in await service.steps.later(found.id) if step.pending]
    result = await service.steps.rewind(found.id)
    if as_json:
        print_json(result.to_json())
        return
    about_agent = result.notices if result.id == found.id and result.notices != found.notices else ()
    if result.review.is_open:
        say(f"Step {result.id} is the pending one, with {count(len(result.changes), 'change')}.")
    else:
        say(f"Step {result.id} has no pending changes, so the project is as that step left it.")
    if was_pending:
        command = "rewind" if about_agent else "undo"
        say(f"The steps after it were discarded. `helse {command} {was_pending[-1]}` brings them back.")
    for notice in about_agent:
        warn(notice)
    if not about_agent:
        say(f"To go on from here, add --after {result.id} to a run.")


@click.command()
@click.argument("run", metavar="[RUN]", required=False)
@project_option
@json_option
@pass_service
async def steps(service: Service, run: str | None, project: Path | None, as_json: bool) -> None:
    """List the steps that led to a run, and the other attempts. Without RUN, those of the pending changes."""
    folder = project_of(service, project)
    if run is None and folder and not project:
        folder = await service.history.project_to_list(folder)
    found = await service.history.find(run, folder) if run else await service.steps.pending(folder)
    if found is None:
        raise InputError("This project has no pending changes.", "Name a run: `helse history` lists them.")
    timeline = await service.steps.timeline(found.id)
    ended = [step.id for step in timeline if step.status is not Status.RUNNING]
    counts = {step: len((await service.steps.own_changes(step)).items) for step in ended}
    if as_json:
        keys = ("id", "after", "status", "exit_code", "review", "started_at")
        print_json(
            [
                {
                    **{key: step.to_json()[key] for key in keys},
                    "title": title_of(step),
                    "own_changes": counts.get(step.id),
                }
                for step in timeline
            ]
        )
        return
    for previous, step in zip([None, *timeline], timeline, strict=False):
        branch = f"  (after {step.after})" if previous and step.after != previous.id else ""
        changed = count(counts[step.id], "change") if counts.get(step.id) else "no changes"
        facts = f"{step.status.label:<14} {changed:<13}{REVIEW_WORDS[step.review]:<16}"
        click.echo(f"{step.id}  {facts}{printable(title_of(step))}{branch}")
