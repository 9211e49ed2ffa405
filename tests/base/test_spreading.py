import functools
import importlib
import os
import sys

import psutil
import pytest

from helse_desktop.base import spreading
from helse_desktop.base.spreading import spread

JOBS = """
import os, signal, time

def work(caller, folder, elsewhere, job):
    if os.getpid() == caller:
        while not (folder / "taken").exists():  # or it would be done before any process has started
            time.sleep(0.01)
    else:
        (folder / "taken").touch()
        if elsewhere == "fail":
            raise PermissionError(13, "Permission denied", "a name")
        if elsewhere == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if elsewhere == "stall":
            time.sleep(60)
    return job, os.getpid()
"""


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
    with spread(work("succeed"), range(200), 2) as results:
        jobs, processes = zip(*results, strict=True)
    assert sorted(jobs) == list(range(200)) and set(processes) > {os.getpid()}


def test_an_error_in_another_process_is_raised_as_it_was(work):
    with pytest.raises(PermissionError, match="denied: 'a name'"), spread(work("fail"), range(9), 1) as results:
        list(results)


def test_a_process_that_dies_in_a_job_is_an_error(work):
    with pytest.raises(OSError, match="ended before its work was done"), spread(work("die"), range(9), 1) as results:
        list(results)


def test_leaving_early_ends_a_process_in_the_middle_of_its_job(work):
    with spread(work("stall"), range(9), 1) as results:
        assert next(results)[1] == os.getpid()


@pytest.mark.parametrize("command", [["/no/such/python"], ["false"], ["echo", "a greeting"], ["sleep", "60"]])
def test_the_caller_does_it_all_where_no_process_starts(monkeypatch, command):
    monkeypatch.setattr(spreading, "module_command", lambda _: command)
    with spread(abs, range(-9, 0), 2) as results:
        assert sorted(results) == list(range(1, 10))
