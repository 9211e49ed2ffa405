"""Locks between processes, also between this version and 0.1.0, which took some of them with `filelock`."""

import filelock
import pytest

from helse_desktop.base.locks import locked, try_lock


def test_the_released_version_and_this_one_exclude_each_other(tmp_path):
    path = tmp_path / "secrets.lock"
    with filelock.FileLock(path):
        assert try_lock(path) is None
    with locked(path), pytest.raises(filelock.Timeout):
        filelock.FileLock(path).acquire(timeout=0)


def test_a_wait_ends_at_its_time_limit_or_when_it_is_given_up(tmp_path):
    def give_up():
        raise InterruptedError

    path = tmp_path / "a.lock"
    with locked(path, while_waiting=give_up):
        with pytest.raises(TimeoutError, match="another Helse holds"), locked(path, timeout_s=0.02):
            pytest.fail("The lock was taken twice.")
        with pytest.raises(InterruptedError), locked(path, while_waiting=give_up):
            pytest.fail("The lock was taken twice.")
    with locked(path, timeout_s=0):
        assert try_lock(path, shared=True) is None
