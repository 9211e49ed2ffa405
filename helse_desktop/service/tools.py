"""Calling tools outside a run, and the log of those calls. `setup` is for adding and removing them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from helse_desktop.access.gateway.admission import Ask
from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.tools.assembly import open_offers
from helse_desktop.access.tools.catalog import Catalog
from helse_desktop.access.tools.databases.source import check_limits
from helse_desktop.access.tools.grants import Granted, for_agent, for_code
from helse_desktop.access.tools.guide import guide_to
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.log import LoggedCall, ToolLog
from helse_desktop.access.tools.tool import FOR_A_PROGRAM, FOR_AN_AGENT, Arguments, ToolResult
from helse_desktop.access.tools.toolbox import Record, Toolbox
from helse_desktop.base.errors import HelseError
from helse_desktop.model.events import CallStatus, Emit, Event, ToolCall
from helse_desktop.model.policy import Policy
from helse_desktop.service.subservice import SubService

if TYPE_CHECKING:
    from helse_desktop.service.tool_setup import ToolSetup


def _ignore(_: Event) -> None:
    pass


class ToolService(SubService):
    @cached_property
    def setup(self) -> ToolSetup:
        from helse_desktop.service.tool_setup import ToolSetup

        return ToolSetup(self._parts)

    @contextlib.asynccontextmanager
    async def toolbox(
        self,
        policy: Policy,
        project: Path | None,
        *,
        emit: Emit = _ignore,
        ask: Ask | None = None,
        caller: str = "An agent",
        most: int = FOR_AN_AGENT,
        only_named: bool = False,
    ) -> AsyncIterator[Toolbox]:
        """The tools of an agent that has `policy`. Raises InputError if it names one that is not set up."""
        setup = await asyncio.to_thread(lambda: Catalog(self._parts.database).read())
        granted = for_agent(policy, setup, only_named=only_named)
        guide = guide_to(granted, for_code(policy, setup))
        async with self._open(granted, policy, project, emit, ask, caller, most, guide) as toolbox:
            yield toolbox

    async def granted(self, policy: Policy, *, only_named: bool = False) -> Granted:
        """What `toolbox` would have."""
        setup = await asyncio.to_thread(lambda: Catalog(self._parts.database).read())
        return for_agent(policy, setup, only_named=only_named)

    async def query(
        self, name: str, sql: str, *, caller: str, max_rows: int | None = None, timeout_s: float | None = None
    ) -> ToolResult:
        """For the person themselves, who may set the limits. Raises HelseError."""
        source = await self.setup.database(name)
        timeout_s = source.timeout_s if timeout_s is None else timeout_s
        max_rows = source.max_rows if max_rows is None else max_rows
        check_limits(timeout_s, max_rows)
        granted = Granted((), None, False, {source.name: replace(source, timeout_s=timeout_s, max_rows=max_rows)}, ())
        return await self._call(granted, caller, "query_database", {"name": source.name, "sql": sql})

    async def schema(self, name: str, table: str = "", *, caller: str) -> ToolResult:
        source = await self.setup.database(name)
        granted = Granted((), None, False, {source.name: source}, ())
        return await self._call(granted, caller, "database_schema", {"name": source.name, "table": table})

    async def search(self, query: str, *, caller: str) -> ToolResult:
        return await self._call(
            await self.granted(Policy(tools=("web_search",))), caller, "web_search", {"query": query}
        )

    async def log(self, limit: int) -> list[LoggedCall]:
        """The newest calls that were made outside a run."""
        return await asyncio.to_thread(lambda: ToolLog(self._parts.database).newest(limit))

    async def clear_log(self) -> int:
        return await asyncio.to_thread(lambda: ToolLog(self._parts.database).clear())

    async def _call(self, granted: Granted, caller: str, name: str, arguments: Arguments) -> ToolResult:
        async with self._open(granted, Policy(), None, _ignore, None, caller, FOR_A_PROGRAM) as toolbox:
            result = await toolbox.call(name, arguments)
        if result.is_error:
            raise HelseError(result.text)
        return result

    @contextlib.asynccontextmanager
    async def _open(
        self,
        granted: Granted,
        policy: Policy,
        project: Path | None,
        emit: Emit,
        ask: Ask | None,
        caller: str,
        most: int,
        guide: str = "",
    ) -> AsyncIterator[Toolbox]:
        parts = self._parts
        keys = Keys(lambda: parts.vault, project)
        opened: list[Gateway] = []

        async def gateway() -> Gateway:
            secrets = [await keys.bind(name) for name in policy.secrets]
            if not opened:
                opened.append(Gateway.of(policy, project, parts.grants, secrets, parts.environ, emit, ask))
            return opened[0]

        try:
            async with open_offers(granted, gateway, keys, parts.environ, parts.home.cache, most) as offers:
                yield Toolbox(offers, self._recorder(caller, project, emit), keys.values, guide=guide)
        finally:
            for each in opened:
                await each.close()

    def _recorder(self, caller: str, project: Path | None, emit: Emit) -> Record:
        begun: dict[int, tuple[int | None, str]] = {}

        async def record(call: ToolCall) -> None:
            row, at = begun.pop(call.number, (None, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")))
            entry = LoggedCall(at, caller[:80], str(project) if project else None, call)
            emit(call)
            row = await asyncio.to_thread(lambda: ToolLog(self._parts.database).write(entry, row))
            if call.status is CallStatus.RUNNING:
                begun[call.number] = row, at

        return record
