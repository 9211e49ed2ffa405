"""Answers the client inside a box: one line of JSON in, one out. Everything that arrives is untrusted."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import json
import secrets
from dataclasses import asdict
from typing import Any

from helse_desktop.access.tools.toolbox import MAX_ARGUMENT_BYTES, Toolbox
from helse_desktop.base.text import format_size

MAX_CALLS = 10_000  # so that every one of them can be kept in history
_AT_ONCE = 8
_REQUEST_TIMEOUT_S = 30
_CHUNK_BYTES = 1 << 16


class BoxRpc:
    def __init__(self, toolbox: Toolbox) -> None:
        # At the Host level, and with a direct network, the port is on a loopback that other programs share.
        self.token = secrets.token_hex(16)
        self._toolbox = toolbox
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()
        self._calls = 0
        self._closed = False

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._closed:
            return
        task = asyncio.create_task(self._converse(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()

    async def close(self) -> None:
        """End the calls under way. A box that outlives its run gets no more answers."""
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            given = await asyncio.wait_for(reader.readexactly(len(self.token)), _REQUEST_TIMEOUT_S)
            if not hmac.compare_digest(given, self.token.encode()):
                return
            async with self._room:  # It also bounds what is held in memory.
                reply = await self._answer(await asyncio.wait_for(_read_line(reader), _REQUEST_TIMEOUT_S))
                writer.write(await asyncio.to_thread(lambda: json.dumps(reply).encode() + b"\n"))
                await writer.drain()

    async def _answer(self, untrusted_line: bytes | None) -> dict[str, Any]:
        if untrusted_line is None:
            return {"error": f"The arguments are too large: the limit is {format_size(MAX_ARGUMENT_BYTES)}."}
        try:
            request = json.loads(untrusted_line)
        except (ValueError, RecursionError):
            request = None
        match request:
            case {"list": True}:
                return {"tools": [asdict(tool) for tool in await self._toolbox.list()]}
            case {"call": str(name), "arguments": dict(arguments)}:
                self._calls += 1
                if self._calls > MAX_CALLS:
                    return {"error": f"A run may call tools {MAX_CALLS:,} times. Ask for more in each call."}
                result = await self._toolbox.call(name, arguments)
                if result.is_error:
                    return {"error": result.text}
                return {"text": result.text, "data": result.structured, "content": result.content}
        return {"error": "That is not a request. Use `import helse`, or the `helse` command."}


async def _read_line(reader: asyncio.StreamReader) -> bytes | None:
    """None if it is too long."""
    line = bytearray()
    while chunk := await reader.read(_CHUNK_BYTES):
        line += chunk
        if len(line) > MAX_ARGUMENT_BYTES:
            return None
        if b"\n" in chunk:
            break
    return bytes(line)
