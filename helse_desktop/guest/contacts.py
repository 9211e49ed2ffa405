"""Which program made each connection that leaves the box."""

from __future__ import annotations

import re
from typing import Callable

from .observing import Observer
from .processes import Program
from .tree import read

_REQUEST = rb"(?:CONNECT |[A-Z]{3,7} http://)(?:[^/@ ]{0,200}@)?(\[[\w:.]{2,45}\]|[\w.-]{1,253})(:\d{1,5})?[/? ]"
_MAX_WAITING = 2048


class Contacts:
    """A program that uses the proxy connects to our port, and names the host in what it then sends."""

    def __init__(self, observer: Observer, shares_loopback: bool) -> None:
        self.shares_loopback = shares_loopback  # with the person's machine
        self._observer = observer
        self._connecting: dict[int, Program | None] = {}  # to our port, by the inode of the program's socket

    def dialled(self, thread: int, target: str) -> None:
        self._observer.record.add("host", self._observer.program_of(thread), target)

    def connecting(self, thread: int, inode: int) -> None:
        if len(self._connecting) > _MAX_WAITING:
            self._connecting.clear()
        self._connecting[inode] = self._observer.program_of(thread)

    def accepted(self, peer_port: int) -> Callable[[bytes], None]:
        """Returns what is to look at all that this connection sends."""
        is_unclear = len(set(self._connecting.values())) > 1  # The kernel's table of sockets is slow to read.
        program = self._connecting.pop(_inode_at(peer_port) if is_unclear else next(iter(self._connecting), 0), None)
        is_tunnel = False

        def look(untrusted_data: bytes) -> None:
            nonlocal is_tunnel
            found = None if is_tunnel else re.match(_REQUEST, untrusted_data)
            if found:
                is_tunnel = untrusted_data.startswith(b"CONNECT")
                self._observer.record.add("host", program, (found[1].lower() + (found[2] or b":80")).decode())

        return look


def _inode_at(port: int) -> int:
    rows = (line.split() for table in ("tcp", "tcp6") for line in read(f"/proc/self/net/{table}").splitlines()[1:])
    return max((int(row[9]) for row in rows if row[1].endswith(b":%04X" % port)), default=0)
