"""The proxy that a box talks to: each of its connections becomes a tunnel, a series of requests, or a refusal."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import h11

from helse_desktop.access.gateway.admission import Admission
from helse_desktop.access.gateway.destinations import TOO_LARGE, Destination, check_head, destination, tunnel_target
from helse_desktop.access.gateway.exchange import BasicChallengeError, Exchange
from helse_desktop.access.gateway.injection import Injected, Injector
from helse_desktop.access.gateway.ledger import Ledger, Line
from helse_desktop.access.gateway.links import Background, Link, Prefixed, TlsLink, splice
from helse_desktop.access.gateway.peer import Peer, end_to_end, header, upgrade_headers, without
from helse_desktop.access.gateway.refusals import DENIED, UNANSWERED, RefusalError
from helse_desktop.access.gateway.scrubbing import ask_for_readable_reply
from helse_desktop.access.gateway.upstream import Route, Upstream
from helse_desktop.access.hosts import Target
from helse_desktop.model.events import Emit, Notice

if TYPE_CHECKING:
    from helse_desktop.access.gateway.authority import Authority

MAX_CONNECTIONS = 400
HEAD_TIMEOUT_S = 120
_MAX_NOTICES = 5
_LINGER_S = 1
Refused = Callable[[RefusalError], None]
_TLS_HANDSHAKE = b"\x16"
_ESTABLISHED = h11.Response(status_code=200, headers=[], reason=b"Connection established")


class Proxy:
    """What the connections of one run share."""

    def __init__(
        self,
        admission: Admission,
        upstream: Upstream,
        injector: Injector,
        authority: Authority | None,
        ledger: Ledger,
        emit: Emit,
    ) -> None:
        self.upstream = upstream
        self.injector = injector
        self.authority = authority
        self._admission = admission
        self._ledger = ledger
        self._emit = emit
        self._open = 0
        self._told: set[str] = set()

    async def serve(self, link: Link, refused: Refused | None = None) -> None:
        self._open += 1
        try:
            # A box that hangs up, at whatever moment, has made its own ending.
            with contextlib.suppress(OSError):
                if self._open <= MAX_CONNECTIONS:
                    await _Conversation(self, link, refused).run()
                else:
                    refusal = RefusalError(503, f"At most {MAX_CONNECTIONS} connections may be open at once.")
                    self.tell(refusal.message)
                    await _take_leave(link, refusal.response())
        finally:
            self._open -= 1

    async def admit(self, target: Target, *, plain_http: bool) -> tuple[Route, Line]:
        """Decide about one attempt and list it. Nothing is looked up before its name is allowed."""
        admitted = False
        try:
            await self._admission.admit(target)
            admitted = True
            route = await self.upstream.route(target, plain_http=plain_http)
        except RefusalError as refusal:
            self._ledger.add(target, allowed=refusal.status != 403, reason=refusal.reason)
            if refusal.reason != DENIED:
                self.tell(f"{target}: {refusal.reason}." if admitted else refusal.message)
            raise
        except asyncio.CancelledError:
            self._ledger.add(target, allowed=admitted, reason="The run ended first" if admitted else UNANSWERED)
            raise
        return route, self._ledger.add(target, allowed=True)

    def tell(self, text: str) -> None:
        """Clients often hide a proxy's words, so the first few refusals are also said outside the box."""
        if text not in self._told and len(self._told) < _MAX_NOTICES:
            self._told.add(text)
            self._emit(Notice(text, warning=True))


@dataclass
class _Visit:
    """An admitted origin, and the connection to it that is kept between requests."""

    origin: Destination
    route: Route
    line: Line
    server: Peer | None = None

    def hang_up(self) -> None:
        if self.server:
            self.server.link.close()
            self.server = None


