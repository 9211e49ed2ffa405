"""Fixtures for tests that go through the gateway: servers of their own, and no way to any other."""

import errno
import os
import socket

import pytest

from helse_desktop.access.gateway.authority import Authority
from tests.support.web import Web


@pytest.fixture(autouse=True)
def look_ups(monkeypatch):
    """The names that were looked up. Only *.own.test is found, and only the test's own servers answer."""
    names, own_servers = [], set()
    real_look_up, real_bind, real_connect = socket.getaddrinfo, socket.socket.bind, socket.socket.connect

    def look_up(host, *arguments, **options):
        if host not in ("127.0.0.1", "::1"):
            names.append(host)
            if not host.endswith(".own.test"):
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            host = "127.0.0.1"
        return real_look_up(host, *arguments, **options)

    def bind(self, address):
        real_bind(self, address)
        own_servers.add(self.getsockname())

    def connect(self, address):
        is_other = isinstance(address, tuple) and address not in own_servers
        if is_other and not os.environ["DOCKER_HOST"].endswith(f"//{address[0]}:{address[1]}"):
            raise OSError(errno.ECONNREFUSED, "Not a server of this test")
        return real_connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "bind", bind)
    monkeypatch.setattr(socket.socket, "connect", connect)
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return names


@pytest.fixture(scope="session")
def users_authority():
    """Stands for a company's certificate authority, which the user trusts by SSL_CERT_FILE."""
    return Authority()


@pytest.fixture(autouse=True)
def users_certificates(users_authority, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("trust") / "company.pem"
    path.write_bytes(users_authority.certificate_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    return path


@pytest.fixture
def start_web(users_authority, look_ups):
    """`start_web()` is a plain server, and `start_web(name)` has a trusted certificate for that name."""
    started = []

    def start(name=None, authority=users_authority):
        started.append(Web(authority.server_context(name) if name else None))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def web(start_web):
    return start_web()


@pytest.fixture
def secure_web(start_web):
    return start_web("host.helse.internal")
