"""The connection to one attached server. It is made for the first call, and made again after the server has died."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import Arguments, Tool
from helse_desktop.base.errors import HelseError, LimitError, UnavailableError
from helse_desktop.base.text import format_duration, printable
from helse_desktop.base.threads import uncancellable

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")

START_TIMEOUT_S: float = 60  # A package runner may have to download the server first.
_MAX_TOOLS = 1000
_MAX_PAGES = 100
_MAX_DESCRIPTION_LENGTH = 10_000
_CONNECTION_CLOSED = -32000
_ABOUT_THE_CALL = (0, -32601, -32602)  # an answer that is not valid, an unknown method, wrong arguments
_LAST_WORDS_BYTES = 1 << 16


class ServerConnection:
    def __init__(self, server: Server, keys: Keys, environ: Mapping[str, str], folder: Path) -> None:
        self._server = server
        self._keys = keys
        self._environ = environ
        self._folder = folder
        self._life: _Life | None = None
        self._lives: set[asyncio.Task[None]] = set()

    async def tools(self) -> list[Tool]:
        return await self._ask(_all_tools)

    async def call(self, name: str, arguments: Arguments) -> dict[str, Any]:
        """The result in MCP's JSON form. Raises HelseError."""
        result = await self._ask(lambda client: client.call_tool(name, dict(arguments)))
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def close(self) -> None:
        if self._life:
            self._life.end()
        await uncancellable(asyncio.gather(*self._lives, return_exceptions=True))

    async def _ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        name, timeout_s = self._server.name, self._server.timeout_s
        if self._life is None or self._life.is_over:
            self._life = _Life(self._connect)
            self._lives.add(self._life.task)
            self._life.task.add_done_callback(self._lives.discard)
        life = self._life
        outcomes: list[asyncio.Future[Any]] = [life.ready, life.task]
        await asyncio.wait(outcomes, timeout=START_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
        if not life.ready.done():
            reason = life.failure or f"it did not answer within {format_duration(START_TIMEOUT_S)}"
            life.end()
            raise self._failed("could not be reached", reason)
        try:
            async with asyncio.timeout(timeout_s):
                return await question(life.ready.result())
        except TimeoutError as error:
            raise LimitError(
                f"The server {name} timed out: it did not answer in {format_duration(timeout_s)}."
            ) from error
        except Exception as error:
            code = getattr(error, "code", 0 if isinstance(error, RuntimeError | ValueError) else _CONNECTION_CLOSED)
            # Over HTTP, a server that was restarted has forgotten us, and says so in many ways.
            if code in _ABOUT_THE_CALL or (code != _CONNECTION_CLOSED and not self._server.url):
                raise self._failed("refused the call", _reason(error)) from error
            life.end()
            raise self._failed("failed", f"{_reason(error)}. The next call connects again") from error

    def _failed(self, what: str, reason: str) -> UnavailableError:
        shown = printable(Redactor(self._keys.values).text(reason)[:600]).rstrip(".")
        return UnavailableError(f"The server {self._server.name} {what}: {shown}.")

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        transports = await asyncio.to_thread(importlib.import_module, "helse_desktop.access.tools.attached.transports")
        with tempfile.TemporaryFile(dir=self._folder) as errors:
            try:
                async with transports.connect(self._server, self._keys, self._environ, self._folder, errors) as client:
                    yield client
            except Exception as error:
                errors.seek(max(0, errors.seek(0, 2) - _LAST_WORDS_BYTES))
                lines = errors.read().decode(errors="replace").strip().splitlines()
                last_words = f". Its last words: {lines[-1]}" if lines else ""
                raise HelseError(_reason(error).rstrip(".") + last_words) from error


class _Life:
    """One connection. The SDK must be entered and left in one task, and this keeps its failures out of the caller's."""

    def __init__(self, connect: Callable[[], contextlib.AbstractAsyncContextManager[Client]]) -> None:
        self.ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.failure = ""
        self._ending = asyncio.Event()
        self.task = asyncio.create_task(self._live(connect))

    @property
    def is_over(self) -> bool:
        return self._ending.is_set() or self.task.done()

    def end(self) -> None:
        if not self.ready.done() and not self._ending.is_set():
            self.task.cancel()
        self._ending.set()

    async def _live(self, connect: Callable[[], contextlib.AbstractAsyncContextManager[Client]]) -> None:
        try:
            async with connect() as client:
                self.ready.set_result(client)
                await self._ending.wait()
        except Exception as error:
            self.failure = _reason(error)


async def _all_tools(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            description = (tool.description or "")[:_MAX_DESCRIPTION_LENGTH]
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
            tools[tool.name] = Tool(tool.name, description, tool.input_schema, read_only)
        if not (cursor := page.next_cursor) or len(tools) >= _MAX_TOOLS:
            break
    return list(tools.values())[:_MAX_TOOLS]


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
