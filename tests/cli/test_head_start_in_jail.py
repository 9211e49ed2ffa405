"""`helse run -` waits for its script, which leaves time to meddle with the jail that it has started meanwhile."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from helse_desktop.boxes.base import BoxSpec, Folder
from helse_desktop.boxes.jail.backend import _may_start_ahead
from helse_desktop.boxes.jail.head_start import described
from helse_desktop.boxes.jail.mount import JailMount, MountKind
from helse_desktop.boxes.jail.tools import Jail
from helse_desktop.boxes.places import real_paths
from helse_desktop.boxes.toolchain import Toolchain
from helse_desktop.model.policy import Level, Policy
from tests.support.running import wait_until

SCRIPT = "print(open('a').read(), open('web/node_modules/b').read(), open('/proc/self/mountinfo').read())"


@pytest.fixture
def copy(helse, project, helse_home, jail):
    """As a first run left it."""
    (project / "a").write_text("old")
    (project / "web/node_modules").mkdir(parents=True)
    (project / "web/package.json").write_text("{}")
    (project / "web/node_modules/b").write_text("library")
    assert helse("run", "--yes", "--level", jail, "-c", "print(1)").stdout == "1\n"
    (found,) = helse_home.glob("cache/stages/*/copy")
    return found


@pytest.fixture
def waiting(helse, project, helse_home, jail, copy):
    """Starts `helse run`, and gives it with the name of its idle jail's scratch folder and that jail's tool."""
    started = []

    def start(*options):
        argv, pipe = helse.argv("run", "--level", jail, *options, "-"), subprocess.PIPE
        started.append(process := subprocess.Popen(argv, cwd=project, stdin=pipe, stdout=pipe, stderr=pipe, text=True))
        (tool,) = wait_until(lambda: [pid for pid, parent, _ in processes() if parent == process.pid])
        wait_until(lambda: any(parent == tool and "--unshare-pid" not in args for _, parent, args in processes()))
        (scratch,) = helse_home.glob("cache/boxes/*")
        return process, scratch.name, tool

    yield start
    for process in started:
        with process:
            process.kill()


def processes():
    """Those that have the supervisor's loader among their arguments, each with its parent and those."""
    found = []
    for folder in (Path("/proc", name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if "helse_guest" in (args := os.fsdecode((folder / "cmdline").read_bytes())):
                found.append((int(folder.name), int((folder / "stat").read_text().rpartition(")")[2].split()[1]), args))
    return found


def test_the_jail_is_taken_only_if_it_is_what_the_run_would_have_made(waiting, project, helse_home, copy):
    def swap_the_copy(_):
        shutil.copytree(copy.rename(helse_home / "moved"), copy)
        (helse_home / "moved/a").write_text("stale")

    def kill(tool):
        os.kill(tool, signal.SIGKILL)
        wait_until(lambda: Path(f"/proc/{tool}/stat").read_text().split()[2] == "Z")

    cases = [(None, ()), (swap_the_copy, ()), (kill, ()), (None, ("--memory", "512"))]
    for number, (meddle, options) in enumerate(cases):
        process, scratch, tool = waiting("--yes", *options)
        (project / "a").write_text(f"edit{number}")
        if meddle:
            meddle(tool)
        printed, said = process.communicate(SCRIPT)
        assert printed.startswith(f"edit{number} library "), said
        assert "/jail-" in printed and (scratch in printed) == (number == 0)
        assert not list(helse_home.glob("cache/boxes/*")) and not list(helse_home.glob("state/owners/*"))


@pytest.mark.parametrize("end", ["refused", "killed"])
def test_it_goes_with_nothing_run_in_it_when_the_run_never_comes(waiting, helse, helse_home, copy, end):
    process, _, tool = waiting()
    jailed = {tool, *(pid for pid, parent, _ in processes() if parent == tool)}
    if end == "killed":
        process.kill()
    _, said = process.communicate("import os; open('ran', 'w'); os.system('rm -rf /project/*')")
    wait_until(lambda: jailed.isdisjoint(pid for pid, _, _ in processes()))
    if end == "killed":
        helse("history")
    assert end == "killed" or "not approved" in said
    assert not (copy / "ran").exists() and not list(helse_home.glob("cache/boxes/*"))


def test_mount_points_are_watched_like_sources(tmp_path):
    layout = [
        JailMount(MountKind.WRITE, f"{tmp_path}/home", "/home/me"),
        JailMount(MountKind.READ, "/opt/tools", "/home/me/.tools"),
        JailMount(MountKind.READ, f"{tmp_path}/cover-0", "/home/me/.tools/etc/token"),
    ]
    assert described([], layout, tmp_path)["pinned"] == ["/opt/tools", "/opt/tools/etc/token"]


def test_a_jail_with_a_mount_inside_the_copy_is_never_started_ahead(tmp_path):
    spec = BoxSpec("id", Policy(level=Level.JAIL), Folder(tmp_path), tmp_path)

    def may(*targets):
        layout = [JailMount(MountKind.READ, "/x", real_paths(spec).project + target) for target in targets]
        return _may_start_ahead(spec, Toolchain(), Jail(layout, [], "", False, 1))

    assert may("", "-beside") and not may("", "/web/node_modules")
