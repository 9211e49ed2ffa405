"""The gateway of a page that the window shows. To the page, as in its box, localhost is never the person's machine."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from helse_desktop.access.gateway.admission import Admission, Ask
from helse_desktop.access.gateway.allowlist import ANY_HOST
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.gateway.grants import Grants
from helse_desktop.access.gateway.injection import Injector
from helse_desktop.access.gateway.ledger import Line
from helse_desktop.access.gateway.links import CHUNK_BYTES, Link, PlainLink
from helse_desktop.access.gateway.proxy import Proxy
from helse_desktop.access.gateway.upstream import Route, Upstream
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


class PageGateway(Gateway):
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

    @cached_property
    def _proxy(self) -> Proxy:
        upstream = _PageUpstream(self._environ, self._admission, self._own, self._start)
        proxy = _PageProxy(self._admission, upstream, Injector((), self._emit), None, self._ledger, self._emit)
        proxy.own = self._own
        return proxy


class _PageProxy(Proxy):
    own: OwnServers

    async def admit(self, target: Target, *, plain_http: bool) -> tuple[Route, Line]:
        if not is_own(target.host):
            return await super().admit(target, plain_http=plain_http)
        await self.own.check(target)
        return Route(target, (), None), _Unlisted(self._ledger, 0, target, allowed=True)


class _Unlisted(Line):
    """A connection that does not leave the run."""

    def note(self, reason: str) -> None:
        pass


class _PageUpstream(Upstream):
    def __init__(
        self,
        environ: Mapping[str, str],
        admission: Admission,
        own: OwnServers,
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        super().__init__(environ, admission.entries)
        self._own = own
        self._start = start

    async def _first_hop(self, route: Route, line: Line) -> Link:
        if not is_own(route.target.host):
            return await super()._first_hop(route, line)
        near, far = socket.socketpair()
        self._start(self._own.serve(route.target, far)).add_done_callback(lambda _: far.close())
        return PlainLink(*await asyncio.open_connection(sock=near, limit=CHUNK_BYTES // 4), is_ours=True)
