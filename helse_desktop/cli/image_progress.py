"""A build or a pull on the terminal, while it goes on."""

from __future__ import annotations

import sys

import click

from helse_desktop.base.text import normalise_newlines, printable
from helse_desktop.cli.common import say, warn
from helse_desktop.model.events import Event, Notice, Progress, SetupOutput


def show_log(event: Event) -> None:
    if isinstance(event, SetupOutput):
        text = normalise_newlines(event.untrusted_text)
        click.echo(printable(text, keep_newlines=True), nl=False, err=True)
    elif isinstance(event, Notice):
        (warn if event.warning else say)(event.text)


class PullDisplay:
    """A bar on a terminal; elsewhere, a line for each thing that happens to a layer."""

    def __enter__(self) -> PullDisplay:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            console=console.Console(stderr=True),
            transient=True,
        )
        self._task = self._bar.add_task("", total=None)
        if sys.stderr.isatty():
            self._bar.start()
        return self

    def show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._bar.update(self._task, description=event.label, completed=event.done, total=event.total or None)
        elif isinstance(event, Notice) or not sys.stderr.isatty():
            self._end()
            show_log(event)

    def __exit__(self, *_exception: object) -> None:
        self._end()

    def _end(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
