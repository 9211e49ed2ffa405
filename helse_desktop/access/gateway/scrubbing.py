"""Taking echoes of a secret out of a reply before a box sees it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.gateway.links import CHUNK_BYTES
from helse_desktop.access.gateway.peer import Headers, header, tokens, without
from helse_desktop.access.gateway.refusals import RefusalError

_GZIP = 16 + zlib.MAX_WBITS


def ask_for_readable_reply(headers: Headers) -> Headers:
    encoding = b"gzip" if b"gzip" in tokens(header(headers, b"accept-encoding")) else b"identity"
    return [*without(headers, b"accept-encoding"), (b"Accept-Encoding", encoding)]


def scrub_headers(headers: Headers, redactor: Redactor) -> Headers:
    return [(name, redactor.whole(value)) for name, value in headers if not redactor.holds(name)]


class BodyScrubber:
    """Decompresses and redacts one body, in pieces of bounded size however well it compresses."""

    def __init__(self, headers: Headers, redactor: Redactor) -> None:
        encodings = [token for token in tokens(header(headers, b"content-encoding")) if token != b"identity"]
        if encodings not in ([], [b"gzip"], [b"x-gzip"], [b"deflate"]):
            raise RefusalError(502, "The reply is compressed in a way that cannot be checked for the secret.")
        self.is_compressed = bool(encodings)
        self._redactor = redactor
        self._inflater: zlib._Decompress | None = None
        self._undecided = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Raises zlib.error when the compression is damaged."""
        return map(self._redactor.feed, self._inflate(data) if self.is_compressed else (data,))

    def finish(self) -> bytes:
        if self._undecided or (self._inflater and not self._inflater.eof):
            raise zlib.error("the body ends early")
        return self._redactor.flush()

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        data, self._undecided = self._undecided + data, b""
        while True:
            if self._inflater is None or self._inflater.eof:  # gzip allows one stream after another.
                if len(data) < 2:
                    self._undecided = data
                    return
                self._inflater = zlib.decompressobj(_window_bits(data))
            piece = self._inflater.decompress(data, CHUNK_BYTES)
            yield piece
            data = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
            if not data and len(piece) < CHUNK_BYTES:
                return


def _window_bits(start: bytes) -> int:
    if start.startswith(b"\x1f\x8b"):
        return _GZIP
    # Servers send "deflate" both with and without zlib's header.
    has_header = start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0
    return zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
