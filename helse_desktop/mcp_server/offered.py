"""The web, database and attached tools, offered on to the client as the person has them set up just now."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from helse_desktop.base.threads import uncancellable
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.service.core import Service

if TYPE_CHECKING:
    from helse_desktop.service.exports.tools import Toolbox


@dataclass(eq=False)
class _Opened:
    made_of: object
    toolbox: Toolbox
    stack: contextlib.AsyncExitStack = field(repr=False)
    users: int = 0


class Offered:
    """A toolbox lasts from call to call, with its attached servers, until the person changes what is granted."""

    def __init__(self, service: Service, limits: ServerLimits) -> None:
        self._service = service
        self._limits = limits
        self._current: _Opened | None = None
        self._lock = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def toolbox(self, agent: str) -> AsyncIterator[Toolbox]:
        async with self._lock:
            opened = await self._up_to_date(agent)
            opened.users += 1
        try:
            yield opened.toolbox
        finally:
            opened.users -= 1
            await self._close_if_unused(opened)

    async def close(self) -> None:
        opened, self._current = self._current, None
        await self._close_if_unused(opened)

    async def _up_to_date(self, agent: str) -> _Opened:
        tools, policy = self._service.tools, (await self._limits.settings(self._service)).policy
        only_named = self._limits.only_named
        made_of = policy, await tools.granted(policy, only_named=only_named)
        if self._current is None or self._current.made_of != made_of:
            await self.close()
            stack, project = contextlib.AsyncExitStack(), None if self._limits.workspace else self._limits.project
            toolbox = await stack.enter_async_context(
                tools.toolbox(policy, project, caller=agent, only_named=only_named)
            )
            self._current = _Opened(made_of, toolbox, stack)
        return self._current

    async def _close_if_unused(self, opened: _Opened | None) -> None:
        if opened and opened is not self._current and not opened.users:
            await uncancellable(opened.stack.aclose())
