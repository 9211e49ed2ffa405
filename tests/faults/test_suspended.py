"""The time limit holds while Helse is suspended, and the run gets its true ending."""

import asyncio
import contextlib
import json
import re
import signal
import subprocess
import time

import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.model.events import HostAsked, HostDecision, Status
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.processes import running, unique_sleep
from tests.support.programs import needs
from tests.support.running import Runner, printed, wait_until

LIMIT_S = 2


@pytest.fixture
def suspended(helse, level):
    """Runs Bash code, and suspends Helse from the code's start until it has gone and the limit has passed."""

    def run(code):
        sleep = unique_sleep()
        options = ("--yes", "--json", "--level", level, "--language", "bash", "--timeout", LIMIT_S)
        argv = helse.argv("run", *options, "-c", f"{sleep} &\nsleep 1\n{code}")
        with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            wait_until(lambda: running(sleep), 60)
            process.send_signal(signal.SIGSTOP)
            try:
                time.sleep(LIMIT_S + 0.5)
                wait_until(lambda: not running(sleep))
            finally:
                process.send_signal(signal.SIGCONT)
            return json.load(process.stdout)

    return run


@pytest.mark.parametrize("code", ["trap '' TERM; wait", "yes"], ids=["stubborn", "blocked on output"])
def test_a_program_that_overruns_is_ended_meanwhile(suspended, code):
    result = suspended(f"touch kept; {code}")
    assert (result["status"], [change["path"] for change in result["changes"]]) == ("timed_out", ["kept"])


def test_a_program_that_ends_in_time_gets_its_own_ending_and_all_of_its_output(suspended):
    # More than the box may send unanswered, so the rest waits in the pipe after the program has ended.
    result = suspended("head -c 540000 /dev/zero | tr '\\0' x >&2; echo done; exit 3")
    assert (result["status"], result["exit_code"], result["stdout"]) == ("failed", 3, "done\n")
    assert len(result["stderr"]) == 540000
    assert re.fullmatch(r"Exit 3 in (\d+ ms|1(\.\d)? s|2 s)\.", result["message"])  # within its limit


async def test_an_interpreter_that_was_started_ahead_counts_from_its_run_and_keeps_that_limit(project, jail):
    async with Service(stays_open=True) as service:
        service.expect(await service.prepare(Request("pass", project=project, options={"level": jail, "timeout": 0.1})))
        await asyncio.sleep(1.5)
        sleep = unique_sleep()
        code = f"import os, time; time.sleep(0.3); os.system('{sleep} & echo going; wait')"
        live = await Runner(service, project).start(code, level=jail, timeout=LIMIT_S)
        await printed(live, "going")
        wait_until(lambda: running(sleep))  # This blocks the loop, so Helse can do nothing.
        wait_until(lambda: not running(sleep))
        assert (await live.wait()).message == "Timed out: the limit is 2 s."


@needs("curl")
async def test_the_clock_in_the_box_stands_still_during_a_question_and_then_goes_on(run, jail, web):
    sleep = unique_sleep()
    code = f"{sleep} & curl -s {web.url}; wait"
    live = await run.start(code, can_ask=True, level=jail, language="bash", timeout=LIMIT_S)
    async with contextlib.aclosing(live.follow()) as batches:
        async for batch in batches:
            if question := next((event for event in batch if isinstance(event, HostAsked)), None):
                break
    await asyncio.sleep(LIMIT_S + 0.5)
    live.answer(question.host, question.port, HostDecision.ONCE)
    await printed(live, "hello")
    wait_until(lambda: not running(sleep))
    assert (await live.wait()).status is Status.TIMED_OUT


async def test_more_time_reaches_the_box_which_still_ends_the_run_at_the_new_limit(run, level):
    live = await run.start("echo going; sleep 2.3; echo past; sleep 60", level=level, language="bash", timeout=LIMIT_S)
    await printed(live, "going")
    assert (live.extend(1.5), live.time_limit_s) == (True, 3.5)
    result = await live.wait()
    assert (result.message, result.stdout) == ("Timed out: the limit is 3.5 s.", "going\npast\n")
    assert "The time limit was raised to 3.5 s." in (await run.service.history.get(live.id)).notices
    assert not live.extend(1)


async def test_more_time_can_be_given_before_the_code_starts_and_must_be_positive(run):
    live = await run.start("sleep 0.3", level="host", language="bash", timeout=0.1)
    for nonsense in (0, -1, float("nan"), float("inf")):
        with pytest.raises(InputError, match="The extra time cannot be"):
            live.extend(nonsense)
    assert live.extend(60)
    assert (await live.wait()).status is Status.OK
