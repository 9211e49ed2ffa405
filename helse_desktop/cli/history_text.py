"""Past runs as text for a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import click

from helse_desktop.base.text import count, printable
from helse_desktop.cli.common import aligned, local_time
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.history import (
    REVIEW_WORDS,
    describe_activity,
    describe_change,
    describe_connections,
    describe_findings,
    describe_tool_calls,
    facts_of,
    lines_of,
    plain_output,
)
from helse_desktop.service.exports.listing import RunSummary

if TYPE_CHECKING:
    from helse_desktop.service.exports.history import Comparison

_DIFF_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_STATUS_COLOURS = {Status.OK: "green", Status.FAILED: "red", Status.ERROR: "red", Status.RUNNING: "cyan"}


def print_runs(runs: Sequence[RunSummary], *, with_project: bool) -> None:
    def cells(run: RunSummary) -> list[str]:
        changes = f"{count(run.change_count, 'file')} {REVIEW_WORDS[run.review]}" if run.change_count else ""
        project = [PurePath(run.project or "").name] if with_project else []
        title = ("(pinned) " if run.pinned else "") + run.title
        how = run.status.label, run.level.label, run.origin.label
        return [run.id, local_time(run.started_at), *how, changes, *project, title]

    project_heading = ["PROJECT"] if with_project else []
    heading = ["RUN", "STARTED", "STATUS", "LEVEL", "ORIGIN", "CHANGES", *project_heading, "SCRIPT"]
    table = aligned([heading, *map(cells, runs)])
    _echo(click.style("".join(table[0]), dim=True))
    for run, row in zip(runs, table[1:], strict=True):
        row[2] = click.style(row[2], fg=_STATUS_COLOURS.get(run.status, "yellow"))
        _echo("".join(row).rstrip())


def print_run(result: RunResult) -> None:
    facts = {"Run": result.id + (" (pinned)" if result.pinned else ""), "Started": local_time(result.started_at)}
    facts |= {
        "Project": result.project or "",
        "Workspace": result.workspace or "",
        "Script": "" if result.is_command else result.name,
        "Ending": result.message,
    } | facts_of(result)
    facts["Stages"] = ", ".join(f"{stage} {ms:,} ms" for stage, ms in result.timings_ms.items() if stage != "total")
    for label, value in aligned([label, value] for label, value in facts.items() if value):
        _echo(click.style(label, dim=True) + value)
    cut = " (its middle was not kept)" if result.truncated else ""
    state = REVIEW_WORDS[result.review]
    _section("Command" if result.is_command else "Code", lines_of(result.code))
    _section(f"Output{cut}", lines_of(plain_output(result.stdout)))
    _section("Error output", lines_of(plain_output(result.stderr)))
    _section("Notices", result.notices)
    _section("Findings", describe_findings(result))
    _section(f"Changes ({state})" if state else "Changes", [describe_change(change) for change in result.changes])
    _section("Commits", [commit.line for commit in result.commits])
    _section("Connections", describe_connections(result))
    for title, lines in describe_activity(result).items():
        _section(title, lines)
    _section("Tool calls", describe_tool_calls(result))
    _section("Figures and other outputs", [artifact.path for artifact in result.artifacts])
    _section("Not foreseen by the audit", result.unforeseen)
    _section("What might help", [remedy.label for remedy in result.remedies])


def print_code(untrusted_code: str, encoding: str = "utf-8") -> None:
    """Exact into a file or a pipe, and harmless on a terminal."""
    if sys.stdout.isatty():
        _echo(printable(untrusted_code.removesuffix("\n"), keep_newlines=True))
    else:
        click.echo(untrusted_code.encode(encoding, "backslashreplace"), nl=False)


def print_comparison(comparison: Comparison) -> None:
    rows = [["", comparison.old.id, comparison.new.id]]
    rows += [[fact.label, fact.old or "-", fact.new or "-"] for fact in comparison.facts if fact.differs]
    for label, old, new in aligned(rows):
        _echo(click.style(label, dim=True) + old + new)
    for section in comparison.sections:
        if section.differs:
            _echo(click.style("\n{} (+{:,} -{:,})".format(section.title, *section.diff.counts), bold=True))
            _echo("\n".join(click.style(line, fg=_DIFF_COLOURS.get(line[0])) for line in section.unified_lines()))
    if same := [section.title.lower() for section in comparison.sections if not section.differs]:
        _echo(f"\nThe same in both: {', '.join(same)}.")


def _section(title: str, untrusted_lines: Sequence[str]) -> None:
    if untrusted_lines:
        _echo(click.style(f"\n{title}", bold=True))
        # The margin keeps a program from passing off its output as a heading of ours.
        _echo("\n".join(f"  | {printable(line)}" for line in untrusted_lines))


def _echo(text: str) -> None:
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
