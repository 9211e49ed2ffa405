"""One box of a session, with all that lasts exactly as long as it does."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.base import Box, BoxLostError, BoxSpec, Folder, Leftovers
from helse_desktop.model.events import Emit
from helse_desktop.runs.read_copies import ReadCopies
from helse_desktop.runs.sessions.network import KeptGateway

T = TypeVar("T")

_ANSWER_PATIENCE_S = 30


class KeptBox:
    def __init__(self, box: Box, spec: BoxSpec, read: ReadCopies, on_visit: Callable[[], None]) -> None:
        self.box = box
        self.policy = spec.policy
        self.gateway = KeptGateway()
        box.previews.on_use.append(on_visit)
        self.leftovers = Leftovers()
        self.on_close = contextlib.ExitStack()
        self.on_close.callback(read.release)
        self._spec = spec
        self._read = read
        self._moving = asyncio.Lock()

    async def why_not_made_of(self, spec: BoxSpec) -> str:
        if spec.image != self._spec.image:
            return "The image has changed"
        if not spec.attachments.items() <= self._spec.attachments.items():
            return "This run needs other packages"
        return await self._read.why_stale(spec)

    async def survey(self, discard: Sequence[str] = ()) -> None:
        self.leftovers = await _promptly(self.box.survey("", discard))

    async def send(self, folder: Folder, emit: Emit) -> None:
        async with self._moving:
            await self.box.sync(folder, emit)

    async def exchange(self, folder: Folder) -> None:
        """Under a long command, in a box with a folder of its own: fetch its work so far, and send it any uploads."""
        with contextlib.suppress(HelseError, OSError):  # The next time, or the command's end, makes up for it.
            async with self._moving:
                await self.box.collect()
                await self.box.sync(folder, lambda _: None)

    @contextlib.asynccontextmanager
    async def holding_still(self) -> AsyncIterator[None]:
        """Our folder is then up to date, and nothing in the box writes to it."""
        async with self._moving:
            await _promptly(self.box.freeze(True))
            try:
                await self.box.collect()
                yield
            finally:
                with contextlib.suppress(BoxLostError):
                    await _promptly(self.box.freeze(False))

    async def close(self, *, fetch: bool) -> None:
        """With `fetch`, what background processes wrote since the last command is brought over first."""
        with self.on_close:
            try:
                await self.box.previews.close()
                await self.gateway.close()
                if fetch and self.box.transfers and not self.box.is_lost:
                    async with self._moving:
                        await _promptly(self.box.freeze(True))
                        await self.box.collect()
            finally:
                await self.box.close()


async def _promptly(request: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(_ANSWER_PATIENCE_S):
            return await request
    except TimeoutError as error:
        raise BoxLostError("The sandbox stopped answering.") from error
