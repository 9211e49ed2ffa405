"""Holds everything in the box to the limits that the kernel cannot, by looking often."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from . import meter
from .tree import Tree

_MB = 1024 * 1024
_NAMELESS_EVERY_S = 0.25
_UNSEEN_FILES_BYTES = 48 * _MB  # mapped files that the kernel's peak may hold although no sample saw them


class Watch:
    def __init__(self, tree: Tree, limits: dict[str, Any]) -> None:
        self.breach: str | None = None
        self.memory = self.peak = 0
        self._tree = tree
        self._limits = limits
        self._disk = meter.DiskMeter(limits["folders"], limits["skipped"])
        # They can be far larger than all the rest, which must not wait for their walk.
        self._dependencies = meter.DiskMeter(limits["dependencies"], limits["skipped"])
        self._oom_kills = meter.oom_kills() if limits["own_cgroup"] else None
        self._sample = meter.Sample([])
        self._file_peak = 0
        self._nameless = (0, 0)
        self._reaped_cpu_s = 0.0
        self._started = self._nameless_at = time.monotonic()
        self._due = self._started + 0.01

    @property
    def interval_s(self) -> float:
        return 0.015 if time.monotonic() - self._started < 2 else 0.04

    def cpu_s(self) -> float:
        return self._reaped_cpu_s + self._sample.cpu_s()

    def reaped(self, usage: Any) -> None:
        self._reaped_cpu_s += usage.ru_utime + usage.ru_stime
        # The kernel's own peak catches what came and went between two samples. It includes mapped files.
        self.peak = max(self.peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) - self._file_peak)

    def look(self) -> None:
        if time.monotonic() < self._due:
            return
        pids = self._tree.members()
        sample = self._sample = meter.Sample(pids)
        if time.monotonic() - self._nameless_at >= _NAMELESS_EVERY_S:
            self._nameless, self._nameless_at = meter.nameless_files(pids), time.monotonic()
        unmapped = self._nameless[0] + (meter.shared_memory_bytes() if os.getpid() == 1 else 0)
        if len(pids) > 1 and sample.private_bytes + max(sample.shared_bytes, unmapped) > self.peak:
            sample.discount_sharing()
        self.memory = sample.private_bytes + max(sample.shared_bytes, unmapped)
        self.peak = max(self.peak, self.memory)
        self._file_peak = max(self._file_peak, sample.file_bytes)
        self._disk.advance()
        self._dependencies.advance()
        if self.memory > self._limits["memory_bytes"]:
            self.breach = "memory"
        elif sample.tasks > self._limits["processes"]:
            self.breach = "processes"
        self._check_counters()
        self._due = time.monotonic() + self.interval_s

    def last_look(self) -> None:
        """At a command's end, for what happened too quickly to be seen."""
        if not self.breach:
            self._disk.finish()
            self._dependencies.finish(self._limits["disk_bytes"] / 8)
            self._check_counters()
        if not self.breach and self.peak > self._limits["memory_bytes"] + _UNSEEN_FILES_BYTES:
            self.breach = "memory"

    def _check_counters(self) -> None:
        if self._oom_kills is not None and meter.oom_kills() > self._oom_kills:
            self.breach = self.breach or "memory"
        if self._disk.grown_bytes + self._dependencies.grown_bytes + self._nameless[1] > self._limits["disk_bytes"]:
            self.breach = self.breach or "disk"
