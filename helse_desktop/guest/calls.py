"""Has the kernel hold some of a command's system calls until the supervisor has answered them.

This enforces nothing. A `connect` that slips past it finds no network device, and any other call is only watched.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
from typing import IO, TYPE_CHECKING, Sequence

from . import kernel

if TYPE_CHECKING:
    _Step = tuple[int, int, int, int]

# For each processor: the kernel's name for it, `seccomp`, its column in `_CALLS`, and `sched_setattr`.
_MACHINES = {"x86_64": (0xC000003E, 317, 0, 314), "aarch64": (0xC00000B7, 277, 1, 274)}
CONNECT, OPEN, OPEN_HOW, LOOK, WRITE, RUN, HANDLE, MAKE, RENAME = range(9)
# Each call's numbers, what it does, and which arguments are its folder and its path. Flags or arguments follow those.
_CALLS = {
    "connect": ((42, 203), CONNECT, None, 1),
    "open": ((2, None), OPEN, None, 0),
    "openat": ((257, 56), OPEN, 0, 1),
    "openat2": ((437, 437), OPEN_HOW, 0, 1),
    "stat": ((4, None), LOOK, None, 0),
    "lstat": ((6, None), LOOK, None, 0),
    "access": ((21, None), LOOK, None, 0),
    "chdir": ((80, 49), LOOK, None, 0),
    "newfstatat": ((262, 79), LOOK, 0, 1),
    "statx": ((332, 291), LOOK, 0, 1),
    "faccessat": ((269, 48), LOOK, 0, 1),
    "faccessat2": ((439, 439), LOOK, 0, 1),
    "creat": ((85, None), WRITE, None, 0),
    "mkdir": ((83, None), MAKE, None, 0),
    "mkdirat": ((258, 34), MAKE, 0, 1),
    "rename": ((82, None), RENAME, None, 1),
    "renameat": ((264, 38), RENAME, 2, 3),
    "renameat2": ((316, 276), RENAME, 2, 3),
    "execve": ((59, 221), RUN, None, 0),
    "execveat": ((322, 281), RUN, 0, 1),
    "rt_sigaction": ((13, 134), HANDLE, None, 1),
}
CURRENT_FOLDER = -100 & 0xFFFFFFFF
_NO_FOLDER = -4853 & 0xFFFFFFFF  # With it, resources/box/helse_probing.py opens the libraries' bytecode.
POINTER_BITS = (1 << 56) - 1
_OLDEST_KERNEL = (5, 9)
# Those of an IPv4 address, an IPv6 address, and the structure that holds either. Others pass, a Unix socket's too.
_HELD_SIZES = (16, 28, 128)
# A thread gets these for what it has just done itself, or cannot handle them, or they are the C library's own.
_HARMLESS_SIGNALS = (4, 5, 6, 7, 8, 9, 11, 13, 19, 25, 31, 32, 33)
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT, _THIRD_ARGUMENT = 0, 4, 16, 24, 32
_ALLOW, _HOLD = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
_SET_FILTER, _NEW_LISTENER = 1, 8
IGNORE_SIGNALS = 32  # once a call has been received. It needs Linux 5.19.
RECEIVE, SEND, _GIVE_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE = _REPLACE = _SAME_PROCESSOR = 1
_SHORTEST_TURN_NS = 100_000
NOTIFICATION = struct.Struct("=QI4xi12x6Q")  # its id, the thread, the call's number, and its arguments
GO_ON = struct.pack("=qiI", 0, 0, _CONTINUE)  # an answer, after the id

_libc = ctypes.CDLL(None, use_errno=True)


class Call:
    """One `connect` that waits. Looking at it raises OSError if its process has gone, or keeps others out."""

    def __init__(self, listener: IO[bytes], notification: bytes) -> None:
        self._listener = listener
        self._id, self.thread, _, fd, self._pointer, size = NOTIFICATION.unpack(notification)[:6]
        self._fd, self._size = fd & 0x7FFFFFFF, size & 0xFF

    def address(self) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, self._size, self._pointer & POINTER_BITS)
        finally:
            os.close(memory)

    def socket(self) -> tuple[int, bool]:
        """Its inode, and whether it is for TCP."""
        path = f"/proc/{self.thread}/fd/{self._fd}"
        return os.stat(path).st_ino, b"TCP" in kernel.protocol_of(path)

    def replace_socket(self, fd: int) -> None:
        with open(f"/proc/{self.thread}/fdinfo/{self._fd}", "rb") as info:
            flags = int(info.read().partition(b"flags:")[2].split()[0], 8)
        os.set_blocking(fd, not flags & os.O_NONBLOCK)
        self._control(_GIVE_DESCRIPTOR, struct.pack("=QIIII", self._id, _REPLACE, fd, self._fd, flags & os.O_CLOEXEC))

    def go_on(self) -> bool:
        """Let the kernel carry it out. False if nobody waits any more."""
        return self._answer(0, _CONTINUE)

    def end(self, error: int = 0) -> bool:
        return self._answer(-error, 0)

    def _answer(self, error: int, flags: int) -> bool:
        try:
            self._control(SEND, struct.pack("=QqiI", self._id, 0, error, flags))
        except OSError:
            return False
        return True

    def _control(self, request: int, data: bytes) -> None:
        while True:
            with contextlib.suppress(InterruptedError):
                fcntl.ioctl(self._listener, request, data)
                return


def known_calls() -> dict[int, tuple[int, int | None, int]]:
    """By its number on this machine: what a call does, and which arguments are its folder and its path."""
    column = _MACHINES[os.uname().machine][2]
    rows = ((numbers[column], kind, folder, path) for numbers, kind, folder, path in _CALLS.values())
    return {number: (kind, folder, path) for number, kind, folder, path in rows if number is not None}


def check_support() -> int:
    """Returns the flags for `hold`. Raises OSError, with the reason, unless that will work in a child."""
    system = os.uname()
    version = tuple(int(part) for part in system.release.replace("-", ".").split(".")[:2] if part.isdigit())
    if system.machine not in _MACHINES:
        raise OSError(f"Helse does not know the system calls of this processor ({system.machine})")
    if not kernel.lets_parents_look():
        raise OSError("kernel.yama.ptrace_scope keeps a process from looking at its children")
    try:
        if version < _OLDEST_KERNEL:
            raise OSError(errno.ENOSYS, "it needs Linux 5.9")
        with contextlib.suppress(OSError):
            os.close(_install(_pack([_ALLOW]), IGNORE_SIGNALS))  # A process may have one listener, if it is open.
            return IGNORE_SIGNALS
        os.close(_install(_pack([_ALLOW])))
    except OSError as error:
        raise OSError(f"its kernel does not offer seccomp notifications ({error.strerror})") from error
    return 0


def make_filter(*, files_too: bool) -> bytes:
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, _MACHINES[os.uname().machine][0]), _ALLOW]
    steps.append((_LOAD, 0, 0, _CALL))
    for number, (kind, folder, _) in known_calls().items():
        if kind == CONNECT:
            then = _if_one_of(_THIRD_ARGUMENT, _HELD_SIZES, _HOLD, _ALLOW)
        elif not files_too:
            continue
        elif kind == HANDLE:
            then = [(_LOAD, 0, 0, _SECOND_ARGUMENT), (_IF_EQUAL, 0, 1, 0), _ALLOW]
            then += _if_one_of(_FIRST_ARGUMENT, _HARMLESS_SIGNALS, _ALLOW, _HOLD)
        elif kind == LOOK and folder is not None:  # With a descriptor it is `fstat`, or a walk through what is there.
            then = _if_one_of(_FIRST_ARGUMENT, [CURRENT_FOLDER], _HOLD, _ALLOW)
        elif kind == OPEN and folder is not None:
            then = _if_one_of(_FIRST_ARGUMENT, [_NO_FOLDER], _ALLOW, _HOLD)
        else:
            then = [_HOLD]
        steps += [(_IF_EQUAL, 0, len(then), number), *then]
    return _pack([*steps, _ALLOW])


def hold(program: bytes, flags: int) -> int:
    """From now on, for this process and all that it starts. Returns a descriptor that is readable while one waits."""
    listener = _install(program, flags)
    with contextlib.suppress(OSError):  # From Linux 6.6, this makes a held call several times cheaper.
        fcntl.ioctl(listener, _SET_FLAGS, _SAME_PROCESSOR)
    return listener


def ask_for_short_turns() -> None:
    """From Linux 6.12, this thread then runs as soon as it is woken, and so takes a call before a signal can."""
    attributes = struct.pack("IIQiIQQQ", 48, 0, 0, os.nice(0), 0, _SHORTEST_TURN_NS, 0, 0)
    _libc.syscall(*map(ctypes.c_long, (_MACHINES[os.uname().machine][3], 0)), attributes, ctypes.c_long(0))


def _if_one_of(argument: int, values: Sequence[int], then: _Step, otherwise: _Step) -> list[_Step]:
    tests = [(_IF_EQUAL, len(values) - place, 0, value) for place, value in enumerate(values)]
    return [(_LOAD, 0, 0, argument), *tests, otherwise, then]


def _pack(steps: list[_Step]) -> bytes:
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _install(program: bytes, flags: int = 0) -> int:
    steps = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    seccomp = _MACHINES[os.uname().machine][1]
    listener = _libc.syscall(*map(ctypes.c_long, (seccomp, _SET_FILTER, _NEW_LISTENER | flags)), header)
    if listener < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(listener)
