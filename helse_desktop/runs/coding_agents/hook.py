"""`helse-checkpoint`, which an agent's hook runs at the end of a turn. It carries no words: it can only ask."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import secrets
from collections.abc import Iterator

from helse_desktop.runs.launch import BoxFiles

_TOKEN_PATIENCE_S = 10
# It waits for the step, so that the next turn's work is not in it. Agents read what a hook prints, and how it ends.
_SCRIPT = """#!/usr/bin/env bash
{{ exec 3<>/dev/tcp/127.0.0.1/{port} && printf {token} >&3 && read -r -t 50 <&3; }} 2>/dev/null
exit 0
"""


class Hook:
    def __init__(self) -> None:
        self.rung = asyncio.Event()
        # At the Host level, and with a direct network, the port is on a loopback that other programs share.
        self._token = secrets.token_hex(16)
        self._answered = asyncio.Event()

    async def install(self, box_files: BoxFiles) -> None:
        port, folder = (
            await box_files.box.listen(self._serve, "checkpoints"),
            f"{box_files.box.paths.support}/agent/bin",
        )
        box_files.files[f"{folder}/helse-checkpoint"] = _SCRIPT.format(port=port, token=self._token).encode()
        box_files.set({"PATH": folder})

    @contextlib.contextmanager
    def answering(self) -> Iterator[bool]:
        """Whether anyone has asked. All who have are let go when the block ends."""
        is_asked, answered, self._answered = self.rung.is_set(), self._answered, asyncio.Event()
        self.rung.clear()
        try:
            yield is_asked
        finally:
            answered.set()

    async def _serve(self, reader: asyncio.StreamReader, _writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            given = await asyncio.wait_for(reader.readexactly(len(self._token)), _TOKEN_PATIENCE_S)
            if hmac.compare_digest(given, self._token.encode()):
                self.rung.set()
                await self._answered.wait()
