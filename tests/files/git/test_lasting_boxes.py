"""Git in a box that was started ahead, and in the copy that an agent's runs share."""

from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.agents import Agent, in_process
from tests.support.git import make_repository, sh
from tests.support.running import Runner, eventually

LAST = "import os; os.system('git log -1 --format=%s; git status --porcelain')"


async def test_a_box_that_was_started_ahead_sees_a_later_commit(project, local_isolated_level):
    make_repository(project)
    async with Service(stays_open=True) as service:
        service.expect(await service.prepare(Request(LAST, project=project, options={"level": local_isolated_level})))
        pool = (await service.door())._pool
        warm = await eventually(lambda: pool._warm)
        await warm.ready()
        sh(project, "echo 4 >> a.txt; git commit -qam Fourth; git rm -q c.txt")
        result = await Runner(service, project)(LAST, level=local_isolated_level)
    assert (result.id, result.stdout) == (warm.run_id, "Fourth\nD  c.txt\n")


async def test_an_agents_commits_last_until_the_real_repository_moves(service, project, jail):
    make_repository(project)
    agent = await Agent(in_process(service, project, {"level": jail}, yes=True)).opened()
    try:
        await agent.text("write_file", path="a.txt", content="mine\n")
        await agent.shell("git commit -qam Mine")
        sh(project, "touch c.txt; git status")
        again = await agent.run(LAST)
        assert (again["stdout"], [commit["subject"] for commit in again["commits"]]) == ("Mine\n", ["Mine"])
        assert ".git" not in await agent.text("list_files")
        assert "not among the changes" in await agent.text("write_file", path=".git/hooks/x", content="")

        sh(project, "echo hunter2 > payroll.key; git add .; git commit -qm Key")
        later = await agent.run(LAST)
        said = " ".join(later["notices"])
        assert (later["stdout"], later["commits"]) == ("Baseline\n M a.txt\n", [])
        assert ("made anew" in said, "baseline" in said, "payroll" in said) == (True, True, False)
        assert "made anew" not in " ".join((await agent.run(LAST))["notices"])
    finally:
        await agent.close()
