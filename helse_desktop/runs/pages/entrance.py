"""The proxy on loopback that takes every request of the web engine, and hands it to its site's gateway.

The engine has one proxy for all pages, but keeps a proxy's password for each profile. So that tells whose a request is.
"""

from __future__ import annotations

import asyncio
import atexit
import base64
import contextlib
import functools
import re
import socket
from collections.abc import Mapping

from helse_desktop.access.gateway.gateway import Gateway

USER = "page"
_HEAD_PATIENCE_S = 30
_PASSWORD = re.compile(rb"\r\nProxy-Authorization: Basic ([A-Za-z0-9+/=]+)\r\n", re.IGNORECASE)
_WHO_IS_THERE = (
    b'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="Helse"\r\n'
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)


@functools.cache
def listener() -> socket.socket:
    """The engine is told its port only once, so it stays open for good. No other program can then take the port."""
    opened = socket.create_server(("127.0.0.1", 0))
    atexit.register(opened.close)
    return opened


async def let_in(gateways: Mapping[str, Gateway], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """`gateways` are by their sites' keys."""
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _HEAD_PATIENCE_S)
        given = _PASSWORD.search(head)
        if given and (gateway := gateways.get(base64.b64decode(given[1]).decode().removeprefix(f"{USER}:"))):
            await gateway.serve(reader, writer, taken=head)
        else:
            writer.write(_WHO_IS_THERE)
