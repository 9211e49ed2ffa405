"""A coding agent's turns as steps, and taking them back while it runs."""

import asyncio
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import FilesRewound, Status
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.coding_agents import pacing
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.runs.plan import Request
from tests.support.coding_agents import Toy, add_preset
from tests.support.git import make_repository


@pytest.fixture(autouse=True)
def toy_preset(helse_home):
    add_preset(helse_home)


def paths(result):
    return sorted(change.path for change in result.changes)


async def test_each_turn_is_a_step_that_another_process_can_rewind(service, project, helse, level):
    make_repository(project, "git config user.name T; git config user.email t@helse.test")
    toy = await Toy.start(service, project, level=level)
    await toy.turn("echo first > one.txt; git add .; git commit -qm One")
    await toy.turn("git status -s; touch one.txt")
    await toy.turn("echo spoiled > one.txt; rm a.txt; mkdir new; echo x > new/two.txt; git commit -qam Two")
    first, second = await toy.events(number=2)
    assert first.summary == "toy, turn 1 changed one.txt and made 1 commit."
    assert len((await service.steps.own_changes(second.run_id)).items) == 3

    rewound = await asyncio.to_thread(helse, "rewind", first.run_id)

    assert rewound.returncode == 0, rewound.stderr
    assert "Its own memory is not rewound" in rewound.stderr
    seen = await toy.turn("cat one.txt; ls; git log -1 --format=%s; echo last > three.txt")
    assert seen.split() == ["first", "a.txt", "c.txt", "one.txt", "src", "One"]
    result = await toy.end()
    assert (paths(result), result.review) == (["one.txt", "three.txt"], ReviewState.PENDING), result.message
    assert [commit.subject for commit in result.commits] == ["One"]
    assert (await service.history.get(second.run_id)).review is ReviewState.DISCARDED
    assert (await service.history.find("last", project)).id == result.id
    assert (await service.steps.timeline(first.run_id))[-1].id == result.id
    assert not (project / "one.txt").exists()
    await service.reviews.apply(result.id)
    assert (project / "one.txt").read_text() == "first\n"
    assert await service.sessions.list() == []


async def test_an_agent_with_no_hook_gets_a_step_when_its_files_are_quiet(service, project, helse_home, level):
    add_preset(helse_home, hook=False, quiet=0.2)
    toy = await Toy.start(service, project, level=level)
    await toy.turn("echo 1 > one.txt")

    (step,) = await toy.events()

    assert paths(await service.history.get(step.run_id)) == ["one.txt"]
    assert not toy.run.ended


async def test_a_rewind_keeps_an_unfinished_turn_and_can_be_taken_back(service, project, helse_home, jail):
    add_preset(helse_home, hook=False)
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("echo 1 > one.txt; helse-checkpoint; echo 2 > half.txt")
    (first,) = await toy.events()

    notices = (await service.steps.rewind(first.run_id)).notices

    _, half = await toy.events(number=2)
    assert f"kept as step {half.run_id}" in notices[0]
    assert await toy.turn("ls") == "one.txt\n"
    await service.steps.rewind(half.run_id)
    assert await toy.turn("ls") == "half.txt\none.txt\n"
    assert paths(await toy.end()) == ["half.txt", "one.txt"]


async def test_discarding_its_newest_step_takes_back_the_first_turn_too(service, project, jail):
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("echo 1 > one.txt")

    await service.reviews.discard((await toy.events())[0].run_id)

    assert await toy.events(FilesRewound) == [FilesRewound(None)]
    assert await toy.turn("ls; echo 2 > two.txt") == ""
    assert paths(await toy.end()) == ["two.txt"]


async def test_a_step_can_be_applied_while_the_agent_goes_on(service, project, jail):
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("echo 1 > one.txt; echo 1 > kept.txt")
    await service.reviews.apply((await toy.events())[0].run_id)
    await toy.turn("echo 2 >> one.txt")
    await toy.turn("echo 3 > three.txt")

    result = await toy.end()

    assert paths(result) == ["one.txt", "three.txt"]
    await service.reviews.apply(result.id)
    assert (project / "one.txt").read_text() == "1\n2\n"


async def test_a_turn_that_undoes_everything_stays_in_the_line_of_steps(service, project, jail):
    toy = await Toy.start(service, project, level=jail)
    for line in ("echo 1 > one.txt", "rm one.txt", "echo 2 > two.txt"):
        await toy.turn(line)
    steps = [step.run_id for step in await toy.events(number=3)]

    await service.steps.rewind(steps[1])

    assert await toy.turn("ls") == ""
    assert [step.id for step in await service.steps.timeline(steps[0])] == steps


async def test_after_resumes_and_can_be_rewound_to_where_it_began(service, project, jail):
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("echo 1 > one.txt")
    earlier = await toy.end()
    toy = await Toy.start(service, project, after="last", level=jail)
    assert await toy.turn("cat one.txt; echo 2 > two.txt") == "1\n"

    await service.steps.rewind(earlier.id)

    assert await toy.turn("ls") == "one.txt\n"
    result = await toy.end()
    assert (paths(result), result.after) == (["one.txt"], earlier.id)


