"""One side of an HTTP/1.1 conversation. h11 does the parsing, and every message is written anew from what it parsed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import h11

from helse_desktop.access.gateway.links import Link, Prefixed

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 256
Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-connection proxy-authorization proxy-authenticate te trailer upgrade".split()
)


class Peer:
    def __init__(self, link: Link, our_role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.link = link
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES)

    async def receive(self) -> h11.Event | type[h11.PAUSED]:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.link.read())
        return event  # type: ignore[return-value]  # mypy cannot narrow by identity with a class

    async def send(self, *events: h11.Event) -> None:
        if data := b"".join(self.http.send(event) or b"" for event in events):
            await self.link.write(data)

    def start_next_cycle(self) -> bool:
        """Whether the connection can carry another request."""
        reusable = self.http.our_state is h11.DONE and self.http.their_state is h11.DONE
        if reusable:
            self.http.start_next_cycle()
        return reusable

    def detach(self) -> Link:
        """The stream that is left after a tunnel or an upgrade has been agreed."""
        return Prefixed(self.http.trailing_data[0], self.link)


def header(headers: Iterable[tuple[bytes, bytes]], name: bytes) -> bytes:
    return b", ".join(value for key, value in headers if key.lower() == name)


def has_body(headers: Sequence[tuple[bytes, bytes]]) -> bool:
    return bool(header(headers, b"transfer-encoding") or header(headers, b"content-length").lstrip(b"0"))


def tokens(value: bytes) -> list[bytes]:
    return [token for part in value.lower().split(b",") if (token := part.strip())]


def without(headers: Iterable[tuple[bytes, bytes]], *names: bytes) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]


def end_to_end(headers: Headers) -> Headers:
    """Leave out the headers that are about one connection. Those that frame the message stay, whatever it asks."""
    named = set(tokens(header(headers, b"connection"))) - {b"host", b"content-length", b"transfer-encoding"}
    return without(headers, *_HOP_BY_HOP, *(named - {b"content-encoding"}))


def upgrade_headers(headers: Headers) -> Headers:
    protocol = header(headers, b"upgrade")
    return [(b"Connection", b"Upgrade"), (b"Upgrade", protocol)] if protocol else []
