"""`helse history`, and the commands on past runs: show, compare, export, rename, pin, unpin, delete and prune."""

from __future__ import annotations

import functools
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, printable
from helse_desktop.cli import history_text
from helse_desktop.cli.common import (
    confirm,
    json_option,
    pass_service,
    print_json,
    project_of,
    project_option,
    report,
    say,
    warn,
    yes_option,
)
from helse_desktop.cli.outputs import artifacts_option, describe_outputs
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level
from helse_desktop.service.exports.history import Pruned, loss_of
from helse_desktop.service.exports.listing import RunFilter
from helse_desktop.service.exports.settings import parse_option

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_PAGE = 30
_MOST = 10**9


def _pass_service(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """As `pass_service`, and then tell any news about the database."""

    @functools.wraps(command)
    async def with_notices(service: Service, **parameters: object) -> None:
        try:
            await command(service, **parameters)
        finally:
            for notice in service.history.take_notices():
                warn(notice)

    return pass_service(with_notices)


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="The runs of every project.")
@click.option(
    "--search",
    default="",
    metavar="TEXT",
    help="Words in a run's name, code or output. Also read:FILE, ran:PROGRAM, host:HOST and missed:FILE.",
)
@click.option("--level", metavar="LEVEL", help="Only runs at this level.")
@click.option(
    "--status",
    type=click.Choice([each.value for each in Status], case_sensitive=False),
    metavar="STATUS",
    help=f"Only runs with this status: {', '.join(Status)}.",
)
@click.option("--pinned", is_flag=True, help="Only pinned runs.")
@click.option("--pending", is_flag=True, help="Only runs whose changes wait for review.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help=f"0 is all.  [default: {_PAGE}; all with --json]")
@click.option("--before", metavar="RUN", help="Only runs older than this one: the next page.")
@project_option
@json_option
@_pass_service
async def history(
    service: Service,
    everywhere: bool,
    search: str,
    level: str | None,
    status: str | None,
    pinned: bool,
    pending: bool,
    limit: int | None,
    before: str | None,
    project: Path | None,
    as_json: bool,
) -> None:
    """List this project's runs, newest first."""
    page_size = (None if as_json else _PAGE) if limit is None else min(limit, _MOST) or None
    wanted = RunFilter(
        search=search, level=_level(level), status=Status(status) if status else None, pinned=pinned, pending=pending
    )
    folder = project_of(service, project)
    folder = await service.history.project_to_list(folder) if folder and not project else folder
    narrowed = wanted if everywhere else replace(wanted, project=folder, without_project=folder is None)
    start = (await service.history.summary(before, folder)).number if before else None
    found = await service.history.list(narrowed, before=start, limit=page_size and page_size + 1)
    runs = found[:page_size]
    if as_json:
        print_json([run.to_json() for run in runs])
    elif not runs:
        nothing = "No runs yet." if wanted == RunFilter() and not before else "No run matches."
        say(nothing if everywhere else f"{nothing} Add --all to look in every project.")
    else:
        history_text.print_runs(runs, with_project=everywhere)
        if len(found) > len(runs):
            say(f"There are more. Add --before {runs[-1].id} for the next page, or --limit 0 for all.")


def _level(raw: str | None) -> Level | None:
    if raw is None:
        return None
    name = parse_option("level", raw)
    if name == Level.AUTO:
        return None
    return Level.named(str(name))


@click.command()
@click.argument("run")
@click.option("--code", "only_code", is_flag=True, help="Print only the script.")
@artifacts_option
@project_option
@json_option
@_pass_service
async def show(
    service: Service, run: str, only_code: bool, artifacts: Path | None, project: Path | None, as_json: bool
) -> None:
    """Show a past run. RUN is its id, the start of it, or `last`."""
    result = await service.history.find(run, project_of(service, project))
    if artifacts and result.artifacts:
        describe_outputs(result, await service.outputs.save_all(result.artifacts, artifacts))
    elif artifacts:
        say("This run has no figures or other outputs to save.")
    if as_json:
        print_json({"code": result.code} if only_code else result.to_json())
    elif only_code:
        history_text.print_code(result.code, result.encoding)
    else:
        history_text.print_run(result)


@click.command()
@click.argument("old")
@click.argument("new", default="last")
@project_option
@json_option
@_pass_service
async def compare(service: Service, old: str, new: str, project: Path | None, as_json: bool) -> None:
    """Show how two runs differ. NEW is the last run unless given."""
    runs, folder = service.history, project_of(service, project)
    comparison = await runs.compare(await runs.find(old, folder), await runs.find(new, folder))
    if as_json:
        print_json(comparison.to_json())
    else:
        history_text.print_comparison(comparison)


@click.command()
@click.argument("run")
@click.option("--for-ai", is_flag=True, help="A shorter report, to paste back into the chat.")
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="FILE", help="Write it to this file.")
@project_option
@json_option
@_pass_service
async def export(
    service: Service, run: str, for_ai: bool, output: Path | None, project: Path | None, as_json: bool
) -> None:
    """Write a run as Markdown, with secrets redacted.

    With --output, its figures are saved in a folder beside the file, and the report shows them.
    """
    run_id = (await service.history.summary(run, project_of(service, project))).id
    figures: Sequence[Path] = ()
    if output:
        markdown, figures = await service.history.export_to(run_id, output, for_ai=for_ai)
        say(f"Wrote {output}" + (f", with {count(len(figures), 'figure')} beside it." if figures else "."))
    else:
        markdown = await (service.history.report_for_ai if for_ai else service.history.export)(run_id)
    if as_json:
        print_json({"id": run_id, "markdown": markdown, "figures": [str(path) for path in figures]})
    elif not output:
        click.echo(markdown.encode(), nl=False)


