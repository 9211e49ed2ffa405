import ssl
import subprocess

import pytest

from tests.support.package_servers import PackageServer, index  # noqa: F401


@pytest.fixture(autouse=True)
def _only_our_index(helse_home, index):  # noqa: F811
    """No test here may reach a real index."""


@pytest.fixture
def environ(service):
    """The person's environment, as the service sees it."""
    return service.parts.environ


@pytest.fixture
def tls_index(tmp_path):
    """Its certificate is also its own authority, in authority.pem."""
    certificate, key = tmp_path / "authority.pem", tmp_path / "key.pem"
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]
    names = ["-subj", "/CN=index", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        ["openssl", "req", *kind, *names, "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = PackageServer(context)
    yield server
    server.stop()
