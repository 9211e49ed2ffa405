"""Fixtures for every test: a private Helse home, a project, a service, and the real levels."""

import os
import socket

import hypothesis
import pytest

from helse_desktop.service.core import Service
from tests.support.e2b import fixtures as e2b_fixtures
from tests.support.e2b.fixtures import e2b, e2b_server  # noqa: F401
from tests.support.levels import ISOLATED_LEVELS, LEVELS, LOCAL_ISOLATED_LEVELS, LOCAL_LEVELS, require_level
from tests.support.running import CommandLine, Runner
from tests.support.web import Web

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

_TEST_SETTINGS = ("HELSE_TEST_", "HELSE_BUILD_NETWORK")


def pytest_addoption(parser):
    e2b_fixtures.add_option(parser)


def pytest_configure(config):
    e2b_fixtures.point_nowhere(config)


def pytest_collection_modifyitems(items):
    if os.environ.get("HELSE_TEST_PROGRAM"):  # Only the tests that would start it say anything about it.
        items[:] = [item for item in items if "helse" in item.fixturenames and "unfrozen" not in item.keywords]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if report.skipped and os.environ.get("HELSE_TEST_REQUIRE") == "all":
        report.outcome = "failed"
        report.longrepr = f"Every backend is required here, but this test was skipped: {call.excinfo.value}"
    return report


@pytest.fixture(scope="session")
def nowhere():
    """An address of ours that accepts nothing."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{dead.getsockname()[1]}"


@pytest.fixture(autouse=True)
def no_package_index(request, monkeypatch, nowhere):
    """An approval asks the index about its packages. The `index` fixture gives a test one that answers."""
    if "slow" not in request.keywords:
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{nowhere}/simple/")
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("npm_config_registry", nowhere)


@pytest.fixture(autouse=True)
def helse_home(request, tmp_path_factory, monkeypatch):
    """Keeps every test away from the settings, history and keyring of whoever runs it."""
    for name in list(os.environ):
        if name.startswith(("HELSE_", "E2B_", "E2_")) and not name.startswith(_TEST_SETTINGS):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("helse")
    monkeypatch.setenv("HELSE_HOME", str(folder))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={folder}/no-bus")
    # Without this, Helse would look for the engine at its usual sockets, which are not the tests' to use.
    monkeypatch.setenv("DOCKER_HOST", os.environ.get("DOCKER_HOST") or f"unix://{folder}/no-engine")
    e2b_fixtures.point_for_test(request, monkeypatch)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
async def service():
    async with Service() as opened:
        yield opened


@pytest.fixture(params=LEVELS)
def level(request):
    """Each level in turn, as a value for `--level`."""
    return require_level(request.param)


@pytest.fixture(params=ISOLATED_LEVELS)
def isolated_level(request):
    return require_level(request.param)


@pytest.fixture(params=LOCAL_LEVELS)
def local_level(request):
    """For a promise that rests on the box being on this machine."""
    return require_level(request.param)


@pytest.fixture(params=LOCAL_ISOLATED_LEVELS)
def local_isolated_level(request):
    return require_level(request.param)


@pytest.fixture
def jail():
    return require_level("bwrap")


@pytest.fixture
def docker():
    return require_level("docker")


@pytest.fixture
def run(service, project):
    """`await run(code, level=..., **options)` approves and runs code on `project`, and gives its result."""
    return Runner(service, project)


@pytest.fixture
def helse(project):
    """`helse("run", ...)` runs the real command in `project`."""
    return CommandLine(project)


@pytest.fixture
def web():
    """A web server on loopback."""
    server = Web()
    yield server
    server.stop()


@pytest.fixture
def passphrase(monkeypatch):
    monkeypatch.setenv("HELSE_PASSPHRASE", "my-phrase")
