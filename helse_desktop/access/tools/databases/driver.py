"""What the three drivers have in common."""

from __future__ import annotations

import codecs
import ssl
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from helse_desktop.access.tools.databases.address import Address
from helse_desktop.base.errors import InputError, LimitError, UnavailableError
from helse_desktop.base.text import format_duration

CONNECT_TIMEOUT_S = 10
Row = Sequence[Any]

# UTF-8 in which a stray byte becomes a surrogate. The drivers take the name of a codec, but no handler for its errors.
LENIENT_UTF8 = "helse_lenient_utf8"
_LENIENT = codecs.CodecInfo(
    codecs.utf_8_encode, lambda data, errors="": codecs.utf_8_decode(data, "surrogateescape", True)
)
codecs.register({LENIENT_UTF8: _LENIENT}.get)


class Deadline:
    """A statement's time limit. It starts when it is first asked about."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._end: float | None = None

    def left_s(self) -> float:
        self._end = self._end or time.monotonic() + self._timeout_s
        return self._end - time.monotonic()

    def left_ms(self) -> int:
        return max(1, round(self.left_s() * 1000) + 1)  # To a server, 0 is no limit.

    def has_passed(self) -> bool:
        return self.left_s() <= 0

    def error(self) -> LimitError:
        return LimitError(
            f"The query timed out: it was stopped after {format_duration(self._timeout_s)}.",
            "Narrow it, or raise the database's --timeout.",
        )


class Session(Protocol):
    """One connection, in which the database itself refuses to write. Its methods raise HelseError."""

    def read(self, sql: str, max_rows: int, *, is_query: bool) -> tuple[list[str], Iterator[Row]]:
        """The columns' names, and rows that are fetched as they are asked for."""

    def columns(self) -> Iterable[Row]:
        """Each column's table, kind of table, name, type, nullability, place in the key, and what it refers to."""

    def caution(self) -> str:
        """What is wrong with the account, if it can do much more than read."""

    def interrupt(self) -> None:
        """From another thread: have the server stop the statement."""

    def close(self) -> None: ...


def tls_context(address: Address) -> ssl.SSLContext:
    """As in libpq, `require` encrypts without checking whom to, unless a file of authorities is named."""
    if not address.tls.startswith("verify") and not address.certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    try:
        context = ssl.create_default_context(cafile=address.certificates or None)
    except OSError as error:
        raise InputError(f"{address.certificates} is not a readable PEM file of certificates.") from error
    context.check_hostname = address.tls == "verify-full"
    return context


def unreachable(address: Address, error: BaseException) -> UnavailableError:
    cause = error.__cause__ or error.__context__ or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UnavailableError(
            f"The certificate of {address.place} could not be verified: {cause.verify_message.rstrip('.')}.",
            "Name its authority with ?sslrootcert=FILE in the URL.",
        )
    reason = str(getattr(cause, "strerror", None) or (cause.args[-1] if cause.args else cause)).rstrip(".")
    return UnavailableError(
        f"The database at {address.place} does not answer: {reason}.", "Check its URL, and that it runs."
    )
