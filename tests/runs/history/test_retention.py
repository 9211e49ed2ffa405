import pytest

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from tests.support.past_runs import past_run, record


async def remaining(service):
    return {run.id for run in await service.history.list()}


def record_protected(service):
    history = service.parts.history
    history.begin(past_run(id="running", status=Status.RUNNING, days_ago=9), service.parts.owner.id)
    record(history, id="pinned", pinned=True, days_ago=9)
    for state in (ReviewState.PENDING, ReviewState.PARTLY_APPLIED, ReviewState.APPLIED):
        record(history, id=state.value, review=state, days_ago=9)
    return {"running", "pinned", "pending", "partly_applied", "applied"}


@pytest.mark.parametrize("limit", [{"history_runs": 2}, {"history_days": 7}])
async def test_the_limit_drops_only_runs_with_which_nothing_is_lost_and_says_so_once(service, history, limit):
    protected = record_protected(service)
    record(history, days_ago=9)
    record(history, days_ago=9, review=ReviewState.DISCARDED)
    newest = {record(history).id, record(history).id}
    await service.settings.save(limit)

    (notice,) = await service.history.enforce_retention()
    assert "2 old runs" in notice
    assert await remaining(service) == protected | newest
    record(history, days_ago=9)
    assert await service.history.enforce_retention() == []
    assert len(await remaining(service)) == len(protected) + 2


@pytest.mark.parametrize(("limit", "notices"), [("0", 0), ("few", 1)])
async def test_no_limit_or_a_nonsense_one_drops_nothing(service, history, limit, notices):
    service.parts.environ["HELSE_HISTORY_RUNS"] = limit
    old = record(history, days_ago=9000)
    assert len(await service.history.enforce_retention()) == notices
    assert await remaining(service) == {old.id}


async def test_prune_gives_up_undo_only_when_told_and_says_what_it_keeps(service):
    protected = record_protected(service)
    plan = await service.history.plan_prune(keep=0)
    assert (plan.dropped, plan.kept_pinned, plan.kept_pending, plan.kept_undo) == ((), 1, 2, 1)
    plan = await service.history.plan_prune(keep=0, give_up_undo=True)
    assert "1 run can then no longer be undone" in plan.loss()
    await service.history.prune(plan)
    assert await remaining(service) == protected - {"applied"}


async def test_a_running_run_cannot_be_deleted(service):
    record_protected(service)
    with pytest.raises(RefusedError, match="still going"):
        await service.history.delete([await service.history.summary("running", None)])


async def test_deleting_takes_the_runs_stored_files_and_leaves_the_project(service, run, project, jail):
    result = await run("import os; open('big', 'wb').write(os.urandom(300_000))", level=jail, language="python")
    await service.reviews.apply(result.id)
    state = service.parts.home.state
    (state / "artifacts" / result.id).mkdir(parents=True, exist_ok=True)
    await service.history.delete([await service.history.summary("last", project)])
    assert (project / "big").stat().st_size == 300_000
    assert list(state.rglob(f"{result.id}*")) == []
    assert [path for path in (state / "blobs").rglob("*") if path.is_file()] == []


async def test_pending_changes_survive_even_when_history_has_lost_track_of_them(service, run, history, jail):
    result = await run("open('new', 'w').write('x')", level=jail, language="python")
    history.set_review(result.id, ReviewState.DISCARDED)
    await service.history.prune(await service.history.plan_prune(keep=0))
    assert (await service.history.get(result.id)).review is ReviewState.PENDING


async def test_a_run_is_found_by_last_its_id_or_the_start_of_it(service, history, project, tmp_path):
    for run_id, folder in (("abc1", project), ("abd2", project), ("ffff", tmp_path)):
        record(history, folder, id=run_id)
    find = service.history.find
    assert [(await find(ref, project)).id for ref in ("last", " ABC ", "ffff")] == ["abd2", "abc1", "ffff"]
    with pytest.raises(InputError, match="abc1, abd2"):
        await find("ab", project)
    with pytest.raises(InputError, match="no runs outside a project"):
        await find("last", None)
    for ref in ("", "%", "\udcff\0", "../x"):
        with pytest.raises(InputError, match="There is no run"):
            await find(ref, project)
