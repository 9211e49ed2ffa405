"""One connection to an engine, as a socket, whatever carries it."""

from __future__ import annotations

import contextlib
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import IO

from helse_desktop.base.launching import NO_CONSOLE
from helse_desktop.boxes.engine.endpoints import Endpoint, Tls

_CONNECT_TIMEOUT_S = 10
_CHUNK_BYTES = 1 << 16


class Dialer:
    def __init__(self, endpoint: Endpoint, environ: Mapping[str, str]) -> None:
        self.endpoint = endpoint
        self.environ = environ
        self.tls = _tls_context(endpoint.tls) if endpoint.tls else None
        self.complaint = ""  # the last words of an ssh that failed

    def open(self) -> socket.socket:
        """Connect, short of the TLS handshake, which blocking and async callers each make in their own way."""
        endpoint = self.endpoint
        if endpoint.scheme == "tcp":
            port = endpoint.address.port or (2376 if self.tls else 2375)
            connection = socket.create_connection((endpoint.address.hostname, port), _CONNECT_TIMEOUT_S)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        if sys.platform != "win32" and endpoint.scheme == "unix":
            connection = socket.socket(socket.AF_UNIX)
            try:
                connection.settimeout(_CONNECT_TIMEOUT_S)
                connection.connect(endpoint.socket_path)
            except OSError:
                connection.close()
                raise
            return connection
        return self._open_relayed()

    def _open_relayed(self) -> socket.socket:
        with contextlib.ExitStack() as cleanup:
            errors = cleanup.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                relay_command(self.endpoint),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=dict(self.environ),
                start_new_session=True,  # Ctrl+C must leave us the connection, to clean up with.
                creationflags=NO_CONSOLE,
            )
            cleanup.pop_all()
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._relay, args=(process, theirs, errors), daemon=True).start()
        return ours

    def _relay(self, process: subprocess.Popen[bytes], connection: socket.socket, errors: IO[bytes]) -> None:
        stdin, stdout = process.stdin, process.stdout
        assert stdin is not None
        assert stdout is not None

        def send(data: bytes) -> None:
            stdin.write(data)
            stdin.flush()

        def forward_requests() -> None:
            with contextlib.suppress(OSError), stdin:
                _copy(connection.recv, send)

        forwarder = threading.Thread(target=forward_requests, daemon=True)
        forwarder.start()
        with connection, stdout, errors:
            with contextlib.suppress(OSError):
                _copy(lambda size: os.read(stdout.fileno(), size), connection.sendall)
            process.terminate()
            process.wait()
            errors.seek(0)
            if lines := errors.read(_CHUNK_BYTES).decode(errors="replace").strip().splitlines():
                self.complaint = lines[-1]
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            forwarder.join()


def relay_command(endpoint: Endpoint) -> list[str]:
    """The program whose stdin and stdout lead to an engine that has no socket here."""
    if endpoint.scheme != "ssh":
        return ["docker", "--host", endpoint.url, "system", "dial-stdio"]
    address = endpoint.address
    command = ["ssh", "-T", "-o", "BatchMode=yes", "-o", f"ConnectTimeout={_CONNECT_TIMEOUT_S}"]
    if address.username:
        command += ["-l", address.username]
    if address.port:
        command += ["-p", str(address.port)]
    return [*command, "--", address.hostname or "", "docker", "system", "dial-stdio"]


def _copy(receive: Callable[[int], bytes], send: Callable[[bytes], None]) -> None:
    while data := receive(_CHUNK_BYTES):
        send(data)


def _tls_context(tls: Tls) -> ssl.SSLContext:
    authority, certificate, key = (tls.folder / name for name in ("ca.pem", "cert.pem", "key.pem"))
    context = ssl.create_default_context(cafile=authority if authority.exists() else None)
    # Python 3.13 turns this on, and it refuses the certificates that Docker's own instructions produce.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not tls.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if certificate.exists():
        context.load_cert_chain(certificate, key, password="")
    return context
