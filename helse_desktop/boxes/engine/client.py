"""The Docker SDK's client, on connections of our own.

The SDK needs another library for ssh, lets proxy and certificate variables override an engine's own settings,
and cannot interrupt a request. Opening the connections ourselves settles all three.
"""

from __future__ import annotations

import contextlib
import socket
import threading
import weakref
from typing import Any

import docker
import docker.auth
import docker.credentials
import docker.errors
import docker.utils
import requests.adapters
import urllib3
import urllib3.connection

from helse_desktop.boxes.engine.transport import Dialer

_IDLE_CONNECTIONS = 16
# A credential helper that is locked, or was uninstalled with Docker Desktop, must not keep public images from us.
_CREDENTIAL_HELPER_ERRORS = (docker.errors.DockerException, docker.credentials.StoreError)


class Client(docker.APIClient):
    def __init__(self, dialer: Dialer, version: str, timeout_s: int = 120) -> None:
        # The address is never used, and with a version given, the SDK makes no request yet.
        super().__init__("unix:///unused", version=version, timeout=timeout_s)
        self.trust_env = False
        self._pool = _Pool(dialer)
        self.mount("http+docker://", _Adapter(self._pool))

    def interrupt(self) -> None:
        """From any thread, fail every request of this client, present and future. The engine drops their work."""
        self._pool.interrupt()

    def login_for(self, image: str) -> dict[str, Any]:
        """What `docker login` stored for the image's registry, if anything."""
        with contextlib.suppress(*_CREDENTIAL_HELPER_ERRORS):
            registry, _ = docker.auth.resolve_repository_name(docker.utils.parse_repository_tag(image)[0])
            return dict(self._auth_configs.resolve_authconfig(registry) or {})  # type: ignore[attr-defined]
        return {}

    def _set_auth_headers(self, headers: dict[str, str]) -> None:
        with contextlib.suppress(*_CREDENTIAL_HELPER_ERRORS):
            super()._set_auth_headers(headers)  # type: ignore[misc]


class _Pool(urllib3.HTTPConnectionPool):
    def __init__(self, dialer: Dialer) -> None:
        super().__init__("localhost", maxsize=_IDLE_CONNECTIONS)
        self._dialer = dialer
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._interrupted = False
        self._lock = threading.Lock()

    def _new_conn(self) -> _Connection:
        return _Connection(self)

    def dial(self) -> socket.socket:
        connection = self._dialer.open()
        if self._dialer.tls:
            connection = self._dialer.tls.wrap_socket(
                connection, server_hostname=self._dialer.endpoint.address.hostname
            )
        with self._lock:
            if self._interrupted:
                connection.close()
                raise ConnectionAbortedError("The request was interrupted.")
            self._sockets.add(connection)
        return connection

    def interrupt(self) -> None:
        with self._lock:
            self._interrupted = True
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)


class _Connection(urllib3.connection.HTTPConnection):
    def __init__(self, pool: _Pool) -> None:
        super().__init__("localhost")
        self._pool = pool

    def connect(self) -> None:
        self.sock = self._pool.dial()
        self.sock.settimeout(self.timeout if isinstance(self.timeout, int | float) else None)


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, pool: _Pool) -> None:
        super().__init__()
        self._pool = pool
        self._responses: list[requests.Response] = []
        self._lock = threading.Lock()

    def build_response(self, req: requests.PreparedRequest, resp: Any) -> requests.Response:
        """The SDK never closes a streamed response that its caller leaves half-read, so keep it for `close`."""
        response = super().build_response(req, resp)
        with self._lock:
            self._responses = [*(kept for kept in self._responses if not kept.raw.closed), response]
        return response

    def get_connection_with_tls_context(self, *_arguments: Any, **_options: Any) -> _Pool:
        return self._pool

    def request_url(self, request: requests.PreparedRequest, proxies: Any) -> str:
        return request.path_url

    def close(self) -> None:
        for response in self._responses:
            response.close()
        self._pool.close()
