"""The files that a run made or changed, served to its pages. No other file can be named."""

from __future__ import annotations

import asyncio
import contextlib
import mimetypes
import posixpath
from collections.abc import Callable
from functools import cached_property, partial
from urllib.parse import unquote

import h11

from helse_desktop.access.gateway.links import CHUNK_BYTES, PlainLink
from helse_desktop.access.gateway.peer import Peer
from helse_desktop.base.errors import HelseError
from helse_desktop.files.change_set import is_file
from helse_desktop.files.outputs.keeping import MAX_FILE_BYTES
from helse_desktop.files.outputs.reading import read_start
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.results import RunResult
from helse_desktop.runs.parts import Parts

_AT_ONCE = 4  # Each is held in memory whole.
_ASKED_FOR_BY_BROWSERS = ("favicon.ico", ".map")


class PageFiles:
    def __init__(self, parts: Parts, result: RunResult) -> None:
        self.missing: list[str] = []  # the first few that were asked for in vain
        self._parts = parts
        self._result = result
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, prefix: str = "/") -> None:
        """Answer one request. The files' paths begin with `prefix`."""
        client = Peer(PlainLink(reader, writer), h11.SERVER)
        with contextlib.closing(writer), contextlib.suppress(OSError, h11.ProtocolError):
            if not isinstance(request := await client.receive(), h11.Request):
                return
            while not isinstance(await client.receive(), h11.EndOfMessage):
                pass
            async with self._turns:
                status, kind, body = await self._answer(request, prefix)
                headers = [("Content-Type", kind), ("Content-Length", str(len(body))), ("Connection", "close")]
                await client.send(h11.Response(status_code=status, headers=headers))
                for start in range(0, 0 if request.method == b"HEAD" else len(body), CHUNK_BYTES):
                    await client.send(h11.Data(body[start : start + CHUNK_BYTES]))

    async def _answer(self, request: h11.Request, prefix: str) -> tuple[int, str, bytes]:
        path = unquote(request.target.decode().partition("?")[0])
        if request.method not in (b"GET", b"HEAD"):
            return 405, "text/plain", b"Helse: this page is a file, so there is no server to send anything to.\n"
        name = path.removeprefix(prefix) + "index.html" * path.endswith("/")
        if path.startswith(prefix) and (found := await asyncio.to_thread(self._read, name)):
            return 200, *found
        if len(self.missing) < 20 and not name.endswith(_ASKED_FOR_BY_BROWSERS) and name[:200] not in self.missing:
            self.missing.append(name[:200])
        return 404, "text/plain", b"Helse: a page can load only the files that its run made or changed.\n"

    def _read(self, untrusted_name: str) -> tuple[str, bytes] | None:
        with contextlib.suppress(HelseError, OSError):
            if read := self._outputs.get(untrusted_name) or self._changed.get(untrusted_name):
                return _type_of(untrusted_name, data := read()), data
        return None

    @cached_property
    def _outputs(self) -> dict[str, Callable[[], bytes]]:
        return {artifact.name: partial(_whole, artifact) for artifact in self._result.artifacts}

    @cached_property
    def _changed(self) -> dict[str, Callable[[], bytes]]:
        """Unlike outputs, these are not redacted. A renamed or hidden one is the person's own."""
        store = self._parts.changes
        return {
            change.path: partial(store.blobs.read, change.after.content)
            for change in (store.load(self._result.id)[0].changes if self._result.changes else ())
            if change.after and is_file(change.after) and change.after.size <= MAX_FILE_BYTES
            if not (change.secrets or change.held_back or change.old_path or "/." in f"/{change.path}")
        }


def _whole(artifact: Artifact) -> bytes:
    return read_start(artifact)[0]


def _type_of(name: str, data: bytes) -> str:
    """By Python's own table, since the system's differs between machines."""
    known = mimetypes.MimeTypes().types_map[True]
    kind = known.get(posixpath.splitext(name)[1].lower(), "application/octet-stream")
    if kind.startswith("text/") or kind.endswith("javascript"):
        with contextlib.suppress(UnicodeDecodeError):  # A browser tells the other encodings, but never guesses this.
            data.decode()
            return f"{kind}; charset=utf-8"
    return kind
