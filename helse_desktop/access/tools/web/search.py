"""Asking a search provider, and reading its answer."""

from __future__ import annotations

import html
import json
import re
from typing import Any

from helse_desktop.access.gateway.gateway import Gateway
from helse_desktop.access.tools.web.client import Reply, Request, parse_url, send
from helse_desktop.access.tools.web.provider import BRAVE_URL, LABELS, Provider
from helse_desktop.base.errors import InputError, UnavailableError

_MAX_SNIPPET_LENGTH = 600
_FIXES = {
    ("searxng", 403): "Add json to search.formats in its settings.yml.",
    ("searxng", 404): "Check its URL with `helse tool search`.",
    ("searxng", 429): "Its limiter refuses programs. Turn that off, or use an instance of your own.",
    ("brave", 429): "The key's quota or rate is used up. Try again later.",
    **{("brave", status): "Check the key: `helse tool search brave` sets it again." for status in (401, 403, 422)},
}


def endpoint_of(kind: str, given_url: str) -> str:
    """Where queries go, from the URL that a person gives. Raises InputError."""
    if kind not in LABELS:
        raise InputError("That is not a search provider.", f"Choose {' or '.join(LABELS)}.")
    if kind == "searxng" and not given_url.strip():
        raise InputError("SearXNG needs the URL of an instance.", "Write it like http://localhost:8888.")
    url = parse_url(given_url.strip() or BRAVE_URL).copy_with(query=None)
    path = url.path.rstrip("/")
    if kind == "searxng":
        return str(url.copy_with(path=f"{path.removesuffix('/search')}/search"))
    return str(url.copy_with(path=path or parse_url(BRAVE_URL).path))


async def search(gateway: Gateway, provider: Provider, query: str, limit: int) -> list[dict[str, str]]:
    is_brave = provider.kind == "brave"
    parameters = {"q": query, "count": str(limit)} if is_brave else {"q": query, "format": "json"}
    url = parse_url(provider.url).copy_with(params=parameters)
    answer = _answer(provider, await send(gateway, Request("GET", url, [(b"Accept", b"application/json")])))
    try:
        found = (answer.get("web") or {}).get("results", []) if is_brave else answer["results"]
        results = [
            {
                "title": _plain(each.get("title")),
                "url": str(each["url"])[:2000],
                "snippet": _plain(each.get("description" if is_brave else "content")),
            }
            for each in found
            if each.get("url")
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise _not_a_search(provider) from error
    if not results and answer.get("unresponsive_engines"):
        raise UnavailableError("SearXNG found nothing, and some of its engines did not answer.", "Try again later.")
    return results[:limit]


def _answer(provider: Provider, reply: Reply) -> Any:
    if reply.status != 200:
        fix = _FIXES.get((provider.kind, reply.status), "")
        raise UnavailableError(f"{provider.label} answered {reply.status_line}.", fix)
    try:
        return json.loads(reply.untrusted_body)
    except (ValueError, RecursionError) as error:
        raise _not_a_search(provider) from error


def _not_a_search(provider: Provider) -> UnavailableError:
    return UnavailableError(f"{provider.url} did not answer as {provider.label} does.", "Check the provider's URL.")


def _plain(untrusted_html: object) -> str:
    text = re.sub(r"</?(?:strong|b|em)>", "", str(untrusted_html or "")[: 4 * _MAX_SNIPPET_LENGTH])
    return " ".join(html.unescape(text).encode(errors="replace").decode().split())[:_MAX_SNIPPET_LENGTH]
