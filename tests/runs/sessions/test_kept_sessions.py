"""What a session keeps between commands, and when it lets go."""

import asyncio
import time

import psutil
import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.supervised import SupervisedBox
from helse_desktop.model.events import Status
from helse_desktop.runs.plan import Request
from helse_desktop.runs.sessions import turn
from helse_desktop.runs.terminal import Terminal
from helse_desktop.service.core import Service
from tests.support.processes import running, unique_sleep
from tests.support.running import eventually, printed, result_of

FRESH = "This is a fresh sandbox: the files are the same, but processes and installs are gone."


async def until_none_is_live(service):
    async with asyncio.timeout(30):
        while await service.sessions.list():
            await asyncio.sleep(0.05)


async def test_a_box_lives_between_commands_and_ends_with_its_service(do, level):
    do.options, sleep = {"level": level}, unique_sleep()
    first = await do(f"{sleep} &> /dev/null & echo kept > ~/mark; echo 1 > a.txt; echo $TMPDIR | tee $TMPDIR/x")
    assert [(change.path, change.kind) for change in first.changes] == [("a.txt", "added")]

    await do.service.workspaces.write("notes", "uploads/b.txt", b"2\n")
    second = await do("cat ~/mark a.txt ~/workspace/uploads/b.txt; ls -A $TMPDIR; echo $TMPDIR > ~/second; exit 3")
    assert (second.stdout, second.exit_code, second.changes, do.notices) == ("kept\n1\n2\n", 3, (), [])
    # A scratch folder goes with its run, unless a background process still works in it.
    assert await do.says(f"test -e $(< ~/second) || echo gone; ls {first.stdout}") == "gone\nx\n"

    (info,) = await do.sessions.list()
    assert (info.workspace, info.processes, info.busy, info.is_own) == ("notes", 1, False, True)
    assert 840 < info.expires_at - time.time() <= 901
    assert len(running(sleep)) == 1
    await do.service.close()
    await eventually(lambda: not running(sleep))


@pytest.mark.parametrize("level", ["host", "bwrap", "docker", "e2b"], indirect=True)
async def test_an_idle_box_is_shut_down_and_the_next_has_the_same_files(do, level):
    do.options, sleep = {"level": level}, unique_sleep()
    await do.says(f"(until [ -e go ]; do sleep 0.02; done; echo late > late.txt; exec {sleep}) & touch ~/mark")
    # A command that outlasts the idle limit is not idle.
    await do.says("sleep 0.6; touch go; until [ -s late.txt ]; do sleep 0.02; done", idle_timeout=0.2)
    await until_none_is_live(do.service)
    await eventually(lambda: not running(sleep))
    assert await do.says("cat late.txt; ls ~") == "late\nworkspace\n"
    assert do.notices == [f"The sandbox was shut down after 200 ms idle. {FRESH}"]


async def test_the_files_follow_a_session_from_level_to_level(do, jail, docker, e2b):
    for number, level in enumerate(("host", docker, "e2b", jail)):
        assert await do.says(f"echo {level} >> seen; wc -l < seen", level=level) == f"{number + 1}\n"
        assert do.notices == [f"The level has changed. {FRESH}"][:number]
    assert await do.read("seen") == "host\ndocker\ne2b\nbwrap\n"
    assert not e2b.live


@pytest.mark.parametrize("level", ["bwrap", "e2b"], indirect=True)
async def test_stop_saves_what_the_background_wrote_and_frees_the_workspace(do, level):
    do.options, sleep = {"level": level}, unique_sleep()
    await do.says(f"(sleep 0.4; echo late > late.txt; exec {sleep}) &> /dev/null &")
    await eventually(lambda: running(sleep))
    async with Service() as other:
        plan = await other.prepare(Request("cat late.txt", workspace="notes", options={**do.options, "language": "sh"}))
        assert "in use" in (await result_of(other, plan.request)).message
        assert not (await other.sessions.find(" Notes ")).is_own
        assert await other.sessions.stop_in("notes")
        assert (await other.sessions.list(), await other.sessions.stop_in("notes")) == ([], False)
        assert (await result_of(other, plan.request)).stdout == "late\n"
        with pytest.raises(InputError, match="no live session"):
            await other.sessions.stop("notes")
    await eventually(lambda: not running(sleep))


