"""Managing secrets. No method here gives a value back: only a run gets one."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from helse_desktop.access.credentials.checks import checked_secret, split_list
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.locks import Lock
from helse_desktop.access.credentials.vault import Health, VaultEntry
from helse_desktop.access.gateway.allowlist import parse_entry
from helse_desktop.access.hosts import USER_LOOPBACK
from helse_desktop.base.errors import InputError
from helse_desktop.base.threads import cancellable
from helse_desktop.service.subservice import SubService


class SecretService(SubService):
    """Whatever needs the master key raises LockedError without it. Its `obstacle` says what to offer."""

    async def entries(self) -> list[VaultEntry]:
        return await asyncio.to_thread(lambda: self._parts.vault.entries())

    async def describe(self, name: str) -> Secret:
        return await asyncio.to_thread(lambda: self._parts.vault.describe(name))

    async def lock(self) -> Lock | None:
        return await asyncio.to_thread(lambda: self._parts.vault.lock())

    async def check(self) -> Health:
        return await cancellable(lambda cancel: self._parts.vault.health(cancel))

    async def verified(self, name: str) -> Secret:
        """A secret's settings, proved to be the user's by decrypting it. A run can then use it without asking."""
        return await cancellable(lambda cancel: self._parts.vault.verified(name, cancel))

    async def save(self, secret: Secret, value: str | None, *, launch_only: bool = False) -> Secret:
        """Add or replace a secret, and return it as it was tidied. None keeps the value that it has."""
        tidy = tidied(secret)
        await cancellable(lambda cancel: self._parts.vault.save(tidy, value, cancel, launch_only=launch_only))
        return tidy

    async def remove(self, name: str) -> None:
        await cancellable(lambda cancel: self._parts.vault.remove(name, cancel))

    async def unlock(self, passphrase: str | None = None) -> None:
        await cancellable(lambda cancel: self._parts.vault.unlock(passphrase, cancel))

    async def rotate(self, to: Lock | None = None, passphrase: str | None = None) -> Lock:
        return await cancellable(lambda cancel: self._parts.vault.rotate(to, passphrase, cancel))

    async def reset(self) -> Path | None:
        return await cancellable(lambda cancel: self._parts.vault.reset(cancel))


def tidied(secret: Secret) -> Secret:
    """Raises InputError. A face calls this before it asks for the value, so that nobody types one in vain."""
    return checked_secret(replace(secret, hosts=_checked_hosts(secret.hosts)))


def _checked_hosts(hosts: Iterable[str]) -> tuple[str, ...]:
    entries = [parse_entry(host) for host in split_list(hosts)]
    for entry in entries:
        if entry.host.startswith("*") and entry.host.count(".") < 2:
            raise InputError(
                f"A secret cannot go to {entry.host}, or any script could send it to a server of its own.",
                f"Name the service's hosts, such as api.example.org, *.example.org or {USER_LOOPBACK}:8000.",
            )
    return tuple(dict.fromkeys(map(str, entries)))
