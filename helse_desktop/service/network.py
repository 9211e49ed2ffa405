"""The hosts that are remembered for projects."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from pathlib import Path

from helse_desktop.access.gateway.allowlist import normalise_entry
from helse_desktop.access.gateway.grants import Grant
from helse_desktop.base.errors import InputError
from helse_desktop.service.subservice import SubService, in_thread


class NetworkService(SubService):
    async def grants(self, project: Path | None = None) -> tuple[Grant, ...]:
        """The grants of `project`, or of every project."""
        return await asyncio.to_thread(lambda: self._parts.grants.list(project))

    async def allow(self, project: Path, hosts: Iterable[str]) -> tuple[Grant, ...]:
        """Remember HOST[:PORT] entries for `project`. If one is not an entry, none is stored."""
        entries = dict.fromkeys(map(normalise_entry, hosts))
        return await asyncio.to_thread(lambda: tuple(self._parts.grants.allow(project, entry) for entry in entries))

    async def find(self, project: Path, hosts: Iterable[str]) -> tuple[Grant, ...]:
        """The grants that `hosts` name. A host without a port names its grants for every port."""
        grants = await self.grants(project)
        found: list[Grant] = []
        for entry in map(normalise_entry, hosts):
            matches = [grant for grant in grants if grant.host == entry or grant.host.startswith(f"{entry}:")]
            if not matches:
                raise InputError(f"{entry} is not remembered for {project}.", "See `helse host list`.")
            found += matches
        return tuple(dict.fromkeys(found))

    @in_thread
    def revoke(self, grants: Iterable[Grant]) -> None:
        """Runs under way lose them too, from their next connection."""
        for grant in grants:
            self._parts.grants.revoke(grant)
