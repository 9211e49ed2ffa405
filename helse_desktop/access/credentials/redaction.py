"""Removing known secret values from text and from streams, in the forms in which programs tend to print them."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from helse_desktop.access.credentials.patterns import redact_patterns

__all__ = ["Redactor", "redact_patterns"]

# An encoded form shorter than this would turn up in ordinary output by chance.
_MIN_ENCODED_BYTES = 6
_HARMLESS_BYTES = 3
_BASE64_LINE_LENGTHS = (64, 76)  # of OpenSSL, and of MIME and the `base64` command
_URL_SAFE_BASE64 = bytes.maketrans(b"+/", b"-_")


class Redactor:
    """Replaces each value with `[redacted NAME]`. One redactor follows one stream.

    `values` gives value -> name and is asked again for every chunk, since a token can be minted during a run.
    """

    def __init__(self, values: Callable[[], Mapping[str, str]]) -> None:
        self._values = values
        self._known: tuple[dict[str, str], dict[bytes, str]] = ({}, {})  # the values last given, and their forms
        self._held = b""
        self._replaced = 0  # how many of the held bytes belong to a value that has been replaced already

    def feed(self, chunk: bytes) -> bytes:
        """What can be shown now. Only an ending that could be the start of a value waits for the next chunk."""
        forms = self._forms()
        data = self._held + chunk
        return self._release(data, forms, min((_start_of_partial(data, form) for form in forms), default=len(data)))

    def show_start(self) -> bytes:
        """What is held back, if it is only the first few bytes of a value. Should the rest follow, it is left out."""
        if len(self._held) > _HARMLESS_BYTES:
            return b""
        shown, self._replaced = self._held[self._replaced :], max(self._replaced, len(self._held))
        return shown

    def flush(self) -> bytes:
        """What was still held back when the stream ended."""
        return self._release(self._held, self._forms(), len(self._held))

    def whole(self, data: bytes) -> bytes:
        """Redact something complete. This leaves the stream alone, as do `text` and `holds`."""
        return _replace(data, self._forms(), 0, len(data))[0]

    def text(self, text: str) -> str:
        if not self._forms():
            return text
        return self.whole(_encode(text)).decode("utf-8", "surrogatepass")

    def holds(self, data: bytes) -> list[str]:
        """The names of the secrets that occur in a file's content, which may be UTF-16."""
        names = {name for form, name in self._forms().items() if form in data}
        if b"\0" in data:
            for value, name in self._known[0].items():
                # Without its last zero, the little-endian form occurs in big-endian text too.
                if value and value.encode("utf-16-le", "surrogatepass").removesuffix(b"\0") in data:
                    names.add(name)
        return sorted(names)

    def _release(self, data: bytes, forms: Mapping[bytes, str], end: int) -> bytes:
        shown, position = _replace(data, forms, self._replaced, end)
        self._held, self._replaced = data[end:], position - end
        return shown

    def _forms(self) -> dict[bytes, str]:
        values, (known, forms) = self._values(), self._known
        if values != known:
            forms = {form: name for value, name in values.items() if value for form in _forms_of(value)}
            self._known = dict(values), forms
        return forms


def _replace(data: bytes, forms: Mapping[bytes, str], position: int, end: int) -> tuple[bytes, int]:
    """Redact `data[position:end]`. Also returns how far that reached: past `end`, if a value lies across it."""
    found = [(start, start + len(form), name) for form, name in forms.items() for start in _starts(data, form, end)]
    pieces = []
    for start, stop, name in sorted(found, key=lambda span: (span[0], -span[1])):
        # Values that overlap share one mark, so that no part of either is left.
        if start >= position:
            pieces += [data[position:start], f"[redacted {name}]".encode()]
        position = max(position, stop)
    pieces.append(data[position:end])
    return b"".join(pieces), max(position, end)


def _starts(data: bytes, form: bytes, end: int) -> Iterator[int]:
    start = data.find(form)
    while 0 <= start < end:
        yield start
        start = data.find(form, start + 1)


def _start_of_partial(data: bytes, form: bytes) -> int:
    """Where the longest ending of `data` starts that more bytes could turn into `form`."""
    start = data.find(form[0], max(0, len(data) - len(form) + 1))
    while start >= 0 and not form.startswith(memoryview(data)[start:]):
        start = data.find(form[0], start + 1)
    return len(data) if start < 0 else start


def _forms_of(value: str) -> set[bytes]:
    raw = _encode(value)
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    escaped |= {form.replace("/", "\\/") for form in escaped}
    quoted = {quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)}
    quoted |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in quoted}
    encoded = {_encode(form) for form in (*escaped, *quoted, raw.hex())} | _base64_forms(raw)
    return {raw, raw.replace(b"\n", b"\r\n")} | {form for form in encoded if len(form) >= _MIN_ENCODED_BYTES}


def _base64_forms(raw: bytes) -> set[bytes]:
    alone = base64.b64encode(raw)
    forms = {alone, alone.rstrip(b"=")}
    # Inside a longer text, such as `user:VALUE`, a value starts at one of three offsets. The characters at either
    # edge share bits with its neighbours; those between depend on the value alone.
    for offset in range(3):
        forms.add(base64.b64encode(bytes(offset) + raw)[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6])
    inner = alone[: len(raw) * 8 // 6]
    for length in _BASE64_LINE_LENGTHS:
        forms.add(b"\n".join(inner[start : start + length] for start in range(0, len(inner), length)))
    return forms | {form.translate(_URL_SAFE_BASE64) for form in forms}


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
