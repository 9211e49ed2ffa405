"""What the terminal says, and the exit code, when a run has ended."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping, Sequence

from helse_desktop.base.text import count, printable
from helse_desktop.cli.common import is_quiet, say, warn
from helse_desktop.model.activity import summary_of
from helse_desktop.model.changes import Change, ChangeKind, ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.install_advice import install_advice
from helse_desktop.model.kept_packages import can_keep_packages
from helse_desktop.model.policy import Mount
from helse_desktop.model.results import RunResult

_EXIT_CODES = {
    Status.TIMED_OUT: 124,
    Status.REFUSED: 126,
    Status.STOPPED: 130,
    Status.OUT_OF_MEMORY: 137,
    Status.LIMIT_EXCEEDED: 137,
}
_LISTED = 10
_LISTED_IGNORED = 3


def exit_code_of(result: RunResult) -> int:
    return _EXIT_CODES.get(result.status, 125) if result.exit_code is None else result.exit_code


def describe(result: RunResult) -> None:
    if result.exit_code is None or not is_quiet():
        say(result.message, colour="green" if result.status is Status.OK else "red")
    if result.review is ReviewState.OUTPUTS:
        written = count(len(result.changes), "file")
        say(f"It wrote {written}, but had no project. `helse show {result.id} --artifacts DIR` saves outputs.")
    elif result.changes:
        _describe_changes(result)
    if result.unforeseen and not result.is_command:  # Nobody expects the audit to see inside `make`.
        warn("The audit did not foresee this:")
        for surprise in result.unforeseen:
            warn(f"  {surprise}")
    # A command that a person has typed starts programs as a matter of course.
    if result.observed.ran and not result.is_command and not is_quiet() and sys.stderr.isatty():
        say(f"{summary_of(result.observed)} `helse show {result.id}` lists them.")
    if can_keep_packages(result) and not is_quiet():
        say(f"To keep its packages in the project's image: helse image add --run {result.id}")
    for remedy in result.remedies:
        say(f"{remedy.label}: helse rerun {result.id} {flags_of(remedy.options)}")


def _describe_changes(result: RunResult) -> None:
    changed = f"{count(len(result.changes), 'file')} changed"
    if result.workspace:
        say(f"{changed}, and saved in the workspace {result.workspace}:")
    elif result.review is ReviewState.PARTLY_APPLIED:
        say(f"{changed}. All but those that are held back were applied:")
    elif result.applied:
        say(f"{changed} in your project:" if result.policy.mount is Mount.READ_WRITE else f"{changed}, and applied:")
    elif result.after and result.level.traits.isolates:
        say(f"{changed} in the copy, with those of the steps before. Your project is unchanged.")
    elif not result.level.traits.isolates:
        say(f"{changed} in the copy:")
    else:
        say(f"{changed} in the copy. Your project is unchanged.")
    _list_changes([change for change in result.changes if not change.ignored], _LISTED, result.review)
    if ignored := [change for change in result.changes if change.ignored]:
        say(f"Git ignores {'these' if len(ignored) == len(result.changes) else f'{len(ignored):,} of them'}:")
        # Git has no copy of an ignored file, so its deletion matters more than a new report does.
        ignored.sort(key=lambda change: (not change.held_back, change.kind is not ChangeKind.DELETED))
        _list_changes(ignored, _LISTED_IGNORED, result.review)
    action = f"undo with `helse undo {result.id}`" if result.applied else f"apply with `helse apply {result.id}`"
    if result.workspace:
        action = f"go back with `helse workspace rollback {result.workspace} {result.id}`"
    say(f"See them with `helse diff {result.id}`, and {action}.")
    applied = (change.path for change in result.changes if result.applied and not change.held_back)
    worked_in_real_ones = result.policy.mount is Mount.READ_WRITE and not result.level.traits.isolates
    if not (result.workspace or worked_in_real_ones) and (advice := install_advice(result.project, applied)):
        say(advice)


def _list_changes(changes: Sequence[Change], most: int, review: ReviewState) -> None:
    for change in changes[:most]:
        path = f"{change.old_path} -> {change.path}" if change.old_path else change.path
        held = change.held_back and review is not ReviewState.APPLIED
        say(f"  {change.kind:<9}{printable(path)}{'  (held back)' if held else ''}")
    if len(changes) > most:
        say(f"  and {len(changes) - most:,} more")


def flags_of(options: Mapping[str, object]) -> str:
    words = []
    for name, value in options.items():
        for item in value if isinstance(value, list | tuple) else [value]:
            flag = f"--{'no-' * (item is False)}{name.replace('_', '-')}"
            words += [flag] if isinstance(item, bool) else [flag, str(item)]
    return shlex.join(words)
