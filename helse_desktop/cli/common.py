"""What every command shares: the service, `--json`, and Helse's own lines on the terminal."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.base.text import printable

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

T = TypeVar("T")

TERMINAL = "CONIN$" if sys.platform == "win32" else "/dev/tty"  # the keyboard, whatever stdin is

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
project_option = click.option(
    "--project", type=click.Path(path_type=Path), metavar="DIR", help="The project.  [default: the current folder]"
)

_quiet = ContextVar("quiet", default=False)


def _be_quiet(context: click.Context, _parameter: click.Parameter, wanted: bool) -> None:
    context.call_on_close(functools.partial(_quiet.reset, _quiet.set(wanted)))


quiet_option = click.option(
    "--quiet", "-q", is_flag=True, expose_value=False, callback=_be_quiet, help="Print only Helse's warnings."
)


def is_quiet() -> bool:
    return _quiet.get()


@contextlib.contextmanager
def aloud() -> Iterator[None]:
    """For what a person has to read before they answer, in spite of `--quiet`."""
    token = _quiet.set(False)
    try:
        yield
    finally:
        _quiet.reset(token)


def with_service(work: Callable[[Service], Awaitable[T]]) -> T:
    """Run `work` with an open service. `main` turns a HelseError into a message and exit code 1."""
    import asyncio

    from helse_desktop.service.core import Service

    async def session() -> T:
        async with Service(on_notice=say) as service:
            return await work(service)

    return asyncio.run(session())


def pass_service(command: Callable[..., Awaitable[T]]) -> Callable[..., T]:
    """Make a command of an async function, which gets an open service as its first argument."""

    @functools.wraps(command)
    def blocking(**parameters: object) -> T:
        return with_service(lambda service: command(service, **parameters))

    return blocking


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise InputError("The current folder no longer exists.", "Change to another one.") from error


def project_of(service: Service, given: Path | None) -> Path | None:
    """The folder of `--project`, or else the current one; None in the home or root folder."""
    if given is None:
        return service.default_project(current_folder())
    if not given.expanduser().is_dir():
        raise InputError(f"The project folder {given} does not exist.", "Check its name.")
    return given.expanduser().resolve()


def required_project(
    service: Service,
    given: Path | None,
    problem: str = "This folder is not a project.",
    fix: str = "Name one with --project.",
) -> Path:
    if folder := project_of(service, given):
        return folder
    raise InputError(problem, fix)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def report(as_json: bool, value: object, words: str, *, on_stdout: bool = False) -> None:
    """End a command: with `value` for `--json`, and else with `words`."""
    if as_json:
        print_json(value)
    elif on_stdout:
        click.echo(words)
    else:
        say(words)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], when_empty: str = "") -> None:
    if not rows:
        say(when_empty)
        return
    for line in aligned((header, *rows)):
        click.echo("".join(line).rstrip())


def aligned(untrusted_rows: Iterable[Sequence[str]]) -> list[list[str]]:
    """The cells made printable, and all but the last of each row padded into columns."""
    rows = [[printable(cell) for cell in row] for row in untrusted_rows]
    widths = [max(map(len, cells)) + 2 for cells in zip(*rows, strict=True)]
    return [[*(cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)), row[-1]] for row in rows]


def local_time(started_at: str) -> str:
    return datetime.fromisoformat(started_at).astimezone().strftime("%Y-%m-%d %H:%M")


def say(untrusted_text: str, *, colour: str | None = None) -> None:
    """Print Helse's own words on stderr, with control characters spelled out. `--quiet` leaves only warnings."""
    if is_quiet() and colour not in ("yellow", "red"):
        return
    for line in untrusted_text.split("\n"):
        mark = click.style("helse:", dim=True)
        click.echo(f"{mark} {click.style(printable(line), fg=colour)}", err=True, color=_wants_colour())


def warn(untrusted_text: str) -> None:
    say(untrusted_text, colour="yellow")


def say_first(untrusted_lines: Sequence[str], most: int, rest: str = "more") -> None:
    """An indented list, with a count in place of what is beyond `most`."""
    for line in untrusted_lines[:most]:
        say(f"  {line}")
    if len(untrusted_lines) > most:
        say(f"  and {len(untrusted_lines) - most:,} {rest}")


def has_terminal() -> bool:
    """Whether a person can be asked."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


@contextlib.contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """For a prompt or a read that blocks. asyncio's handler would only note Ctrl+C for later, and leave it waiting."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def ask(question: str) -> bool:
    try:
        with heeding_ctrl_c():
            return click.confirm(printable(question), default=False, err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def confirm(question: str, *, yes: bool) -> None:
    """Raise RefusedError unless `--yes` was given or the person agrees."""
    if yes:
        return
    if not has_terminal():
        raise RefusedError(f"{question} There is no terminal to ask on.", "Add --yes to go ahead.")
    if not ask(question):
        raise RefusedError("Nothing was done.")


def _wants_colour() -> bool:
    return sys.stderr.isatty() and not os.environ.get("NO_COLOR")
