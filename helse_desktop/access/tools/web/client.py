"""An HTTP client whose only way out is a gateway, reached without a port. It decides nothing about hosts itself."""

from __future__ import annotations

import asyncio
import contextlib
import re
import socket
import time
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from email.message import Message

import h11
import httpx

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.gateway.links import Background, PlainLink, drop
from helse_desktop.access.gateway.peer import Headers, Peer, header, without
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.gateway.scrubbing import BodyScrubber
from helse_desktop.access.hosts import Target, normalise_host
from helse_desktop.base.errors import HelseError, InputError, LimitError, RefusedError, UnavailableError
from helse_desktop.base.text import format_duration, printable
from helse_desktop.base.threads import uncancellable
from helse_desktop.base.version import __version__

MAX_BODY_BYTES = 10 << 20
MAX_REDIRECTS = 10
MAX_URL_LENGTH = 8192
TIMEOUT_S: float = 30
_REDIRECTS = (301, 302, 303, 307, 308)
_FRAMING = (b"host", b"content-length", b"transfer-encoding", b"connection", b"accept-encoding", b"expect", b"upgrade")
_FOR_ANY_ORIGIN = (b"accept", b"accept-language", b"content-type", b"user-agent")


@dataclass(frozen=True)
class Request:
    method: str
    url: httpx.URL
    headers: Headers = field(default_factory=list)
    body: bytes = b""


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    status: int
    reason: str
    headers: Headers
    untrusted_body: bytes = b""
    is_cut: bool = False

    @property
    def status_line(self) -> str:
        return f"{self.status} {printable(self.reason[:80])}".strip()

    @property
    def content_type(self) -> tuple[str, str]:
        """The media type and the character set, each empty if it is not stated."""
        message = Message()
        message["content-type"] = given = header(self.headers, b"content-type").decode("latin-1")
        return (message.get_content_type(), message.get_content_charset("")) if given else ("", "")


def parse_url(untrusted_url: str, base: httpx.URL | None = None) -> httpx.URL:
    text = untrusted_url.strip()
    if base is None and not re.match(r"[a-z][a-z0-9+.-]*:(?!\d+(/|$))", text, re.IGNORECASE):
        text = f"https://{text.removeprefix('//')}"
    try:
        if len(text) > MAX_URL_LENGTH:
            raise ValueError(f"it is longer than {MAX_URL_LENGTH:,} characters")
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme not in ("http", "https"):
            raise ValueError("only http and https can be fetched")
        if url.userinfo:
            raise ValueError("it holds a user name or a password, which belong in a secret")
        if not 0 < target_of(url).port < 65536 or url.port == 0:
            raise ValueError("a port is a number from 1 to 65535")
    except (httpx.InvalidURL, ValueError) as error:
        which = "The URL that the server redirects to" if base else "The URL"
        raise InputError(f"{which} cannot be used: {printable(str(error)[:200]).rstrip('.')}.") from error
    return url.copy_with(fragment=None)


def target_of(url: httpx.URL) -> Target:
    return Target(normalise_host(url.raw_host.decode()), url.port or (443 if url.scheme == "https" else 80))


async def send(gateway: Gateway, request: Request) -> Reply:
    """Send `request` and follow its redirects. Raises HelseError."""
    left_s = TIMEOUT_S
    for hop in range(MAX_REDIRECTS + 1):
        await gateway.settle(target_of(request.url))  # The time that a person takes to answer does not count.
        began = time.monotonic()
        try:
            async with asyncio.timeout(left_s):
                reply = await _exchange(gateway, request)
        except TimeoutError as error:
            raise LimitError(f"{target_of(request.url)} timed out after {format_duration(TIMEOUT_S)}.") from error
        except RefusalError as refusal:
            kind = RefusedError if refusal.status == 403 else UnavailableError
            raise kind(("A redirect was not followed. " if hop else "") + refusal.message) from refusal
        if not _is_redirect(reply):
            return reply
        left_s -= time.monotonic() - began
        request = _redirected(request, reply)
    raise LimitError(f"The server redirected more than {MAX_REDIRECTS} times.")


