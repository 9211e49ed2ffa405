"""The databases and tools that a run was granted, and the client in its box that calls them."""

from __future__ import annotations

import asyncio
import contextlib
import re
from typing import TYPE_CHECKING

from helse_desktop.model.events import Emit, ToolCall
from helse_desktop.model.policy import Policy
from helse_desktop.runs.access import Access
from helse_desktop.runs.launch import BoxFiles, hook_file
from helse_desktop.runs.parts import Parts
from helse_desktop.runs.plan import Plan, Script

if TYPE_CHECKING:
    from helse_desktop.access.gateway.gateway import Gateway
    from helse_desktop.access.tools.grants import Granted

_CLIENT, _COMMAND = "helse_client.py", "helse_command.py"
_USES_CLIENT = re.compile(r"^[ \t]*(?:import|from) helse\b", re.MULTILINE)


def grants_of(parts: Parts, policy: Policy, script: Script) -> tuple[Granted | None, list[str]]:
    """What the policy's names stand for, and anything to tell the person. Raises InputError for an unknown name."""
    if not policy.databases and not policy.tools:
        lacks = "helse" in script.code and _USES_CLIENT.search(script.code)
        return None, ["The code imports helse, which a run has only with --database or --tool."] if lacks else []
    from helse_desktop.access.tools.catalog import Catalog
    from helse_desktop.access.tools.grants import for_code

    return for_code(policy, Catalog(parts.database).read()), []


class RunTools:
    """For a run with no grant, this does nothing and imports nothing."""

    def __init__(self, parts: Parts, plan: Plan, emit: Emit) -> None:
        self._parts = parts
        self._plan = plan
        self._emit = emit
        self._calls: dict[int, ToolCall] = {}
        self._open = contextlib.AsyncExitStack()

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(self._calls.values())

    async def install(self, box_files: BoxFiles, access: Access) -> None:
        """Call it once `access` is connected: the web tools go through that run's own gateway."""
        if (granted := self._plan.granted) is None:
            return
        from helse_desktop.access.tools.assembly import open_offers
        from helse_desktop.access.tools.box_rpc import BoxRpc
        from helse_desktop.access.tools.keys import Keys
        from helse_desktop.access.tools.tool import FOR_A_PROGRAM
        from helse_desktop.access.tools.toolbox import Toolbox

        async def gateway() -> Gateway:
            assert access.gateway
            return access.gateway

        parts = self._parts
        keys = Keys(lambda: parts.vault, self._plan.project)
        for name in granted.secret_names:  # A lock or a keyring's prompt comes now, and not out of the script's time.
            await keys.bind(name)
        offers = open_offers(granted, gateway, keys, parts.environ, parts.home.cache, FOR_A_PROGRAM)
        toolbox = Toolbox(
            await self._open.enter_async_context(offers), self._record, lambda: keys.values() | access.secret_values()
        )
        door = BoxRpc(toolbox)
        self._open.push_async_callback(door.close)
        port = await box_files.box.listen(door.serve, "tools")
        folder = f"{box_files.box.paths.support}/tools"
        client, command = await asyncio.to_thread(lambda: (hook_file(_CLIENT), hook_file(_COMMAND)))
        box_files.files |= {f"{folder}/helse.py": client, f"{folder}/bin/helse": command}
        box_files.set({"PYTHONPATH": folder, "PATH": f"{folder}/bin", "HELSE_TOOL_DOOR": f"{port}:{door.token}"})

    async def close(self) -> None:
        await self._open.aclose()

    async def _record(self, call: ToolCall) -> None:
        self._calls[call.number] = call
        self._emit(call)
