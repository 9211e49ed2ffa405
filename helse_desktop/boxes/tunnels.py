"""Asks the gateway for a tunnel, as a client of a proxy would, for a program in a box that connects directly."""

from __future__ import annotations

import asyncio
import re
import socket

from helse_desktop.guest.frames import NAME_SERVER

REFUSED = "ECONNREFUSED"
RESOLVER_SETTINGS = f"nameserver {NAME_SERVER}\n"  # /etc/resolv.conf in a box that has no network
OWN_NAMES = "127.0.0.1 localhost helse\n::1 localhost ip6-localhost ip6-loopback\n"  # and its /etc/hosts

_TARGET = re.compile(rb"[\w.:\[\]-]{1,270}")
_ERRORS = {b"200": "", b"504": "ETIMEDOUT"}


async def request_tunnel(gateway: socket.socket, untrusted_target: bytes) -> str:
    """Returns the name of the error that the program gets, or nothing once `gateway` leads to HOST:PORT."""
    if not _TARGET.fullmatch(untrusted_target):
        return REFUSED
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(gateway, b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n\r\n" % (untrusted_target, untrusted_target))
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = await loop.sock_recv(gateway, 1)  # What follows the head is the server's.
        if not byte:
            return REFUSED
        head += byte
    return _ERRORS.get(head.split()[1], REFUSED)
