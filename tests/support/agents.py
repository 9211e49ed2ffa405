"""The official MCP client, talking to `helse mcp` over its standard streams or to the same server in this process."""

import asyncio
import contextlib
import os
import sys

import mcp

from helse_desktop.mcp_server.connection import Connection
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.mcp_server.protocol import make_server
from helse_desktop.service.core import Service

INFO = mcp.types.Implementation(name="Test agent", version="1")


class Agent:
    """The client lives in a task of its own, since it must be closed by the task that opened it."""

    def __init__(self, opening):
        self.client = None
        self._ready, self._done = asyncio.Event(), asyncio.Event()
        self._task = asyncio.ensure_future(self._live(opening))

    async def opened(self):
        await self._ready.wait()
        if self.client is None:
            await self._task
        return self

    async def close(self):
        self._done.set()
        await self._task

    async def call(self, tool, on_progress=None, **arguments):
        return await self.client.call_tool(tool, arguments, progress_callback=on_progress)

    async def text(self, tool, **arguments):
        reply = await self.call(tool, **arguments)
        assert not reply.is_error, reply.content
        return reply.content[0].text

    async def error(self, tool, **arguments):
        reply = await self.call(tool, **arguments)
        assert reply.is_error, reply.content
        return reply.content[0].text

    async def run(self, code, **arguments):
        """The run's JSON."""
        return (await self.call("run_code", code=code, **arguments)).structured_content

    async def shell(self, command, **arguments):
        return (await self.call("run_command", command=command, **arguments)).structured_content

    async def guide(self):
        return (await self.client.read_resource("helse://guide")).contents[0].text

    async def _live(self, opening):
        try:
            async with opening as self.client:
                self._ready.set()
                await self._done.wait()
        finally:
            self._ready.set()


def over_stdio(project, *options, environ=None, **client):
    arguments = ["-m", "helse_desktop", "mcp", *map(str, options)]
    server = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(environ or os.environ), cwd=project
    )
    return mcp.Client(mcp.stdio_client(server, errlog=sys.__stderr__), client_info=INFO, **client)


@contextlib.asynccontextmanager
async def in_process(service, project, options, *, yes, workspace=None, elicitation=True, only_named=False, **client):
    limits = ServerLimits(project, workspace, options, yes, elicitation=elicitation, only_named=only_named)
    async with Service(service.parts.environ, stays_open=True) as its_own:
        its_own.parts.vault = service.parts.vault  # With no keyring, a secret lasts only as long as its vault.
        connection = Connection(its_own, await limits.checked(its_own))
        try:
            async with mcp.Client(make_server(connection), **{"client_info": INFO, **client}) as opened:
                yield opened
        finally:
            await connection.close()


def answering(*answers):
    """An elicitation callback. Each answer is an action, or the value of the form's box. `.asked` has the messages."""

    async def elicit(_context, params):
        answer = answers[len(elicit.asked)]
        elicit.asked.append(params.message)
        if isinstance(answer, str):
            return mcp.types.ElicitResult(action=answer)
        return mcp.types.ElicitResult(action="accept", content={"approve": answer})

    elicit.asked = []
    return elicit


def changed(result):
    return {change["path"]: change["kind"] for change in result["changes"]}
