"""Serving one client on standard input and output, until it hangs up or the process is told to end."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import signal

from helse_desktop.mcp_server.connection import Connection
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.mcp_server.messages import client_streams
from helse_desktop.mcp_server.protocol import make_server
from helse_desktop.service.core import Service


async def serve(limits: ServerLimits) -> asyncio.Task[None]:
    """Returns once every run is in history and every box is gone.

    After a signal, the task that it returns is still reading its input, in a thread that nothing can interrupt.
    """
    async with Service(stays_open=True, on_notice=logging.getLogger(__name__).warning) as service:
        connection = Connection(service, await limits.checked(service))
        ended = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):
                asyncio.get_running_loop().add_signal_handler(number, ended.set)
        talking = asyncio.create_task(_talk(connection))
        talking.add_done_callback(lambda _: ended.set())
        try:
            await ended.wait()
        finally:
            talking.cancel()
            await connection.close()
    return talking


async def _talk(connection: Connection) -> None:
    server = make_server(connection)
    try:
        async with client_streams() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* BrokenPipeError:
        pass  # The client has gone.
