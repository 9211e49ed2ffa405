"""`--artifacts DIR`, and telling where a run's outputs are."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.cli.common import say, say_first
from helse_desktop.model.results import RunResult

_LISTED = 10


def _check(_context: click.Context, _parameter: click.Parameter, folder: Path | None) -> Path | None:
    if folder is None:
        return None
    from helse_desktop.service.exports.outputs import check_destination

    try:
        check_destination(folder.expanduser())
    except InputError as error:
        raise click.BadParameter(str(error)) from error
    return folder.expanduser()


artifacts_option = click.option(
    "--artifacts",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=_check,
    help="Save the figures and other outputs here, overwriting nothing.",
)


def describe_outputs(result: RunResult, saved: Sequence[Path] = ()) -> None:
    if places := [str(path) for path in saved] or [artifact.path for artifact in result.artifacts]:
        say(f"{count(len(places), 'output')}{' saved' if saved else ''}:")
        say_first([printable(place) for place in places], _LISTED)
