"""A server's chosen tools, under its prefix, with its credentials taken out of whatever it answers."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from functools import partial
from typing import Any

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.access.tools.attached.link import ServerConnection
from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.keys import Keys
from helse_desktop.access.tools.tool import Arguments, Offer, ToolResult, cut
from helse_desktop.base.text import format_size

_MAX_MEDIA_BYTES = 8 << 20


def attached_offers(server: Server, link: ServerConnection, keys: Keys, most: int) -> list[Offer]:
    async def run(name: str, arguments: Arguments) -> ToolResult:
        answer = await link.call(name, arguments)
        return await asyncio.to_thread(_result, answer, Redactor(keys.values().copy), most)

    return [
        Offer(replace(tool, name=server.offered_name(tool.name)), partial(run, tool.name), checks_itself=True)
        for tool in server.tools
        if tool.name in server.chosen
    ]


def _result(untrusted_answer: dict[str, Any], redactor: Redactor, most: int) -> ToolResult:
    answer = _scrubbed(untrusted_answer, redactor)
    blocks = _bounded(answer.get("content", []), most)
    structured = answer.get("structuredContent")
    as_text = "" if structured is None else json.dumps(structured, ensure_ascii=False)
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text") or cut(as_text, most)
    is_error = bool(answer.get("isError"))
    return ToolResult(
        text,
        structured if isinstance(structured, dict) and len(as_text) <= most else None,
        is_error,
        tuple(blocks),
        summary=text if is_error else format_size(len(json.dumps(blocks)) if blocks else len(text)),
    )


def _bounded(blocks: list[dict[str, Any]], most: int) -> list[dict[str, Any]]:
    kept: list[dict[str, Any]] = []
    media_bytes = _MAX_MEDIA_BYTES
    for number, block in enumerate(blocks):
        size = len(json.dumps(block, ensure_ascii=False))
        is_media = block["type"] in ("image", "audio")
        if block["type"] == "text" and size > most > 0:
            block = block | {"text": cut(block["text"], most)}
        elif size > (media_bytes if is_media else most):
            return [*kept, {"type": "text", "text": f"[helse: {len(blocks) - number:,} more parts were cut here]"}]
        kept.append(block)
        media_bytes, most = (media_bytes - size, most) if is_media else (media_bytes, most - size)
    return kept


def _scrubbed(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, str):
        return redactor.text(value)
    if isinstance(value, list):
        return [_scrubbed(each, redactor) for each in value]
    if isinstance(value, dict):
        return {redactor.text(key): _scrubbed(each, redactor) for key, each in value.items()}
    return value
