"""Adding and removing databases, the search provider and attached servers. Their credentials become secrets."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from helse_desktop.access.credentials.definition import VALUE_MARK, Secret
from helse_desktop.access.tools.attached.link import ServerConnection
from helse_desktop.access.tools.attached.server import Server, tidied
from helse_desktop.access.tools.catalog import Catalog, Setup
from helse_desktop.access.tools.databases.address import parse_address
from helse_desktop.access.tools.databases.offers import run_job
from helse_desktop.access.tools.databases.source import DatabaseSource, check_limits
from helse_desktop.access.tools.grants import ADD_DATABASE
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import checked_name, unknown_name
from helse_desktop.access.tools.web.provider import BRAVE_HEADER, KEY_SECRET, Provider
from helse_desktop.access.tools.workers import Workers
from helse_desktop.base.errors import InputError
from helse_desktop.runs.parts import Parts
from helse_desktop.service.secrets import SecretService

T = TypeVar("T")

_CHECK_TIMEOUT_S = 5


class ToolSetup:
    """Whatever saves or reads a secret raises LockedError without the master key, and has then changed nothing."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._secrets = SecretService(parts)

    async def read(self) -> Setup:
        return await self._catalog(Catalog.read)

    async def database(self, name: str) -> DatabaseSource:
        sources = (await self.read()).databases
        if source := sources.get(name.strip().lower()):
            return source
        raise unknown_name("database", name, sources, ADD_DATABASE)

    async def add_database(
        self, given: DatabaseSource, folder: Path, password: str = "", *, check: bool = True
    ) -> tuple[DatabaseSource, str]:
        """Add or replace one. Returns it as saved, and a caution about its account if there is one.

        `given.url` is as a person typed it, and may hold the password. Raises PasswordError when one is wanted.
        """
        check_limits(given.timeout_s, given.max_rows)
        name = checked_name("database", given.name)
        address = await asyncio.to_thread(parse_address, given.url, folder)
        source, password = replace(given, name=name, url=address.url), (password or address.password).strip()
        earlier = (await self.read()).databases.get(name)
        if source.secret:
            await self._secrets.describe(source.secret)
            if password:
                raise InputError("Give the password or a secret that holds it, not both.")
        elif earlier and not password and earlier.url == source.url:  # A password never follows a name elsewhere.
            source = replace(source, secret=earlier.secret, owns_secret=earlier.owns_secret)
        caution = ""
        if check:
            caution = await self._check(source, password or await self._keys().value(source.secret))
        if password and address.kind != "sqlite":
            secret = earlier.secret if earlier and earlier.owns_secret else await self._free_secret_name(name)
            await self._secrets.save(Secret(secret), password)
            source = replace(source, secret=secret, owns_secret=True)
        elif earlier and earlier.owns_secret and earlier.secret == source.secret:
            source = replace(source, owns_secret=True)
        await self._catalog(lambda catalog: catalog.databases.put(name, source))
        await self._forget_password(earlier)
        return source, caution and f"{caution} Give Helse one that can only read."

    async def remove_database(self, name: str) -> DatabaseSource:
        """Its password goes too. The database itself is not touched."""
        source = await self.database(name)
        await self._catalog(lambda catalog: catalog.databases.remove(source.name))
        await self._forget_password(source)
        return source

    async def set_search(self, kind: str, url: str = "", key: str = "") -> Provider:
        """With no `key`, a provider that stays the same keeps its own."""
        from helse_desktop.access.hosts import Scope, scope_of
        from helse_desktop.access.tools.web.client import parse_url, target_of
        from helse_desktop.access.tools.web.search import endpoint_of

        kind = kind.strip().lower()
        provider = Provider(kind, endpoint_of(kind, url), KEY_SECRET if kind == "brave" else "")
        earlier = (await self.read()).search
        if provider.secret and (key.strip() or provider != earlier):
            endpoint = parse_url(provider.url)
            target = target_of(endpoint)
            if endpoint.scheme != "https" and scope_of(target.host) is not Scope.LOOPBACK:
                raise InputError("The provider's URL must start with https://, since the key is sent to it.")
            if not key.strip():
                raise InputError(f"{provider.label} needs an API key.")
            secret = Secret(KEY_SECRET, (str(target),), BRAVE_HEADER, VALUE_MARK, ("GET",), (endpoint.path,))
            await self._secrets.save(secret, key)
        await self._catalog(lambda catalog: catalog.search.put(Catalog.SEARCH, provider))
        if earlier and earlier.secret and not provider.secret:
            await self._forget(earlier.secret)
        return provider

    async def remove_search(self) -> None:
        earlier = (await self.read()).search
        await self._catalog(lambda catalog: catalog.search.remove(Catalog.SEARCH))
        if earlier and earlier.secret:
            await self._forget(earlier.secret)

    async def server(self, name: str) -> Server:
        servers = (await self.read()).servers
        if server := servers.get(name.strip().lower()):
            return server
        raise unknown_name("attached server", name, servers, "Attach one in Settings, or with `helse tool attach`.")

    async def look_at(self, given: Server, folder: Path) -> Server:
        """Start or reach a server, and return it with the tools that it has now. Nothing is saved."""
        server = await asyncio.to_thread(tidied, given, folder, self._parts.environ)
        keys = self._keys()
        for name in server.secret_names:
            await keys.bind(name)
        link = ServerConnection(server, keys, self._parts.environ, self._parts.home.cache)
        try:
            return server.with_tools(await link.tools())
        finally:
            await link.close()

    async def save_server(self, server: Server) -> None:
        await self._catalog(lambda catalog: catalog.servers.put(server.name, server))

    async def remove_server(self, name: str) -> Server:
        server = await self.server(name)
        await self._catalog(lambda catalog: catalog.servers.remove(server.name))
        return server

    async def _check(self, source: DatabaseSource, password: str) -> str:
        workers = Workers(self._parts.environ)
        try:
            return str(await run_job(workers, "check", replace(source, timeout_s=_CHECK_TIMEOUT_S), password))
        finally:
            await workers.close()

    async def _catalog(self, work: Callable[[Catalog], T]) -> T:
        return await asyncio.to_thread(lambda: work(Catalog(self._parts.database)))

    def _keys(self) -> Keys:
        return Keys(lambda: self._parts.vault, None)

    async def _free_secret_name(self, database: str) -> str:
        taken = {entry.secret.name for entry in await self._secrets.entries()}
        stem = f"DATABASE_{database.upper().replace('-', '_')}"
        return next(
            name for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2))) if name not in taken
        )

    async def _forget_password(self, gone: DatabaseSource | None) -> None:
        in_use = {source.secret for source in (await self.read()).databases.values()}
        if gone and gone.owns_secret and gone.secret not in in_use:
            await self._forget(gone.secret)

    async def _forget(self, secret: str) -> None:
        with contextlib.suppress(InputError):  # The person has removed it already.
            await self._secrets.remove(secret)
