"""The box's loopback, as far as Helse uses it: ports that lead to the host, and connections from the host."""

from __future__ import annotations

import _socket  # `socket` takes ten times as long to import, and every run listens.
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from . import frames
from .relay import Relay

if TYPE_CHECKING:
    from .dialling import Dialling


class Ports:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._listeners: list[Any] = []
        self._last_number = frames.FIRST_CONNECTION - 1
        self.dialling: Dialling | None = None

    def listen(self) -> int:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", 0))
        listener.listen(1024)
        listener.setblocking(False)
        self._listeners.append(listener)
        return int(listener.getsockname()[1])

    def take_direct_connections(self) -> None:
        from .dialling import Dialling

        self.dialling = Dialling(self._relay, self._new_number, self._carry)

    def connect(self, number: int, port: int) -> None:
        for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                connection = _socket.socket(family)
                self._connect(connection, address, port)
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

    def _connect(self, connection: Any, address: str, port: int) -> None:
        if self.dialling:
            from .calls import connect_unheld

            connect_unheld(connection, address, port)
        else:
            connection.settimeout(1)
            connection.connect((address, port))

    def _new_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def _is_full(self) -> bool:
        return self._relay.connections >= frames.MAX_CONNECTIONS

    def _accept(self, listener: Any) -> None:
        try:
            fd = listener._accept()[0]
        except (BlockingIOError, ConnectionError):
            return
        self._relay.make_room()
        number = self._new_number()
        self._relay.send(frames.ACCEPTED, number, frames.COUNT.pack(listener.getsockname()[1]))
        self._carry(number, fd)

    def _carry(self, number: int, fd: int) -> None:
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
