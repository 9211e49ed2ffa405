"""Finding, from outside, the processes and containers that a run started."""

import contextlib
import os
import random

import docker.errors
import psutil

from helse_desktop.base.home import Home
from helse_desktop.boxes.engine import labels
from helse_desktop.boxes.engine.discovery import Engines

UNDER_GVISOR = bool(os.environ.get("HELSE_TEST_GVISOR"))  # It is the engine's runtime, and only Docker's cases run.
KERNEL_GAPS = {"supervisor"} if UNDER_GVISOR else set()


def unique_sleep():
    """A `sleep` command that no other test uses, and that ends by itself if a test fails to end it."""
    return f"sleep 200.{random.SystemRandom().randrange(10**9):09d}"


def running(command):
    if os.environ.get("HELSE_TEST_E2B_CLOUD"):
        return _running_in_the_cloud(command)
    if UNDER_GVISOR:
        return _running_under_gvisor(command)
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == command.split():
                found.append(process.pid)
    return found


def _running_under_gvisor(command):
    """This machine's kernel does not know its processes."""
    lines = []
    with docker_api() as api:
        for container in api.containers(filters={"label": labels.RUN}):
            with contextlib.suppress(docker.errors.APIError):  # It may be ending just now.
                lines += api.exec_start(api.exec_create(container["Id"], "ps -eo args")).decode().splitlines()
    return [line for line in lines if line == command]


def _running_in_the_cloud(command):
    import e2b

    found = []
    ours = e2b.SandboxQuery(metadata={labels.HOME: Home.locate(os.environ).id})
    for sandbox in e2b.Sandbox.list(ours).next_items():
        with contextlib.suppress(e2b.SandboxException):  # It may be ending just now.
            processes = e2b.Sandbox.connect(sandbox.sandbox_id, timeout=1).commands.run("ps -eo args").stdout
            found += [line for line in processes.splitlines() if line == command]
    return found


@contextlib.contextmanager
def docker_api():
    engines = Engines(os.environ)
    try:
        yield engines.connect().api
    finally:
        engines.close()


def containers_of(run_id):
    with docker_api() as api:
        return api.containers(all=True, filters={"label": f"{labels.RUN}={run_id}"})
