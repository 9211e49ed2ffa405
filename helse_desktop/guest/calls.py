"""Has the kernel hold each `connect` in the box until the supervisor has answered it.

This enforces nothing. A call that slips past it finds no network device.
"""

from __future__ import annotations

import _socket
import ctypes
import errno
import os
import struct
from typing import Any

from . import kernel

# For each processor: the kernel's name for it, and the numbers of `seccomp` and `connect`.
_MACHINES = {"x86_64": (0xC000003E, 317, 42), "aarch64": (0xC00000B7, 277, 203)}
_OLDEST_KERNEL = (5, 9)
# Those of an IPv4 address, an IPv6 address, and the structure that holds either. Others pass, a Unix socket's too.
_HELD_SIZES = (16, 28, 128)
_OWN_SIZE = 32
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _ARCHITECTURE, _THIRD_ARGUMENT = 0, 4, 32
_ALLOW, _HOLD = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _NEW_LISTENER, _IGNORE_SIGNALS = 1, 8, 32
_RECEIVE, _SEND, _GIVE_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = _REPLACE = 1
_NOTIFICATION = struct.Struct("=QI20x6Q")

_libc = ctypes.CDLL(None, use_errno=True)


class Call:
    """One `connect` that waits. Looking at it raises OSError if its process has gone, or keeps others out."""

    def __init__(self, listener: int) -> None:
        self._listener = listener
        notification = _control(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        self._id, self._pid, fd, self._pointer, size = _NOTIFICATION.unpack(notification)[:5]
        self._fd, self._size = fd & 0x7FFFFFFF, size & 0xFF

    def address(self) -> bytes:
        memory = os.open(f"/proc/{self._pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, self._size, self._pointer & (1 << 63) - 1)
        finally:
            os.close(memory)

    def socket(self) -> tuple[int, bool]:
        """Its inode, and whether it is for TCP."""
        path = f"/proc/{self._pid}/fd/{self._fd}"
        return os.stat(path).st_ino, b"TCP" in kernel.protocol_of(path)

    def replace_socket(self, fd: int) -> None:
        with open(f"/proc/{self._pid}/fdinfo/{self._fd}", "rb") as info:
            flags = int(info.read().partition(b"flags:")[2].split()[0], 8)
        os.set_blocking(fd, not flags & os.O_NONBLOCK)
        order = struct.pack("=QIIII", self._id, _REPLACE, fd, self._fd, flags & os.O_CLOEXEC)
        _control(self._listener, _GIVE_DESCRIPTOR, order)

    def go_on(self) -> bool:
        """Let the kernel carry it out. False if nobody waits any more."""
        return self._answer(0, _CONTINUE)

    def end(self, error: int = 0) -> bool:
        return self._answer(-error, 0)

    def _answer(self, error: int, flags: int) -> bool:
        try:
            _control(self._listener, _SEND, struct.pack("=QqiI", self._id, 0, error, flags))
        except OSError:
            return False
        return True


def hold_connects() -> int:
    """From now on, for all that this process starts. Returns a descriptor that is readable while a `Call` waits."""
    system = os.uname()
    version = tuple(int(part) for part in system.release.replace("-", ".").split(".")[:2] if part.isdigit())
    if system.machine not in _MACHINES or version < _OLDEST_KERNEL or not kernel.lets_parents_look():
        raise OSError("this kernel does not show a process what its children connect to")
    architecture, seccomp, connect = _MACHINES[system.machine]
    count = len(_HELD_SIZES)
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, count + 3, architecture),
        (_LOAD, 0, 0, _CALL),
        (_IF_EQUAL, 0, count + 1, connect),
        (_LOAD, 0, 0, _THIRD_ARGUMENT),
        *((_IF_EQUAL, count - place, 0, size) for place, size in enumerate(_HELD_SIZES)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _HOLD),
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    header = struct.pack("HP", len(steps), ctypes.addressof(program))
    for flags in (_NEW_LISTENER | _IGNORE_SIGNALS, _NEW_LISTENER):  # The first needs Linux 5.19.
        listener = _libc.syscall(*map(ctypes.c_long, (seccomp, _SET_FILTER, flags)), header)
        if listener >= 0:
            return int(listener)
    raise _last_error()


def connect_unheld(connection: Any, address: str, port: int) -> None:
    """The supervisor's own way to connect, since it cannot answer a call that it waits in."""
    if connection.family == _socket.AF_INET:
        host = _socket.inet_pton(_socket.AF_INET, address)
    else:
        host = bytes(4) + _socket.inet_pton(_socket.AF_INET6, address)
    packed = (struct.pack("=H", connection.family) + struct.pack(">H", port) + host).ljust(_OWN_SIZE, b"\0")
    connection.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDTIMEO, struct.pack("ll", 1, 0))
    if _libc.connect(connection.fileno(), packed, _OWN_SIZE):
        raise _last_error()
    connection.setsockopt(_socket.SOL_SOCKET, _socket.SO_SNDTIMEO, struct.pack("ll", 0, 0))


def _control(listener: int, request: int, data: bytes) -> bytes:
    buffer = ctypes.create_string_buffer(data, len(data))
    while _libc.ioctl(listener, ctypes.c_ulong(request), buffer) < 0:
        if ctypes.get_errno() != errno.EINTR:
            raise _last_error()
    return buffer.raw


def _last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
