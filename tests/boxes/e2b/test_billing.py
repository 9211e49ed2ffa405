"""No sandbox outlives its use."""

import asyncio
import signal
import subprocess
from datetime import timedelta

import pytest

from helse_desktop.boxes.e2b.account import APP_TAG
from helse_desktop.boxes.engine import labels
from helse_desktop.model.events import Status
from tests.support.running import eventually, printed, wait_until

CREATE = "POST /v2/sandboxes"


async def test_a_sandbox_is_made_closed_tagged_and_short_lived(run, e2b):
    result = await run("print(1)")
    (sandbox,) = e2b.sandboxes
    order = sandbox.order
    assert (order["templateID"], order["timeout"], order["autoPause"]) == ("code-interpreter-v1", 120, False)
    assert order["allow_internet_access"] is False
    assert order["network"] == {"denyOut": ["0.0.0.0/0"], "allowPublicTraffic": False}
    assert (order["metadata"][labels.RUN], bool(sandbox.idempotency_key), sandbox.end) == (result.id, True, "killed")


async def test_a_direct_network_opens_only_the_way_out_and_says_what_it_costs(run, e2b):
    result = await run("print(1)", network=True)
    order = e2b.sandboxes[0].order
    assert (order["allow_internet_access"], order["network"]) == (True, {"allowPublicTraffic": False})
    assert (result.stdout, result.not_enforced) == ("1\n", ("non_root",))


@pytest.mark.parametrize(
    ("code", "options", "status"),
    [
        ("1/0", {}, Status.FAILED),
        ("while True: pass", {"timeout": 0.2}, Status.TIMED_OUT),
        ("print(1)", {"keep": True}, Status.OK),
    ],
)
async def test_every_ending_kills_it(run, e2b, code, options, status):
    assert (await run(code, **options)).status is status
    assert [sandbox.end for sandbox in e2b.sandboxes] == ["killed"]


async def test_it_is_renewed_while_in_use_even_after_failed_renewals(run, e2b, quick_renewals):
    e2b.fail("POST .*/timeout", 500, times=2)
    live = await run.start("print('up'); input()")
    await printed(live, "up")
    (sandbox,) = e2b.live
    await eventually(lambda: sandbox.renewals >= 2)
    assert timedelta(seconds=120) < sandbox.end_at - sandbox.started_at < timedelta(seconds=160)
    assert sandbox.deadlines == [None]  # With the SDK's default, the command would be killed after 60 s.
    live.stop()
    assert ((await live.wait()).status, sandbox.end) == (Status.STOPPED, "killed")


async def test_stop_while_it_is_being_made_kills_what_is_made(run, e2b):
    e2b.answers_creates.clear()
    live = await run.start("print('never')")
    await eventually(lambda: e2b.live)
    live.stop()
    await asyncio.sleep(0.05)
    e2b.answers_creates.set()
    assert ((await live.wait()).status, e2b.live) == (Status.STOPPED, [])


async def test_a_create_that_is_repeated_makes_one_sandbox(run, e2b):
    e2b.fail(CREATE, 502, times=1, is_late=True)
    assert (await run("print(1)")).stdout == "1\n"
    assert (e2b.requests.count(CREATE), len(e2b.sandboxes), e2b.live) == (2, 1, [])


async def test_a_sandbox_whose_making_was_never_confirmed_is_found_by_its_tag(run, e2b):
    e2b.fail(CREATE, 500, is_late=True)
    assert (await run("print(1)")).status is Status.ERROR
    assert [sandbox.end for sandbox in e2b.sandboxes] == ["killed"]


async def test_a_sandbox_that_cannot_start_the_command_is_killed(run, e2b):
    e2b.fail("POST /process.Process/Start", 500)
    assert (await run("print(1)")).status is Status.ERROR
    assert [sandbox.end for sandbox in e2b.sandboxes] == ["killed"]


async def test_the_next_helse_kills_orphans_and_nothing_else(run, e2b, helse):
    in_use = await run.start("print('up'); input()")
    await printed(in_use, "up")
    spared = [e2b.live[0], await e2b.rent({}), await e2b.rent({**APP_TAG, labels.HOME: "another"})]
    argv = helse.argv(
        "run", "--yes", "--level", "e2b", "--each", "*", "--jobs", "2", "-c", "import time; time.sleep(100)"
    )
    for name in "ab":
        (helse.folder / name).touch()
    with subprocess.Popen(argv, cwd=helse.folder) as process:
        await eventually(lambda: len(e2b.live) == 5)
        process.send_signal(signal.SIGKILL)
    assert helse("history").returncode == 0
    assert e2b.live == spared


def test_sigterm_kills_the_sandbox(e2b, helse):
    argv = helse.argv("run", "--yes", "--level", "e2b", "-c", "print('up'); input()")
    with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.terminate()
        wait_until(lambda: process.poll() is not None)
    assert (process.returncode, e2b.live) == (130, [])


async def test_live_sandboxes_are_listed_across_pages_and_killed_by_their_run(run, e2b, helse):
    live = await run.start("print('up'); input()")
    await printed(live, "up")
    others = [await e2b.rent({**APP_TAG, labels.HOME: "another"}) for _ in range(2)]
    stranger = await e2b.rent({})
    listed = helse.json("e2b list")
    assert [(one["run_id"], one["use"]) for one in listed] == [(live.id, "in_use"), *[("", "elsewhere")] * 2]
    assert "no live sandbox" in helse.json("e2b kill", "--yes", stranger.id)["message"]
    assert helse.json("e2b kill", "--yes", live.id)["killed"] == [listed[0]["id"]]
    assert "sandbox died" in (await live.wait()).message
    assert e2b.live == [*others, stranger]
