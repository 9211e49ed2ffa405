"""Starts the process of a supervisor on this machine. It needs no event loop, so a head start can use it."""

from __future__ import annotations

import contextlib
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence

from helse_desktop.base.errors import UnavailableError

_EXIT_PATIENCE_S = 2


class Child:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        """Call this on a thread that stays: bubblewrap's --die-with-parent follows the one that spawned it."""
        self.socket, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.callback(self.socket.close)
            self.complaints = on_failure.enter_context(tempfile.TemporaryFile("a+b"))
            try:
                # In a session of its own, Ctrl+C reaches only Helse, and the code has no terminal to type into.
                self.process = subprocess.Popen(
                    argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self.complaints,
                    env=env,
                    pass_fds=fds,
                    cwd="/",
                    start_new_session=True,
                )
            except OSError as error:
                raise UnavailableError(f"{argv[0]} cannot be started: {error.strerror}.") from error
            on_failure.pop_all()

    def wait(self) -> None:
        """Blocks. The supervisor ends everything once `socket` has been closed."""
        if self.process.poll() is None:
            # With a timeout, `wait` would poll, and oversleep by as long again as it had waited.
            (impatience := threading.Timer(_EXIT_PATIENCE_S, self.process.kill)).start()
            self.process.wait()
            impatience.cancel()
        self.complaints.close()
