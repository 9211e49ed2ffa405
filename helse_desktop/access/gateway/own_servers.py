"""A gateway that answers for some addresses itself. A connection to one of those goes to no network."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from typing import Any

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.gateway.injection import Injector
from helse_desktop.access.gateway.ledger import Line
from helse_desktop.access.gateway.links import CHUNK_BYTES, Link, PlainLink
from helse_desktop.access.gateway.proxy import Proxy
from helse_desktop.access.gateway.upstream import Route, Upstream
from helse_desktop.access.hosts import Target


class ServingGateway(Gateway):
    """It adds no secret."""

    async def is_served(self, target: Target) -> bool:
        """Raises RefusalError for an address that would be its own, but has nothing behind it."""
        raise NotImplementedError

    async def serve_own(self, target: Target, connection: socket.socket) -> None:
        raise NotImplementedError

    @cached_property
    def _proxy(self) -> Proxy:
        upstream = _ServingUpstream(self._environ, self, self._start)
        proxy = _ServingProxy(self._admission, upstream, Injector((), self._emit), None, self._ledger, self._emit)
        proxy.gateway = self
        return proxy


class _ServingProxy(Proxy):
    gateway: ServingGateway

    async def admit(self, target: Target, *, plain_http: bool) -> tuple[Route, Line]:
        if not await self.gateway.is_served(target):
            return await super().admit(target, plain_http=plain_http)
        return Route(target, (), None), _Unlisted(self._ledger, 0, target, allowed=True)


class _Unlisted(Line):
    """A connection that does not leave the run."""

    def note(self, reason: str) -> None:
        pass


class _ServingUpstream(Upstream):
    def __init__(
        self,
        environ: Mapping[str, str],
        gateway: ServingGateway,
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        super().__init__(environ, gateway._admission.entries)
        self._gateway = gateway
        self._start = start

    async def _first_hop(self, route: Route, line: Line) -> Link:
        if not isinstance(line, _Unlisted):
            return await super()._first_hop(route, line)
        near, far = socket.socketpair()
        self._start(self._gateway.serve_own(route.target, far)).add_done_callback(lambda _: far.close())
        return PlainLink(*await asyncio.open_connection(sock=near, limit=CHUNK_BYTES // 4), is_ours=True)
