"""A signal can interrupt a held call. If its handler does not ask for a restart, the call then fails with EINTR.

Outside a box, `stat` never does that, so programs take the failure for a missing file. This concerns only the signals
that come often. resources/box/helse_signals.py mends it for Python.
"""

from __future__ import annotations

import contextlib
import os
import struct

from .calls import POINTER_BITS
from .kernel import write_memory
from .processes import Memory

_ACTION = struct.Struct("QQ")  # a handler, and its flags
_IGNORED, _RESTART, _CHILD = 1, 0x10000000, 17
_SMALL_SHELLS = (b"dash", b"busybox")


def can_be_interrupted(memory: Memory, thread: int, signal: int, pointer: int) -> bool:
    """For a waiting `sigaction`: whether it leaves the program's calls open to that.

    A small shell's handler for its children is made to restart. It waits in `sigsuspend`, which that does not change.
    """
    handler, flags = _ACTION.unpack(memory.read(thread, pointer, _ACTION.size).ljust(_ACTION.size, b"\0"))
    if handler <= _IGNORED or flags & _RESTART:
        return False
    name = os.path.basename(os.readlink(b"/proc/%d/exe" % thread))
    if signal == _CHILD and name in _SMALL_SHELLS:
        with contextlib.suppress(OSError):  # It is the C library's copy for the kernel, so the shell never sees this.
            write_memory(thread, pointer & POINTER_BITS, _ACTION.pack(handler, flags | _RESTART))
            return False
    return name != b"bash"  # Its handlers for these are only there to tidy up before it dies.