async def test_stopping_a_command_spares_the_box_and_stopping_the_session_does_not(do, jail):
    do.options, older = {"level": jail}, unique_sleep()
    await do.says(f"{older} &> /dev/null &")
    first = await do.start("echo 1 >> order; echo ready; sleep 100")
    await printed(first, "ready")
    assert (await do.sessions.find("notes")).busy
    second = await do.start("echo 2 >> order; echo ready; sleep 100")
    first.stop()
    await printed(second, "ready")
    assert ((await first.wait()).status, len(running(older))) == (Status.STOPPED, 1)

    waiting = await do.start("echo 3 >> order")
    await do.sessions.stop("notes")
    assert [(await run.wait()).status for run in (second, waiting)] == [Status.STOPPED] * 2
    assert (await do.read("order"), running(older)) == ("1\n2\n", [])


async def test_only_what_a_box_cannot_change_costs_the_box(do, jail):
    do.options = {"level": jail}
    await do.says("touch ~/mark")
    assert await do.says("ls ~/mark | wc -l", timeout=5, allow_host=["example.org"]) == "1\n"
    assert await do.says("ls ~", memory=300) == "workspace\n"
    assert do.notices == [f"The memory limit has changed. {FRESH}"]


async def test_a_box_that_passed_its_disk_limit_is_not_kept(do, jail):
    do.options = {"level": jail, "disk": 2}
    assert (await do("head -c 2900000 /dev/zero > ~/big")).status is Status.LIMIT_EXCEEDED
    assert await do.says("ls ~") == "workspace\n"


async def test_a_lost_box_is_replaced(do, jail):
    do.options, sleep = {"level": jail}, unique_sleep()

    def lose_box():
        psutil.Process(running(sleep)[0]).parent().kill()  # An orphan's parent is the box's supervisor.

    await do.says(f"{sleep} &> /dev/null & echo 1 > a")
    lose_box()
    await until_none_is_live(do.service)
    await do.says(f"{sleep} &> /dev/null & cat a")
    assert do.notices == [f"The last sandbox was lost. {FRESH}"]

    run = await do.start("echo 2 > b; echo ready; sleep 100")
    await printed(run, "ready")
    lose_box()
    result = await run.wait()
    assert (result.status, [change.path for change in result.changes]) == (Status.ERROR, ["b"])
    assert await do.says("cat a b") == "1\n2\n"


async def test_a_shell_in_the_cloud_gets_uploads_and_keeps_its_work_when_the_box_is_lost(do, e2b, monkeypatch):
    monkeypatch.setattr(turn, "EXCHANGE_EVERY_S", 0.05)
    code = "echo ready; until [ -s in.txt ]; do touch t; rm t; done; tr a-z A-Z < in.txt > out.txt; sleep 100"
    run = await do.start(code, level="e2b", terminal=Terminal(24, 80))
    await printed(run, "ready")
    await do.service.workspaces.write("notes", "in.txt", b"hello")
    out = run.plan.workspace.root / "out.txt"
    await eventually(lambda: out.exists() and out.read_text() == "HELLO")
    e2b.kill(e2b.live[0])
    assert "out.txt" in [change.path for change in (await run.wait()).changes]


async def test_an_upload_that_comes_while_files_are_being_fetched_still_reaches_the_box(do, e2b, monkeypatch):
    fetch = SupervisedBox._fetch

    async def fetch_and_upload(box, *arguments):
        monkeypatch.setattr(SupervisedBox, "_fetch", fetch)
        await do.service.workspaces.write("notes", "in.txt", b"hello")
        return await fetch(box, *arguments)

    monkeypatch.setattr(SupervisedBox, "_fetch", fetch_and_upload)
    await do.says("true", level="e2b")
    assert await do.says("cat in.txt", level="e2b") == "hello"


async def test_sessions_of_two_workspaces_share_nothing(do, jail):
    do.options = {"level": jail}
    await do.service.workspaces.create("other")
    await do.says("touch here ~/mark")
    assert await do.says("ls -A ~ .", workspace="other") == ".:\n\n/home/sandbox:\nworkspace\n"
    assert [info.workspace for info in await do.sessions.stop_all()] == ["notes", "other"]
