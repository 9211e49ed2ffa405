"""One client's connection: it takes each call to its tool, and owns the work until that has ended."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable
from helse_desktop.mcp_server.call import AskAgainError, Call, Client
from helse_desktop.mcp_server.change_tools import CHANGE_TOOLS
from helse_desktop.mcp_server.context import ToolContext
from helse_desktop.mcp_server.file_tools import FILE_TOOLS
from helse_desktop.mcp_server.guide import write_guide
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.mcp_server.offered import Offered
from helse_desktop.mcp_server.run_tools import RUN_TOOLS
from helse_desktop.model.events import Status
from helse_desktop.model.results import status_of
from helse_desktop.service.core import Service
from helse_desktop.service.exports.tools import Arguments, Tool, ToolResult, checked_arguments

T = TypeVar("T")

_OWN_TOOLS = {tool.name: (tool, handler) for tool, handler in (*RUN_TOOLS, *FILE_TOOLS, *CHANGE_TOOLS)}
_SHOWN_LENGTH = 4000


class Connection:
    def __init__(self, service: Service, limits: ServerLimits) -> None:
        self._service = service
        self._context = ToolContext(service, limits)
        self._offered = Offered(service, limits)
        self._work: set[asyncio.Task[Any]] = set()
        self._chores: set[asyncio.Task[Any]] = set()

    async def tools(self, agent: str) -> list[Tool]:
        async def offered() -> list[Tool]:
            try:
                async with self._offered.toolbox(agent) as toolbox:
                    return await toolbox.list()
            except HelseError as error:  # Such as a database of the options that has been removed since.
                logging.getLogger(__name__).warning("Only the run and file tools are on offer. %s", error)
                return []

        return [*(tool for tool, _ in _OWN_TOOLS.values()), *await self._apart(offered())]

    async def guide(self, agent: str) -> str:
        async def write() -> str:
            async with self._offered.toolbox(agent) as toolbox:
                return await write_guide(self._context, await toolbox.guide())

        return await self._apart(write())

    async def call(self, client: Client, name: str, arguments: Arguments) -> ToolResult:
        """Whatever goes wrong is in the result. Raises AskAgainError when the client is to ask its person first."""
        return await self._apart(self._carry_out(client, name, arguments))

    async def close(self) -> None:
        self._context.is_closing = True
        for task in self._work:
            task.cancel()
        while tasks := self._work | self._chores:
            await asyncio.wait(tasks)
        await self._offered.close()

    async def _apart(self, work: Coroutine[Any, Any, T]) -> T:
        """The SDK cancels again at every await, which would cut short the clean-up of a run. This cancels once."""
        task = _owned(work, self._work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            raise

    async def _carry_out(self, client: Client, name: str, arguments: Arguments) -> ToolResult:
        task = asyncio.current_task()
        assert task
        call = Call(self._service, client, self._context.folder.label, name[:200], task.cancel)
        _owned(call.show(), self._chores)
        try:
            result = await self._dispatch(call, name, arguments)
        except AskAgainError:
            call.withdraw()
            raise
        except asyncio.CancelledError:
            call.end(Status.STOPPED, "Stopped." if call.is_stopped else "Cancelled by the agent.")
            if not call.is_stopped:
                raise
            result = ToolResult("The person stopped this step.", is_error=True)
        except HelseError as error:
            call.end(status_of(error), str(error))
            result = ToolResult(str(error), is_error=True)
        except Exception as error:
            logging.getLogger(__name__).exception("A tool failed inside Helse")
            result = ToolResult(f"Helse has a fault: {error!r}. Please report it.", is_error=True)
        if not call.step.output and not call.step.code and not result.is_error:
            call.add_output(result.text[:_SHOWN_LENGTH])
        call.end(Status.ERROR if result.is_error else Status.OK, result.text if result.is_error else result.summary)
        return result

    async def _dispatch(self, call: Call, name: str, arguments: Arguments) -> ToolResult:
        if name in _OWN_TOOLS:
            tool, handler = _OWN_TOOLS[name]
            return await handler(self._context, call, checked_arguments(tool, arguments))
        async with self._offered.toolbox(call.client.name) as toolbox:
            names = [*_OWN_TOOLS, *(tool.name for tool in await toolbox.list())]
            if name not in names:
                raise InputError(f"There is no tool {printable(name[:80])}.", f"There are: {', '.join(names)}.")
            call.update(title=toolbox.summary_of(name, arguments) or name)
            return await toolbox.call(name, arguments)


def _owned(work: Coroutine[Any, Any, T], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
    def done(task: asyncio.Task[T]) -> None:
        tasks.discard(task)
        with contextlib.suppress(asyncio.CancelledError):
            task.exception()  # Its caller may have gone.

    tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(done)
    return task
