"""Answers the calls that the kernel holds: each at once, but for a `connect`, which is the main loop's to answer.

Each command puts the filter on itself and sends its descriptor here, so the supervisor's own calls are never held. A
thread for each waits in the kernel, so that a flood of calls does not delay the watch on the limits, nor that watch the
calls, and so that a call is received before a signal can take it back.
"""

from __future__ import annotations

import _socket
import _thread
import contextlib
import errno
import os
import select
import signal
import sys
from collections import deque
from fcntl import ioctl
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Callable

from . import calls
from .calls import CONNECT, GO_ON, HANDLE, NOTIFICATION, RECEIVE, SEND, Call
from .relay import Relay

if TYPE_CHECKING:
    from .observing import Observer

_CLOSE_ON_EXEC = 0x40000000  # MSG_CMSG_CLOEXEC, which only Linux has


class _Latch:
    """Tells whether a call came after the last one that was received, once all processes have ended.

    By then the kernel has forgotten that call. But epoll lists descriptors in the order in which they were woken.
    Of these two, the end wakes the second one first, and a call wakes only the first.
    """

    _calls: IO[bytes]
    _epoll: Any

    def __init__(self, fd: int) -> None:
        if sys.platform != "linux":
            raise OSError("only Linux has epoll")
        self._calls, self._end = (open(os.dup(fd), "rb", buffering=0) for _ in range(2))  # noqa: SIM115
        self._epoll = select.epoll()
        self._epoll.register(self._calls, select.POLLIN)
        self._epoll.register(self._end, 0)

    def look(self) -> bool | None:
        """None while they go on. Then it forgets the calls so far."""
        woken = self._epoll.poll(0, 2)
        return woken[0][0] == self._calls.fileno() if len(woken) == 2 else None


class _Queue:
    """The calls of one command and of all that it starts. It closes when the last one that needs it is answered."""

    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.file = open(fd, "rb", buffering=0)  # noqa: SIM115
        self.next_id = 0
        self.latch: _Latch | None = None

    def has_ended(self) -> bool:
        poller = select.poll()
        poller.register(self.fd, 0)
        return bool(poller.poll(0))


class Listener:
    def __init__(self, relay: Relay, on_connect: Callable[[Call], None]) -> None:
        """Raises OSError where the kernel does not allow it."""
        self._flags = calls.check_support()
        self._filters = {files_too: calls.make_filter(files_too=files_too) for files_too in (False, True)}
        self.observer: Observer | None = None
        self._relay = relay
        self._on_connect = on_connect
        self._calls = calls.known_calls()
        self._ours, self._theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        self._threads: dict[_Queue, int] = {}
        self._threads_lock = _thread.allocate_lock()
        self._latches: list[_Latch] = []
        self._connects: deque[Call] = deque()
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        relay.watch(self._woken, self._hand_on)
        relay.watch(self._ours.fileno(), self._adopt)

    def join(self, *, files_too: bool) -> None:
        """In a new child, as the last thing before its program starts."""
        fd = calls.hold(self._filters[files_too], self._flags)
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fd.to_bytes(4, sys.byteorder))
        self._theirs.sendmsg([b"%d" % os.getpid()], [rights])
        os.close(fd)

    def note_last_calls(self) -> None:
        """At a command's end, which can come before its thread has learnt of a call that was taken back."""
        for latch in self._latches[:]:
            if (was_called := latch.look()) is not None:
                self._latches.remove(latch)
                if was_called:
                    self._note_interruption(0)

    def _adopt(self) -> None:
        pid, rights = self._ours.recvmsg(16, _socket.CMSG_SPACE(4), _CLOSE_ON_EXEC)[:2]
        if not rights:  # There was no room for it, so the command's first call fails.
            return
        queue = _Queue(int.from_bytes(rights[0][2], sys.byteorder))
        if self.observer:
            self.observer.began(int(pid))
        with self._threads_lock:
            for ended in filter(_Queue.has_ended, self._threads):  # Before Linux 6.11, its thread would wait for ever.
                os.dup2(self._wake, ended.fd, inheritable=False)
                signal.pthread_kill(self._threads[ended], signal.SIGCHLD)
            try:
                self._threads[queue] = _thread.start_new_thread(self._serve, (queue,))
            except RuntimeError:  # The limit on processes leaves no room.
                self._relay.watch(queue.fd, partial(self._answer_in_main_loop, queue))

    def _serve(self, queue: _Queue) -> None:
        calls.ask_for_short_turns()
        while True:
            with contextlib.suppress(Exception):  # Whatever goes wrong, the next call still needs its answer.
                self._answer(queue, goes_on=True)
                break
        with self._threads_lock:
            del self._threads[queue]

    def _answer_in_main_loop(self, queue: _Queue) -> None:
        if queue.has_ended():
            self._relay.watch(queue.fd, None)
        else:
            self._answer(queue, goes_on=False)

    def _answer(self, queue: _Queue, *, goes_on: bool) -> None:
        """One call, or all until the last process has ended. Each step here is paid for by every call."""
        fd, known, unpack = queue.fd, self._calls, NOTIFICATION.unpack
        empty, is_due = bytearray(NOTIFICATION.size), True  # `ioctl` takes longer over bytes.
        while is_due:
            notification, is_due = empty.copy(), goes_on
            try:
                ioctl(fd, RECEIVE, notification)
            except OSError as error:
                if error.errno == errno.ENOTTY or queue.has_ended():
                    return
                if error.errno == errno.ENOENT:  # The kernel wakes us for a call that a signal has taken back, too.
                    self._note_interruption(0)
                continue
            fields = unpack(notification)
            if queue.next_id != fields[0] and queue.next_id:  # It numbers the calls that it holds.
                self._note_interruption(fields[1])
            queue.next_id = fields[0] + 1
            if queue.latch:
                queue.latch.look()
            kind, folder, path = known[fields[2]]
            if kind == CONNECT:
                self._connects.append(Call(queue.file, bytes(notification)))
                with contextlib.suppress(BlockingIOError):
                    os.write(self._wake, b"\0")
                continue
            try:
                if self.observer:
                    self.observer.see(fields[1], kind, folder, path, fields[3:])
                    if kind == HANDLE and not queue.latch and self.observer.handlers.expects_signals:
                        queue.latch = _Latch(fd)
                        self._latches.append(queue.latch)
            except Exception:  # Evidence is not worth a run.
                pass
            notification[8:24] = GO_ON
            while True:
                try:
                    ioctl(fd, SEND, notification)
                except InterruptedError:
                    continue
                except OSError:
                    if not self._flags & calls.IGNORE_SIGNALS:  # With that, its process has gone.
                        self._note_interruption(fields[1])
                break

    def _note_interruption(self, thread: int) -> None:
        if self.observer:
            with contextlib.suppress(Exception):
                self.observer.note_interruption(thread)

    def _hand_on(self) -> None:
        os.read(self._woken, 4096)
        while self._connects:
            self._on_connect(self._connects.popleft())
