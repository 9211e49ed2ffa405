"""Each way in which the cloud can fail has words of its own, keeps what was printed, and leaves no sandbox."""

import asyncio
import os
from datetime import timedelta

import pytest

from helse_desktop.boxes.e2b import link
from helse_desktop.boxes.e2b.account import Account
from helse_desktop.model.events import Notice, Status
from helse_desktop.runs import execution
from helse_desktop.service.core import Service
from tests.support.running import Runner, printed

CREATE = "POST /v2/sandboxes"
SEND = "POST /process.Process/StreamInput"
WAITING = "#!/bin/bash\necho so far; read"


async def attempt(project, **variables):
    async with Service({**os.environ, **variables}) as service:
        return await Runner(service, project)("print(1)", level="e2b")


async def test_with_no_key_the_level_is_unavailable_and_says_where_to_put_one(project):
    result = await attempt(project)
    assert (result.status, result.exit_code) == (Status.ERROR, None)
    assert result.message.startswith("There is no E2B key. Enter one under Settings > E2B")


async def test_a_wrong_key_is_named_and_not_repeated(e2b, project):
    result = await attempt(project, E2B_API_KEY="e2b_wrong")
    assert result.message.startswith("E2B did not accept the key.")
    assert "e2b_wrong" not in str(result)


async def test_with_nothing_at_its_address_there_is_no_connection(project):
    assert os.environ["E2B_API_URL"].startswith("http://127.0.0.1:")
    result = await attempt(project, E2B_API_KEY="e2b_any", NO_PROXY="127.0.0.1")
    assert result.message.startswith("There is no connection to E2B")


REFUSALS = {
    "rate limit": ({"status": 429, "message": "Too many requests"}, "E2B's rate limit was reached."),
    "billing": ({"status": 403, "message": "team is blocked"}, "may not start a sandbox (team is blocked)"),
    "500": ({"status": 500}, "E2B has a fault of its own (HTTP 500)"),
    "503": ({"status": 503}, "E2B has a fault of its own (HTTP 503)"),
    "error page": ({"status": 500, "is_html": True}, "E2B has a fault of its own"),
    "escape codes": ({"status": 400, "message": "\x1b[2Jbad"}, "E2B could not start a sandbox: \\x1b[2Jbad."),
}


@pytest.mark.parametrize("kind", REFUSALS)
async def test_a_refusal_to_start_says_why(run, e2b, kind):
    fault, words = REFUSALS[kind]
    e2b.fail(CREATE, **fault)
    result = await run("print(1)")
    assert (result.status, e2b.sandboxes) == (Status.ERROR, [])
    assert words in result.message


async def test_a_plan_that_others_have_filled_is_not_waited_for(run, e2b):
    e2b.most_at_once = 0
    assert (await run("print(1)")).message.startswith("Your E2B plan allows no more at once (you have reached")


async def test_a_rate_limit_that_passes_is_waited_out(run, e2b):
    e2b.fail(CREATE, 429, times=4)
    assert (await run("print(1)")).stdout == "1\n"


async def test_an_unknown_template_is_named(run):
    assert (await run("print(1)", image="invented")).message.startswith("E2B has no template named invented.")


async def test_a_cloud_sandbox_cannot_write_the_project_live(run, e2b):
    assert "cannot write your project live" in (await run("print(1)", mount="read-write")).message
    assert e2b.requests == []


async def ending_after(run, mishap, **options):
    live = await run.start(WAITING, **options)
    await printed(live, "so far\n")
    mishap()
    result = await live.wait()
    assert (result.status, result.exit_code, result.stdout) == (Status.ERROR, None, "so far\n"), result.message
    assert (await run.service.history.get(live.id)).stdout == "so far\n"
    return result.message


async def test_a_sandbox_that_is_killed_has_died(run, e2b):
    assert "sandbox died" in await ending_after(run, lambda: e2b.kill(e2b.live[0]))


async def test_a_sandbox_that_reaches_its_plans_longest_life_has_died(run, e2b, quick_renewals):
    assert "sandbox died" in await ending_after(run, lambda: setattr(e2b, "longest_life", timedelta(0)))
    assert e2b.sandboxes[0].end == "expired"


async def test_a_cut_stream_is_a_lost_connection_and_its_sandbox_is_killed(run, e2b):
    assert "connection to the E2B sandbox was lost" in await ending_after(run, lambda: e2b.cut_streams(e2b.live[0]))
    assert e2b.live == []


async def test_the_watchdog_notices_a_stream_that_goes_silent(run, e2b, monkeypatch):
    monkeypatch.setattr(link, "HEARTBEAT_S", 0.1)
    monkeypatch.setattr(link, "_MISSED_HEARTBEATS", 600)  # A busy machine may be slow to start the box.

    def go_silent():
        e2b.silence(e2b.live[0])
        monkeypatch.setattr(link, "_MISSED_HEARTBEATS", 3)

    assert "connection to the E2B sandbox was lost" in await ending_after(run, go_silent)
    assert e2b.live == []


def die_in_silence(e2b):
    e2b.silence(e2b.live[0])
    e2b.kill(e2b.live[0])


async def test_a_silent_death_is_found_by_the_next_renewal(run, e2b, quick_renewals):
    assert "sandbox died" in await ending_after(run, lambda: die_in_silence(e2b))


async def test_a_silent_death_just_before_the_time_limit_is_not_a_timeout(run, e2b):
    assert "sandbox died" in await ending_after(run, lambda: die_in_silence(e2b), timeout=2)


async def test_nor_is_a_stream_that_goes_silent_then(run, e2b, monkeypatch):
    monkeypatch.setattr(execution, "_STOP_PATIENCE_S", 0.2)
    assert "had stopped answering" in await ending_after(run, lambda: e2b.silence(e2b.live[0]), timeout=2)


async def test_input_on_a_stream_that_fails_is_sent_again_and_arrives_once(run, e2b, monkeypatch):
    monkeypatch.setattr(link, "HEARTBEAT_S", 1)
    live = await run.start("import sys; print('up'); print(sys.stdin.read())")
    await printed(live, "up")
    await live.write(b"on")
    e2b.fail(SEND, 502, times=2)
    e2b.cut_inputs(e2b.live[0])
    await live.write(b"ce")
    live.close_stdin()
    assert (await live.wait()).stdout == "up\nonce\n"
    assert [fault.times for fault in e2b.faults] == [0]


async def test_a_kill_that_fails_is_said_and_the_result_is_kept(run, e2b):
    e2b.fail("DELETE .*", 500)
    live = await run.start("print(1)")
    notices = [event.text async for batch in live.follow() for event in batch if isinstance(event, Notice)]
    assert (await live.wait()).status is Status.OK
    assert notices == ["E2B did not confirm that the sandbox has ended. It expires within two minutes."]


async def test_a_cancellation_is_never_lost_in_the_sdk(e2b):
    account = await Account.open(e2b.key, os.environ)

    async def ask_often():
        for _ in range(200):
            await account.check()

    for turn in range(30):
        asking = asyncio.create_task(ask_often())
        await asyncio.sleep(turn / 5000)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
