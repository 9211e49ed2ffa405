"""The gateway's own connection to a host that has been allowed."""

from __future__ import annotations

import asyncio
import contextlib
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_network

import h11

from helse_desktop.access.credentials.certificates import verifying_context
from helse_desktop.access.gateway.allowlist import AllowedHost, is_address_allowed
from helse_desktop.access.gateway.ledger import Line
from helse_desktop.access.gateway.links import Link, PlainLink, TlsLink
from helse_desktop.access.gateway.peer import Peer
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.resolver import Resolver, dial
from helse_desktop.access.hosts import USER_LOOPBACK, Scope, Target, address_of, scope_of
from helse_desktop.access.outer_proxy import OuterProxy, outer_proxy_for
from helse_desktop.base.errors import HelseError

CONNECT_TIMEOUT_S = 30
_LOOK_UP_BEHIND_PROXY_S = 2
# Some desktop proxies answer every look-up from this reserved range, and route by name.
_STAND_IN_ADDRESSES = ip_network("198.18.0.0/15")
# A server on the user's machine has a certificate for one of these.
_NAMES_OF_LOOPBACK = (USER_LOOPBACK, "localhost", "127.0.0.1")


@dataclass(frozen=True)
class Route:
    target: Target
    addresses: Sequence[str]  # checked, and the only ones that are dialled
    outer_proxy: OuterProxy | None

    @property
    def http_proxy(self) -> OuterProxy | None:
        """The user's proxy, if it takes plain requests itself."""
        return None if self.outer_proxy and self.outer_proxy.is_socks else self.outer_proxy


def permitted_addresses(target: Target, found: Sequence[str], entries: Sequence[AllowedHost]) -> list[str]:
    """Those of an allowed name's addresses that may be dialled. Raises RefusalError when there are none."""
    is_own = any(entry.may_be_private and entry.covers(target) for entry in entries)
    permitted = [
        address
        for address in found
        if (is_own and scope_of(address) is not Scope.METADATA)
        or is_address_allowed(entries, Target(address, target.port))
    ]
    if found and not permitted:
        address, scope = Target(found[0], target.port), scope_of(found[0])
        # Where the user's internal names lead is not the box's to learn.
        raise RefusalError(
            403,
            f"{target.host} leads to a {scope} address, which needs its own --allow-host entry.",
            f"Leads to the {scope} address {address}, which needs an entry of its own",
        )
    return permitted


