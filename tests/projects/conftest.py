import functools
import os

import pytest

from tests.projects.comparing import Sample

_STEERING = ("VIRTUAL_ENV", "CONDA_PREFIX", "CC", "CI", "BUILD_NUMBER")  # With the last two, pytest prints more.


@pytest.fixture(autouse=True)
def plain_tools(monkeypatch):
    """Keeps the settings of whoever runs the tests from changing what the tools print outside."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "PYTEST_", "MAKE", "LC_")) or name in _STEERING:
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("npm_config_update_notifier", "false")


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """`sample(samples.python)` gives that project, which is set up only once."""
    return functools.cache(lambda build: Sample(build, tmp_path_factory.mktemp(build.__name__)))
