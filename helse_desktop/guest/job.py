"""One command in the box, from its fork until it has ended with all that it may not leave behind."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import struct
import time
from typing import Any, Callable

from . import frames
from .relay import Relay
from .tree import HAS_PROC, Tree
from .waiting import is_waiting, leads_to
from .watch import Watch

_STOP_GRACE_S = 0.5
_STRAGGLER_GRACE_S = 0.3  # for the far end of `> >(tee log)`, which finishes just after the shell
_REPORT_EVERY_S = 0.25


class Job:
    """Its stdin, stdout and stderr are the three streams that follow `number`."""

    def __init__(
        self, relay: Relay, tree: Tree, number: int, work: Callable[[], None], terminal: list[int] | None, lingers: bool
    ) -> None:
        """With `lingers`, what the command leaves in the background goes on after it, unless it is stopped."""
        self.done = False
        self.status: int | None = None
        self._relay = relay
        self._tree = tree
        self.number = number
        self._lingers = lingers
        self._elders = set(tree.members()) if tree.has_children else set()
        self._terminal: int | None = None
        self._left_running = 0
        self._started = self._reported = time.monotonic()
        self._limit_s: float | None = None
        self._timed_out = False
        self._exited: float | None = None  # Its last output may wait much longer for Helse to read it.
        self._end_due: float | None = None
        self.pid = self._fork(work, terminal)

    def set_clock(self, elapsed_s: float, limit_s: float | None) -> None:
        if self._end_due is None:
            self._started, self._limit_s = time.monotonic() - elapsed_s, limit_s
            self._reported = max(self._reported, self._started)

    def stop(self) -> None:
        self._lingers = False
        if self._end_due is None:
            self._tree.signal(signal.SIGTERM, self.pid, self._elders)
            self._end_due = time.monotonic() + _STOP_GRACE_S

    def resize(self, size: list[int]) -> None:
        import fcntl
        import termios

        if self._terminal is not None:
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))

    def tend(self, watch: Watch | None) -> None:
        """Called after every turn of the relay."""
        now = time.monotonic()
        outputs = [number for number in (self.number + 2, self.number + 3) if self._relay.is_open(number)]
        if self.status is not None and self._exited is None:
            self._exited = now
        if self._end_due is None:
            if self.status is not None:
                self._end_due = now + (_STRAGGLER_GRACE_S if outputs else 0)
            elif self._limit_s is not None and now - self._started >= self._limit_s:
                self._timed_out = True
                self.stop()
        has_gone = self.status is not None and not outputs and (self._lingers or not self._tree.has_children)
        if has_gone or (self._end_due is not None and now >= self._end_due):
            if self._lingers:
                outputs = [number for number in outputs if not self._relay.abandon(number)]
            elif self._tree.has_children:
                self._left_running += 0 if self.status is None else len(self._tree.members(self._elders))
                self._tree.kill(self.pid, self._elders)
            if self.status is not None and not outputs:
                self._end(watch)
        elif watch and now - self._reported >= _REPORT_EVERY_S and not self._relay.is_backed_up:
            self._reported = now
            waiting = is_waiting(self._tree.members(self._elders), self._input, self._terminal)
            self._send(frames.USAGE, watch, waiting=waiting)

    def _fork(self, work: Callable[[], None], terminal: list[int] | None) -> int:
        if terminal:
            self._terminal, far = os.openpty()
            self.resize(terminal)
            ours, theirs = [os.dup(self._terminal), os.dup(self._terminal)], [far, far, far]
        else:
            stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
            ours, theirs = [stdin[1], stdout[0], stderr[0]], [stdin[0], stdout[1], stderr[1]]
        self._input = leads_to(os.getpid(), theirs[0])
        pid = os.fork()
        if pid == 0:
            try:
                os.close(ours[0])
                _become_ordinary(theirs, bool(terminal))
                work()
                os._exit(0)
            except BaseException as error:
                os.write(2, f"{error}\n".encode(errors="replace"))
            finally:
                os._exit(127)
        self._tree.has_children = True
        for fd in set(theirs):
            os.close(fd)
        for offset, fd in enumerate(ours, 1):
            self._relay.add(self.number + offset, fd, reads=offset > 1, writes=offset == 1)
        return pid

    def _end(self, watch: Watch | None) -> None:
        if not self._lingers and not HAS_PROC:
            self._tree.signal(signal.SIGKILL, self.pid)  # Its orphans are not handed to us there.
        if watch:
            watch.last_look()
        if self._terminal is not None:
            os.close(self._terminal)
        self._relay.reset(self.number + 1)
        status = self.status or 0
        self._send(
            frames.EXITED,
            watch,
            code=os.WEXITSTATUS(status),
            signal=os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0,
            breach=watch and watch.breach,
            left_running=self._left_running,
            timed_out=self._timed_out,
        )
        self.done = True

    def _send(self, kind: int, watch: Watch | None, **fields: object) -> None:
        fields.update(elapsed_s=(self._exited or time.monotonic()) - self._started, cpu_s=0, memory=0, peak=0)
        if watch:
            fields.update(cpu_s=watch.cpu_s(), memory=watch.memory, peak=watch.peak)
        self._relay.send(kind, self.number, json.dumps(fields).encode())


def _become_ordinary(stdio: list[int], has_terminal: bool) -> None:
    """In the new child: take its streams, and undo what the supervisor changed about itself."""
    os.setsid()
    for target, fd in enumerate(stdio):
        os.dup2(fd, target)
    if has_terminal:
        import fcntl
        import termios

        fcntl.ioctl(0, termios.TIOCSCTTY, 0)  # so that Ctrl+C and job control work
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def take_on_limits(limits: dict[str, Any]) -> None:
    """In the new child."""
    _lower(resource.RLIMIT_CORE, 0)
    # A little more than the disk limit, so that a file which reaches it is seen to be over.
    _lower(resource.RLIMIT_FSIZE, limits["disk_bytes"] + sum(limits["folders"].values()) + 1024 * 1024)
    if limits["own_user"]:  # Otherwise the kernel would count the person's other processes too.
        _lower(resource.RLIMIT_NPROC, limits["processes"] + 1)  # for the supervisor's second thread


def _lower(which: int, value: int) -> None:
    hard = resource.getrlimit(which)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    with contextlib.suppress(OverflowError):
        resource.setrlimit(which, (value, value))
