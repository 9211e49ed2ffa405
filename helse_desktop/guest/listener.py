"""Answers the calls that the kernel holds: each at once, but for a `connect`, which is the main loop's to answer.

Each command puts the filter on itself and sends its descriptor here, so the supervisor's own calls are never held. A
thread answers, so that a flood of calls does not delay the watch on the limits, nor that watch the calls.
"""

from __future__ import annotations

import _socket
import _thread
import contextlib
import os
import select
import sys
from collections import deque
from fcntl import ioctl
from typing import IO, TYPE_CHECKING, Callable

from . import calls
from .calls import GO_ON, NOTIFICATION, RECEIVE, SEND, Call
from .relay import Relay

if TYPE_CHECKING:
    from .observing import Observer

_CLOSE_ON_EXEC = 0x40000000  # MSG_CMSG_CLOEXEC, which only Linux has


class Listener:
    def __init__(self, relay: Relay, on_connect: Callable[[Call], None]) -> None:
        """Raises OSError where the kernel does not allow it."""
        calls.check_support()
        self.observer: Observer | None = None
        self._relay = relay
        self._on_connect = on_connect
        self._calls = calls.known_calls()
        self._ours, self._theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        self._poller = select.poll()
        self._poller.register(self._ours, select.POLLIN)
        self._listeners: dict[int, IO[bytes]] = {}  # Each closes when the last call that needs it has been answered.
        self._next_ids: dict[int, int] = {}
        self._connects: deque[Call] = deque()
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        self._has_thread: bool | None = None
        relay.watch(self._woken, self._hand_on)

    def join(self, *, files_too: bool) -> None:
        """In a new child, as the last thing before its program starts."""
        fd = calls.hold(files_too=files_too)
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fd.to_bytes(4, sys.byteorder))
        self._theirs.sendmsg([b"%d" % os.getpid()], [rights])
        os.close(fd)

    def start(self) -> None:
        """After that child is forked, since under a very low process limit the command needs the room more."""
        if self._has_thread is None:
            try:
                _thread.start_new_thread(self._serve, ())
                self._has_thread = True
            except RuntimeError:
                self._has_thread = False
                self._watch_in_main_loop(self._ours.fileno(), True)

    def _serve(self) -> None:
        while True:
            with contextlib.suppress(Exception):  # Whatever goes wrong, the next call still needs its answer.
                while True:
                    self._turn(None)

    def _turn(self, timeout_ms: int | None) -> None:
        for fd, events in self._poller.poll(timeout_ms):
            if fd not in self._listeners:
                self._adopt()
            elif events & select.POLLIN:
                self._answer(fd)
            elif events & select.POLLHUP:
                self._poller.unregister(fd)
                self._watch_in_main_loop(fd, False)
                del self._listeners[fd]
                self._next_ids.pop(fd, None)

    def _answer(self, fd: int) -> None:
        notification = bytearray(NOTIFICATION.size)  # `ioctl` takes longer over bytes.
        try:
            ioctl(fd, RECEIVE, notification)
        except OSError:
            return
        fields = NOTIFICATION.unpack(notification)
        kind, folder, path = self._calls[fields[2]]
        # The kernel counts the calls that it holds, so a gap is one that a signal took back.
        has_gap = self._next_ids.get(fd, fields[0]) != fields[0]
        self._next_ids[fd] = fields[0] + 1
        if kind == calls.CONNECT:
            self._connects.append(Call(self._listeners[fd], bytes(notification)))
            with contextlib.suppress(BlockingIOError):
                os.write(self._wake, b"\0")
            return
        try:
            if self.observer:
                self.observer.see(fields[1], kind, folder, path, fields[3:])
                if has_gap:
                    self.observer.note_gap(fields[1])
        finally:
            while True:
                try:
                    ioctl(fd, SEND, notification[:8] + GO_ON)
                except InterruptedError:
                    continue
                except OSError:
                    pass  # Its process has gone.
                break

    def _adopt(self) -> None:
        pid, rights = self._ours.recvmsg(16, _socket.CMSG_SPACE(4), _CLOSE_ON_EXEC)[:2]
        fd = int.from_bytes(rights[0][2], sys.byteorder)
        self._listeners[fd] = open(fd, "rb", buffering=0)  # noqa: SIM115
        self._poller.register(fd, select.POLLIN)
        self._watch_in_main_loop(fd, True)
        if self.observer:
            self.observer.began(int(pid))

    def _watch_in_main_loop(self, fd: int, is_wanted: bool) -> None:
        if self._has_thread is False:
            self._relay.watch(fd, (lambda: self._turn(0)) if is_wanted else None)

    def _hand_on(self) -> None:
        os.read(self._woken, 4096)
        while self._connects:
            self._on_connect(self._connects.popleft())
