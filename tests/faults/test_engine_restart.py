import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from helse_desktop.boxes.engine.discovery import Engines
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.images import BASE
from tests.support.processes import docker_api, running, unique_sleep
from tests.support.running import Runner, printed

ENGINE = Path(__file__).parents[2] / ".ci" / "engine"


class SpareEngine:
    """A second real engine, so that restarting it disturbs no other test."""

    def __init__(self, folder):
        self.folder = folder
        self.environ = {**os.environ, "DOCKER_HOST": f"unix://{folder}/docker.sock"}

    def __call__(self, command):
        subprocess.run([ENGINE, command, self.folder], check=True)


@pytest.fixture
def spare_engine(docker):
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("dockerd") or not shutil.which("dpkg"):
        pytest.skip("Starting an engine takes root and dockerd, on Debian.")
    with tempfile.TemporaryDirectory(prefix="helse-", dir="/tmp") as folder:
        engine = SpareEngine(folder)
        engines = Engines(engine.environ)
        try:
            engine("start")
            with docker_api() as api:
                list(engines.connect().api.load_image(api.get_image(BASE)))
            yield engine
        finally:
            engines.close()
            engine("stop")


async def test_an_engine_that_restarts_mid_run_is_named_and_the_next_run_works(spare_engine, project):
    sleep, options = unique_sleep(), {"level": "docker", "image": BASE, "language": "bash"}
    async with Service(spare_engine.environ, stays_open=True) as service:
        run = Runner(service, project)
        live = await run.start(f"echo half > work.txt; echo up; {sleep}", **options)
        await printed(live, "up")
        await asyncio.to_thread(spare_engine, "stop")
        await asyncio.to_thread(spare_engine, "start")
        result = await live.wait()
        assert (result.status, result.stdout) == (Status.ERROR, "up\n")
        assert "Docker" in result.message
        assert [change.path for change in result.changes] == ["work.txt"]
        assert running(sleep) == []
        assert (await run("echo again", **options)).stdout == "again\n"
    engines = Engines(spare_engine.environ)
    assert engines.connect().api.containers(all=True) == []
    engines.close()
