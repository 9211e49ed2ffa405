"""`run_code` with `keep_variables`."""

import pytest

from tests.support.agents import changed


@pytest.mark.parametrize("where", ["copy", "workspace"])
async def test_cells_keep_their_variables_among_the_files_that_the_other_tools_see(connect, service, where):
    await service.workspaces.create("notes")
    agent = await connect(workspace="notes" if where == "workspace" else None)

    await agent.run("df = 20\nwith open('a.txt', 'w') as file: file.write('1')", keep_variables=True)
    await agent.text("write_file", path="b.txt", content="21")
    apart = await agent.run("print('df' in globals())")
    last = await agent.run("df += sum(int(open(name).read()) for name in ('a.txt', 'b.txt'))", keep_variables=True)

    assert (apart["stdout"], last["status"]) == ("False\n", "ok")
    assert await agent.text("run_code", code="df", keep_variables=True) == "42\n"
    assert where == "workspace" or changed(last) == {"a.txt": "added", "b.txt": "added"}


async def test_the_agent_is_told_when_the_variables_are_gone(agent, service):
    await agent.run("x = 1", keep_variables=True)
    await service.sessions.stop_all()

    result = await agent.run("'x' in globals()", keep_variables=True)

    assert result["stdout"] == "False\n"
    assert result["notices"][0].startswith("The session was stopped, so earlier variables are gone.")
    assert (await agent.run("1", keep_variables=True))["notices"] == []


async def test_a_cell_is_audited_with_the_names_of_earlier_ones_and_only_python_is_one(agent):
    await agent.run("from os import remove as tidy", keep_variables=True)

    result = await agent.run("tidy('nothing.txt')", keep_variables=True)

    assert [finding["rule"] for finding in result["findings"]] == ["delete-file"]
    assert "Only Python" in await agent.error("run_code", code="echo", language="bash", keep_variables=True)
