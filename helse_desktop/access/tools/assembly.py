"""Puts a toolbox together from what is granted, and takes it down again."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.tools.attached.link import ServerConnection
from helse_desktop.access.tools.attached.offers import attached_offers
from helse_desktop.access.tools.databases.offers import DatabaseTools
from helse_desktop.access.tools.grants import Granted
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import Offer
from helse_desktop.access.tools.web.offers import WebTools
from helse_desktop.access.tools.workers import Workers
from helse_desktop.base.threads import uncancellable


@contextlib.asynccontextmanager
async def open_offers(
    granted: Granted,
    gateway: Callable[[], Awaitable[Gateway]],
    keys: Keys,
    environ: Mapping[str, str],
    folder: Path,
    most: int,
) -> AsyncIterator[list[Offer]]:
    """`most` bounds a result, and `folder` is where attached servers run. Nothing starts before it is called."""
    async with contextlib.AsyncExitStack() as stack:
        workers = Workers(environ)
        stack.push_async_callback(workers.close)
        web = WebTools(granted, gateway, keys, workers, most)
        stack.push_async_callback(web.close)
        offers = web.offers()
        if granted.databases or granted.is_for_agent:
            offers += DatabaseTools(granted.databases, keys, workers, most).offers()
        links = [ServerConnection(server, keys, environ, folder) for server in granted.servers]
        stack.push_async_callback(lambda: uncancellable(asyncio.gather(*(link.close() for link in links))))
        for server, link in zip(granted.servers, links, strict=True):
            offers += attached_offers(server, link, keys, most)
        yield offers