class _Conversation:
    """One connection from a box."""

    def __init__(self, proxy: Proxy, link: Link, refused: Refused | None) -> None:
        self._refused = refused
        self._proxy = proxy
        self._box = Peer(link, h11.SERVER)
        self._visit: _Visit | None = None
        self._tunnel: Destination | None = None  # set inside a tunnel whose requests the gateway reads
        self._method = b""

    async def run(self) -> None:
        try:
            await self._converse()
        except RefusalError as refusal:
            await self._fail(refusal)
        except h11.RemoteProtocolError as error:
            too_large = error.error_status_hint == 431
            await self._fail(RefusalError(431, TOO_LARGE) if too_large else RefusalError(400, "This is not HTTP/1.1."))
        except h11.LocalProtocolError:
            await self._fail(RefusalError(502, "The message cannot be passed on as HTTP/1.1."))
        finally:
            self._leave()

    async def _converse(self) -> None:
        while request := await self._next_request():
            self._method = request.method
            check_head(request)
            if request.method == b"CONNECT" and self._tunnel is None:
                if not await self._connect(tunnel_target(request)):
                    return
                continue
            await self._forward(request)
            if not self._box.start_next_cycle():
                break
        if self._box.http.our_state is not h11.SWITCHED_PROTOCOL:
            await _take_leave(self._box.link)

    async def _next_request(self) -> h11.Request | None:
        self._method = b""
        try:
            async with asyncio.timeout(HEAD_TIMEOUT_S), Background(self._drop_server_when_it_leaves()):
                event = await self._box.receive()
        except TimeoutError:
            if self._box.http.trailing_data[0]:
                raise RefusalError(408, f"The request's head did not arrive within {HEAD_TIMEOUT_S} s.") from None
            return None
        return event if isinstance(event, h11.Request) else None

    async def _drop_server_when_it_leaves(self) -> None:
        if (visit := self._visit) and visit.server:
            with contextlib.suppress(OSError):
                await visit.server.link.read()
            visit.hang_up()

    async def _connect(self, target: Target) -> bool:
        """Answer CONNECT. True means that the tunnel's requests are to be read; otherwise it has run to its end."""
        await self._box.receive()  # the end of the request
        self._leave()
        # Node tunnels plain HTTP as well, which the user's proxy would refuse in that form.
        route, line = await self._proxy.admit(target, plain_http=target.port == 80)
        self._visit = visit = _Visit(Destination(target, uses_tls=False), route, line)
        has_secret = bool(self._proxy.injector.secrets_for(target))
        if not has_secret and not (route.http_proxy and target.port == 80):
            with contextlib.closing(await self._proxy.upstream.tunnel(route, line)) as server:
                await self._box.send(_ESTABLISHED)
                await splice(self._box.detach(), server)
            return False
        await self._box.send(_ESTABLISHED)
        link = self._box.detach()
        async with asyncio.timeout(HEAD_TIMEOUT_S):
            opening = await link.read()
            link = Prefixed(opening, link)
            if has_secret and self._proxy.authority and opening.startswith(_TLS_HANDSHAKE):
                visit.origin = Destination(target, uses_tls=True)
                link = await self._answer_tls(link, self._proxy.authority, visit)
        self._box, self._tunnel = Peer(link, h11.SERVER), visit.origin
        return True

    async def _answer_tls(self, link: Link, authority: Authority, visit: _Visit) -> Link:
        context = await asyncio.to_thread(authority.server_context, visit.origin.target.host)
        try:
            return await TlsLink(link, context, None).handshake()
        except OSError:
            visit.line.note("The program did not accept the gateway's certificate")
            self._proxy.tell(
                f"A program did not accept the certificate that lets Helse add a secret for {visit.origin.target}. "
                "Have it trust the file named in $SSL_CERT_FILE."
            )
            raise

    async def _forward(self, request: h11.Request) -> None:
        if self._tunnel is None and (self._visit is None or self._visit.server is None):
            self._leave()
        origin, path = destination(request, self._tunnel)
        if self._visit is None or self._visit.origin != origin:
            self._leave()
            self._visit = _Visit(origin, *await self._proxy.admit(origin.target, plain_http=not origin.uses_tls))
        visit = self._visit
        try:
            await self._exchange(visit, request, path)
        except BasicChallengeError:
            visit.hang_up()
            self._proxy.injector.use_basic_for_git(origin.target)
            await self._exchange(visit, request, path)

    async def _exchange(self, visit: _Visit, request: h11.Request, path: str) -> None:
        origin, injector = visit.origin, self._proxy.injector
        injected = await self._outgoing_headers(visit, request, path)
        headers = injected.headers
        if (outer_proxy := visit.route.http_proxy) and not origin.uses_tls:
            path, headers = f"http://{origin.authority}{path}", [*headers, *outer_proxy.headers]
        is_reused = visit.server is not None
        if visit.server is None:
            connect = self._proxy.upstream.secure if origin.uses_tls else self._proxy.upstream.plain
            visit.server = Peer(await connect(visit.route, visit.line), h11.CLIENT)
        outgoing = h11.Request(method=request.method, target=path, headers=headers)
        redactor = injector.redactor() if injector.secrets_for(origin.target) else None
        exchange = Exchange(self._box, visit.server, outgoing, redactor)
        try:
            await exchange.run(stop_at_basic_challenge=injected.may_retry_as_basic)
        except RefusalError as error:
            if is_reused and exchange.status is None:
                # The server closed an idle connection just then. Clients know that ending and try again.
                raise ConnectionResetError from error
            raise
        if exchange.status == 401:
            for secret in injected.secrets:
                secret.rejected()
                if not secret.is_minted:
                    refused = f"{origin.target} refused the secret {secret.name} (401)."
                    self._proxy.tell(
                        f"{refused} If it is wrong or has expired, `helse secret set {secret.name}` replaces it."
                    )
        if not exchange.left_server_in_step() or not visit.server.start_next_cycle():
            visit.hang_up()

    async def _outgoing_headers(self, visit: _Visit, request: h11.Request, path: str) -> Injected:
        origin, injector = visit.origin, self._proxy.injector
        given = request.headers.raw_items()
        headers = [(b"Host", origin.authority.encode()), *without(end_to_end(given), b"host")]
        if not injector.secrets_for(origin.target):
            return Injected(headers + upgrade_headers(given), (), "")
        if b"websocket" in header(given, b"upgrade").lower():
            # This is the one status on which Codex goes on with plain requests at once.
            raise RefusalError(426, "A WebSocket to a secret's host is not carried, because it cannot be scrubbed.")
        injected = await injector.inject(origin, request.method.decode(), path, ask_for_readable_reply(headers))
        if injected.secrets or not visit.line.reason:
            visit.line.note(injected.note)
        return injected

    async def _fail(self, refusal: RefusalError) -> None:
        if self._refused:
            self._refused(refusal)
        if self._visit:
            self._visit.line.note(refusal.reason)
            self._visit.hang_up()
            self._proxy.tell(f"{self._visit.origin.target}: {refusal.reason.removesuffix('.')}.")
        # Once a reply has begun, all that can be said is that it ends early.
        if self._box.http.our_state in (h11.IDLE, h11.SEND_RESPONSE):
            await _take_leave(self._box.link, refusal.response(with_body=self._method != b"HEAD"))

    def _leave(self) -> None:
        if self._visit:
            self._visit.hang_up()
            self._visit = None


async def _take_leave(link: Link, last_words: bytes = b"") -> None:
    # Closing with bytes unread would reset the connection, and the client would lose the reply.
    async with asyncio.timeout(_LINGER_S):
        if last_words:
            await link.write(last_words)
        if isinstance(link, TlsLink):
            await link.say_goodbye()
        link.finish_writing()
        while await link.read():
            await asyncio.sleep(0)
