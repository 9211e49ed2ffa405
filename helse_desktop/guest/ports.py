"""The box's loopback, as far as Helse uses it: ports that lead to the host, and connections from the host."""

from __future__ import annotations

import _socket  # `socket` takes ten times as long to import, and every run listens.
import contextlib
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from . import frames
from .names import Names
from .relay import Relay

if TYPE_CHECKING:
    from .calls import Call
    from .contacts import Contacts
    from .dialling import Dialling


class Ports:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._listeners: list[Any] = []
        self._last_number = frames.FIRST_CONNECTION - 1
        self._names = Names()
        self.dialling: Dialling | None = None
        self.contacts: Contacts | None = None

    def listen(self) -> int:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen(1024)
        listener.setblocking(False)
        self._listeners.append(listener)
        return int(listener.getsockname()[1])

    def take_direct_connections(self) -> None:
        from .dialling import Dialling

        self.dialling = Dialling(self._relay, self._names, self._new_number, self._carry)

    def take_call(self, call: Call) -> None:
        """Answer a `connect` of the code's, now or when the gateway has."""
        from .dialling import is_elsewhere, spelled, unpack

        with contextlib.suppress(OSError):
            family, address, port = unpack(call.address())
            name = self._names.name_of(address)
            if port and (name or is_elsewhere(address)):
                if self.contacts and call.socket()[1]:
                    self.contacts.dialled(call.thread, f"{name or spelled(address)}:{port}")
                if self.dialling and self.dialling.take(call, family, address, port):
                    return
            elif self.contacts and any(listener.getsockname()[1] == port for listener in self._listeners):
                self.contacts.connecting(call.thread, call.socket()[0])
            elif port and self.contacts and self.contacts.shares_loopback and call.socket()[1]:
                self.contacts.dialled(call.thread, f"{spelled(address)}:{port}")
        call.go_on()

    def connect(self, number: int, port: int) -> None:
        for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                connection = _socket.socket(family)
                connection.settimeout(1)
                connection.connect((address, port))
            except OSError:
                continue
            self._carry(number, connection.detach())
            return
        raise OSError(f"nothing listens on port {port}")

    def tend(self) -> None:
        """With too many connections open, new ones wait in the backlog until a spent one can make way."""
        has_room = not self._is_full() or self._relay.spent_connection()
        for listener in self._listeners:
            self._relay.watch(listener.fileno(), partial(self._accept, listener) if has_room else None)
        if self.dialling:
            self.dialling.tend()

    def _new_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def _is_full(self) -> bool:
        return self._relay.connections >= frames.MAX_CONNECTIONS

    def _accept(self, listener: Any) -> None:
        try:
            fd, peer = listener._accept()
        except (BlockingIOError, ConnectionError):
            return
        self._relay.make_room()
        number = self._new_number()
        self._relay.send(frames.ACCEPTED, number, frames.COUNT.pack(listener.getsockname()[1]))
        self._carry(number, fd, self.contacts.accepted(peer[1]) if self.contacts else None)

    def _carry(self, number: int, fd: int, on_read: Callable[[bytes], None] | None = None) -> None:
        def with_socket(act: Callable[[Any], None]) -> None:
            connection = _socket.socket(fileno=fd)
            try:
                act(connection)
            finally:
                connection.detach()

        def half_close() -> None:
            with_socket(lambda connection: connection.shutdown(_socket.SHUT_WR))

        with_socket(lambda connection: connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1))
        self._relay.add(number, fd, reads=True, writes=True, half_close=half_close)
        self._relay.on_read(number, on_read)
