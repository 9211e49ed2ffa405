import contextlib
import functools
import importlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from helse_desktop.base import spreading
from helse_desktop.base.spreading import spread

JOBS = """
import os, signal, time

def work(caller, folder, elsewhere, job, tick):
    if os.getpid() == caller:
        while not (folder / "taken").exists():  # or it would be done before any process has started
            time.sleep(0.01)
    else:
        (folder / f"{os.getpid()}").write_text(str(os.getpid()))
        (folder / f"{os.getpid()}").replace(folder / "taken")
        if elsewhere == "fail":
            raise PermissionError(13, "Permission denied", "a name")
        if elsewhere == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if elsewhere == "stall":
            time.sleep(60)
    return job, os.getpid()
"""
CALLER = """
import functools, os, pathlib, sys, spread_jobs
from helse_desktop.base import spreading
spreading.spare_processors = lambda: 1
work = functools.partial(spread_jobs.work, os.getpid(), pathlib.Path(sys.argv[1]), "stall")
with spreading.spread(work, range(9), lambda: print(flush=True), 1) as results:
    list(results)
"""


def idle():
    pass


def negated(job, _tick):
    return -job


@pytest.fixture(autouse=True)
def _two_to_spare(monkeypatch):
    monkeypatch.setattr(spreading, "spare_processors", lambda: 2)


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "spread_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    function, before = importlib.import_module("spread_jobs").work, psutil.Process().children()
    yield functools.partial(functools.partial, function, os.getpid(), tmp_path)
    del sys.modules["spread_jobs"]
    assert set(psutil.Process().children()) <= set(before)


def test_each_job_is_done_once_and_some_by_another_process(work):
    with spread(work("succeed"), range(200), idle, 2) as results:
        jobs, processes = zip(*results, strict=True)
    assert sorted(jobs) == list(range(200)) and set(processes) > {os.getpid()}


def test_an_error_in_another_process_is_raised_as_it_was(work):
    with pytest.raises(PermissionError, match="denied: 'a name'"), spread(work("fail"), range(9), idle, 1) as results:
        list(results)


def test_a_process_that_dies_in_a_job_is_an_error(work):
    with (
        pytest.raises(OSError, match="ended before its work was done"),
        spread(work("die"), range(9), idle, 1) as results,
    ):
        list(results)


def test_a_tick_that_raises_ends_a_process_in_the_middle_of_its_job(work):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), spread(work("stall"), range(9), stop, 1) as results:
        list(results)


def test_a_process_ends_in_the_middle_of_its_job_when_its_caller_is_killed(work, tmp_path):
    with subprocess.Popen([sys.executable, "-c", CALLER, tmp_path], stdout=subprocess.PIPE) as caller:
        caller.stdout.readline()
        helper = psutil.Process(int((tmp_path / "taken").read_text()))
        caller.kill()
    deadline = time.monotonic() + 30
    with contextlib.suppress(psutil.NoSuchProcess):
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.parametrize("command", [["/no/such/python"], ["false"], ["echo", "a greeting"], ["sleep", "60"]])
def test_the_caller_does_it_all_where_no_process_starts(monkeypatch, command):
    monkeypatch.setattr(spreading, "module_command", lambda _: command)
    with spread(negated, range(-9, 0), idle, 2) as results:
        assert sorted(results) == list(range(1, 10))


def test_the_caller_does_it_all_where_no_thread_starts(work, monkeypatch):
    def refuse(_thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch:
        patch.setattr(spreading.threading.Thread, "start", refuse)
        with spread(negated, [1, 2], idle, 2) as results:
            assert sorted(results) == [-2, -1]
