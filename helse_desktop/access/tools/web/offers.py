"""The three web tools. HTTP is imported with the first call."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.tools.grants import Granted
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import Arguments, Offer, Tool, ToolResult, number_argument, takes, text_argument
from helse_desktop.access.tools.workers import Workers

if TYPE_CHECKING:
    from helse_desktop.access.tools.web.calls import WebCalls

_URL = text_argument("An http or https URL on an allowed host.")
FETCH_URL = Tool(
    "fetch_url",
    "Read a web page as Markdown, without its menus and scripts. Other text, such as JSON, comes as it is.",
    takes({"url": _URL}, {"offset": number_argument("The character to go on from, when a page was cut.", 0)}),
    read_only=True,
)
WEB_SEARCH = Tool(
    "web_search",
    "Search the web with the user's provider. Returns each result's title, URL and snippet.",
    takes(
        {"query": text_argument("What to look for.") | {"maxLength": 1000}},
        {"limit": number_argument("The most results to return; 10 if not given.", 1, 20)},
    ),
    read_only=True,
)
HTTP_REQUEST = Tool(
    "http_request",
    "Send an HTTP request to an allowed host. If a granted secret belongs to that host, it is added on the way: "
    "send no credential yourself. Returns the status, the headers and the body.",
    takes(
        {"method": text_argument("GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS."), "url": _URL},
        {
            "headers": {"type": "object", "additionalProperties": {"type": "string"}},
            "body": {
                "description": "Text, or an object or array to send as JSON.",
                "anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}],
            },
        },
    ),
)


class WebTools:
    def __init__(
        self, granted: Granted, gateway: Callable[[], Awaitable[Gateway]], keys: Keys, workers: Workers, most: int
    ) -> None:
        self._granted = granted
        self._parts = granted, gateway, keys, workers, most
        self._calls: WebCalls | None = None

    def offers(self) -> list[Offer]:
        logged = ((FETCH_URL, ("url",)), (WEB_SEARCH, ("query",)), (HTTP_REQUEST, ("method", "url")))
        return [Offer(tool, self._runner(tool.name), names) for tool, names in logged if tool.name in self._granted.web]

    async def close(self) -> None:
        if self._calls:
            await self._calls.close()

    def _runner(self, name: str) -> Callable[[Arguments], Awaitable[ToolResult]]:
        async def run(arguments: Arguments) -> ToolResult:
            module = await asyncio.to_thread(importlib.import_module, "helse_desktop.access.tools.web.calls")
            self._calls = self._calls or module.WebCalls(*self._parts)
            result: ToolResult = await getattr(self._calls, name)(**arguments)
            return result

        return run
