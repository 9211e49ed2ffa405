"""A Helse is killed while another is open."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.files.transaction import Transaction
from helse_desktop.model.changes import ReviewState
from helse_desktop.service.core import Service
from tests.faults.test_killed import DOOMED
from tests.runs.test_rescue import kill_a_live_run
from tests.support.folders import contents


def kill_after(moment, project, *arguments):
    argv = [sys.executable, "-c", DOOMED, moment, *arguments]
    assert subprocess.run(argv, cwd=project, stdin=subprocess.DEVNULL, check=False).returncode == -9


async def test_the_next_helse_sweeps_although_an_open_one_has_looked(helse, service, jail):
    kill_a_live_run(helse, jail, "true")
    [dead] = service.parts.owner.dead()
    litter = service.parts.home.state / "workspaces" / f".gone-{dead}-1"
    litter.mkdir(parents=True)
    assert [run.status for run in await service.history.list()] == ["interrupted"]
    async with Service():
        pass
    assert (litter.exists(), service.parts.owner.dead()) == (False, [])


def test_a_dead_owner_is_dead_to_all_who_look_at_once(helse, service, jail):
    kill_a_live_run(helse, jail, "true")
    [dead] = service.parts.owner.dead()
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(service.parts.owner.is_alive, [dead] * 4000))


async def test_undo_waits_while_another_helse_recovers_the_run(helse, service, project, jail, monkeypatch):
    (project / "only").write_text("the only copy")
    before, began, go_on = contents(project), threading.Event(), threading.Event()
    async with Service() as window:
        kill_a_live_run(helse, jail, "rm only")
        save = window.parts.changes.save
        monkeypatch.setattr(window.parts.changes, "save", lambda *args: (began.set(), go_on.wait(30), save(*args)))
        listing = asyncio.create_task(window.history.list())
        await asyncio.to_thread(began.wait, 30)
        [run_id] = service.parts.history.ids_starting_with("", 1)
        undoing = asyncio.create_task(service.reviews.undo(run_id))
        finished, _ = await asyncio.wait([undoing], timeout=0.5)
        go_on.set()
        await asyncio.gather(listing, undoing)
    assert (finished, contents(project)) == (set(), before)


@pytest.fixture
async def applied(run, service, project, jail):
    for name in "ab":
        (project / name).write_text("old")
    result = await run("echo new > a; echo new > b", language="bash", level=jail)
    return await service.reviews.apply(result.id)


async def test_an_open_helse_rolls_back_an_undo_that_was_killed(service, project, applied):
    after = contents(project)
    kill_after("files.transaction:Transaction._put", project, "undo", "last")
    assert contents(project) != after
    assert (await service.history.find("last", project)).applied
    assert contents(project) == after
    await service.reviews.undo(applied.id)
    assert (project / "a").read_text() == (project / "b").read_text() == "old"


async def test_history_catches_up_with_an_undo_that_was_killed_as_it_ended(service, project, applied):
    kill_after("files.change_store:ChangeStore.undo", project, "undo", "last")
    with pytest.raises(InputError, match="nothing to undo"):
        await service.reviews.undo(applied.id)
    assert (await service.history.get(applied.id)).review is ReviewState.PENDING
    assert (project / "a").read_text() == "old"


async def test_a_run_waits_while_another_helse_rolls_an_undo_back(service, run, project, applied, jail, monkeypatch):
    began, go_on, roll_back = threading.Event(), threading.Event(), Transaction.roll_back
    monkeypatch.setattr(Transaction, "roll_back", lambda self: (began.set(), go_on.wait(30), roll_back(self)))
    async with Service() as window:
        kill_after("files.transaction:Transaction._put", project, "undo", "last")
        listing = asyncio.create_task(window.history.list())
        await asyncio.to_thread(began.wait, 30)
        running = asyncio.create_task(run("cat a b", language="bash", level=jail))
        await asyncio.wait([running], timeout=2)
        go_on.set()
        await listing
    assert (await running).stdout == "new\nnew\n"
