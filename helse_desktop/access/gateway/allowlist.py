"""Entries of the form HOST[:PORT], and what each of them opens."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from helse_desktop.access.hosts import (
    USER_LOOPBACK,
    Scope,
    Target,
    address_of,
    bracketed,
    normalise_host,
    scope_of,
    split_port,
)
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable

ANY_HOST = "*"
_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/?#]*@)?([^/?#]*).*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class AllowedHost:
    host: str  # a name, an address, "*.domain" or "*"
    port: int | None = None  # None is every port
    may_be_private: bool = False  # the name is in the person's own settings, so it may lead into their network

    def __str__(self) -> str:
        return bracketed(self.host) + (f":{self.port}" if self.port else "")

    def covers(self, target: Target) -> bool:
        if self.port not in (None, target.port):
            return False
        if not self.host.startswith("*"):
            return self.host == target.host
        # No wildcard stands for the user's own machine or network.
        return scope_of(target.host) is Scope.PUBLIC and target.host.endswith(self.host[1:])


def parse_entry(raw: str) -> AllowedHost:
    text = raw.strip()
    if url := _URL.fullmatch(text):
        raise InputError("A host is allowed by its name, not by a URL.", f"Write {printable(url[1][:80]) or 'HOST'}.")
    try:
        host, port = split_port(text)
        return AllowedHost(_normalise_pattern(host), port)
    except ValueError as error:
        raise InputError(
            f'"{printable(text[:80])}" is not a host: {error}.',
            f"Write it like example.org, *.example.org, example.org:8443 or {USER_LOOPBACK}:8000.",
        ) from error


def normalise_entry(raw: str) -> str:
    """Check one HOST[:PORT] entry and return its usual spelling. Raises InputError."""
    return str(parse_entry(raw))


def is_allowed(entries: Iterable[AllowedHost], target: Target) -> bool:
    return any(entry.covers(target) for entry in entries)


def is_address_allowed(entries: Iterable[AllowedHost], address: Target) -> bool:
    """Whether an allowed name may lead to `address`. Whoever owns a name can point it at the user's own network."""
    scope = scope_of(address.host)
    if scope is Scope.PUBLIC:
        return True
    spellings = [address]
    if address.host in ("127.0.0.1", "::1"):
        spellings.append(Target(USER_LOOPBACK, address.port))
    return any(entry.covers(spelling) for entry in entries for spelling in spellings)


def _normalise_pattern(host: str) -> str:
    if host == ANY_HOST:
        return host
    if "*" not in host:
        return normalise_host(host)
    if not host.startswith("*.") or "*" in host[2:] or address_of(domain := normalise_host(host[2:])):
        raise ValueError("a * stands alone, or as the first part before a domain")
    return f"*.{domain}"
