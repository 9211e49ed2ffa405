import contextlib
import hashlib
import http.server
import json
import os
import socket
import socketserver
import tempfile
import threading
from pathlib import Path

import pytest

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.engine.discovery import Engines, shares_our_files
from helse_desktop.boxes.engine.endpoints import Endpoint, Tls, chosen_endpoint, usual_endpoints
from helse_desktop.boxes.engine.errors import engine_errors
from helse_desktop.boxes.engine.transport import relay_command


class Answers(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.body.encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


class Machine:
    """A home folder with sockets of its own. No test here may find any other engine."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self._cleanup = cleanup
        self.environ = {"HOME": str(folder), "PATH": str(folder)}

    def serve(self, name, body=None, **answer):
        server = socketserver.UnixStreamServer(str(self.folder / name), Answers)
        server.body = body or json.dumps({"ApiVersion": "1.43", "Version": name, **answer})
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._cleanup.callback(self.stop, server)
        return server

    def stop(self, server):
        server.shutdown()
        server.server_close()

    def url(self, name):
        return f"unix://{self.folder / name}"

    def add_context(self, name, host, *, current=False):
        folder = self.folder / ".docker/contexts/meta" / hashlib.sha256(name.encode()).hexdigest()
        folder.mkdir(parents=True)
        (folder / "meta.json").write_text(json.dumps({"Name": name, "Endpoints": {"docker": {"Host": host}}}))
        if current:
            (self.folder / ".docker/config.json").write_text(json.dumps({"currentContext": name}), "utf-8-sig")

    def engines(self, *usual, **variables):
        engines = Engines(self.environ | variables, [Endpoint(self.url(name), name) for name in usual])
        self._cleanup.callback(engines.close)
        return engines

    def failure(self, *usual, **variables):
        with pytest.raises(UnavailableError) as caught:
            self.engines(*usual, **variables).connect()
        return caught.value


@pytest.fixture
def machine():
    with contextlib.ExitStack() as cleanup:
        # A socket's path must be short, and pytest's own folders are not.
        yield Machine(Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="h"))), cleanup)


def test_the_order_is_docker_host_then_the_context_then_the_usual_sockets(machine):
    for name in ("host", "named", "current", "usual"):
        machine.serve(name)
    assert machine.engines("usual").connect().version == "usual"
    machine.add_context("work", machine.url("current"), current=True)
    machine.add_context("other", machine.url("named"))

    found = machine.engines("usual").connect()
    assert (found.url, found.source) == (machine.url("current"), "the Docker context work")
    assert machine.engines("usual", DOCKER_CONTEXT="other").connect().version == "named"
    assert machine.engines("usual", DOCKER_CONTEXT="default").connect().version == "usual"
    both = {"DOCKER_CONTEXT": "other", "DOCKER_HOST": f" {machine.url('host')} "}
    assert machine.engines("usual", **both).connect().version == "host"


def test_a_chosen_engine_that_is_down_is_never_swapped_for_another(machine):
    machine.serve("usual")
    assert "is not running at" in machine.failure("usual", DOCKER_HOST=machine.url("gone")).problem
    assert machine.failure("usual", DOCKER_CONTEXT="typo").problem == "There is no Docker context named typo."
    machine.add_context("work", machine.url("gone"), current=True)
    assert "the Docker context work" in machine.failure("usual").problem


def test_missing_and_stale_sockets_are_passed_over(machine):
    machine.stop(machine.serve("stale"))
    machine.serve("podman", Components=[{"Name": "Podman Engine"}], SecurityOptions=["name=rootless"])
    found = machine.engines("missing", "stale", "podman").connect()
    assert (found.source, found.is_podman, found.is_rootless) == ("podman", True, True)


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"Rootless": True, "SecurityOptions": ["name=seccomp,profile=default"]}, (True, False, True, False)),
        ({"SecurityOptions": ["name=seccomp,profile=/etc/rootless.json", "name=selinux"]}, (False, True, False, False)),
        ({"DefaultRuntime": "safe", "Runtimes": {"safe": {"path": "/opt/runsc"}}}, (False, False, False, True)),
    ],
    ids=["Podman 4.3", "SELinux", "gVisor"],
)
def test_an_engine_is_known_by_what_it_says_of_itself(machine, info, expected):
    machine.serve("engine", **info)
    found = machine.engines("engine").connect()
    assert (found.is_rootless, found.has_selinux, found.has_stock_filter, found.is_gvisor(None)) == expected


def test_not_installed_and_not_running_each_have_their_own_fix(machine):
    absent = machine.failure("missing")
    assert absent.problem == "Docker is not installed."
    assert absent.fix.startswith("Install")
    (machine.folder / "docker").touch(0o755)
    stopped = machine.failure("missing")
    assert stopped.problem == "Docker is not running."
    assert stopped.fix.startswith("Start")
    machine.stop(machine.serve("colima"))
    assert "`colima start`" in machine.failure("colima").fix


def test_permission_denied_is_reported_ahead_of_a_stale_socket(machine):
    machine.stop(machine.serve("stale"))
    machine.serve("closed")
    for name, mode in ((".", 0o755), ("stale", 0o777), ("closed", 0)):
        (machine.folder / name).chmod(mode)
    me = os.geteuid()
    os.seteuid(me or 65534)  # No file mode keeps root out.
    try:
        failure = machine.failure("stale", "closed")
    finally:
        os.seteuid(me)
    assert failure.problem.startswith("Permission denied")
    assert "usermod -aG docker" in failure.fix


@pytest.mark.parametrize("body", ["<html>", "[]", "{}", '{"ApiVersion": "soon"}', '{"ApiVersion": "1.2"}'])
def test_something_else_on_the_socket_is_named_as_such(machine, body):
    machine.serve("other", body)
    assert "is not a Docker engine" in machine.failure(DOCKER_HOST=machine.url("other")).problem


@pytest.mark.parametrize("address", ["ftp://x", "unix://", "tcp://", "tcp://h:port", "tcp://[", "ssh://u:secret@h"])
def test_a_malformed_address_is_refused_without_being_repeated(address):
    with pytest.raises(UnavailableError, match="The address in DOCKER_HOST is not") as caught:
        chosen_endpoint({"DOCKER_HOST": address})
    assert "secret" not in str(caught.value)


def test_an_engine_is_kept_while_it_answers_and_looked_for_again_when_it_stops(machine):
    first = machine.serve("first")
    machine.serve("second")
    engines = machine.engines("first", "second")
    engine = engines.connect()
    assert engines.connect() is engine
    machine.stop(first)
    with pytest.raises(UnavailableError, match="stopped answering, so it could not list"), engine_errors("list"):
        engine.api.images()
    assert engines.connect().version == "second"


def test_a_closed_port_means_not_running(machine):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "not running" in machine.failure(DOCKER_HOST=f"127.0.0.1:{reserved.getsockname()[1]}").problem


def test_tls_settings_are_read_as_docker_reads_them():
    environ = {"DOCKER_HOST": "tcp://engine.test:2376", "HOME": "/h"}
    assert chosen_endpoint(environ | {"DOCKER_TLS_VERIFY": ""}).tls is None
    assert chosen_endpoint(environ | {"DOCKER_TLS_VERIFY": "1"}).tls == Tls(Path("/h/.docker"), True)
    assert chosen_endpoint(environ | {"DOCKER_TLS": "1", "DOCKER_CERT_PATH": "/c"}).tls == Tls(Path("/c"), False)


def test_the_usual_places_cover_desktop_rootless_colima_and_podman():
    found = {endpoint.url for endpoint in usual_endpoints({"HOME": "/h", "XDG_RUNTIME_DIR": "/r"})}
    wanted = ("/h/.docker/desktop/docker", "/r/docker", "/h/.colima/default/docker", "/r/podman/podman")
    assert {f"unix://{path}.sock" for path in wanted} <= found


@pytest.mark.parametrize(
    ("url", "info", "expected"),
    [
        ("unix:///s", {"Name": "laptop"}, True),
        ("unix:///s", {"Name": "docker-desktop", "OperatingSystem": "Docker Desktop"}, True),
        ("unix:///s", {"Name": "forwarded-from-a-server"}, False),
        ("unix:///s", {"Name": "laptop", "DockerRootDir": "/var/snap/docker/common"}, False),
        ("ssh://laptop", {"Name": "laptop"}, False),
    ],
)
def test_folders_are_bound_only_where_the_engine_can_see_them(url, info, expected):
    assert shares_our_files(Endpoint(url, ""), info, "laptop") is expected


def test_a_host_name_cannot_become_an_option_of_ssh():
    command = relay_command(Endpoint("ssh://me@-ooption:2222", ""))
    assert command[-9:] == ["-l", "me", "-p", "2222", "--", "-ooption", "docker", "system", "dial-stdio"]
