"""What the supervisor asks of Linux to keep its hold on the box."""

from __future__ import annotations

import contextlib
import errno
import os
import struct
import sys

_SET_DUMPABLE, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 4, 22, 36, 38
_SECCOMP_MODE_FILTER = 2
_AMBIENT_CAPABILITIES, _CLEAR_ALL = 47, 4
_WRITE_MEMORY = {"x86_64": (0xC000003E, 311), "aarch64": (0xC00000B7, 271)}  # the architecture, and the call


def _prctl(option: int, *arguments: int) -> None:
    import ctypes

    padded = [ctypes.c_ulong(value) for value in (*arguments, 0, 0, 0, 0)[:4]]
    if ctypes.CDLL(None, use_errno=True).prctl(option, *padded) != 0:
        raise OSError(ctypes.get_errno(), f"prctl {option} was refused")


def take_charge() -> None:
    """Adopt orphans, and keep the code, which runs as the same user, out of our memory and descriptors."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):  # An image's Python may have been built without ctypes.
            _prctl(_SET_CHILD_SUBREAPER, 1)
            _prctl(_SET_DUMPABLE, 0)
            if os.getpid() == 1:  # nsjail lets us open ports below 1024, which the code is not to inherit.
                _prctl(_AMBIENT_CAPABILITIES, _CLEAR_ALL)


def lets_parents_look() -> bool:
    """Whether a process may read its descendants' memory, which Yama's stricter settings forbid."""
    with contextlib.suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope", "rb") as file:
        return int(file.read()) < 2
    return True


def protocol_of(socket_path: str) -> bytes:
    if sys.platform != "linux":
        raise OSError("only Linux names a socket's protocol")
    return os.getxattr(socket_path, "system.sockprotoname")


def offer_to_oom_killer() -> None:
    """In a new child: when memory runs out, be chosen before the supervisor, which can then say what happened."""
    with contextlib.suppress(ImportError, OSError):
        _prctl(_SET_DUMPABLE, 1)  # Our own files in /proc are closed to us until then.
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")


def with_writing_left_open(program: bytes) -> tuple[bytes, bytes]:
    """A filter in two parts: all but its rule on `process_vm_writev`, and that rule, which each command must add.

    The supervisor needs the call to set one flag in a shell that it observes, since a jail's /proc is read-only.
    """
    if not program or os.uname().machine not in _WRITE_MEMORY:
        return program, b""
    architecture, call = _WRITE_MEMORY[os.uname().machine]
    is_that_call = struct.pack("HBBI" * 4, 0x20, 0, 0, 4, 0x15, 0, 3, architecture, 0x20, 0, 0, 0, 0x15, 0, 1, call)
    allow, forbid = (struct.pack("HBBI", 0x06, 0, 0, outcome) for outcome in (0x7FFF0000, 0x50000 | errno.EPERM))
    return is_that_call + allow + program, is_that_call + forbid + allow


def write_memory(thread: int, pointer: int, data: bytes) -> None:
    """Engines differ in which of the two ways they allow."""
    import ctypes

    source = ctypes.create_string_buffer(data)
    here, there = (struct.pack("PN", place, len(data)) for place in (ctypes.addressof(source), pointer))
    call, one, none = map(ctypes.c_long, (_WRITE_MEMORY[os.uname().machine][1], 1, 0))
    if ctypes.CDLL(None).syscall(call, ctypes.c_long(thread), here, one, there, one, none) != len(data):
        with open(f"/proc/{thread}/mem", "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), data, pointer)


def install_filter(program: bytes) -> None:
    """Bind this process and all that it starts to a seccomp program, for good."""
    import ctypes

    instructions = ctypes.create_string_buffer(program)
    header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(instructions)))
    _prctl(_SET_NO_NEW_PRIVS, 1)
    _prctl(_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(header))
