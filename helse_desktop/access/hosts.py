"""One spelling for each host, and what kind of place an address is."""

from __future__ import annotations

import re
from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

USER_LOOPBACK = "host.helse.internal"
MAX_HOST_LENGTH = 253

_LABEL = re.compile(r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Cloud metadata services that lie outside the link-local range.
_METADATA = frozenset(map(ip_address, ("168.63.129.16", "100.100.100.200", "192.0.0.192", "fd00:ec2::254")))


class Scope(StrEnum):
    PUBLIC = "public"
    LOOPBACK = "loopback"
    PRIVATE = "private"
    METADATA = "link-local or metadata"


class Target(NamedTuple):
    """Where a connection is going. `host` is spelled as `normalise_host` does."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{bracketed(self.host)}:{self.port}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def normalise_host(untrusted_host: str) -> str:
    """Lower case, no final dot, IDNA for other scripts, and the usual form of an address. Raises ValueError."""
    if not untrusted_host or len(untrusted_host) > MAX_HOST_LENGTH + 1:
        raise ValueError(f"a host has 1 to {MAX_HOST_LENGTH} characters")
    if ":" in untrusted_host:
        return _normalise_ipv6(untrusted_host)
    host = (untrusted_host.lower() if untrusted_host.isascii() else _to_ascii(untrusted_host)).removesuffix(".")
    labels = host.split(".")
    if len(host) > MAX_HOST_LENGTH or not all(_LABEL.fullmatch(label) for label in labels):
        raise ValueError("a host is made of letters, digits and hyphens, with single dots between its parts")
    return _normalise_ipv4(labels) if _NUMBER.fullmatch(labels[-1]) else host


def split_port(untrusted_authority: str) -> tuple[str, int | None]:
    """Split HOST[:PORT], where an IPv6 address needs brackets to take a port. Raises ValueError."""
    if match := re.fullmatch(r"\[([^\]]*:[^\]]*)\](?::(.*))?", untrusted_authority):
        host, port = match.groups()
    elif untrusted_authority.count(":") == 1:
        host, port = untrusted_authority.split(":")
    else:
        host, port = untrusted_authority, None
    if port is None:
        return host, None
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 65536:
        raise ValueError("a port is a number from 1 to 65535")
    return host, int(port)


def parse_target(untrusted_authority: str, default_port: int | None) -> Target:
    host, port = split_port(untrusted_authority)
    port = port or default_port
    if port is None:
        raise ValueError("the port is missing")
    return Target(normalise_host(host), port)


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """The address that `host` spells out, or None for a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None


def scope_of(host: str) -> Scope:
    """What can be told without a look-up. A name counts as public until its addresses are known."""
    address = address_of(host)
    if address is not None:
        return _scope_of_address(address)
    is_local = host in (USER_LOOPBACK, "localhost") or host.endswith(".localhost")
    return Scope.LOOPBACK if is_local else Scope.PUBLIC


def _scope_of_address(address: IPv4Address | IPv6Address) -> Scope:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped:
            return _scope_of_address(address.ipv4_mapped)
        # A translator delivers these to the IPv4 address inside them, but never to this machine's loopback.
        carried = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else address.sixtofour
        if carried:
            scope = _scope_of_address(carried)
            return Scope.PRIVATE if scope is Scope.LOOPBACK else scope
    if address.is_loopback or address.is_unspecified:  # Connecting to 0.0.0.0 reaches this machine.
        return Scope.LOOPBACK
    if address.is_link_local or address in _METADATA:
        return Scope.METADATA
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return Scope.PRIVATE
    return Scope.PUBLIC if address.is_global and not address.is_multicast else Scope.PRIVATE


def _to_ascii(host: str) -> str:
    import idna  # The standard library's codec is IDNA 2003, which sends "faß.de" to another host than curl does.

    try:
        return idna.encode(host, uts46=True).decode().lower()
    except UnicodeError:
        raise ValueError("it holds a character that host names cannot have") from None


def _normalise_ipv6(host: str) -> str:
    address = address_of(host)
    if not isinstance(address, IPv6Address) or address.scope_id:
        raise ValueError("it is neither HOST:PORT nor an IPv6 address")
    return str(address.ipv4_mapped or address)


def _normalise_ipv4(labels: list[str]) -> str:
    """Read the short, octal and hexadecimal forms as the system's resolver would."""
    try:
        *leading, last = (int(part, 16 if part.startswith("0x") else 8 if part[0] == "0" else 10) for part in labels)
        if len(leading) > 3 or not all(map(_NUMBER.fullmatch, labels)):
            raise ValueError
        return str(IPv4Address(bytes(leading) + last.to_bytes(4 - len(leading))))
    except (ValueError, OverflowError):
        raise ValueError("it ends in a number, but is not an IPv4 address") from None
