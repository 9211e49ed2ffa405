"""A real S3 server, SeaweedFS, on loopback, and a relay in front of it that counts requests and can fail."""

import contextlib
import functools
import http.client
import json
import os
import random
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.running import wait_until

KEY_ID, KEY = "helse-tests", "not-a-real-key-0123456789"
KEYS = f"{KEY_ID}:{KEY}"
BUCKET = "helse"
_PORTS = [f"-{part}.port" for part in ("master", "volume", "filer", "s3")]
_GRPC_OFFSET = 10000


def _free_ports(number):
    """Each part also listens a fixed distance above its port. Both lie below those that the system hands out."""
    ports = []
    with contextlib.ExitStack() as held:
        while len(ports) < number:
            with contextlib.suppress(OSError):
                port = random.SystemRandom().randrange(12000, 22000)
                for each in (port, port + _GRPC_OFFSET):
                    held.enter_context(socket.create_server(("127.0.0.1", each)))
                ports.append(port)
    return ports


@pytest.fixture(scope="session", autouse=True)
def seaweed(tmp_path_factory):
    """Call it for the port of the server's S3 side, which has one bucket and checks signatures.

    The server takes no writes for its first 15 seconds, so it starts with the first test that can see this fixture.
    """
    if not shutil.which("weed"):
        yield lambda: pytest.skip("SeaweedFS (`weed`) is not on the PATH.")
        return
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": "tests", "credentials": [{"accessKey": KEY_ID, "secretKey": KEY}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    options = {
        **ports,
        "-dir": folder,
        "-ip": "127.0.0.1",
        "-ip.bind": "127.0.0.1",
        "-master.telemetry": "false",
        "-master.peers": "none",
        "-master.volumeSizeLimitMB": 256,
        "-volume.max": 8,
        "-volume.minFreeSpace": 0,
        "-filer.localSocket": folder / "f",
        "-s3.localSocket": folder / "s",
        "-s3.config": folder / "s3.json",
        "-s3.port.iceberg": 0,
    }
    argv = ["weed", "server", "-s3", *(f"{name}={value}" for name, value in options.items())]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(argv, cwd=folder, env={"PATH": os.environ["PATH"]}, stdout=log, stderr=log)

    def answers(port, method, path):
        assert server.poll() is None, (folder / "log").read_text()[-2000:]
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
            link.request(method, path)
            return link.getresponse().status < 300

    @functools.cache
    def ready():
        wait_until(lambda: answers(ports["-s3.port"], "GET", "/status"), 90)
        wait_until(lambda: answers(ports["-filer.port"], "POST", f"/buckets/{BUCKET}/"))
        for _ in range(2):  # An empty server takes one write at once.
            wait_until(lambda: answers(ports["-master.port"], "GET", f"/dir/assign?collection={BUCKET}"), 90)
        return ports["-s3.port"]

    try:
        yield ready
    finally:
        server.kill()
        server.wait()
        for name, port in ports.items():
            Path(f"/tmp/seaweedfs-{name[1:].partition('.')[0]}-grpc-{port + _GRPC_OFFSET}.sock").unlink(missing_ok=True)


@pytest.fixture
def s3(seaweed):
    """A way to the server, and a folder in its bucket, for one test."""
    relay = Relay(seaweed())
    yield relay
    relay.shutdown()
    relay.server_close()


class Relay(ThreadingHTTPServer):
    """`before` and `after` are called round each request with its method and path. True from either hangs up."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.server_behind = port
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.url = f"s3://{BUCKET}/{os.urandom(6).hex()}"
        self.requests = []
        self.before = self.after = lambda method, path: False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Some tests kill the client."""

    def contents(self, method):
        """The requests that moved a file's contents since this was last asked."""
        requests, self.requests = self.requests, []
        return [path for verb, path in requests if verb == method and len(path.rpartition("/")[2]) == 64]


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.before(self.command, self.path):
            return
        self.server.requests.append((self.command, self.path))
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.server_behind)) as link:
            link.request(self.command, self.path, body, dict(self.headers))
            answer = link.getresponse()
            data = answer.read()
        if self.server.after(self.command, self.path):
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = relay
