"""`run_code` with a chat answer that has several files or a patch."""

import os

import pytest

from tests.support.agents import answering, changed
from tests.support.answers import fenced

HELPERS = "**lib/helpers.py**\n" + fenced("def greet():\n    return 'Hello'", "python")
ANSWER = HELPERS + "**lib/main.py**\n" + fenced("import helpers, words\nprint(helpers.greet(), words.NAME)", "python")
FOLLOW_UP = fenced(
    "--- a/lib/helpers.py\n+++ b/lib/helpers.py\n@@ -9 +9 @@\n-    return 'Hello'\n+    return 'Bye'", "diff"
)


@pytest.mark.parametrize("where", ["copy", "empty folder", "workspace"])
async def test_its_files_join_those_of_the_other_tools_and_a_patch_follows_up(connect, service, project, where):
    await service.workspaces.create("notes")
    options = {"mount": "none"} if where == "empty folder" else {}
    agent = await connect(options, workspace="notes" if where == "workspace" else None)
    await agent.text("write_file", path="lib/words.py", content="NAME = 'world'\n")
    await agent.text("write_file", path="old.txt", content="old\n")

    assert await agent.text("run_code", code=ANSWER) == "Hello world\n"
    assert "write_file" in await agent.error("run_code", code=FOLLOW_UP.replace("'Hello'", "'No such line'"))
    last = await agent.run(FOLLOW_UP + fenced("--- a/old.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-old", "diff"))

    assert (last["stdout"], os.listdir(project)) == ("Bye world\n", []), last
    assert "old.txt" not in await agent.text("list_files")
    if where == "copy":
        assert sorted(changed(last)) == ["lib/helpers.py", "lib/main.py", "lib/words.py"]
        await service.reviews.apply(last["id"])
        assert "Bye" in (project / "lib/helpers.py").read_text()


async def test_the_person_is_shown_all_of_it_and_a_no_writes_nothing(connect, project):
    (project / "lib").mkdir()
    (project / "lib/words.py").write_text("import shutil\nshutil.rmtree('data', True)\nNAME = 'world'\n")
    agent = await connect(yes=False, elicitation_callback=(elicit := answering(False)))

    assert (await agent.run(ANSWER))["status"] == "refused"

    assert "4 |     return 'Hello'" in elicit.asked[0] and "lib/words.py:2" in elicit.asked[0]
    assert "main.py" not in await agent.text("list_files", path="lib")


async def test_a_read_only_server_refuses_files_and_still_runs_one_script(connect):
    agent = await connect({"mount": "read-only"})
    assert "read-only" in await agent.error("run_code", code=ANSWER)
    assert await agent.text("run_code", code="**lib/one.py**\n" + fenced("print(1)", "python")) == "1\n"
    assert "lib" not in await agent.text("list_files")
