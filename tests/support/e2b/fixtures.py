"""Where a test's E2B is: nowhere, the stand-in, or with --e2b-cloud the real service."""

import os
import socket

import pytest

from tests.support.levels import require_level

ADDRESS_VARIABLES = ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL")
_GIVEN = pytest.StashKey[dict]()
_NOWHERE = pytest.StashKey[dict]()


def add_option(parser):
    parser.addoption(
        "--e2b-cloud",
        action="store_true",
        help="Run the contract's E2B cases against the real service, with E2B_API_KEY. It bills your account.",
    )


def point_nowhere(config):
    """From here on, this process and its children find E2B at a port of ours that accepts nothing."""
    given = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("E2B_", "E2_"))}
    if config.getoption("e2b_cloud") and ("E2B_API_KEY" not in given or config.getoption("numprocesses", None)):
        raise pytest.UsageError("--e2b-cloud needs E2B_API_KEY, and one process.")
    dead = socket.socket()
    dead.bind(("127.0.0.1", 0))
    config.add_cleanup(dead.close)
    nowhere = dict.fromkeys(ADDRESS_VARIABLES, f"http://127.0.0.1:{dead.getsockname()[1]}")
    config.stash[_GIVEN], config.stash[_NOWHERE] = given, {**nowhere, "E2B_DOMAIN": "localhost"}
    os.environ.update(config.stash[_NOWHERE])


def point_for_test(request, monkeypatch):
    """This comes before the test's own fixtures, since a service reads the environment when it is made."""
    parameters = getattr(getattr(request.node, "callspec", None), "params", {})
    is_at_e2b = any(isinstance(value, str) and value == "e2b" for value in parameters.values())
    environ = request.config.stash[_NOWHERE]
    if is_at_e2b and request.config.getoption("e2b_cloud") and request.path.parent.name == "levels":
        environ = {**request.config.stash[_GIVEN], "HELSE_TEST_E2B_CLOUD": "1"}
    elif is_at_e2b or "e2b" in request.fixturenames:
        exempt = ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY") or os.environ.get("no_proxy")]))
        environ = {**environ, **request.getfixturevalue("e2b").environ, "NO_PROXY": exempt}
    for name, value in environ.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def e2b_server():
    from tests.support.e2b.server import Server

    require_level("docker")  # Its machines are made of the helse-sandbox image.
    server = Server(os.environ)
    yield server
    server.stop()


@pytest.fixture
def e2b(e2b_server):
    """A new account at the stand-in, whose key is in E2B_API_KEY. See `account.Account`."""
    account = e2b_server.new_account()
    yield account
    account.close()
