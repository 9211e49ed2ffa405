"""Puts a toolbox together from what is granted, and takes it down again."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from helse_desktop.gateway.gateway import Gateway
from helse_desktop.threads import finish
from helse_desktop.tools.attached.link import Link
from helse_desktop.tools.attached.offers import attached_offers
from helse_desktop.tools.databases.offers import DatabaseTools
from helse_desktop.tools.grants import Granted
from helse_desktop.tools.keys import Keys
from helse_desktop.tools.tool import Offer
from helse_desktop.tools.web.offers import WebTools
from helse_desktop.tools.workers import Workers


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
        links = [Link(server, keys, environ, folder) for server in granted.servers]
        stack.push_async_callback(lambda: finish(asyncio.gather(*(link.close() for link in links))))
        for server, link in zip(granted.servers, links, strict=True):
            offers += attached_offers(server, link, keys, most)
        yield offers
