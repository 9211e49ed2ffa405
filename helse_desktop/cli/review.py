"""`helse diff`, `apply`, `undo` and `discard`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.cli.common import json_option, pass_service, print_json, project_of, project_option, say, warn
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.install_advice import install_advice
from helse_desktop.service.exports.reviews import Outcome, Resolution

if TYPE_CHECKING:
    from helse_desktop.model.results import RunResult
    from helse_desktop.service.core import Service
    from helse_desktop.service.reviews import LineCounts, Review, ReviewItem

_HUNK_NUMBERS = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")
_MOST_NOTES = 10

_run_argument = click.argument("run", metavar="RUN")
_paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1)


@click.command()
@_run_argument
@_paths_argument
@click.option("--stat", is_flag=True, help="List the changes, with line counts and conflicts, in place of the patch.")
@click.option("--hunks", "number_hunks", is_flag=True, help="Number each file's hunks, for `helse apply --hunk`.")
@project_option
@json_option
@pass_service
async def diff(
    service: Service,
    run: str,
    paths: tuple[str, ...],
    stat: bool,
    number_hunks: bool,
    project: Path | None,
    as_json: bool,
) -> None:
    """Print a run's changes as a patch that `git apply` accepts. RUN is an id, or `last`."""
    review = await service.reviews.review(await _find(service, run, project), paths)
    if as_json or stat:
        counts = await service.reviews.line_counts([item.change for item in review.items])
    if as_json:
        patch = b"" if stat else await service.reviews.patch(review.run_id, paths, number_hunks=number_hunks)
        changes = [_item_json(item, counts.get(item.change.name)) for item in review.items]
        text = None if stat else patch.decode("utf-8", "surrogateescape")
        print_json({"id": review.run_id, "review": review.state, "changes": changes, "patch": text})
    elif not review.items:
        say(await service.steps.about_nothing(review.run_id))
    elif stat:
        _print_stat(review, counts)
    else:
        write = _TerminalPatch().write if sys.stdout.isatty() else sys.stdout.buffer.write
        await service.reviews.write_patch(review.run_id, write, paths, number_hunks=number_hunks)
        sys.stdout.buffer.flush()
        _warn_about(review.pending)
    if review.state is ReviewState.CARRIED and not as_json:
        newest = await service.agents.newest_of(review.run_id)
        say(f"Later steps have built on this run. `helse diff {newest}` shows all their changes.")


def _parse_hunks(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, set[int]]:
    hunks: dict[str, set[int]] = {}
    for value in values:
        path, _, listed = value.rpartition(":")
        for part in listed.replace(" ", "").split(","):
            match = _HUNK_NUMBERS.fullmatch(part)
            numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
            if not path or not numbers:
                raise click.BadParameter(f'"{printable(value)}" is not PATH:NUMBERS, such as src/app.py:1,3-4.')
            hunks.setdefault(path, set()).update(numbers)
    return hunks


