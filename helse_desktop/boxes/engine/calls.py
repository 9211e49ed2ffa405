"""The few short requests that every run makes.

Importing the SDK takes longer than all the rest of `helse run`, so on a local socket these go without it. Elsewhere a
new connection costs more than that, and they use the SDK's pool.
"""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import h11

from helse_desktop.boxes.engine.endpoints import OLDEST_API
from helse_desktop.boxes.engine.transport import Dialer

if TYPE_CHECKING:
    from helse_desktop.boxes.engine.client import Client

_CHUNK_BYTES = 1 << 16
_MAX_ANSWER_BYTES = 16 << 20


class Caller:
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer

    def request(self, method: str, target: str, body: Any, timeout_s: float) -> tuple[int, bytes]:
        """The answer's status and body. Raises OSError if there is none."""
        data = b"" if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} if data else {}
        if self._dialer.endpoint.scheme == "unix":
            return self._request_directly(method, target, headers, data, timeout_s)
        answer = self._pool.request(method, self._pool.base_url + target, headers=headers, data=data, timeout=timeout_s)
        return answer.status_code, answer.content

    def close(self) -> None:
        if "_pool" in vars(self):
            self._pool.close()

    @cached_property
    def _pool(self) -> Client:
        from helse_desktop.boxes.engine.client import Client

        return Client(self._dialer, OLDEST_API)

    def _request_directly(
        self, method: str, target: str, headers: dict[str, str], data: bytes, timeout_s: float
    ) -> tuple[int, bytes]:
        http = h11.Connection(h11.CLIENT)
        fields = {"Host": "localhost", "Connection": "close", "Content-Length": str(len(data)), **headers}
        head = http.send(h11.Request(method=method, target=target, headers=list(fields.items())))
        status, answer = 0, bytearray()
        with self._dialer.open() as connection:
            connection.settimeout(timeout_s)
            connection.sendall(head + data)
            try:
                while not isinstance(event := http.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
                    if event is h11.NEED_DATA:
                        http.receive_data(connection.recv(_CHUNK_BYTES))
                    elif isinstance(event, h11.Response):
                        status = event.status_code
                    elif isinstance(event, h11.Data):
                        answer += event.data
                    if len(answer) > _MAX_ANSWER_BYTES:
                        raise ConnectionError("The answer is too long.")
            except h11.ProtocolError:
                raise ConnectionError("The answer is not HTTP.") from None
        return status, bytes(answer)