def _is_redirect(reply: Reply) -> bool:
    return reply.status in _REDIRECTS and bool(header(reply.headers, b"location"))


def _redirected(request: Request, reply: Reply) -> Request:
    url = parse_url(header(reply.headers, b"location").decode(errors="replace"), request.url)
    if (url.scheme, target_of(url)) != (request.url.scheme, target_of(request.url)):
        # Any other header may be a credential that was meant for the first host.
        request = replace(request, headers=[pair for pair in request.headers if pair[0].lower() in _FOR_ANY_ORIGIN])
    if (reply.status == 303 and request.method != "HEAD") or (reply.status < 303 and request.method == "POST"):
        return Request("GET", url, without(request.headers, b"content-type"))
    return replace(request, url=url)


async def _exchange(gateway: Gateway, request: Request) -> Reply:
    events = _events(request)
    refusals: list[RefusalError] = []
    try:
        # A server may answer, and the gateway refuse, before the whole body has been taken.
        async with _connection(gateway, refusals) as peer, Background(_offer(peer, events)):
            while isinstance(head := await peer.receive(), h11.InformationalResponse):
                pass
            if not isinstance(head, h11.Response) or refusals:
                raise ConnectionResetError
            reply = Reply(request.url, head.status_code, head.reason.decode("latin-1"), list(head.headers))
            return reply if _is_redirect(reply) else await _with_body(peer, reply)
    except (h11.ProtocolError, OSError, zlib.error) as error:
        raise refusals[0] if refusals else UnavailableError("The reply was cut short or damaged.") from error


def _events(request: Request) -> list[h11.Event]:
    url = request.url
    headers = [(b"Host", url.netloc), (b"Accept-Encoding", b"gzip"), *without(request.headers, *_FRAMING)]
    for name, default in ((b"User-Agent", f"Helse/{__version__}".encode()), (b"Accept", b"*/*")):
        headers += [] if header(headers, name.lower()) else [(name, default)]
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers.append((b"Content-Length", b"%d" % len(request.body)))
    try:
        head = h11.Request(
            method=request.method, target=url.raw_scheme + b"://" + url.netloc + url.raw_path, headers=headers
        )
    except h11.LocalProtocolError as error:
        raise InputError("A header cannot be sent.", "Its name is one word, and its value is one line.") from error
    return [head, h11.Data(data=request.body), h11.EndOfMessage()]


async def _offer(peer: Peer, events: list[h11.Event]) -> None:
    with contextlib.suppress(OSError):
        await peer.send(*events)


async def _with_body(peer: Peer, reply: Reply) -> Reply:
    try:
        inflater = BodyScrubber(reply.headers, Redactor(dict))
    except RefusalError as error:
        raise HelseError("The reply is compressed in a way that was not asked for.") from error
    body = bytearray()
    while isinstance(event := await peer.receive(), h11.Data):
        for piece in inflater.feed(bytes(event.data)):
            body += piece
            if len(body) > MAX_BODY_BYTES:
                return replace(reply, untrusted_body=bytes(body[:MAX_BODY_BYTES]), is_cut=True)
    return replace(reply, untrusted_body=bytes(body + inflater.finish()))


@contextlib.asynccontextmanager
async def _connection(gateway: Gateway, refusals: list[RefusalError]) -> AsyncIterator[Peer]:
    with contextlib.ExitStack() as stack:
        ends = []
        for end in [stack.enter_context(each) for each in socket.socketpair()]:
            ends.append(await asyncio.open_connection(sock=end))
            stack.callback(drop, ends[-1][1])
        serving = asyncio.create_task(gateway.serve(*ends[0], refused=refusals.append))
        try:
            yield Peer(PlainLink(*ends[1]), h11.CLIENT)
        finally:
            serving.cancel()
            await uncancellable(asyncio.wait([serving]))
