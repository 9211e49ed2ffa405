"""What each web tool does."""

from __future__ import annotations

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.gateway.peer import header
from helse_desktop.access.tools.grants import Granted
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import ToolResult, cut
from helse_desktop.access.tools.web.client import MAX_BODY_BYTES, Reply, Request, parse_url, send, target_of
from helse_desktop.access.tools.web.provider import NO_PROVIDER, Provider
from helse_desktop.access.tools.web.replies import is_html, page_text, text_of
from helse_desktop.access.tools.web.search import search
from helse_desktop.access.tools.workers import Workers
from helse_desktop.base.errors import InputError, RefusedError, UnavailableError
from helse_desktop.base.text import count, format_size, printable

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ACCEPT_PAGES = (b"Accept", b"text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
_CONVERT_TIMEOUT_S = 30
_DOWNLOAD_CUT = f"\n[helse: the download was cut at {format_size(MAX_BODY_BYTES)}]"


class WebCalls:
    def __init__(
        self, granted: Granted, gateway: Callable[[], Awaitable[Gateway]], keys: Keys, workers: Workers, most: int
    ) -> None:
        self._granted = granted
        self._gateway = gateway
        self._keys = keys
        self._workers = workers
        self._most = most
        self._search_gateway: Gateway | None = None

    async def close(self) -> None:
        if self._search_gateway:
            await self._search_gateway.close()

    async def fetch_url(self, url: str, offset: int = 0) -> ToolResult:
        request = Request("GET", parse_url(url), [_ACCEPT_PAGES])
        reply = await send(await self._gateway(), request)
        if reply.status >= 400:
            raise UnavailableError(f"{reply.url} answered {reply.status_line}.")
        title, text = "", await asyncio.to_thread(page_text, reply)
        if is_html(reply, text):
            page = await self._workers.run("markdown", _CONVERT_TIMEOUT_S, untrusted_html=text, url=str(reply.url))
            title, text = page["title"][:300], page["markdown"]
            text = f"# {title}\n\n{text}" if title and text and not text.startswith("# ") else text
        offset = int(offset)
        if offset and offset >= len(text):
            raise InputError(f"The page has only {count(len(text), 'character')}.", "Give a smaller offset.")
        end = offset + self._most
        note = _DOWNLOAD_CUT if reply.is_cut else ""
        if end < len(text):
            note = f"\n[helse: {len(text) - end:,} more characters were cut here. Call again with offset={end}.]"
        elif not text:
            note = "[helse: the page has no text. It may need JavaScript, which is not run.]"
        shown = text[offset:end]
        found = {"url": str(reply.url), "title": title, "markdown": shown, "truncated": end < len(text) or reply.is_cut}
        found["next_offset"] = end if end < len(text) else None
        return ToolResult(shown + note, found, summary=_summary(reply))

    async def http_request(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, body: object = ""
    ) -> ToolResult:
        if method.strip().upper() not in _METHODS:
            raise InputError(f'"{printable(method[:20])}" is not a method.', f"Use {', '.join(_METHODS)}.")
        sent = [(name.strip().encode(), value.strip().encode()) for name, value in (headers or {}).items()]
        if not isinstance(body, str):
            body = json.dumps(body)
            sent += [] if header(sent, b"content-type") else [(b"Content-Type", b"application/json")]
        request = Request(method.strip().upper(), parse_url(url), sent, body.encode())
        return await asyncio.to_thread(self._response, await send(await self._gateway(), request))

    async def web_search(self, query: str, limit: int = 10) -> ToolResult:
        if (provider := self._granted.search) is None:
            raise UnavailableError(*NO_PROVIDER)
        if not query.strip():
            raise InputError("The query is empty.")
        try:
            results = await search(await self._gateway_to(provider), provider, query.strip(), int(limit))
        except RefusedError as error:
            if self._granted.opens_search_host:
                raise
            raise RefusedError(f"{error}, or with --tool web_search.") from error
        entries = (f"{n}. {each['title']}\n   {each['url']}\n   {each['snippet']}" for n, each in enumerate(results, 1))
        text = "\n".join(entries) or "Nothing was found."
        return ToolResult(text, {"results": results}, summary=count(len(results), "result"))

    async def _gateway_to(self, provider: Provider) -> Gateway:
        """One of its own, so that the provider's key and host serve no other request."""
        secrets = [await self._keys.bind(provider.secret)] if provider.secret else []
        hosts = [str(target_of(parse_url(provider.url)))] if self._granted.opens_search_host else None
        gateway = await self._gateway()
        self._search_gateway = self._search_gateway or gateway.beside(secrets, hosts)
        return self._search_gateway

    def _response(self, reply: Reply) -> ToolResult:
        # The body is given whole and uncompressed, so the headers about its form would mislead.
        names = dict.fromkeys(n for n, _ in reply.headers if n not in (b"content-encoding", b"transfer-encoding"))
        headers = {name.decode(): header(reply.headers, name).decode("latin-1") for name in names}
        text = text_of(reply)
        body = base64.b64encode(reply.untrusted_body).decode() if text is None else text
        most = self._most - self._most % 4
        found: dict[str, Any] = {"url": str(reply.url), "status": reply.status, "headers": headers, "body": body[:most]}
        found |= {"base64": text is None, "truncated": reply.is_cut or len(body) > most}
        shown = f"[helse: {format_size(len(reply.untrusted_body))} of binary data]" if text is None else cut(body, most)
        head = "".join(f"{name}: {value}\n" for name, value in headers.items())
        whole = f"{reply.status_line}\n{head}\n{shown}{_DOWNLOAD_CUT if reply.is_cut else ''}"
        return ToolResult(whole, found, summary=_summary(reply))


def _summary(reply: Reply) -> str:
    return f"{reply.status_line}, {format_size(len(reply.untrusted_body))} from {reply.url.host}"
