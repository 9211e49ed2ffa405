"""Stands for a follow-up cell, which the box's kept interpreter runs. See resources/box/helse_interpreter.py.

The supervisor's child does this itself, since starting a Python for it would take longer than most cells do.
"""

from __future__ import annotations

import _socket
import contextlib
import marshal
import os
import signal
import sys

_GONE = b"The interpreter has ended, and its variables are gone.\n"
_MARSHAL_VERSION = 4  # The interpreter may be another Python than ours.


def hand_over(address: str, argv: list[str], env: dict[str, str]) -> None:
    """In a new child, which ends as the cell did. The interpreter takes over its streams, arguments and variables."""
    for fd in map(int, os.listdir("/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd")):
        with contextlib.suppress(OSError):
            if fd > 2:  # No program starts, so nothing else closes the supervisor's.
                os.close(fd)
    folder, name = os.path.split(address)
    os.chdir(folder)  # A socket's address is too short for some paths.
    link, code = _socket.socket(_socket.AF_UNIX), b""
    with contextlib.suppress(OSError):
        link.connect(name)
        streams = b"".join(fd.to_bytes(4, sys.byteorder) for fd in range(3))
        link.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        link.sendall(marshal.dumps((argv, env), _MARSHAL_VERSION))
        link.shutdown(_socket.SHUT_WR)
        if pid := int.from_bytes(link.recv(4), sys.byteorder):
            signal.signal(signal.SIGINT, lambda *_: os.killpg(pid, signal.SIGINT))
            signal.signal(signal.SIGTERM, lambda *_: os.killpg(pid, signal.SIGKILL))
            code = link.recv(1)
    if not code:
        with contextlib.suppress(OSError):
            os.unlink(name)
        os.write(2, _GONE)
    os._exit(code[0] if code else 1)
