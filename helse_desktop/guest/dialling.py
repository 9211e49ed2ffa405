"""Takes a TCP connection to another machine through the gateway, for a program that knows nothing of proxies.

The program looks a name up and gets a stand-in address. Its `connect` is held while Helse asks the gateway for a
tunnel, so a refusal is an ordinary error. If there is a tunnel, a port opens at that address for this one connection.
"""

from __future__ import annotations

import _socket
import contextlib
import errno
import os
import sys
import time
from functools import partial
from typing import Any, Callable

from . import frames
from .calls import Call
from .names import STAND_INS, Names
from .relay import Relay

_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_REMEMBERED_SOCKETS = 4096
_ARRIVAL_PATIENCE_S = 10


class _Dial:
    def __init__(self, call: Call, inode: int, family: int, address: bytes, port: int) -> None:
        self.call = call
        self.inode = inode
        self.family = family
        self.address = address
        self.port = port


class Dialling:
    def __init__(
        self, relay: Relay, names: Names, new_number: Callable[[], int], carry: Callable[[int, int], None]
    ) -> None:
        """Raises OSError where the box may not answer look-ups. `carry` relays a connected socket as a stream."""
        self._relay = relay
        self._new_number = new_number
        self._carry = carry
        self._names = names
        self._asked: dict[int, _Dial] = {}
        # For each open port: its listener, and the tunnels that wait for a connection there, with their deadlines.
        self._expected: dict[tuple[bytes, int], tuple[Any, list[tuple[int, float]]]] = {}
        self._connected: dict[int, None] = {}  # Some programs call `connect` again to learn how it went.
        self._name_server = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
        self._name_server.bind((frames.NAME_SERVER, 53))
        self._name_server.setblocking(False)
        relay.watch(self._name_server.fileno(), self._answer_query)

    def answered(self, number: int, error: str) -> None:
        """The gateway has opened the tunnel `number`, unless there is the name of an `error`."""
        dial = self._asked.pop(number)
        if error:
            dial.call.end(getattr(errno, error))
            return
        try:
            if not self._expect(number, dial):
                self._hand_over(number, dial)
        except OSError:
            dial.call.end(errno.ECONNREFUSED)
            self._relay.send(frames.RESET, number)

    def tend(self) -> None:
        """Give up the tunnels whose program ended before it got to them."""
        for place, (_, tunnels) in list(self._expected.items()):
            if tunnels[0][1] < time.monotonic():
                self._relay.send(frames.RESET, self._next_tunnel(place))

    def _answer_query(self) -> None:
        with contextlib.suppress(OSError):
            query, asker = self._name_server.recvfrom(512)
            reply = self._names.answer(query)
            if reply:
                self._name_server.sendto(reply, asker)

    def take(self, call: Call, family: int, address: bytes, port: int) -> bool:
        """For a call to another machine. False leaves it to the kernel."""
        inode, is_tcp = call.socket()
        if inode in self._connected:
            return False
        if not is_tcp:
            call.end(errno.ENETUNREACH)  # Or else the loopback would answer `ping` in the host's name.
        elif len(self._asked) >= frames.MAX_CONNECTIONS or not self._relay.make_room():
            call.end(errno.ECONNREFUSED)
        else:
            number = self._new_number()
            self._asked[number] = _Dial(call, inode, family, address, port)
            self._relay.send(
                frames.DIALLED, number, f"{self._names.name_of(address) or spelled(address)}:{port}".encode()
            )
        return True

    def _expect(self, number: int, dial: _Dial) -> bool:
        """Let the program's own socket connect. False if the address is not ours, or the code listens on that port."""
        place = dial.address, dial.port
        if place not in self._expected:
            if len(dial.address) != 4 or not dial.address.startswith(STAND_INS):
                return False
            try:
                listener = _listen(spelled(dial.address), dial.port)
            except OSError:
                return False
            self._expected[place] = listener, []
            self._relay.watch(listener.fileno(), partial(self._accept, place))
        self._expected[place][1].append((number, time.monotonic() + _ARRIVAL_PATIENCE_S))
        if dial.call.go_on():
            self._remember(dial.inode)
        else:
            self._relay.send(frames.RESET, self._next_tunnel(place))
        return True

    def _accept(self, place: tuple[bytes, int]) -> None:
        with contextlib.suppress(OSError):
            fd = self._expected[place][0]._accept()[0]
            self._join(self._next_tunnel(place), fd)

    def _next_tunnel(self, place: tuple[bytes, int]) -> int:
        """The port closes with its last one, so that the code can listen there."""
        listener, tunnels = self._expected[place]
        if len(tunnels) == 1:
            del self._expected[place]
            self._relay.watch(listener.fileno(), None)
            listener.close()
        return tunnels.pop(0)[0]

    def _hand_over(self, number: int, dial: _Dial) -> None:
        """Put a socket that is already connected in place of the program's own, whose options are lost."""
        with contextlib.ExitStack() as sockets:
            listener = sockets.enter_context(contextlib.closing(_listen("127.0.0.1", 0)))
            given = sockets.enter_context(contextlib.closing(_socket.socket(dial.family)))
            given.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            loopback = "127.0.0.1" if dial.family == _socket.AF_INET else "::ffff:127.0.0.1"
            given.connect((loopback, listener.getsockname()[1]))
            dial.call.replace_socket(given.fileno())
            self._remember(os.fstat(given.fileno()).st_ino)
            listener.setblocking(True)
            self._join(number, listener._accept()[0])
        dial.call.end()

    def _join(self, number: int, fd: int) -> None:
        self._carry(number, fd)
        self._relay.send(frames.DATA, number)  # Helse holds back what the server says until this arrives.

    def _remember(self, inode: int) -> None:
        self._connected[inode] = None
        if len(self._connected) > _REMEMBERED_SOCKETS:
            del self._connected[next(iter(self._connected))]


def unpack(untrusted_address: bytes) -> tuple[int, bytes, int]:
    """Its family, host and port. The port is 0 if it is not an internet address."""
    family, port = int.from_bytes(untrusted_address[:2], sys.byteorder), int.from_bytes(untrusted_address[2:4], "big")
    if family == _socket.AF_INET and len(untrusted_address) >= 16:
        return family, untrusted_address[4:8], port
    if family == _socket.AF_INET6 and len(untrusted_address) >= 24:
        host = untrusted_address[8:24]
        return family, host[12:] if host.startswith(_IPV4_IN_IPV6) else host, port
    return family, b"", 0


def is_elsewhere(address: bytes) -> bool:
    return address[0] not in (0, 127) if len(address) == 4 else int.from_bytes(address, "big") > 1


def spelled(address: bytes) -> str:
    return _socket.inet_ntoa(address) if len(address) == 4 else f"[{_socket.inet_ntop(_socket.AF_INET6, address)}]"


def _listen(address: str, port: int) -> Any:
    listener = _socket.socket()
    try:
        listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen(frames.MAX_CONNECTIONS)
    except OSError:
        listener.close()
        raise
    listener.setblocking(False)
    return listener
