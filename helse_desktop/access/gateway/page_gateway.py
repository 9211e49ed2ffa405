"""The gateway of a page that the window shows. To the page, as in its box, localhost is never the person's machine."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from helse_desktop.access.gateway.admission import Ask
from helse_desktop.access.gateway.allowlist import ANY_HOST
from helse_desktop.access.gateway.grants import Grants
from helse_desktop.access.gateway.own_servers import ServingGateway
from helse_desktop.access.hosts import USER_LOOPBACK, Scope, Target, scope_of
from helse_desktop.model.events import Emit
from helse_desktop.model.policy import Policy


class OwnServers(Protocol):
    """What a page finds on its localhost."""

    def address_of(self, page: str | int) -> str:
        """Of a file by its name, or of a server by its port."""

    async def check(self, target: Target) -> None:
        """Raises RefusalError if nothing of the page's own is there."""

    async def serve(self, target: Target, connection: socket.socket) -> None: ...


def is_own(host: str) -> bool:
    return scope_of(host) is Scope.LOOPBACK and host != USER_LOOPBACK


class PageGateway(ServingGateway):
    """It opens the hosts that the run's policy does, and adds no secret."""

    def __init__(
        self,
        own: OwnServers,
        policy: Policy,
        project: Path | None,
        grants: Grants,
        environ: Mapping[str, str],
        emit: Emit,
        ask: Ask,
    ) -> None:
        hosts = (*policy.allowed_hosts, *([ANY_HOST] if policy.network else []))
        super().__init__(
            allowed_hosts=hosts, project=project, grants=grants, secrets=(), environ=environ, emit=emit, ask=ask
        )
        self._own = own

    async def is_served(self, target: Target) -> bool:
        if is_own(target.host):
            await self._own.check(target)
        return is_own(target.host)

    async def serve_own(self, target: Target, connection: socket.socket) -> None:
        await self._own.serve(target, connection)
