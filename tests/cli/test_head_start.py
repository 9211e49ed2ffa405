"""`helse run -` waits for its script, which leaves time to look at the container that it has started meanwhile."""

import shutil
import subprocess

import pytest

from helse_desktop.base.home import Home
from helse_desktop.boxes.engine import labels
from tests.support.processes import docker_api
from tests.support.running import wait_until

SCRIPT = "import os, time; print(open('a').read(), os.statvfs('/dev/shm').f_blocks * 4 >> 10, open('/proc/1/stat').read().split()[21])"


@pytest.fixture
def api(docker):
    with docker_api() as opened:
        yield opened


@pytest.fixture
def ours(api, helse_home):
    return lambda **more: api.containers(
        all=True, filters={"label": f"{labels.HOME}={Home.under(helse_home).id}", **more}
    )


@pytest.fixture
def waiting(helse, project, api, ours):
    """Starts `helse run`, and gives it with its idle container and the moment at which that was started."""
    (project / "a").write_text("old")
    assert helse("run", "--yes", "--level", "docker", "-c", "print(1)").stdout == "1\n"
    started = []

    def start(*options):
        wait_until(lambda: not ours())
        argv, pipe = helse.argv("run", "--level", "docker", *options, "-"), subprocess.PIPE
        started.append(subprocess.Popen(argv, cwd=project, stdin=pipe, stdout=pipe, stderr=pipe, text=True))
        (container,) = wait_until(lambda: ours(status="running"))
        assert api.exec_start(api.exec_create(container["Id"], "ps -eo comm=")).split() == [b"python3", b"ps"]
        moment = api.exec_start(api.exec_create(container["Id"], "cat /proc/1/stat")).split()[21].decode()
        return started[-1], container, moment

    yield start
    for process in started:
        with process:
            process.kill()
    wait_until(lambda: not ours())


def test_the_container_is_taken_only_if_it_is_what_the_run_would_have_made(waiting, project, helse_home, api):
    process, container, moment = waiting("--yes", "--json")
    (project / "a").write_text("new")
    printed = process.communicate(SCRIPT)[0]
    assert f"new 1024 {moment}" in printed and container["Labels"][labels.RUN] in printed

    def swap_the_copy(_):
        (copy,) = helse_home.glob("cache/stages/*/copy")
        shutil.copytree(copy.rename(helse_home / "moved"), copy)
        (helse_home / "moved/a").write_text("stale")

    for meddle in (lambda _: None, swap_the_copy, lambda container: api.kill(container["Id"])):
        process, container, moment = waiting("--yes", "--memory", "512")
        meddle(container)
        text, memory_mb, its_moment = process.communicate(SCRIPT)[0].split()
        assert (text, memory_mb) == ("new", "512") and its_moment != moment


@pytest.mark.parametrize("end", ["refused", "killed"])
def test_it_goes_with_nothing_run_in_it_when_the_run_never_comes(waiting, helse_home, ours, end):
    process, _, _ = waiting()
    if end == "killed":
        process.kill()
    _, said = process.communicate("import os; open('ran', 'w'); os.system('rm -rf /project/*')")
    wait_until(lambda: not ours())
    assert not list(helse_home.glob("cache/stages/*/copy/ran"))
    assert end == "killed" or ("not approved" in said and not list(helse_home.glob("cache/boxes/*")))
