"""One command in the box, from its fork until the last of its descendants has gone."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import time
from typing import Any, Callable

from . import frames, meter
from .relay import Relay
from .tree import Tree

_MB = 1024 * 1024
_STOP_GRACE_S = 0.5
_STRAGGLER_GRACE_S = 0.3  # for the far end of `> >(tee log)`, which finishes just after the shell
_REPORT_EVERY_S = 0.25
_UNSEEN_FILES_BYTES = 48 * _MB  # mapped files that the kernel's peak may hold although no sample saw them


class Job:
    """Its stdin, stdout and stderr are the three streams that follow `number`."""

    def __init__(self, relay: Relay, number: int, work: Callable[[], None], limits: dict[str, Any] | None) -> None:
        self.done = False
        self._relay = relay
        self._number = number
        self._limits = limits
        self._tree = Tree()
        self._disk = meter.DiskMeter(limits["folders"], limits["skipped"]) if limits else None
        self._oom_kills = meter.oom_kills() if limits and limits["own_cgroup"] else None
        self._status: int | None = None
        self._breach: str | None = None
        self._memory = self._peak = self._file_peak = self._left_running = 0
        self._nameless = (0, 0)
        self._cpu_s = 0.0
        self._started = self._reported = time.monotonic()
        self._sample_due = self._started + 0.01
        self._kill_due: float | None = None
        self._pid = self._fork(work)

    def stop(self) -> None:
        if self._kill_due is None:
            self._tree.signal(signal.SIGTERM, self._pid)
            self._kill_due = time.monotonic() + _STOP_GRACE_S

    def kill(self) -> None:
        """End the tree now, and wait until it has gone."""
        self._tree.signal(signal.SIGKILL, self._pid)
        while self._reap():
            time.sleep(0.001)
            self._tree.signal(signal.SIGKILL, self._pid)

    def tend(self) -> None:
        """Called after every turn of the relay."""
        alive = self._reap()
        now = time.monotonic()
        printing = self._relay.is_open(self._number + 2) or self._relay.is_open(self._number + 3)
        if alive and self._limits and now >= self._sample_due:
            self._watch(self._limits)
            self._sample_due = time.monotonic() + (0.015 if now - self._started < 2 else 0.04)
        if alive and self._status is not None and self._kill_due is None:
            self._kill_due = now + (_STRAGGLER_GRACE_S if printing else 0)
        if alive and (self._breach or (self._kill_due is not None and now >= self._kill_due)):
            self._left_running = 0 if self._status is None else len(self._tree.members())
            self.kill()
            alive = False
        if not alive and not printing:
            self._end()

    def _fork(self, work: Callable[[], None]) -> int:
        stdin, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                os.setsid()
                for target, fd in enumerate((stdin[0], stdout[1], stderr[1])):
                    os.dup2(fd, target)
                os.close(stdin[1])
                _become_ordinary(self._limits)
                work()
                os._exit(0)
            except BaseException as error:
                os.write(2, f"{error}\n".encode(errors="replace"))
            finally:
                os._exit(127)
        for fd in (stdin[0], stdout[1], stderr[1]):
            os.close(fd)
        self._relay.add(self._number + 1, stdin[1], reads=False, writes=True)
        self._relay.add(self._number + 2, stdout[0], reads=True, writes=False)
        self._relay.add(self._number + 3, stderr[0], reads=True, writes=False)
        return pid

    def _reap(self) -> bool:
        """Returns whether any process is left. Orphans become our children, so no child means no descendant."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self._cpu_s += usage.ru_utime + usage.ru_stime
            if pid == self._pid:
                self._status = status
            # The kernel's own peak catches what came and went between two samples. It includes mapped files.
            peak = usage.ru_maxrss * (1 if os.uname().sysname == "Darwin" else 1024)
            self._peak = max(self._peak, peak - self._file_peak)

    def _watch(self, limits: dict[str, Any]) -> None:
        pids = self._tree.members()
        sample = meter.Sample(pids)
        report = time.monotonic() - self._reported >= _REPORT_EVERY_S
        if report:
            self._nameless = meter.nameless_files(pids)
        unmapped = self._nameless[0] + (meter.shared_memory_bytes() if os.getpid() == 1 else 0)
        if len(pids) > 1 and sample.private_bytes + max(sample.shared_bytes, unmapped) > max(self._peak, 64 * _MB):
            sample.discount_sharing()
        self._memory = sample.private_bytes + max(sample.shared_bytes, unmapped)
        self._peak = max(self._peak, self._memory)
        self._file_peak = max(self._file_peak, sample.file_bytes)
        if self._disk:
            self._disk.advance()
        if self._memory > limits["memory_bytes"]:
            self._breach = "memory"
        elif sample.tasks > limits["processes"]:
            self._breach = "processes"
        self._check_counters(limits)
        if report and not self._relay.is_backed_up:
            self._reported = time.monotonic()
            self._send(frames.USAGE, cpu_s=self._cpu_s + sample.cpu_s())

    def _check_counters(self, limits: dict[str, Any]) -> None:
        if self._oom_kills is not None and meter.oom_kills() > self._oom_kills:
            self._breach = self._breach or "memory"
        if self._disk and self._disk.grown_bytes + self._nameless[1] > limits["disk_bytes"]:
            self._breach = self._breach or "disk"

    def _end(self) -> None:
        self._tree.signal(signal.SIGKILL, self._pid)  # Without /proc, the process group may still have members.
        if self._limits and self._disk and not self._breach:
            self._disk.finish()
            self._check_counters(self._limits)
            if self._peak > self._limits["memory_bytes"] + _UNSEEN_FILES_BYTES:
                self._breach = "memory"
        status = self._status or 0
        self._memory = 0
        self._relay.reset(self._number + 1)
        self._send(
            frames.EXITED,
            cpu_s=self._cpu_s,
            code=os.WEXITSTATUS(status),
            signal=os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0,
            breach=self._breach,
            left_running=self._left_running,
        )
        self.done = True

    def _send(self, kind: int, **fields: object) -> None:
        fields.update(elapsed_s=time.monotonic() - self._started, memory=self._memory, peak=self._peak)
        self._relay.send(kind, self._number, json.dumps(fields).encode())


def _become_ordinary(limits: dict[str, Any] | None) -> None:
    """In the new child: undo what the supervisor changed about itself, and take on the limits."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if limits is None:
        return
    _lower(resource.RLIMIT_CORE, 0)
    # A little more than the disk limit, so that a file which reaches it is seen to be over.
    _lower(resource.RLIMIT_FSIZE, limits["disk_bytes"] + sum(limits["folders"].values()) + _MB)
    if limits["own_user"]:  # Otherwise the kernel would count the person's other processes too.
        _lower(resource.RLIMIT_NPROC, limits["processes"])


def _lower(which: int, value: int) -> None:
    hard = resource.getrlimit(which)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    with contextlib.suppress(OverflowError):
        resource.setrlimit(which, (value, value))
