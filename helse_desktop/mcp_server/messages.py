"""The client's messages, one a line. One that is too large is refused without being held in memory."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import AsyncIterator
from typing import Any, BinaryIO, cast

import anyio.to_thread
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from helse_desktop.base.text import format_size

MAX_MESSAGE_BYTES = 32 << 20  # room for the largest file that a tool writes, with JSON's escapes

_CHUNK_BYTES = 1 << 20
_END_BYTES = 1000
# A request's id stands before or after its parameters, with only plain members between it and that end of the line.
_STRING = r'"(?:[^"\\]|\\.)*"'
_ID = rf'\s*"id"\s*:\s*(-?\d+|{_STRING})\s*'
_MEMBER = rf"\s*{_STRING}\s*:\s*{_STRING}\s*"
_ID_FIRST = re.compile(rf"\s*\{{(?:{_MEMBER},)*{_ID},".encode())
_ID_LAST = re.compile(rf",{_ID}(?:,{_MEMBER})*\}}\s*$".encode())


@contextlib.asynccontextmanager
async def client_streams() -> AsyncIterator[tuple[Any, Any]]:
    """Meanwhile descriptor 0 is empty and 1 is standard error, so that no child process comes between the two ends."""
    wire = os.fdopen(os.dup(0), "rb", closefd=False)  # A thread may still be reading it at the end.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    async def lines() -> AsyncIterator[str]:
        while message := await anyio.to_thread.run_sync(read_message, wire):
            if isinstance(message, str):
                yield message
            else:
                await outgoing.send(SessionMessage(message))

    async with stdio_server(stdin=cast("Any", lines())) as (incoming, outgoing):
        yield incoming, outgoing


def read_message(wire: BinaryIO, max_bytes: int = MAX_MESSAGE_BYTES) -> str | types.JSONRPCError:
    """The next line, or the answer to one that is too long. It is empty once the client has hung up."""
    line = wire.readline(max_bytes + 1)
    if len(line) <= max_bytes:
        return line.decode(errors="replace")
    head, tail = line[:_END_BYTES], line[-_END_BYTES:]
    while not line.endswith(b"\n") and (line := wire.readline(_CHUNK_BYTES)):
        tail = (tail + line)[-_END_BYTES:]
    request_id = None
    if found := _ID_FIRST.match(head) or _ID_LAST.search(tail):
        with contextlib.suppress(ValueError):
            json.dumps(given := json.loads(found[1].decode()), ensure_ascii=False).encode()  # It must be sendable.
            request_id = given
    problem = f"The message is too large: the limit is {format_size(max_bytes)}. Have a program make large files."
    error = types.ErrorData(code=types.INVALID_REQUEST, message=problem)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
