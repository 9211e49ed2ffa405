"""Real servers on loopback: a web server, a git server and a proxy."""

import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._handle
        raise AttributeError(name)

    def _handle(self):
        self.body = self._read_body()
        self.server.seen.append(Seen(self.command, self.path, self.headers, self.body))
        self.server.routes.get(self.path.partition("?")[0], self.server.fallback)(self)

    def _read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, body=b"", status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def reply_in_chunks(self, chunks, headers=None):
        self.send_response(200)
        for name, value in {"Transfer-Encoding": "chunked", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def reply_raw(self, data):
        self.wfile.write(data)
        self.close_connection = True

    def log_message(self, *_):
        pass


def hello(request):
    request.reply(b"hello")


def echo(request):
    request.reply(json.dumps({"headers": dict(request.headers), "size": len(request.body)}).encode())


class Web(ThreadingHTTPServer):
    """Answers "hello" unless `routes` has a function for the path. `seen` lists the requests."""

    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.tls = tls
        self.port = self.server_address[1]
        self.entry = f"host.helse.internal:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.entry}"
        self.seen, self.routes, self.fallback = [], {"/echo": echo}, hello
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # The base class would also look its own name up.
        self.server_address = self.socket.getsockname()

    def finish_request(self, request, client_address):
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as connection:
            super().finish_request(connection, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Clients hang up on purpose here.
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()


def tunnel_to(port):
    """A proxy's answer to CONNECT. Whatever host is asked for, the tunnel leads to this port on loopback."""

    def handle(request):
        request.reply_raw(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
            other = {server: request.connection, request.connection: server}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)

    return handle


def git_repository(folder, authorization):
    """Git's own HTTP backend for `folder`/private.git, which insists on this Authorization header."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    work = folder / "private.git"
    work.mkdir(parents=True)
    (work / "plans.txt").write_text("private plans\n")
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@helse.test commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=work, env=env, check=True)

    def handle(request):
        if request.headers["Authorization"] != authorization:
            request.reply(b"who?", 401, {"WWW-Authenticate": 'Basic realm="git"'})
            return
        url = urlsplit(request.path)
        cgi = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "test",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=request.body, env=env | cgi, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        request.reply(body, headers=dict(line.split(": ", 1) for line in head.decode().splitlines()))

    return handle
