"""A connection's runs are the same steps as everyone else's."""

import pytest

from tests.support.agents import changed
from tests.support.levels import require_level


async def test_show_changes_has_what_is_still_pending(agent, service, project):
    assert await agent.text("show_changes") == "No change is pending."
    made = await agent.shell("mkdir d; echo one > d/a; echo two > b")
    assert "+one" in (patch := await agent.text("show_changes")) and "+two" in patch
    assert "+two" not in await agent.text("show_changes", path="d")
    await service.reviews.apply(made["id"], ["d"])
    assert await agent.text("show_changes", path="d") == "No change is pending in d."
    assert "+two" in await agent.text("show_changes")


async def test_a_server_resumes_a_run_and_follows_a_rewind(launch, helse, service, jail):
    first = helse.json("run", "-y", "--level", jail, "--language", "bash", "-c", "echo 1 > a")
    agent = await launch("--yes", "--level", jail, "--after", "last")
    assert "1" in await agent.text("read_file", path="a")
    second = await agent.shell("echo 2 >> a; echo b > b")
    assert second["after"] == first["id"] and changed(second) == {"a": "added", "b": "added"}
    await service.steps.rewind(first["id"])
    third = await agent.shell("cat a; ls")
    assert (third["after"], third["stdout"]) == (first["id"], "1\na\n")


@pytest.mark.parametrize("kept_level", ["bwrap", "docker", "e2b"])
async def test_a_kept_box_has_its_processes_and_loses_nothing_that_they_write(launch, project, pending, kept_level):
    agent = await launch("--yes", "--level", require_level(kept_level), "--keep-box")
    await agent.shell("mkfifo /tmp/go; (read word < /tmp/go; sleep 0.2; echo $word > late; sleep 60) &> /dev/null &")
    await agent.text("write_file", path="a", content="mine\n")
    assert (await agent.shell("cat a; echo written > /tmp/go"))["stdout"] == "mine\n"
    while "late" not in await agent.text("list_files"):
        (project / "edited").write_text("by the person\n")
    (project / "edited").write_text("by the person, again\n")
    assert (await agent.shell("cat late edited"))["stdout"] == "written\nby the person, again\n"
    await agent.close()
    assert [change.path for change in (await pending()).changes] == ["a", "late"]
