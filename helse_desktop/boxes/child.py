"""A supervisor that is a child of this process, directly or inside a jail."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.guest import frames

_EXIT_PATIENCE_S = 2


class ChildLink:
    def __init__(
        self,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        process: subprocess.Popen[bytes],
        complaints: IO[bytes],
        clean_up: Callable[[], object],
    ) -> None:
        self.reader, self.writer = streams
        self._process = process
        self._complaints = complaints
        self._clean_up = clean_up

    @classmethod
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], clean_up: Callable[[], object], fds: Sequence[int] = ()
    ) -> ChildLink:
        """`clean_up` is called in a thread once the child has gone, or if it cannot be started.

        Call this on the event loop's thread: bubblewrap's --die-with-parent follows the thread that spawned it.
        """
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(clean_up)
            ours, theirs = socket.socketpair()
            with theirs:
                on_failure.callback(ours.close)
                complaints = on_failure.enter_context(tempfile.TemporaryFile("a+b"))
                streams = await asyncio.open_connection(sock=ours, limit=4 * frames.CHUNK_BYTES)
                on_failure.callback(streams[1].close)
                try:
                    # In a session of its own, Ctrl+C reaches only Helse, and the code has no terminal to type into.
                    process = subprocess.Popen(
                        argv,
                        stdin=theirs.fileno(),
                        stdout=theirs.fileno(),
                        stderr=complaints,
                        env=env,
                        pass_fds=fds,
                        cwd="/",
                        start_new_session=True,
                    )
                except OSError as error:
                    raise UnavailableError(f"{argv[0]} cannot be started: {error.strerror}.") from error
            on_failure.pop_all()
        return cls(streams, process, complaints, clean_up)

    async def why_lost(self) -> BoxLostError:
        self._complaints.seek(0)
        complaint = self._complaints.read(4000).decode(errors="replace").strip()
        return BoxLostError(f"The sandbox ended unexpectedly{': ' + complaint.rstrip('.') if complaint else ''}.")

    async def close(self) -> None:
        self.writer.transport.abort()  # The supervisor ends everything when its stdin closes.
        await asyncio.to_thread(self._wait)

    def _wait(self) -> None:
        # With a timeout, `wait` would poll, and oversleep by as long again as it had waited.
        (impatience := threading.Timer(_EXIT_PATIENCE_S, self._process.kill)).start()
        self._process.wait()
        impatience.cancel()
        self._complaints.close()
        self._clean_up()
