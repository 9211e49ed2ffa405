"""The stand-in is as awkward as the real service, or the tests against it would prove too little."""

import os

import e2b as sdk
import pytest

from tests.support.e2b.fixtures import ADDRESS_VARIABLES
from tests.support.processes import running, unique_sleep
from tests.support.running import eventually


def test_a_test_that_asks_for_no_e2b_has_no_key_and_only_a_dead_port_of_our_own():
    settings = sdk.ConnectionConfig()
    assert (settings.api_key, settings.api_url.startswith("http://127.0.0.1:")) == (None, True)
    assert {os.environ[name] for name in ADDRESS_VARIABLES} == {settings.api_url}


async def test_children_survive_a_kill_and_a_deadline_but_not_their_sandbox(e2b):
    sandbox, sleep = await sdk.AsyncSandbox.create(), unique_sleep()
    command = await sandbox.commands.run(f"{sleep} >/dev/null 2>&1 & wait", background=True)
    await eventually(lambda: running(sleep))
    await command.kill()
    with pytest.raises(sdk.CommandExitException):
        await command.wait()
    with pytest.raises(sdk.TimeoutException):
        await sandbox.commands.run(f"{sleep} & wait", timeout=1)
    assert (len(running(sleep)), e2b.sandboxes[0].deadlines) == (
        2,
        [pytest.approx(60, abs=1), pytest.approx(1, abs=0.5)],
    )
    await sandbox.kill()
    assert running(sleep) == []
