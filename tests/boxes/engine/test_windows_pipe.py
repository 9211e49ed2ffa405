"""On Windows, Helse reaches the engine's named pipe through the `docker` command. Here a script plays that."""

import contextlib

import pytest

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.engine.discovery import Engines


def test_a_stopped_docker_desktop_is_not_running_and_a_missing_client_is_named(tmp_path):
    environ = {"DOCKER_HOST": "npipe:////./pipe/dockerDesktopLinuxEngine", "PATH": str(tmp_path), "HOME": str(tmp_path)}
    with contextlib.closing(Engines(environ)) as engines:
        with pytest.raises(UnavailableError, match="`docker` command"):
            engines.connect()
        (tmp_path / "docker").write_text("#!/bin/sh\necho 'The system cannot find the file specified.' >&2; exit 1")
        (tmp_path / "docker").chmod(0o755)
        with pytest.raises(UnavailableError, match="Docker is not running"):
            engines.connect()
