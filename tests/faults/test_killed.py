"""SIGKILL at each stage of a run. For an apply see tests/files, and for a save tests/files/workspaces."""

import asyncio
import signal
import subprocess
import sys

import pytest

from helse_desktop.boxes.engine import labels
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.processes import docker_api, running, unique_sleep
from tests.support.running import Runner, eventually

# `helse`, but it is killed as soon as the function named by its first argument has returned.
DOOMED = """
import inspect, os, pkgutil, sys
place, _, name = sys.argv.pop(1).rpartition(".")
owner = pkgutil.resolve_name("helse_desktop." + place)
real = getattr(owner, name)
def call(*args, **options):
    real(*args, **options)
    os.kill(os.getpid(), 9)
async def call_async(*args, **options):
    await real(*args, **options)
    os.kill(os.getpid(), 9)
setattr(owner, name, call_async if inspect.iscoroutinefunction(real) else call)
from helse_desktop.cli.main import main
main()
"""
MOMENTS = [
    ("bwrap", "runs.history.history:History.begin"),
    ("bwrap", "files.copy_cache:CopyCache.acquire"),
    ("bwrap", "runs.lease:Lease.open_box"),
    ("docker", "boxes.docker.link:ContainerLink._create"),
    ("docker", "boxes.docker.link:ContainerLink._start"),
    ("docker", "runs.execution:Execution._printed"),
    ("docker", "runs.execution:Execution.finish"),
    ("bwrap", "files.staged_copy:StagedCopy.collect"),
    ("bwrap", "runs.history.history:History.finish"),
]


@pytest.mark.parametrize(("level", "moment"), MOMENTS, indirect=["level"])
async def test_a_kill_at_any_stage_leaves_no_box_and_the_next_run_starts_clean(project, helse_home, level, moment):
    (project / "data.txt").write_text("mine\n")
    sleep = unique_sleep()
    code = f"{sleep} & echo spoilt > data.txt; touch litter; echo going"
    argv = [sys.executable, "-c", DOOMED, moment, "run", "--yes", "--level", level, "--language", "bash", "-c", code]
    done = await asyncio.to_thread(subprocess.run, argv, cwd=project, stdin=subprocess.DEVNULL, check=False)
    assert done.returncode == -signal.SIGKILL
    await eventually(lambda: not running(sleep))

    async with Service() as service:
        killed = await service.history.find("last", project)
        later = await Runner(service, project)("ls -A; cat data.txt", level=level, language="bash")
        mine = {"label": f"{labels.HOME}={service.parts.home.id}"}
    assert (killed.code, killed.status) == (code, Status.OK if "History.finish" in moment else Status.INTERRUPTED)
    assert (later.stdout, later.changes) == ("data.txt\nmine\n", ())
    assert {path.name: path.read_text() for path in project.iterdir()} == {"data.txt": "mine\n"}
    assert list(helse_home.glob("cache/boxes/*")) == []
    if level == "docker":
        with docker_api() as api:
            await eventually(lambda: not api.containers(all=True, filters=mine))
