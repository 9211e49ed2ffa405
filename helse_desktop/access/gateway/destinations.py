"""What a request from a box asks for, read strictly."""

from __future__ import annotations

import re
from dataclasses import dataclass

import h11

from helse_desktop.access.gateway.peer import MAX_HEAD_BYTES, MAX_HEADERS, has_body, header
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import Target, parse_target

_URL = re.compile(r"(https?)://([^/?#]*)([^#]*)", re.IGNORECASE)
TOO_LARGE = f"The request's head is too large: the limits are {MAX_HEAD_BYTES // 1024} kB and {MAX_HEADERS} headers."


@dataclass(frozen=True)
class Destination:
    target: Target
    uses_tls: bool

    @property
    def default_port(self) -> int:
        return 443 if self.uses_tls else 80

    @property
    def authority(self) -> str:
        return str(self.target).removesuffix(f":{self.default_port}")


def check_head(request: h11.Request) -> None:
    size_bytes = len(request.target) + sum(len(name) + len(value) + 4 for name, value in request.headers)
    if size_bytes > MAX_HEAD_BYTES or len(request.headers) > MAX_HEADERS:
        raise RefusalError(431, TOO_LARGE)
    # Two servers that frame a request differently can be made to see two requests in it.
    if header(request.headers, b"transfer-encoding") and header(request.headers, b"content-length"):
        raise RefusalError(400, "A request cannot have both Content-Length and Transfer-Encoding.")
    if request.method.upper() in (b"TRACE", b"TRACK"):
        raise RefusalError(405, "TRACE is not carried, because it reflects the credentials that are added on the way.")


def tunnel_target(request: h11.Request) -> Target:
    if has_body(request.headers):
        raise RefusalError(400, "CONNECT cannot have a body.")
    return _parse(request.target.decode(), None)


def destination(request: h11.Request, tunnel: Destination | None) -> tuple[Destination, str]:
    """The origin and path of a request, sent to the proxy itself or inside a `tunnel` that the gateway reads."""
    untrusted_url = request.target.decode()
    if url := _URL.fullmatch(untrusted_url):
        uses_tls = url[1].lower() == "https"
        origin = Destination(_parse(url[2], 443 if uses_tls else 80), uses_tls)
        path = url[3] if url[3].startswith("/") else f"/{url[3]}"
    elif tunnel and (untrusted_url.startswith("/") or untrusted_url == "*") and "#" not in untrusted_url:
        origin, path = tunnel, untrusted_url
    else:
        raise RefusalError(400, "This is a proxy. Send CONNECT, or a request with a full http:// or https:// URL.")
    if origin != (tunnel or origin) or not _host_header_agrees(request, origin):
        message = f"The request names another host than {(tunnel or origin).target}, where it was sent."
        raise RefusalError(421, message, "A request named another host, and was not sent")
    return origin, path


def _host_header_agrees(request: h11.Request, origin: Destination) -> bool:
    untrusted_host = header(request.headers, b"host").decode("utf-8", "replace")
    return not untrusted_host or _parse(untrusted_host, origin.target.port) == origin.target


def _parse(untrusted_authority: str, default_port: int | None) -> Target:
    try:
        return parse_target(untrusted_authority, default_port)
    except ValueError as error:
        raise RefusalError(400, f"The request's host cannot be used: {error}.") from error
