"""The host that a URL or an address in a script names. Nothing here resolves a name or connects."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable

from helse_desktop.auditing.values import HOLE

LOOPBACK = "host.helse.internal"

_URL = re.compile(r"(?!file:|sqlite)[a-z][a-z0-9+.-]{1,30}://", re.IGNORECASE)
_ADDRESS = re.compile(
    rf"(?:(?P<scheme>[\w+.-]*)://)?(?:[^/?#]*@)?(?P<host>\[[0-9a-f:.]+\]|[\w.{HOLE}-]+)(?::(?P<port>\d{{1,5}})\b)?"
)
_PORTS = {
    "ftp": 21,
    "ssh": 22,
    "sftp": 22,
    "git": 9418,
    "mysql": 3306,
    "postgres": 5432,
    "postgresql": 5432,
    "redis": 6379,
    "mongodb": 27017,
}
_BUCKET_HOSTS = {"s3": "s3.amazonaws.com", "gs": "storage.googleapis.com"}


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def host_of(address: str, port: int | None = None) -> str:
    """HOST or HOST:PORT, with no user, password or path. A hole when it is decided at run time."""
    match = _ADDRESS.match(address.strip().lower()[:2000])
    if not match:
        return HOLE
    scheme = (match["scheme"] or "").partition("+")[0]
    host = match["host"].rstrip(".")
    # In `f"https://example.org{path}"` the hole is the path.
    host = re.sub(rf"(\.[a-z]{{2,}}){HOLE}+$", r"\1", host)
    if not host or host.endswith(HOLE):
        return HOLE
    port = int(match["port"] or 0) or port or _PORTS.get(scheme)
    return _BUCKET_HOSTS.get(scheme) or (host if port in (None, 80, 443) else f"{host}:{port}")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback or address.is_unspecified if address else _split(host)[0] == "localhost"


def is_private(host: str) -> bool:
    address = _address(host)
    return not address.is_global if address else _split(host)[0] in ("localhost", LOOPBACK)


def is_allowed(host: str, entries: Iterable[str]) -> bool:
    """A forecast for the wording. The gateway decides, once it has resolved the name."""
    name, port = _split(host)
    for entry in entries:
        pattern, allowed_port = _split(entry.strip().lower())
        matches = (
            not is_private(host)
            if pattern == "*"
            else name == pattern or (pattern.startswith("*.") and name.endswith(pattern[1:]))
        )
        if matches and (allowed_port in ("", port) or (not port and allowed_port in ("80", "443"))):
            return True
    return False


def _split(host: str) -> tuple[str, str]:
    name, colon, port = host.rpartition(":")
    return (name, port) if colon and port.isdigit() else (host, "")


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(_split(host)[0].strip("[]"))
    except ValueError:
        return None
