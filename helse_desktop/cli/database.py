"""`helse database`: the databases that agents and scripts may read."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import count, format_duration, normalise_newlines, printable, shorten
from helse_desktop.cli.common import current_folder, json_option, pass_service, print_json, print_table, report, warn
from helse_desktop.cli.script_input import read_script
from helse_desktop.cli.secret_prompts import read_hidden, with_key
from helse_desktop.service.exports.outputs import for_spreadsheet, is_formula
from helse_desktop.service.exports.tools import (
    DEFAULT_MAX_ROWS,
    DEFAULT_TIMEOUT_S,
    MAX_ROWS,
    MAX_TIMEOUT_S,
    DatabaseSource,
    PasswordError,
    cell_text,
    parse_address,
)

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

CALLER = "Command line"
SECONDS = click.FloatRange(0.001, MAX_TIMEOUT_S)
_ROWS = click.IntRange(1, MAX_ROWS)
_WIDEST_CELL = 60


@click.group()
def database() -> None:
    """Add databases for agents and scripts, and query them read-only."""


@database.command("add")
@click.argument("name")
@click.argument("url")
@click.option("--timeout", type=SECONDS, default=DEFAULT_TIMEOUT_S, metavar="S", help="For each query.  [default: 30]")
@click.option("--max-rows", type=_ROWS, default=DEFAULT_MAX_ROWS, metavar="N", help="The usual limit.  [default: 1000]")
@click.option("--password-secret", default="", metavar="NAME", help="A secret of yours that holds the password.")
@click.option("--check/--no-check", default=True, help="Try to connect before it is saved.")
@json_option
@pass_service
async def add(
    service: Service,
    name: str,
    url: str,
    timeout: float,
    max_rows: int,
    password_secret: str,
    check: bool,
    as_json: bool,
) -> None:
    """Add a database, or replace the one of that name.

    URL is postgresql://user@host/name, mysql://user@host/name, sqlite:///file or a file's path. If a password is
    needed, it is asked for, or read from standard input, and kept as a secret.
    """
    given, folder = DatabaseSource(name, url, password_secret, timeout_s=timeout, max_rows=max_rows), current_folder()
    typed = parse_address(url, folder).password

    async def save(password: str) -> tuple[DatabaseSource, str]:
        return await with_key(service, lambda: service.tools.setup.add_database(given, folder, password, check=check))

    try:
        source, caution = await save("")
    except PasswordError as error:
        if typed or password_secret:
            raise
        if not (password := read_hidden(f"Password for {printable(name)}").strip()):
            raise PasswordError(error.problem, "Type it when asked, or pipe it in.") from error
        source, caution = await save(password)
    except UnavailableError as error:
        if type(error) is not UnavailableError:
            raise
        raise UnavailableError(error.problem, f"{error.fix} To add it anyway, use --no-check.") from error
    if typed:
        warn("The password is now in your shell's history. Leave it out of the URL, and it is asked for.")
    if caution:
        warn(caution)
    words = f"Added {source.name}. Agents can read it, and scripts that are run with --database {source.name}."
    report(as_json, source.to_json(), words)


@database.command("list")
@json_option
@pass_service
async def list_(service: Service, as_json: bool) -> None:
    """List the databases."""
    sources = (await service.tools.setup.read()).databases.values()
    if as_json:
        print_json([source.to_json() for source in sources])
        return
    rows = [(s.name, s.url, s.secret, f"{format_duration(s.timeout_s)}, {count(s.max_rows, 'row')}") for s in sources]
    print_table(("NAME", "URL", "PASSWORD", "LIMITS"), rows, "No database is set up. See `helse database add`.")


@database.command("rm")
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
@json_option
@pass_service
async def remove(service: Service, name: str, as_json: bool) -> None:
    """Forget a database and its password. The database itself is not touched."""
    source = await service.tools.setup.remove_database(name)
    report(as_json, source.to_json(), f"Removed {source.name}.")


@database.command("query", context_settings={"ignore_unknown_options": True})  # SQL may start with a -- comment.
@click.argument("name")
@click.argument("sql")
@click.option(
    "--max-rows", type=_ROWS, metavar="N", help="Return at most this many rows.  [default: the database's, 1000]"
)
@click.option("--timeout", type=SECONDS, metavar="S", help="The time limit.  [default: the database's, 30]")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with every value in full and no formula.")
@json_option
@pass_service
async def query(
    service: Service, name: str, sql: str, max_rows: int | None, timeout: float | None, as_csv: bool, as_json: bool
) -> None:
    """Run one read-only statement. With - for SQL, it is read from standard input."""
    text = normalise_newlines(read_script("-", None)[0]) if sql == "-" else sql
    await _unlock(service, name)
    result = await service.tools.query(name, text, caller=CALLER, max_rows=max_rows, timeout_s=timeout)
    found = result.structured
    assert found
    if as_json:
        print_json(found)
        return
    if as_csv:
        # A terminal would act on control characters, while a file must hold the values as they are.
        shown = printable if sys.stdout.isatty() else str
        rows = [[shown(cell_text(cell, "")) for cell in row] for row in (found["columns"], *found["rows"])]
        sys.stdout.write(for_spreadsheet(rows, ",") + "\n")
        if any(is_formula(cell) for row in rows for cell in row):
            warn("Text that looks like a formula got an apostrophe in front. --json leaves it alone.")
    else:
        print_table(
            found["columns"], [[_short(cell_text(cell, "NULL")) for cell in row] for row in found["rows"]], "No rows."
        )
    if "notice" in found:
        warn(found["notice"])
    if found["truncated"]:
        warn(f"{result.summary}. See --max-rows.")


@database.command("schema")
@click.argument("name")
@click.argument("table", default="")
@json_option
@pass_service
async def schema(service: Service, name: str, table: str, as_json: bool) -> None:
    """List the tables and their columns; with TABLE, those whose name holds it."""
    await _unlock(service, name)
    result = await service.tools.schema(name, table, caller=CALLER)
    report(as_json, result.structured, printable(result.text, keep_newlines=True), on_stdout=True)


def _short(text: str) -> str:
    return shorten(text, _WIDEST_CELL)


async def _unlock(service: Service, name: str) -> None:
    if secret := (await service.tools.setup.database(name)).secret:
        await with_key(service, lambda: service.secrets.verified(secret))
