"""`helse secret`: set, list, remove and re-encrypt secrets."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.cli.common import (
    confirm,
    has_terminal,
    json_option,
    pass_service,
    print_json,
    report,
    say,
    warn,
    yes_option,
)
from helse_desktop.cli.secret_prompts import ask_new_passphrase, read_hidden, with_key
from helse_desktop.service.exports.secrets import PRESETS, Lock, OAuthClient, Secret, from_preset, parse_header

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_SHORT_VALUE = 6


@click.group()
def secret() -> None:
    """Keep keys and tokens for runs to use."""


@secret.command("set")
@click.argument("name")
@click.argument("stray", nargs=-1, metavar="")
@click.option(
    "--host", "hosts", multiple=True, metavar="HOST[:PORT]", help="A host that the secret may be sent to. Repeatable."
)
@click.option(
    "--header", metavar="HEADER", help="'X-Api-Key' or 'Name: text {value}'.  [default: Authorization: Bearer]"
)
@click.option(
    "--method", "methods", multiple=True, metavar="METHOD", help="Send it only with this HTTP method. Repeatable."
)
@click.option(
    "--path", "path_prefixes", multiple=True, metavar="PREFIX", help="Send it only under this path. Repeatable."
)
@click.option("--git-user", metavar="USER", help="Send it to git servers as this user's password.")
@click.option("--preset", metavar="SERVICE", help=f"Use the hosts and header of a known service: {', '.join(PRESETS)}.")
@click.option("--command", metavar="COMMAND", help="Get it for each run from a command, such as 'gh auth token'.")
@click.option(
    "--token-url", metavar="URL", help="Get it with OAuth client credentials. The value is the client secret."
)
@click.option("--client-id", metavar="ID", help="The OAuth client.")
@click.option("--scope", metavar="SCOPES", help="The OAuth scopes, separated by spaces.")
@click.option("--audience", metavar="NAME", help="The OAuth audience, for servers that want one.")
@click.option(
    "--lifetime",
    "lifetime_s",
    type=click.IntRange(1),
    metavar="SECONDS",
    help="How long a token lasts, if it does not say so itself.",
)
@json_option
@pass_service
async def set_(service: Service, name: str, stray: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Save a secret. Its value comes from a prompt or standard input.

    With no options, a secret that exists keeps its hosts and header and gets a new value.
    """
    from helse_desktop.service.exports.secrets import VaultEntry
    from helse_desktop.service.secrets import tidied

    if stray:
        raise click.UsageError(
            "Do not give the value as an argument: other programs and the shell's history would see it."
        )
    given = {option: value for option, value in options.items() if value not in (None, ())}
    wanted = tidied(_described_by(name, given))
    if not given and any(entry.secret.name == wanted.name for entry in await service.secrets.entries()):
        before = await with_key(service, lambda: service.secrets.verified(wanted.name))
        wanted = before if before.needs_value else before.unminted()
    value = (
        read_hidden(f"{'Client secret' if wanted.oauth else 'Value'} of {wanted.name}") if wanted.needs_value else ""
    )
    saved = await with_key(service, lambda: service.secrets.save(wanted, value))
    if saved.kind == "stored" and len(value.strip()) < _SHORT_VALUE:
        warn("The value is very short, so ordinary output that happens to match it will be redacted too.")
    use = f"Use it with `helse run {'--secret' if saved.hosts else '--env-secret'} {saved.name}`."
    report(as_json, {"status": "ok", **VaultEntry(saved).to_json()}, f"Saved {saved.name}. {saved.reach}.\n{use}")


@secret.command("list")
@json_option
@pass_service
async def list_(service: Service, as_json: bool) -> None:
    """Show each secret and where it may go. Values are never shown."""
    entries = await service.secrets.entries()
    if as_json:
        print_json([entry.to_json() for entry in entries])
        return
    if not entries:
        say("There are no secrets. Add one with `helse secret set NAME --host HOST`.")
    width = max((len(entry.secret.name) for entry in entries), default=0)
    for listed in (entry.secret for entry in entries):
        header = f", as {listed.header_line}" if listed.hosts else ""
        click.echo(printable(f"{listed.name:{width}}  {listed.reach}{header}"))
        if listed.kind != "stored":
            click.echo(printable(f"{'':{width}}  {listed.origin}"))


@secret.command()
@click.argument("name")
@yes_option
@json_option
@pass_service
async def rm(service: Service, name: str, yes: bool, as_json: bool) -> None:
    """Remove a secret. On a terminal, this asks first."""
    await service.secrets.describe(name)
    confirm(f"Remove the secret {name}?", yes=yes or not has_terminal())
    await service.secrets.remove(name)
    _report(f"Removed {name}.", as_json, name=name)


@secret.command()
@click.option(
    "--to",
    type=click.Choice([lock.value for lock in Lock], case_sensitive=False),
    help="Move the master key to the keyring, or under a new passphrase from a prompt or standard input.",
)
@json_option
@pass_service
async def rotate(service: Service, to: str | None, as_json: bool) -> None:
    """Encrypt every secret under a new master key."""
    await with_key(service, service.secrets.unlock)
    passphrase = None
    if to == Lock.PASSPHRASE and await service.secrets.lock():
        passphrase = ask_new_passphrase() if has_terminal() else read_hidden("New passphrase").removesuffix("\n")
    lock = await service.secrets.rotate(Lock(to) if to else None, passphrase)
    place = "kept in the system keyring" if lock is Lock.KEYRING else "made from your passphrase"
    _report(f"Your secrets are under a new master key, {place}.", as_json, lock=lock.value)


@secret.command()
@yes_option
@json_option
@pass_service
async def reset(service: Service, yes: bool, as_json: bool) -> None:
    """Start again after losing the master key or the passphrase. The old file is set aside, not deleted."""
    confirm("Set all saved secrets aside and start with none?", yes=yes)
    aside = await service.secrets.reset()
    message = f"The old secrets are in {aside}, still encrypted." if aside else "There were no saved secrets."
    _report(message, as_json, set_aside=str(aside) if aside else None)


def _described_by(name: str, given: dict[str, Any]) -> Secret:
    """An option replaces what a preset says of the same thing."""
    fields = dict(given)
    base = from_preset(fields.pop("preset"), name) if "preset" in fields else Secret(name)
    if "command" in fields and not fields["command"].strip():
        raise InputError("The command is empty.")
    if "header" in fields:
        fields["header"], fields["template"] = parse_header(fields["header"])
    client = [fields.pop(option, "") for option in ("token_url", "client_id", "scope", "audience")]
    return replace(base, **fields, oauth=OAuthClient(*client) if any(client) else None)


def _report(message: str, as_json: bool, **details: object) -> None:
    report(as_json, {"status": "ok", "message": message, **details}, message)
