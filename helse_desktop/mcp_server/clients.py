"""Fitting a reply to the clients that cannot take it as it is. They are known by the name that they give."""

from __future__ import annotations

import json
import re
from typing import Any

# Given `structuredContent`, these show their model only that (anthropics/claude-code#54737).
_DROPS_CONTENT = re.compile(r"codex|claude[- ]code|opencode", re.IGNORECASE)
# Claude Desktop rejects a whole result of more than 1 MB.
_HAS_SIZE_LIMIT = re.compile(r"claude[- ](?:ai|desktop)", re.IGNORECASE)
MAX_REPLY_BYTES = 950_000

Reply = dict[str, Any]  # a CallToolResult, as it is sent


def fitted(reply: Reply, client: str) -> Reply:
    if _HAS_SIZE_LIMIT.match(client):
        return _within_limit(reply)
    pictures = [block for block in reply["content"] if block.get("type") == "image"]
    if pictures and "structuredContent" in reply and _DROPS_CONTENT.match(client):
        return {"content": [_text(json.dumps(reply["structuredContent"])), *pictures], "isError": reply["isError"]}
    return reply


def _within_limit(reply: Reply) -> Reply:
    if _size(reply) <= MAX_REPLY_BYTES:
        return reply
    texts = [block for block in reply["content"] if block.get("type") == "text"]
    others = [block for block in reply["content"] if block.get("type") != "text"]
    kept = reply | {"content": texts}
    if _size(kept) > MAX_REPLY_BYTES // 2:  # The text says the same.
        kept.pop("structuredContent", None)
    if _size(kept) > MAX_REPLY_BYTES:
        start = "\n".join(block["text"] for block in texts)[: MAX_REPLY_BYTES // 12]  # A character takes up to 12.
        kept["content"] = [_text(start), _text("[helse: the text was cut here, as your app takes only 1 MB.]")]
    room_bytes, left_out = MAX_REPLY_BYTES - _size(kept), 0
    for block in others:
        if (size_bytes := _size(block)) <= room_bytes:
            kept["content"].append(block)
            room_bytes -= size_bytes
        else:
            left_out += 1
    if left_out:
        said = f"Your app takes only 1 MB, so {left_out} of {len(others)} images or files are left out"
        kept["content"].append(_text(f"[helse: {said}. To see one, save it with a lower dpi or as JPEG.]"))
    return kept


def _size(value: object) -> int:
    return len(json.dumps(value))


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