@click.command()
@click.argument("run")
@click.argument("title")
@project_option
@json_option
@_pass_service
async def rename(service: Service, run: str, title: str, project: Path | None, as_json: bool) -> None:
    """Give a run a name. With an empty TITLE, Helse names it again."""
    found = await service.history.summary(run, project_of(service, project))
    summary = await service.history.rename(found.id, title)
    report(as_json, summary.to_json(), f'Run {summary.id} is now called "{printable(summary.title)}".')


@click.command()
@click.argument("run")
@project_option
@json_option
@_pass_service
async def pin(service: Service, run: str, project: Path | None, as_json: bool) -> None:
    """Keep a run in history, however old it gets."""
    await _set_pinned(service, run, project, as_json, pinned=True)


@click.command()
@click.argument("run")
@project_option
@json_option
@_pass_service
async def unpin(service: Service, run: str, project: Path | None, as_json: bool) -> None:
    """Let Helse delete a run again when it gets old."""
    await _set_pinned(service, run, project, as_json, pinned=False)


async def _set_pinned(service: Service, run: str, project: Path | None, as_json: bool, *, pinned: bool) -> None:
    summary = replace(await service.history.summary(run, project_of(service, project)), pinned=pinned)
    await service.history.set_pinned(summary.id, pinned)
    report(as_json, summary.to_json(), f"{'Pinned' if pinned else 'Unpinned'} run {summary.id}.")


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@yes_option
@project_option
@json_option
@_pass_service
async def delete(service: Service, runs: tuple[str, ...], yes: bool, project: Path | None, as_json: bool) -> None:
    """Delete runs from history. The project's files are not touched."""
    folder = project_of(service, project)
    found = list(dict.fromkeys([await service.history.summary(run, folder) for run in runs]))
    for run in found:
        if loss := loss_of(run):
            warn(f"Run {run.id}: {loss}")
    confirm(f"Delete {f'run {found[0].id}' if len(found) == 1 else count(len(found), 'run')}?", yes=yes)
    await service.history.delete(found)
    deleted = [run.id for run in found]
    report(as_json, {"status": "ok", "deleted": deleted}, f"Deleted {count(len(deleted), 'run')}.")


@click.command()
@click.option("--keep", type=click.IntRange(0, _MOST), metavar="N", help="Delete all but the newest N runs.")
@click.option("--older-than", type=click.FloatRange(0, _MOST), metavar="DAYS", help="Delete runs older than this.")
@click.option("--give-up-undo", is_flag=True, help="Also delete applied runs, which can then not be undone.")
@click.option("--pending", is_flag=True, help="Also delete runs whose changes wait for review, which are then lost.")
@click.option("--project", type=click.Path(path_type=Path), metavar="DIR", help="Only this project's runs and copies.")
@click.option("--dry-run", is_flag=True, help="Only say which runs would go.")
@yes_option
@json_option
@_pass_service
async def prune(
    service: Service,
    keep: int | None,
    older_than: float | None,
    give_up_undo: bool,
    pending: bool,
    project: Path | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Free disk space by deleting old runs and cached copies.

    Pinned runs always stay. `helse usage` shows what takes the room. Images have their own `helse image prune`.
    """
    if older_than is not None and math.isnan(older_than):
        raise click.BadParameter("give a number of days.", param_hint="--older-than")
    plan = await service.history.plan_prune(
        keep=keep,
        older_than_days=older_than,
        give_up_undo=give_up_undo,
        give_up_pending=pending,
        project=project and project.expanduser(),
    )
    if plan.loss():
        warn(plan.loss())
    if dry_run:
        pruned = Pruned(plan, tuple(run.id for run in plan.dropped), 0)
    else:
        # What the retention limit would drop anyway needs no question.
        if plan.dropped and (keep is not None or older_than is not None or plan.loss()):
            confirm(f"Delete {count(len(plan.dropped), 'run')}?", yes=yes)
        pruned = await service.history.prune(plan)
    runs = count(len(pruned.deleted), "run")
    if as_json:
        print_json(pruned.to_json() | {"dry_run": dry_run})
        return
    if dry_run and pruned.plan.dropped:
        history_text.print_runs(pruned.plan.dropped[::-1], with_project=True)
    say(f"Would delete {runs}." if dry_run else pruned.summary())
    if pruned.plan.kept():
        say(pruned.plan.kept())
    if not pruned.deleted and (pending or give_up_undo) and keep is None and older_than is None:
        say("No run is past the history limit. Choose the runs to delete with --keep or --older-than.")
    elif not pruned.deleted or pruned.plan.kept():
        say("`helse usage` shows what still takes room, and how to free it.")
