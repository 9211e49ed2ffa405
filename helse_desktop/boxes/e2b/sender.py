"""The shim's stdin. It goes by the SDK's `stream_input`, since E2B's agent logs the body of every `send_stdin`.

That stream confirms nothing until it ends. So a line is kept until the shim has counted it, and sent again on a new
stream if the old one fails. Lines are numbered, and the shim drops a repeat.
"""

from __future__ import annotations

import asyncio
from collections import deque
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    import e2b

_TRIES = 4
_PATIENCE_S = 120


class Sender:
    def __init__(self) -> None:
        self._unconfirmed: deque[bytes] = deque()
        self._confirmed = 0
        self._has_news = asyncio.Event()

    def send(self, line: bytes) -> None:
        """The channel's windows bound how much can gather here."""
        self._unconfirmed.append(line)
        self._has_news.set()

    def confirm(self, untrusted_count: int) -> None:
        while self._confirmed < untrusted_count and self._unconfirmed:
            self._unconfirmed.popleft()
            self._confirmed += 1
            self._has_news.set()

    async def carry(self, sandbox: e2b.AsyncSandbox, pid: int, pause_s: float) -> NoReturn:
        """Raises the SDK's error once several streams in a row have brought nothing across."""
        import e2b

        failures = 0
        while True:
            before = self._confirmed
            try:
                await self._stream(sandbox, pid)
            except Exception as error:
                failures = failures + 1 if self._confirmed == before else 1
                if failures >= _TRIES or isinstance(error, e2b.SandboxNotRunningException):
                    raise
            await asyncio.sleep(pause_s)  # If the shim has ended, its last words arrive meanwhile and say more.
            while not self._unconfirmed:
                self._has_news.clear()
                await self._has_news.wait()

    async def _stream(self, sandbox: e2b.AsyncSandbox, pid: int) -> NoReturn:
        others = asyncio.all_tasks()
        stream = sandbox.commands.stream_input(pid, timeout=0)
        # The SDK offers no way to hear that its task has failed, nor to end it while the network is dead.
        carriers = asyncio.all_tasks() - others
        for task in carriers:
            task.add_done_callback(lambda _: self._has_news.set())
        sent = self._confirmed
        try:
            while True:
                self._has_news.clear()
                if any(task.done() for task in carriers):
                    await stream.close()
                    raise ConnectionError("The input stream ended.")
                while (sent := max(sent, self._confirmed)) < self._confirmed + len(self._unconfirmed):
                    await stream.send(self._unconfirmed[sent - self._confirmed])
                    sent += 1
                async with asyncio.timeout(_PATIENCE_S if self._unconfirmed else None):
                    await self._has_news.wait()
        finally:
            while going := [task for task in carriers if task.cancel()]:  # The SDK can swallow the first.
                await asyncio.wait(going, timeout=0.1)
