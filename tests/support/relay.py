"""Offers the test engine at another address: over TCP, as a remote one is, or on a socket that anyone may use."""

import contextlib
import os
import socket
import threading


class EngineRelay:
    def __init__(self, unix_path=None):
        self._target = os.environ["DOCKER_HOST"].removeprefix("unix://")
        self._listener = socket.socket(socket.AF_UNIX if unix_path else socket.AF_INET)
        self._listener.bind(str(unix_path) if unix_path else ("127.0.0.1", 0))
        self._listener.listen(64)
        self._sockets = [self._listener]
        if unix_path:
            os.chmod(unix_path, 0o666)
        self.url = f"unix://{unix_path}" if unix_path else f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        """Hangs up on everyone, as an engine that is restarted does."""
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                engine = socket.socket(socket.AF_UNIX)
                self._sockets += [client, engine]
                engine.connect(self._target)
                for source, sink in ((client, engine), (engine, client)):
                    threading.Thread(target=_copy, args=(source, sink), daemon=True).start()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