class Upstream:
    def __init__(self, environ: Mapping[str, str], entries: Callable[[], Awaitable[list[AllowedHost]]]) -> None:
        self._environ = environ
        self._entries = entries
        self._resolver = Resolver()
        self._context: ssl.SSLContext | None = None
        self._loading_context = asyncio.Lock()

    async def route(self, target: Target, *, plain_http: bool) -> Route:
        """Look an allowed host up, once, and check where it leads. Raises RefusalError."""
        async with _explained(target):
            outer_proxy = outer_proxy_for(self._environ, target, plain_http=plain_http)
            if address_of(target.host) or scope_of(target.host) is Scope.LOOPBACK:
                return Route(target, await self._resolver.addresses(target.host), outer_proxy)
            found = await (self._look_up_behind_proxy if outer_proxy else self._resolver.addresses)(target.host)
            if not found and not outer_proxy:
                raise RefusalError(502, f"The name {target.host} was not found.", "The name was not found")
            all_public = all(scope_of(address) is Scope.PUBLIC for address in found)
            entries = [] if all_public else await self._entries()
            return Route(target, permitted_addresses(target, found, entries), outer_proxy)

    async def tunnel(self, route: Route, line: Line) -> Link:
        """A stream to the target itself, through the user's proxy if there is one."""
        async with _explained(route.target):
            link = await self._first_hop(route, line)
            if route.outer_proxy is None:
                return link
            async with _closed_on_failure(link):
                if route.outer_proxy.is_socks:
                    from helse_desktop.access.gateway.socks import request_socks_tunnel

                    return await request_socks_tunnel(link, route.outer_proxy.account, route.target)
                return await _request_tunnel(link, route.outer_proxy, route.target)

    async def plain(self, route: Route, line: Line) -> Link:
        """A stream for plain HTTP requests, which ends at the user's proxy if that speaks HTTP."""
        async with _explained(route.target):
            return await (self._first_hop if route.http_proxy else self.tunnel)(route, line)

    async def secure(self, route: Route, line: Line) -> Link:
        """TLS to the target, whose certificate is always verified."""
        host = route.target.host
        *earlier, last = _NAMES_OF_LOOPBACK if host == USER_LOOPBACK else (host,)
        async with _explained(route.target):
            await self._verifying_context()
            for name in earlier:
                with contextlib.suppress(ssl.SSLCertVerificationError):
                    return await self._start_tls(await self.tunnel(route, line), name)
            return await self._start_tls(await self.tunnel(route, line), last)

    async def _look_up_behind_proxy(self, host: str) -> list[str]:
        """The proxy does the look-up that counts, and this machine may not be able to. Check what can be seen here."""
        try:
            found = await asyncio.wait_for(self._resolver.addresses(host), _LOOK_UP_BEHIND_PROXY_S)
        except TimeoutError:
            return []
        return [text for text in found if not ((address := address_of(text)) and address in _STAND_IN_ADDRESSES)]

    async def _first_hop(self, route: Route, line: Line) -> Link:
        proxy = route.outer_proxy
        link = await (self._dial_proxy(proxy) if proxy else dial(route.addresses, route.target.port))
        link.count_read, link.count_written = line.count_received, line.count_sent
        return await self._start_tls(link, proxy.address.host) if proxy and proxy.uses_tls else link

    async def _dial_proxy(self, proxy: OuterProxy) -> PlainLink:
        with contextlib.suppress(OSError):
            if addresses := await self._resolver.addresses(proxy.address.host):
                return await dial(addresses, proxy.address.port)
        raise RefusalError(502, "Your own proxy does not answer.", f"Your proxy {proxy.address} does not answer")

    async def _start_tls(self, link: Link, name: str) -> Link:
        async with _closed_on_failure(link):
            return await TlsLink(link, await self._verifying_context(), name).handshake()

    async def _verifying_context(self) -> ssl.SSLContext:
        async with self._loading_context:
            if self._context is None:
                self._context = await asyncio.to_thread(verifying_context, self._environ)
            return self._context


async def _request_tunnel(link: Link, proxy: OuterProxy, target: Target) -> Link:
    peer = Peer(link, h11.CLIENT)
    authority = str(target).encode()
    request = h11.Request(method="CONNECT", target=authority, headers=[(b"Host", authority), *proxy.headers])
    await peer.send(request, h11.EndOfMessage())
    while isinstance(reply := await peer.receive(), h11.InformationalResponse):
        pass
    if not isinstance(reply, h11.Response):
        raise ConnectionResetError
    if reply.status_code == 407:
        raise RefusalError(502, "Your own proxy wants a user name and password. Put them in HTTPS_PROXY.")
    if reply.status_code // 100 != 2:
        raise RefusalError(502, f"Your own proxy refused {target} with status {reply.status_code}.")
    return peer.detach()


@contextlib.asynccontextmanager
async def _closed_on_failure(link: Link) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        link.close()
        raise


@contextlib.asynccontextmanager
async def _explained(target: Target) -> AsyncIterator[None]:
    """Put a time limit on reaching `target`, and turn each way of failing into a refusal."""
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            yield
    except TimeoutError as error:
        raise RefusalError(504, f"{target} did not answer in time.", "No answer in time") from error
    except ssl.SSLCertVerificationError as error:
        detail = getattr(error, "verify_message", "") or "it is not trusted"
        raise RefusalError(
            502,
            f"The certificate of {target} could not be verified, so nothing was sent.",
            f"Its certificate could not be verified: {detail}",
        ) from error
    except ssl.SSLError as error:
        raise RefusalError(502, f"{target} does not speak TLS as expected.", "The TLS handshake failed") from error
    except h11.ProtocolError as error:
        raise RefusalError(502, "Your own proxy did not answer in HTTP.") from error
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "The connection was closed"
        raise RefusalError(502, f"{target} cannot be reached: {cause}.", cause) from error
    except HelseError as error:
        raise RefusalError(
            502, "The proxy or certificate settings outside the sandbox are wrong.", str(error)
        ) from error
