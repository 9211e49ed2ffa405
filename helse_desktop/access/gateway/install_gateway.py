"""The gateway of an install box. It opens public hosts and the person's own indexes, and nothing else of theirs."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping

from helse_desktop.access.gateway.admission import Admission
from helse_desktop.access.gateway.allowlist import ANY_HOST, AllowedHost, parse_entry
from helse_desktop.access.gateway.own_servers import ServingGateway
from helse_desktop.access.hosts import Target
from helse_desktop.model.events import Emit

# Where the box finds the folders that the settings name. pip takes plain HTTP only from a loopback address.
LOCAL_SOURCES = Target("127.0.0.2", 1)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


def install_entries(indexes: Iterable[Target], allowed_hosts: Iterable[str] = ()) -> list[AllowedHost]:
    """`allowed_hosts` are the run's own, which is how a person opens a private host that an index links to."""
    own = [
        AllowedHost(host, index.port, may_be_private=True)
        for index in indexes
        for host in (_LOOPBACK if index.host in _LOOPBACK else (index.host,))
    ]
    return [AllowedHost(ANY_HOST), *own, *map(parse_entry, allowed_hosts)]


class InstallGateway(ServingGateway):
    def __init__(
        self, entries: Iterable[AllowedHost], proxies: Mapping[str, str], local_sources: Serve | None, emit: Emit
    ) -> None:
        super().__init__(allowed_hosts=(), project=None, grants=None, secrets=(), environ=proxies, emit=emit, ask=None)
        self._admission = Admission(entries, None, None, emit, None)
        self._local_sources = local_sources

    def add_indexes(self, indexes: Iterable[Target]) -> None:
        self._admission.allow(install_entries(indexes))

    async def is_served(self, target: Target) -> bool:
        return target == LOCAL_SOURCES and self._local_sources is not None

    async def serve_own(self, target: Target, connection: socket.socket) -> None:
        assert self._local_sources
        await self._local_sources(*await asyncio.open_connection(sock=connection.dup()))