@click.command()
@_run_argument
@_paths_argument
@click.option(
    "--hunk",
    "hunks",
    metavar="PATH:NUMBERS",
    multiple=True,
    callback=_parse_hunks,
    help="Apply just these hunks of a file, such as app.py:1,3-4. Repeatable.",
)
@click.option(
    "--on-conflict",
    type=click.Choice([resolution.value for resolution in Resolution], case_sensitive=False),
    help="Settle conflicts this way. Without it, a conflict writes nothing.",
)
@click.option("--test", is_flag=True, help="First run the project's tests on just these changes. Apply if they pass.")
@click.option(
    "--test-command", metavar="COMMAND", help="Like --test, but with this command. Helse remembers it for the project."
)
@click.option("--yes", "-y", is_flag=True, help="Approve the run of the tests.")
@click.option("--branch", metavar="NAME", help="Put the run's commits on this new branch, and write no file.")
@click.option("--commit", metavar="ID", help="With --branch: end at this commit of the run, not where the run ended.")
@project_option
@json_option
@pass_service
async def apply(
    service: Service,
    run: str,
    paths: tuple[str, ...],
    hunks: Mapping[str, set[int]],
    on_conflict: str | None,
    test: bool,
    test_command: str | None,
    yes: bool,
    branch: str | None,
    commit: str | None,
    project: Path | None,
    as_json: bool,
) -> None:
    """Write a run's changes to its project. Without PATH, all but the held-back ones are written."""
    test = test or test_command is not None
    if branch is not None:
        if paths or hunks or on_conflict or test:
            raise click.UsageError("--branch takes whole commits and writes no file, so give it no paths or choices.")
        await _make_branch(
            service, await service.history.get(await _find(service, run, project)), branch, commit, as_json
        )
        return
    if commit is not None:
        raise click.UsageError("--commit goes with --branch.")
    run_id = await _find(service, run, project)
    earlier = None if as_json else await service.reviews.review(run_id)
    if earlier and not (earlier.items or earlier.commits or paths or hunks):
        say(await service.steps.about_nothing(run_id))
        return
    resolution = Resolution(on_conflict) if on_conflict else None
    tested = {}
    if test:
        from helse_desktop.cli.trial import run_tests
        from helse_desktop.service.trials import require_pass

        chosen = paths or None, hunks, resolution
        trial = await run_tests(service, run_id, test_command, *chosen, yes=yes, shows_output=not as_json)
        tested = {"test": trial.to_json()}
        if as_json and trial.status is not Status.OK:
            print_json((await service.history.get(run_id)).to_json() | tested)
            raise click.exceptions.Exit(1)
        require_pass(trial)
        say("The tests passed.", colour="green")
    result = await service.reviews.apply(run_id, paths or None, hunks=hunks, on_conflict=resolution)
    if earlier is None:
        print_json(result.to_json() | tested)
    else:
        _report_apply(earlier, await service.reviews.review(run_id))


@click.command()
@_run_argument
@click.option("--keep-mine", is_flag=True, help="Leave the files that have changed since, and undo the rest.")
@project_option
@json_option
@pass_service
async def undo(service: Service, run: str, keep_mine: bool, project: Path | None, as_json: bool) -> None:
    """Undo an apply. Files get back their contents, dates and attributes. Also brings back discarded changes."""
    found = await service.history.find(run, project_of(service, project))
    result = await service.reviews.undo(await service.steps.to_undo(run, found.id), keep_edited=keep_mine)
    if as_json:
        print_json(result.to_json())
    elif left := await service.reviews.left_by_undo(result):
        say(left)
    else:
        say(f"Undone. The run's changes are pending again; `helse apply {result.id}` applies them.")


@click.command()
@_run_argument
@project_option
@json_option
@pass_service
async def discard(service: Service, run: str, project: Path | None, as_json: bool) -> None:
    """Give up a run's pending changes. The project is not touched."""
    result = await service.reviews.discard(await _find(service, run, project))
    if as_json:
        print_json(result.to_json())
    elif result.review is ReviewState.DISCARDED:
        say(f"Discarded. `helse undo {result.id}` brings the changes back.")
    else:
        say("Discarded what was still pending. What you applied stays, and can still be undone.")


async def _make_branch(service: Service, run: RunResult, name: str, commit: str | None, as_json: bool) -> None:
    branch = await service.branches.create(run.id, name, commit)
    if as_json:
        print_json(run.to_json() | {"branch": branch.to_json()})
        return
    say(f"{branch.summary} {branch.detail}")
    if branch.left:
        say(f"`helse apply {run.id} --branch NAME --commit {branch.left[-1].id[:8]}` makes a branch for that.")


async def _find(service: Service, reference: str, project: Path | None) -> str:
    found = await service.history.find(reference, project_of(service, project))
    return await service.steps.to_review(reference, found.id)


def _item_json(item: ReviewItem, counts: LineCounts | None) -> dict[str, object]:
    date_before, date_after = (date and date.isoformat() for date in item.change.dates)
    return {
        **asdict(item.change.summary()),
        "held_back_reason": item.change.held_back or None,
        "secrets": item.change.secrets,
        "lines_added": counts and counts.added,
        "lines_removed": counts and counts.removed,
        "hunks": counts and counts.hunks,
        "applied_hunks": item.applied_hunks,
        "outcome": item.outcome,
        "merged": item.is_merged,
        "conflict": item.conflict and item.conflict.reason,
        "same_content": item.change.has_same_content,
        "date_before": date_before,
        "date_after": date_after,
        "attributes": item.change.metadata.attributes,
        "same_file_as": item.change.metadata.same_file_as or None,
    }


