"""A run's result as an agent gets it: bounded, with every cut stated, and with its figures as images."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.tools import ToolResult

MAX_CHARACTERS = 30_000  # of each stream, and of a file tool's answer
MAX_LISTED = 200
MAX_OBSERVED = 25  # of each list. Every reply has them, and a build starts hundreds of programs.
MAX_IMAGES = 8
MAX_IMAGE_BYTES = 3 << 20
_MAX_ALL_IMAGES_BYTES = 8 << 20
_IMAGE_STARTS = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}
_LISTS = ("findings", "changes", "commits", "artifacts", "connections", "unforeseen")


def head_and_tail(text: str) -> str:
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2
    cut = f"[helse: output was cut here to its first and last {half:,} characters. Write it to a file to read it all.]"
    return f"{text[:half]}\n{cut}\n{text[-half:]}"


def image_block(untrusted_data: bytes) -> dict[str, str] | None:
    """Goes by the content: a client may reject a whole conversation for one image that is not what it claims."""
    kind = next((kind for start, kind in _IMAGE_STARTS.items() if untrusted_data.startswith(start)), None)
    if untrusted_data[:4] + untrusted_data[8:12] == b"RIFFWEBP":
        kind = "webp"
    if kind is None or len(untrusted_data) > MAX_IMAGE_BYTES:
        return None
    return {"type": "image", "mimeType": f"image/{kind}", "data": base64.b64encode(untrusted_data).decode()}


def images_of(artifacts: Sequence[Artifact]) -> tuple[list[dict[str, str]], list[str]]:
    """Blocks. The images among a run's outputs, and a notice about those that are left out."""
    from helse_desktop.service.exports.outputs import read_start

    pictures = [each for each in artifacts if each.media_type.removeprefix("image/") in ("png", "jpeg", "gif", "webp")]
    blocks, room_bytes = [], _MAX_ALL_IMAGES_BYTES
    for picture in pictures[:MAX_IMAGES]:
        with contextlib.suppress(HelseError):
            data, size_bytes = read_start(picture, MAX_IMAGE_BYTES + 1)
            if size_bytes <= room_bytes and (block := image_block(data)):
                blocks.append(block)
                room_bytes -= size_bytes
    if len(blocks) == len(pictures):
        return blocks, []
    limits = f"A reply holds {MAX_IMAGES} valid ones of at most {MAX_IMAGE_BYTES >> 20} MB each"
    return blocks, [f"Of {count(len(pictures), 'image')}, {len(blocks)} are shown. {limits}; the person has them all."]


def run_reply(result: RunResult, notices: Sequence[str] = (), images: Sequence[Mapping[str, str]] = ()) -> ToolResult:
    """A script that fails is a result. Only a run that never took place is an error."""
    stdout, stderr = head_and_tail(result.stdout), head_and_tail(result.stderr)
    is_cut = result.truncated or (stdout, stderr) != (result.stdout, result.stderr)
    result = replace(result, stdout=stdout, stderr=stderr, truncated=is_cut)
    lists = {name: getattr(result, name) for name in _LISTS if len(getattr(result, name)) > MAX_LISTED}
    notices = [*notices, *(f"`{name}` lists {MAX_LISTED} of {len(listed):,}." for name, listed in lists.items())]
    if blocked := sorted({each.host for each in result.connections if not each.allowed}):
        notices.append(f"Blocked: {', '.join(blocked[:10])}. Only the person can allow a host, with --allow-host.")
    shortened: dict[str, Any] = {name: listed[:MAX_LISTED] for name, listed in lists.items()}
    shortened["observed"] = result.observed.first(MAX_OBSERVED)
    text = result.to_text()
    if result.status is Status.OK and stderr:
        text += ("" if text[-1:] in ("", "\n") else "\n") + f"[stderr]\n{stderr}"
    aside = [{"type": "text", "text": "\n".join(f"[helse: {notice}]" for notice in notices)}] if notices else []
    return ToolResult(
        text,
        replace(result, **shortened).to_json() | {"notices": notices},
        is_error=result.status in (Status.REFUSED, Status.ERROR),
        content=({"type": "text", "text": text}, *aside, *images),
        summary=result.message,
    )
