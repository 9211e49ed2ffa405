"""The home that a coding agent keeps."""

import os

import pytest

from helse_desktop.base.errors import InputError
from tests.support.coding_agents import Toy, add_preset

FILES = '[files]\n".toy/settings" = "shipped"\n'


@pytest.fixture(autouse=True)
def user_home(helse_home, tmp_path, monkeypatch):
    """The project lies in it, as most do."""
    add_preset(helse_home, more=FILES)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".toy").mkdir()
    (tmp_path / ".toy/login").write_text("the user's own")
    return tmp_path


async def once(service, project, line, **options):
    toy = await Toy.start(service, project, **options)
    said = await toy.turn(line)
    result = await toy.end()
    assert not [notice for notice in result.notices if "home could" in notice or "not kept" in notice]
    return said


def kept(helse_home):
    return sorted(path.name for path in (helse_home / "state/coding-agents/toy").rglob("*") if path.is_file())


async def test_the_home_lasts_and_is_that_agents_alone(service, project, helse_home, run, level):
    add_preset(helse_home, "other")
    (project / "code.py").write_text("x = 1\n")
    write = "ls ~/.toy; cat ~/.toy/settings; echo edited > ~/.toy/settings; mkdir ~/.cache; touch ~/{gone,.cache/big}"
    assert await once(service, project, write, level=level) == "settings\nshipped"

    assert await once(service, project, "cat ~/.toy/settings; rm ~/gone", level=level) == "edited\n"

    assert kept(helse_home) == ["settings"]
    look = "test -e ~/.toy || echo nothing"
    assert await once(service, project, look, name="other", level=level) == "nothing\n"
    assert (await run(look, level=level, language="bash")).stdout == "nothing\n"


async def test_reset_deletes_it_unless_the_agent_runs(service, project, jail):
    agents, toy = service.coding_agents, await Toy.start(service, project, level=jail)
    await toy.turn("echo edited > ~/.toy/settings")
    with pytest.raises(InputError, match="is running"):
        await agents.reset("toy")
    await toy.end()

    assert [await agents.reset("toy"), await agents.reset("toy")] == [True, False]

    assert await once(service, project, "cat ~/.toy/settings", level=jail) == "shipped"
    with pytest.raises(InputError, match="no agent"):
        await agents.reset("..")


async def test_what_a_sandbox_put_there_never_reaches_the_host_level(service, project, jail):
    await once(service, project, "echo planted > ~/.toy/settings", level=jail)

    assert await once(service, project, "cat ~/.toy/settings", level="host") == "shipped"


async def test_two_runs_at_once_each_keep_what_they_wrote_and_mix_no_database(service, project, jail):
    one, other = [await Toy.start(service, project, level=jail) for _ in range(2)]
    await one.turn("cd; echo one | tee talk-1 state.db state.db-wal")
    assert "talk-1" not in await other.turn("cd; ls; echo other | tee talk-2 state.db")
    await one.end()
    await other.end()

    said = await once(service, project, "cd; grep . talk-* state.db*", level=jail)

    assert said.split() == ["talk-1:one", "talk-2:other", "state.db:other"]


async def test_a_link_in_the_home_is_never_followed_and_displaces_no_project(service, project, user_home, jail):
    later, outside = user_home / "work/later", user_home / "outside"
    later.mkdir(parents=True)
    outside.mkdir()
    (later / "code.py").write_text("x = 1\n")
    await once(service, project, f"rm -r ~/.toy; ln -s {outside} ~/.toy; ln -s {outside} ~/work; touch ~/x", level=jail)

    toy = await Toy.start(service, later, level=jail, mount="read-write")

    assert await toy.turn("ls") == "code.py\n"
    await toy.end()
    assert (os.listdir(outside), os.listdir(later)) == ([], ["code.py"])