async def test_two_agents_on_one_project_stay_apart(service, project, jail):
    one, other = [await Toy.start(service, project, level=jail) for _ in range(2)]
    await one.turn("echo 1 > one.txt")
    await one.turn("echo 1 > more.txt")
    assert await other.turn("ls; echo 2 > other.txt") == ""

    await service.steps.rewind((await one.events())[0].run_id)

    assert await other.turn("ls") == "other.txt\n"
    results = [await one.end(), await other.end()]
    assert [paths(result) for result in results] == [["one.txt"], ["other.txt"]]
    assert {result.review for result in results} == {ReviewState.PENDING}


async def test_a_rewind_that_is_refused_leaves_the_agent_as_it_was(service, project, jail):
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("echo 1 > one.txt")
    await toy.turn("echo 2 > two.txt")
    first, second = await toy.events(number=2)
    await service.reviews.apply(second.run_id)

    with pytest.raises(InputError, match="has been applied"):
        await service.steps.rewind(first.run_id)

    assert await toy.turn("ls") == "one.txt\ntwo.txt\n"


async def test_the_box_cannot_flood_history(service, project, jail, monkeypatch):
    monkeypatch.setattr(pacing, "BURST", 3)
    monkeypatch.setattr(pacing, "REFILL_S", 3600)
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("for i in {1..8}; do echo $i > n.txt; helse-checkpoint rewind & helse-checkpoint; done; wait")

    result = await toy.end()

    assert len(await toy.events(number=math.inf)) == 3
    assert len(service.parts.history.page(RunFilter(project))) == 4
    assert await service.steps.read(result.id, "n.txt") == b"8\n"


@given(st.lists(st.tuples(st.floats(0, 20), st.booleans(), st.booleans()), min_size=30, max_size=200))
def test_steps_come_no_faster_than_the_allowance_and_the_last_change_gets_one(looks):
    pace, now, files, stored = pacing.Pacing(2, 0, 0), 0, 0, 0
    for passed_s, has_changed, is_asked in [*looks, (pacing.REFILL_S + 1, False, False)]:
        now, files = now + passed_s, files + has_changed
        if pace.is_due(files, now, is_asked=is_asked):
            assert files != stored
            pace.looked_at(stored := files, made_a_step=True)
        assert pace.steps <= pacing.BURST + now / pacing.REFILL_S + 1e-6
    assert stored == files


async def test_an_agent_that_is_killed_keeps_its_work(service, project, level):
    toy = await Toy.start(service, project, level=level)
    await toy.run.write(b"echo 1 > one.txt; echo n > ~/notes; kill -9 $$\n")

    result = await toy.run.wait()

    assert "SIGKILL" in result.message
    assert (paths(result), result.review) == (["one.txt"], ReviewState.PENDING)
    assert await (await Toy.start(service, project, level=level)).turn("cat ~/notes") == "n\n"


async def test_it_has_no_time_limit_but_the_idle_one(service, project, jail):
    toy = await Toy.start(service, project, level=jail, idle_timeout=2)
    await toy.turn("echo 1 > one.txt")

    result = await toy.run.wait()

    assert result.policy.timeout_s > 86400
    assert (result.status, paths(result)) == (Status.STOPPED, ["one.txt"])
    assert "The sandbox was shut down after 2 s idle." in result.notices


async def test_on_the_project_itself_the_run_is_one_change_that_can_be_undone(service, project, jail):
    toy = await Toy.start(service, project, level=jail, mount="read-write")
    await toy.turn("echo 1 > one.txt")

    result = await toy.end()

    assert (project / "one.txt").exists()
    assert any("turns are not recorded" in notice for notice in result.notices)
    await service.reviews.undo(result.id)
    assert not (project / "one.txt").exists()


async def test_in_a_workspace_or_with_no_project_its_files_are_kept_too(service, jail):
    await service.workspaces.create("notes")
    place = Request("", workspace="notes", options={"level": jail})
    in_workspace = Toy(await service.start(await service.coding_agents.request("toy", (), place), APPROVED_AHEAD))

    for toy in (in_workspace, await Toy.start(service, None, level=jail)):
        await toy.turn("echo 1 > one.txt")
        await toy.turn("echo 2 > two.txt")
        assert paths(await toy.end()) == ["one.txt", "two.txt"]

    assert ((await service.workspaces.get("notes")).root / "one.txt").exists()


async def test_a_rewind_takes_back_what_later_turns_did_to_a_dependency_folder(service, project, jail):
    (project / "node_modules/old").mkdir(parents=True)
    (project / "node_modules/old/index.js").write_text("1\n")
    toy = await Toy.start(service, project, level=jail)
    await toy.turn("mkdir node_modules/good; touch node_modules/good/index.js one.txt")
    await toy.turn("mv node_modules/{old,bad}; rm -r node_modules/good; touch two.txt")

    await service.steps.rewind((await toy.events())[0].run_id)

    assert await toy.turn("ls node_modules") == "good\nold\n"
