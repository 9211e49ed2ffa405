"""Asking on the terminal for what must not be echoed: values and passphrases."""

from __future__ import annotations

import getpass
import os
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import click

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.base.text import decode, format_size
from helse_desktop.cli.common import TERMINAL, has_terminal, heeding_ctrl_c, say, warn
from helse_desktop.service.exports.secrets import LockedError, Obstacle

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

T = TypeVar("T")

_TRIES = 3


async def unlock_on_terminal(service: Service, names: Iterable[str]) -> None:
    """Before a run, ask for whatever its secrets need. With no terminal, the run itself says what is missing."""
    for name in dict.fromkeys(names):
        if can_prompt():
            await _make_usable(service, name)


async def with_key(service: Service, work: Callable[[], Awaitable[T]]) -> T:
    """Do `work`, asking for a passphrase first if that turns out to be needed."""
    try:
        return await work()
    except LockedError as error:
        if not can_prompt() or error.obstacle not in (Obstacle.PASSPHRASE, Obstacle.NO_STORE):
            raise
        say(error.problem)
        if error.obstacle is Obstacle.NO_STORE:
            say("Choose a passphrase to encrypt your secrets with. It cannot be recovered if you forget it.")
            await service.secrets.unlock(ask_new_passphrase())
        else:
            await _ask_until_unlocked(service)
    return await work()


def ask_new_passphrase() -> str:
    for _ in range(_TRIES):
        passphrase = _ask_hidden("New passphrase")
        if not passphrase:
            raise RefusedError("No passphrase was given, so nothing was changed.")
        if _ask_hidden("The same again") == passphrase:
            return passphrase
        warn("The two differ.")
    raise RefusedError("No passphrase was confirmed, so nothing was changed.")


def read_hidden(what: str) -> str:
    """From a prompt if standard input is a terminal, and else all of standard input."""
    from helse_desktop.service.exports.secrets import MAX_VALUE_BYTES

    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        return _ask_hidden(what)
    with heeding_ctrl_c():
        data = sys.stdin.buffer.read(4 * MAX_VALUE_BYTES + 1)  # UTF-32 takes four bytes a character.
    if len(data) > 4 * MAX_VALUE_BYTES:
        raise InputError(f"Standard input is too long: the limit is {format_size(MAX_VALUE_BYTES)}.")
    try:
        return decode(data, "Standard input").text
    except InputError as error:
        raise InputError("Standard input is not text.", "Encode it first, for instance as base64.") from error


def can_prompt() -> bool:
    """A hidden prompt goes through the terminal itself, so it works while a pipe feeds standard input."""
    if has_terminal():
        return True
    if not sys.stderr.isatty():
        return False
    try:
        os.close(os.open(TERMINAL, os.O_RDWR))
    except OSError:
        return False
    return True


async def _make_usable(service: Service, name: str) -> None:
    try:
        await with_key(service, lambda: service.secrets.verified(name))
    except LockedError as error:
        if error.obstacle not in (Obstacle.KEYRING, Obstacle.KEY_LOST):
            raise
        # Without the key nothing vouches for the file, so its hosts are shown and its command is not run.
        secret = (await service.secrets.describe(name)).unminted()
        warn(error.problem)
        say(f"You can give {name} for this run only, or press Enter to stop. {secret.reach}.")
        if not (value := _ask_hidden(f"Value of {name}")):
            raise
        await service.secrets.save(secret, value, launch_only=True)


async def _ask_until_unlocked(service: Service) -> None:
    for tries_left in reversed(range(_TRIES)):
        try:
            await service.secrets.unlock(_ask_hidden("Passphrase"))
            return
        except LockedError as error:
            if not tries_left:
                raise
            warn(error.problem)


def _ask_hidden(what: str) -> str:
    try:
        with heeding_ctrl_c():
            return getpass.getpass(f"{what}: ")
    except (EOFError, KeyboardInterrupt) as error:
        sys.stderr.write("\n")
        raise click.Abort from error
    except UnicodeError as error:
        raise InputError("What was typed is not text in this terminal's encoding.") from error
