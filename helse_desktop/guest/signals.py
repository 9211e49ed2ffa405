"""A signal can take back a held call. If its handler does not ask for a restart, the call then fails with EINTR.

Outside a box, `stat` never does that, so programs take the failure for a missing file. No flag closes the moment
between a call's start and its receipt. The kernel tells that a call was taken back, but not whose it was, and most are
restarted or belong to a process that was killed. So this keeps track of which programs could be misled.
resources/box/helse_signals.py tries again for Python.
"""

from __future__ import annotations

import contextlib
import os
import struct
from collections import deque

from .calls import POINTER_BITS
from .kernel import write_memory
from .processes import Memory, Processes, Program, field
from .tree import read

_ACTION = struct.Struct("QQ8xQ")  # a handler, its flags, and the signals that it blocks
_IGNORED, _RESTART = 1, 0x10000000
_HUP, _INT, _QUIT, _USR1, _ALRM, _TERM, _CHLD, _TSTP, _TTIN, _TTOU, _WINCH = 1, 2, 3, 10, 14, 15, 17, 20, 21, 22, 28
# Many programs handle these just in case, so only one that was making calls at the time is suspected.
_SELDOM_SENT = (_HUP, _INT, _QUIT, _TERM, _TSTP, _TTIN, _TTOU, _WINCH)
_SMALL_SHELLS = ("dash", "busybox")
_MOST_PROCESSES = 1000


class Handlers:
    def __init__(self, memory: Memory, processes: Processes) -> None:
        self.recent_threads: deque[int] = deque(maxlen=16)  # those of the last calls
        self._memory, self._processes = memory, processes
        self._expecting: dict[int, tuple[Program, set[int]]] = {}  # by process: its open signals that are often sent

    def see(self, thread: int, signal: int, pointer: int) -> None:
        """For a waiting `sigaction`."""
        handler, flags, blocked = _ACTION.unpack(self._memory.read(thread, pointer, 32).ljust(32, b"\0"))
        if handler <= _IGNORED or flags & _RESTART:
            if thread in self._expecting and signal in self._expecting[thread][1]:
                program, signals = self._expecting[thread]
                signals.remove(signal)
                if handler > _IGNORED:  # Otherwise what it has forked may still have the old one.
                    program.open_signals.discard(signal)
            return
        name = os.path.basename(os.readlink(f"/proc/{thread}/exe"))
        if _is_routine(name, thread, signal, blocked):
            return
        if signal == _CHLD and name in _SMALL_SHELLS:  # It waits in `sigsuspend`, which a restart does not change.
            with contextlib.suppress(OSError):  # It is the C library's copy for the kernel, so the shell never sees it.
                write_memory(thread, pointer & POINTER_BITS, struct.pack("QQ", handler, flags | _RESTART))
                return
        status = read(f"/proc/{thread}/status")
        if signal == _INT and name.startswith("python") and not field(status, b"SigCgt", 16) >> (_INT - 1) & 1:
            return  # Its first handler raises KeyboardInterrupt.
        if owner := self._processes.program_of(thread):
            owner.open_signals.add(signal)
            if signal not in _SELDOM_SENT and len(self._expecting) < _MOST_PROCESSES:
                self._expecting.setdefault(field(status, b"Tgid"), (owner, set()))[1].add(signal)

    @property
    def expects_signals(self) -> bool:
        return bool(self._expecting)

    def note_start(self, pid: int) -> None:
        """A new program has no handlers. All calls before its start are accounted for, so forget who has ended."""
        self._expecting = {
            each: known for each, known in self._expecting.items() if each != pid and os.path.exists(f"/proc/{each}")
        }

    def suspects(self) -> list[Program]:
        """The programs that may have been misled, if a call has just been taken back."""
        threads = set(self.recent_threads.copy()) - {0}
        busy = () if any(map(_is_dying, threads)) else filter(None, map(self._processes.program_of, threads))
        waiting = [program for program, signals in self._expecting.values() if signals]
        return [*(program for program in busy if program.open_signals), *waiting]


def _is_dying(thread: int) -> bool:
    """Then the call was most likely its own."""
    status = read(f"/proc/{thread}/status")
    handled = field(status, b"SigCgt", 16) | field(status, b"SigBlk", 16)
    return not status or bool(field(status, b"ShdPnd", 16) & ~handled)


def _is_routine(name: str, thread: int, signal: int, blocked: int) -> bool:
    """Whether so many ordinary runs have this handler that calls which were restarted would be blamed on it."""
    if name.startswith("node"):  # It handles these at every start: to end, or to open its debugger.
        return signal in (_INT, _TERM, _USR1)
    if name not in ("bash", *_SMALL_SHELLS):
        return False
    if signal in _SELDOM_SENT:  # A script traps these to tidy up, and its children's ends take calls back all the time.
        return True
    # Unlike a trap, Bash's own handlers block all else, or are for editing a line at a terminal.
    return name == "bash" and (blocked != 0 or (signal == _ALRM and "/pts/" in os.readlink(f"/proc/{thread}/fd/2")))
