"""The user's own proxy, as their environment names it, and the hosts that go around it."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote_to_bytes, urlsplit

from helse_desktop.access.hosts import Scope, Target, address_of, normalise_host, scope_of, split_port
from helse_desktop.base.errors import InputError

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080, "socks": 1080}  # The last is how GNOME names it.


@dataclass(frozen=True)
class OuterProxy:
    address: Target
    uses_tls: bool
    headers: tuple[tuple[bytes, bytes], ...] = field(repr=False)  # its credentials
    is_socks: bool = False
    account: tuple[bytes, bytes] | None = field(default=None, repr=False)  # those of a SOCKS proxy


def outer_proxy_for(environ: Mapping[str, str], target: Target, *, plain_http: bool) -> OuterProxy | None:
    if scope_of(target.host) is Scope.LOOPBACK or is_exempt(_variable(environ, "no_proxy"), target):
        return None
    for name in ("http_proxy" if plain_http else "https_proxy", "all_proxy"):
        if url := _variable(environ, name):
            return _parse(name.upper(), url)
    return None


def is_exempt(no_proxy: str, target: Target) -> bool:
    """NO_PROXY as most programs read it: `*`, domains with their subdomains, addresses, ranges and ports."""
    address = address_of(target.host)
    for item in no_proxy.replace(",", " ").split():
        if item == "*":
            return True
        with contextlib.suppress(ValueError):
            if "/" in item:
                if address and address in ip_network(item, strict=False):
                    return True
                continue
            host, port = split_port(item)
            host = normalise_host(host.lstrip("*."))
            if port in (None, target.port) and (target.host == host or target.host.endswith(f".{host}")):
                return True
    return False


def _variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, environ.get(name.upper(), "")).strip()


def _parse(name: str, url: str) -> OuterProxy:
    # The URL may hold a password, so no message repeats it.
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        uses_tls = parts.scheme == "https"
        address = Target(normalise_host(parts.hostname or ""), parts.port or _PORTS.get(parts.scheme, 0))
    except ValueError:
        raise InputError(f"{name} is not a proxy's URL.", "Write it as http://HOST:PORT.") from None
    if parts.scheme not in _PORTS:
        raise InputError(
            f"{name} names a kind of proxy that Helse cannot use.", "Name an http://, https:// or socks5:// proxy."
        )
    user, password = unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or "")
    if parts.scheme.startswith("socks"):
        return OuterProxy(address, False, (), True, (user, password) if user else None)
    if parts.username is None:
        return OuterProxy(address, uses_tls, ())
    credentials = base64.b64encode(user + b":" + password)
    return OuterProxy(address, uses_tls, ((b"Proxy-Authorization", b"Basic " + credentials),))
