"""Finding, from outside, the processes and containers that a run started."""

import contextlib
import os
import random

import psutil

from helse_desktop.engine import labels
from helse_desktop.engine.discovery import Engines


def unique_sleep():
    """A `sleep` command that no other test uses, and that ends by itself if a test fails to end it."""
    return f"sleep 200.{random.SystemRandom().randrange(10**9):09d}"


def running(command):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == command.split():
                found.append(process.pid)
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
