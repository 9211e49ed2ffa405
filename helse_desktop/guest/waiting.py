"""Whether a command is waiting for its input."""

from __future__ import annotations

import contextlib
import os
import re

from .tree import open_files, read

_READ_CALLS = {"x86_64": (b"0", b"19"), "aarch64": (b"63", b"65")}  # read and readv
_MAX_LOOKED_AT = 32  # processes, and threads of each


def is_waiting(pids: list[int], source: str, terminal: int | None) -> bool:
    """`source` is its standard input, as a link in /proc names it."""
    if terminal is not None:
        import termios

        # Line editors and full-screen programs take single keys, and wait for them in ways that /proc does not show.
        with contextlib.suppress(termios.error):
            if not termios.tcgetattr(terminal)[3] & termios.ICANON:
                return True
    inputs = {source, "/dev/tty"} - {""}
    return any(leads_to(pid, fd) in inputs for pid in pids[:_MAX_LOOKED_AT] for fd in _awaited(pid))


def _awaited(pid: int) -> list[int]:
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task")[:_MAX_LOOKED_AT]:
            call = read(f"/proc/{pid}/task/{thread}/syscall").split()
            if call and call[0] in _READ_CALLS.get(os.uname().machine, ()):
                found.append(int(call[1], 16))
        for link, target in open_files([pid]):
            if target == "anon_inode:[eventpoll]":
                watched = re.findall(rb"tfd: +(\d+) events: +([0-9a-f]+)", read(link.replace("/fd/", "/fdinfo/")))
                found += [int(fd) for fd, events in watched if int(events, 16) & 1]
    return found


def leads_to(pid: int, fd: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/{fd}")
    except OSError:
        return ""
