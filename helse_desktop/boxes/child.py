"""A supervisor that is a child of this process, directly or inside a jail."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence

from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.boxes.spawning import Child
from helse_desktop.guest import frames


class ChildLink:
    def __init__(
        self, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter], child: Child, clean_up: Callable[[], object]
    ) -> None:
        self.reader, self.writer = streams
        self._child = child
        self._clean_up = clean_up

    @classmethod
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], clean_up: Callable[[], object], fds: Sequence[int] = ()
    ) -> ChildLink:
        """`clean_up` is called in a thread once the child has gone, or at once if it cannot be started."""
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(clean_up)
            child = Child(argv, env, fds)
            on_failure.pop_all()
        return await cls.to(child, clean_up)

    @classmethod
    async def to(cls, child: Child, clean_up: Callable[[], object]) -> ChildLink:
        try:
            streams = await asyncio.open_connection(sock=child.socket, limit=4 * frames.CHUNK_BYTES)
        except BaseException:
            child.socket.close()
            await uncancellable(asyncio.to_thread(_see_off, child, clean_up))
            raise
        return cls(streams, child, clean_up)

    async def why_lost(self) -> BoxLostError:
        self._child.complaints.seek(0)
        complaint = self._child.complaints.read(4000).decode(errors="replace").strip()
        return BoxLostError(f"The sandbox ended unexpectedly{': ' + complaint.rstrip('.') if complaint else ''}.")

    async def close(self) -> None:
        self.writer.transport.abort()
        await asyncio.to_thread(_see_off, self._child, self._clean_up)


def _see_off(child: Child, clean_up: Callable[[], object]) -> None:
    child.wait()
    clean_up()
