"""The host that a URL or an address in a script names. Nothing here resolves a name or connects."""

from __future__ import annotations

import re
from collections.abc import Iterable

from helse_desktop.access.gateway.allowlist import parse_entry
from helse_desktop.access.hosts import USER_LOOPBACK, Scope, Target, parse_target, scope_of
from helse_desktop.auditing.values import HOLE
from helse_desktop.base.errors import InputError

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
    """Whether it is the box's own loopback, as opposed to the user's."""
    target = _target(host)
    return target is not None and target.host != USER_LOOPBACK and scope_of(target.host) is Scope.LOOPBACK


def is_private(host: str) -> bool:
    target = _target(host)
    return target is not None and scope_of(target.host) is not Scope.PUBLIC


def is_allowed(host: str, entries: Iterable[str]) -> bool:
    """A forecast by the gateway's own rules. The gateway also checks the address that the name resolves to."""
    targets = [target for port in (443, 80) if (target := _target(host, port))]
    return any(parse_entry(entry).covers(target) for entry in entries if _is_entry(entry) for target in targets)


def as_entry(host: str) -> str:
    """The allowlist entry for a host of `Needs`. Empty when none would do but one that opens every host."""
    return host if host.partition(":")[0] != "*" and _is_entry(host) else ""


def _is_entry(text: str) -> bool:
    try:
        parse_entry(text)
    except InputError:
        return False
    return True


def _target(host: str, default_port: int = 443) -> Target | None:
    try:
        return parse_target(re.sub(f"[*{HOLE}]", "any", host), default_port)
    except ValueError:
        return None
