"""What the tools of one connection work with."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from helse_desktop.mcp_server.call import Call
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.service.agent_folders import folder_for
from helse_desktop.service.core import Service
from helse_desktop.service.exports.agents import AgentFiles
from helse_desktop.service.exports.secrets import Redactor
from helse_desktop.service.exports.tools import Arguments, ToolResult


class ToolContext:
    def __init__(self, service: Service, limits: ServerLimits) -> None:
        self.service = service
        self.limits = limits
        self.folder = folder_for(service, limits.request(""))
        self.edits = 0  # grows with each call that may have changed a file
        self.last_cell: str | None = None  # the latest run in the connection's interpreter
        self.is_closing = False
        self._lock = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def turn(self, call: Call) -> AsyncIterator[AgentFiles]:
        """The files as they should be now, for this call alone."""
        async with self.alone(call):
            yield await self.folder.open(call.client.name, await self._redactor())

    @contextlib.asynccontextmanager
    async def alone(self, call: Call) -> AsyncIterator[None]:
        """Calls that come together take turns in the order in which they came."""
        if self._lock.locked():
            call.update(message="Waiting for the step before it")
        async with self._lock:
            call.update(message="")
            yield

    async def _redactor(self) -> Redactor:
        """For the secrets that code can read, and so may have written to a file."""
        values = await self.service.agents.secret_values() if self.limits.names("env_secret") else {}
        return Redactor(lambda: values)


Handler = Callable[[ToolContext, Call, Arguments], Awaitable[ToolResult]]
