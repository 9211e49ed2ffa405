"""The contract, part 2: limits hold, and nothing outlives its run."""

import signal
import subprocess

import pytest

from helse_desktop.model.events import Notice, Output, Status
from tests.support.processes import KERNEL_GAPS, UNDER_GVISOR, containers_of, running, unique_sleep
from tests.support.running import eventually, printed, wait_until


def stubborn_tree(sleep):
    """Three sleeps: one in the background, one in a session of its own that ignores TERM, one in front."""
    return f"{sleep} &\n(trap '' TERM; setsid {sleep} >/dev/null 2>&1 &)\necho early > kept.txt\necho early\n{sleep}"


async def test_a_timeout_ends_the_whole_tree_and_keeps_output_and_changes(run, level):
    sleep = unique_sleep()
    result = await run(stubborn_tree(sleep), level=level, language="bash", timeout=1)
    assert (result.status, result.exit_code, result.stdout) == (Status.TIMED_OUT, None, "early\n")
    assert "1 s" in result.message
    assert [change.path for change in result.changes] == ["kept.txt"]
    assert result.remedies[0].options == {"timeout": 5}
    assert running(sleep) == []


async def test_stop_ends_the_whole_tree(run, level):
    sleep = unique_sleep()
    live = await run.start(stubborn_tree(sleep), level=level, language="bash")
    await eventually(lambda: len(running(sleep)) == 3)
    live.stop()
    result = await live.wait()
    assert (result.status, result.exit_code) == (Status.STOPPED, None)
    assert running(sleep) == []


async def test_stop_before_the_code_starts_leaves_nothing(run, level, helse_home):
    live = await run.start("print('never')", level=level)
    live.stop()
    result = await live.wait()
    assert (result.status, result.stdout) == (Status.STOPPED, "")
    assert list(helse_home.glob("cache/boxes/*")) == []


async def test_background_processes_end_with_the_script_and_that_is_said(run, level):
    sleep = unique_sleep()
    live = await run.start(f"{sleep} &\necho done", level=level, language="bash")
    notices = [event.text async for batch in live.follow() for event in batch if isinstance(event, Notice)]
    assert (await live.wait()).status is Status.OK
    notices = notices[2:] if UNDER_GVISOR else notices  # It says what it does not enforce, and does not record.
    assert notices == ["Ended 1 background process that the script left running."]
    assert running(sleep) == []


def test_killing_helse_leaves_nothing_behind_and_history_says_interrupted(helse, level, helse_home):
    sleep = unique_sleep()
    argv = helse.argv("run", "--yes", "--level", level, "--language", "bash", "-c", stubborn_tree(sleep))
    with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: len(running(sleep)) == 3)
        assert helse.json("show", "last")["status"] == "running"
        process.send_signal(signal.SIGKILL)
    if level == "e2b":
        helse("history")  # The sandbox would expire within two minutes, and the next Helse ends it at once.
    wait_until(lambda: not running(sleep))
    last = helse.json("show", "last")
    assert (last["status"], last["exit_code"]) == ("interrupted", None)
    assert list(helse_home.glob("cache/boxes/*")) == []
    if level == "docker":
        assert containers_of(last["id"]) == []


HOARDERS = {
    "one process": "x = b'a' * (600 << 20)",
    "several": "import os, time\nos.fork(); os.fork()\nx = os.urandom(1024) * (70 << 10)\ntime.sleep(20)",
    "shared": "import mmap, time\nm = mmap.mmap(-1, 400 << 20)\nfor i in range(400): m.write(b'a' * (1 << 20))\ntime.sleep(20)",
    "nameless": "import os, time\nfd = os.memfd_create('m')\nfor i in range(400): os.write(fd, b'a' * (1 << 20))\ntime.sleep(20)",
}


@pytest.mark.parametrize("kind", HOARDERS)
async def test_passing_the_memory_limit_is_out_of_memory(run, isolated_level, kind):
    result = await run(HOARDERS[kind], level=isolated_level, memory=128)
    assert (result.status, result.exit_code) == (Status.OUT_OF_MEMORY, None)
    assert "128 MB" in result.message


async def test_host_watches_memory_too(run):
    result = await run("import time\nx = b'a' * (100 << 20)\ntime.sleep(20)", level="host", memory=48)
    assert result.status is Status.OUT_OF_MEMORY


async def test_memory_that_forked_workers_share_counts_once(run, level):
    code = "import os, time\nx = b'a' * (90 << 20)\nos.fork(); os.fork()\ntime.sleep(0.4)"
    assert (await run(code, level=level, memory=200)).status is Status.OK


async def test_forks_fail_at_the_process_limit(run, isolated_level):
    code = """
import os, time
made = 0
try:
    while made < 100:
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
        made += 1
finally:
    print(made)
"""
    result = await run(code, level=isolated_level, processes=20)
    assert 15 <= int(result.stdout) < 20
    assert (result.status, set(result.not_enforced)) == (Status.FAILED, KERNEL_GAPS)
    assert {"processes": 80} in [remedy.options for remedy in result.remedies]


WRITERS = {
    "one file": "open('big', 'wb').write(b'a' * (40 << 20))",
    "many files": "for i in range(40): open(f'part{i}', 'wb').write(b'a' * (1 << 20))",
    "temporary files": "import tempfile\nfor i in range(40): open(tempfile.mktemp(), 'wb').write(b'a' * (1 << 20))",
    "while it runs": "import time\nfor i in range(40): open(f'part{i}', 'wb').write(b'a' * (1 << 20))\ntime.sleep(60)",
    "sparse": "for i in range(40): open(f'part{i}', 'wb').truncate(5 << 20)",
}


@pytest.mark.parametrize("kind", WRITERS)
async def test_passing_the_disk_limit_is_limit_exceeded(run, isolated_level, kind):
    result = await run(WRITERS[kind], level=isolated_level, disk=10)
    assert (result.status, result.exit_code) == (Status.LIMIT_EXCEEDED, None)
    assert "10 MB" in result.message


async def test_the_disk_limit_counts_growth_and_not_the_projects_own_size(run, level, project):
    (project / "large.log").write_bytes(b"a\n" * (3 << 20))
    result = await run("import time; open('large.log', 'a').write('more'); time.sleep(0.3)", level=level, disk=1)
    assert (result.status, [change.path for change in result.changes]) == (Status.OK, ["large.log"])


async def test_long_output_reaches_a_late_reader_whole_and_history_keeps_its_head_and_tail(run, level):
    live = await run.start("print('\\n'.join(map(str, range(500000))))", level=level)
    result = await live.wait()
    followed = [event.text async for batch in live.follow() for event in batch if isinstance(event, Output)]
    assert "".join(followed).split() == [str(number) for number in range(500000)]
    assert (result.status, result.truncated) == (Status.OK, True)
    assert result.stdout.startswith("0\n1\n")
    assert result.stdout.endswith("499999\n")
    assert "of output was cut here" in result.stdout


async def test_endless_output_ends_at_the_output_limit(run, level):
    result = await run("yes", level=level, language="bash", max_output=3)
    assert (result.status, result.truncated) == (Status.LIMIT_EXCEEDED, True)
    assert "3 MB" in result.message


async def test_closing_the_service_stops_its_runs_and_records_them(run, level, helse):
    live = await run.start("print('up'); input()", level=level)
    await printed(live, "up")
    await run.service.close()
    assert helse.json("show", live.id)["status"] == "stopped"
