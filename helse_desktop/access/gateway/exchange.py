"""One request and its reply, streamed both ways at once between a box and a server."""

from __future__ import annotations

import asyncio
import contextlib
import zlib
from collections.abc import AsyncGenerator

import h11

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.gateway.links import Background, splice
from helse_desktop.access.gateway.peer import Headers, Peer, end_to_end, has_body, header, upgrade_headers, without
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.scrubbing import BodyScrubber, scrub_headers

# A scrubbed body up to this size is gathered first, so that it can keep a Content-Length.
_MAX_GATHERED_BYTES = 256 * 1024
Body = AsyncGenerator[bytes, None]


class BasicChallengeError(Exception):
    """The server wants Basic authentication. The box has seen nothing of that reply."""


class Exchange:
    """With a `redactor`, the whole reply is scrubbed."""

    def __init__(self, box: Peer, server: Peer, request: h11.Request, redactor: Redactor | None) -> None:
        self._box = box
        self._server = server
        self._request = request
        self._redactor = redactor
        self.status: int | None = None

    async def run(self, *, stop_at_basic_challenge: bool = False) -> None:
        async with Background(self._send_request()) as sending:
            await sending.alongside(self._relay_reply(stop_at_basic_challenge))
        if self.status == 101:
            await splice(self._box.detach(), self._server.detach())

    def left_server_in_step(self) -> bool:
        """Whether the next request on this connection is sure to be read, and answered, as one of its own."""
        if self._server.http.trailing_data[0]:
            return False
        if not self._redactor or not has_body(self._request.headers):
            return True
        # A server that skipped the body reads it as a request, whose own body could be the next secret header.
        return self._request.method in (b"POST", b"PUT", b"PATCH") and (self.status or 0) // 100 == 2

    async def _send_request(self) -> None:
        event: object = self._request
        while isinstance(event, h11.Request | h11.Data):
            if not await self._offer(event):
                return
            is_read = self._box.http.their_state is not h11.SEND_BODY  # when a request is sent a second time
            event = None if is_read else await self._box.receive()
        # Trailers are dropped both ways: they are headers that nothing here has checked.
        if await self._offer(h11.EndOfMessage()) and not self._box.http.trailing_data[0]:
            # A program that stops waiting must not leave its place at the gateway taken.
            data = await self._box.link.read()
            self._box.http.receive_data(data)
            if not data:
                self._server.link.finish_writing()

    async def _offer(self, event: h11.Event) -> bool:
        try:
            await self._server.send(event)
        except OSError:
            return False  # A server may answer and hang up before it has read the request; its answer still counts.
        return True

    async def _relay_reply(self, stop_at_basic_challenge: bool) -> None:
        while isinstance(reply := await self._receive(), h11.InformationalResponse):
            switches = reply.status_code == 101
            if self._box.http.their_http_version == b"1.1":
                headers = self._headers(reply) + (upgrade_headers(reply.headers.raw_items()) if switches else [])
                await self._box.send(h11.InformationalResponse(status_code=reply.status_code, headers=headers))
            if switches:
                self.status = 101
                return
        if not isinstance(reply, h11.Response):
            raise _broken_reply()
        self.status = reply.status_code
        challenge = header(reply.headers, b"www-authenticate").lower()
        if stop_at_basic_challenge and reply.status_code == 401 and b"basic" in challenge:
            raise BasicChallengeError
        if reply.status_code == 407:
            raise RefusalError(502, "Your own proxy wants a user name and password. Put them in HTTP_PROXY.")
        headers, body = self._headers(reply), self._body()
        if header(headers, b"transfer-encoding"):
            headers = without(headers, b"content-length")
        if self._redactor and self._request.method != b"HEAD" and reply.status_code not in (204, 304):
            headers, body = await _scrubbed(headers, body, self._redactor)
        if self._box.http.their_state is h11.SEND_BODY and reply.status_code >= 300:
            # The server does not want the rest of the request.
            headers.append((b"Connection", b"close"))
        reason = self._redactor.whole(reply.reason) if self._redactor else reply.reason
        await self._box.send(h11.Response(status_code=reply.status_code, headers=headers, reason=reason))
        async with contextlib.aclosing(body):
            async for data in body:
                await self._box.send(h11.Data(data=data))
        await self._box.send(h11.EndOfMessage())

    def _headers(self, reply: h11.InformationalResponse | h11.Response) -> Headers:
        headers = end_to_end(reply.headers.raw_items())
        return scrub_headers(headers, self._redactor) if self._redactor else headers

    async def _body(self) -> Body:
        while isinstance(event := await self._receive(), h11.Data):
            yield bytes(event.data)

    async def _receive(self) -> object:
        try:
            return await self._server.receive()
        except (h11.RemoteProtocolError, OSError) as error:
            raise _broken_reply() from error


async def _scrubbed(headers: Headers, body: Body, redactor: Redactor) -> tuple[Headers, Body]:
    scrubber = BodyScrubber(headers, redactor)
    length = header(headers, b"content-length")
    headers = without(headers, b"content-length", b"content-encoding")
    is_stream = b"text/event-stream" in header(headers, b"content-type").lower()
    if is_stream or scrubber.is_compressed or not length.isdigit() or int(length) > _MAX_GATHERED_BYTES:
        return headers, _scrub_pieces(body, scrubber)
    whole = redactor.whole(b"".join([data async for data in body]))
    return [*headers, (b"Content-Length", b"%d" % len(whole))], _only(whole)


async def _scrub_pieces(body: Body, scrubber: BodyScrubber) -> Body:
    try:
        async for data in body:
            for piece in scrubber.feed(data):
                if piece:
                    yield piece
                await asyncio.sleep(0)  # One compressed chunk can hold a thousand times its size.
        if rest := scrubber.finish():
            yield rest
    except zlib.error as error:
        raise _broken_reply() from error
    finally:
        await body.aclose()


async def _only(data: bytes) -> Body:
    yield data


def _broken_reply() -> RefusalError:
    # h11's own message quotes the reply, which may hold a secret.
    return RefusalError(502, "The server's reply was cut short or is not HTTP.", "The reply was cut short or not HTTP")