def _remarks(item: ReviewItem) -> list[str]:
    remarks = [f"holds the secret {name}" for name in item.change.secrets]
    if item.outcome is not None:
        return [*remarks, "merged" if item.is_merged else item.outcome.replace("_", " ")]
    if item.applied_hunks:
        remarks.append(f"hunks applied: {', '.join(map(str, item.applied_hunks))}")
    for label, reason in (("held back", item.change.held_back), ("conflict", item.conflict and item.conflict.reason)):
        if reason:
            remarks.append(f"{label} ({reason})")
    return remarks


def _print_stat(review: Review, counts: Mapping[str, LineCounts]) -> None:
    for item in review.items:
        change, lines = item.change, counts.get(item.change.name)
        name = change.name if change.old_path is None else f"{change.old_path} -> {change.name}"
        size = f"+{lines.added} -{lines.removed}" if lines else ""
        remarks = "; ".join([*change.metadata_in_words, *_remarks(item), *["ignored by git"] * change.ignored])
        click.echo(printable(f"{change.kind:<9}{size:>13}  {name}  {remarks}".rstrip()))
    added, removed = sum(c.added for c in counts.values()), sum(c.removed for c in counts.values())
    click.echo(f"{count(len(review.items), 'change')}, +{added} -{removed}, {review.state.replace('_', ' ')}")


def _warn_about(items: list[ReviewItem]) -> None:
    notable = [item for item in items if item.change.held_back or item.change.secrets or item.conflict]
    for item in notable[:_MOST_NOTES]:
        warn(f"{printable(item.change.name)}: {'; '.join(_remarks(item))}")
    if len(notable) > _MOST_NOTES:
        warn(f"And {len(notable) - _MOST_NOTES:,} more, which `helse diff RUN --stat` lists.")


def _report_apply(earlier: Review, review: Review) -> None:
    was = {item.change.name: (item.outcome, item.applied_hunks) for item in earlier.items}
    moved = [item for item in review.items if was[item.change.name] != (item.outcome, item.applied_hunks)]
    if applied := [item for item in moved if item.outcome in (Outcome.APPLIED, None)]:
        partly = sum(item.outcome is None for item in applied)
        amount = count(len(applied), "change") + (f" ({partly:,} in part)" if partly else "")
        say(f"Applied {amount}. `helse undo {review.run_id}` takes it back.")
        if advice := install_advice(review.project, (item.change.name for item in applied)):
            say(advice)
    elif not moved:
        done = "Nothing was applied." if review.pending else "These changes are applied already."
        say(done if review.items else "This run changed no files.")
    if merged := [item.change.name for item in applied if item.is_merged]:
        say(f"Merged with your own edits: {some_paths(merged)}.")
    if kept := [item.change.name for item in moved if item.outcome is Outcome.KEPT_MINE]:
        say(f"Kept your version of {some_paths(kept)}.")
    if copies := [item.saved_as for item in moved if item.saved_as]:
        say(f"Saved the run's version as {some_paths(copies)}.")
    held_back = [item for item in review.pending if item.change.held_back]
    _warn_about(held_back + [item for item in applied if item.outcome and item.change.secrets])
    if held_back:
        say(f"To apply a held-back change, name it: helse apply {review.run_id} PATH")
    if others := len(review.pending) - len(held_back):
        say(f"Still pending: {count(others, 'change')}.")
    if review.commits and not review.branches:
        made = count(len(review.commits), "commit")
        say(f"The run also made {made}. `helse apply {review.run_id} --branch NAME` puts commits on a new branch.")


class _TerminalPatch:
    """A patch for a person: coloured, with control characters spelled out and binary data left off."""

    def __init__(self) -> None:
        self._in_binary = False
        self._in_hunk = False

    def write(self, line: bytes) -> None:
        if line.startswith((b"diff --git ", b"# ")):
            self._in_binary = self._in_hunk = False
        if self._in_binary:
            return
        self._in_binary = line == b"GIT binary patch\n"
        self._in_hunk |= line.startswith(b"@@")
        text = "Binary content differs" if self._in_binary else line[:-1].decode("utf-8", "surrogateescape")
        colour = {"+": "green", "-": "red", "@": "cyan"}.get(text[:1]) if self._in_hunk else None
        styled = click.style(printable(text), fg=colour, bold=not self._in_hunk)
        click.echo(styled, color=False if os.environ.get("NO_COLOR") else None)
