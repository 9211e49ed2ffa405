import asyncio
import base64

import pytest

from helse_desktop.base.home import Home
from helse_desktop.boxes.engine import labels
from helse_desktop.mcp_server.replies import MAX_CHARACTERS, MAX_IMAGES, MAX_LISTED
from helse_desktop.model.events import Status
from helse_desktop.model.results import Origin
from tests.support.agents import changed
from tests.support.processes import docker_api, running, unique_sleep
from tests.support.running import eventually

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def helse_containers(home):
    """The ids of the runs that they are for."""
    with docker_api() as api:
        found = api.containers(all=True, filters={"label": f"{labels.HOME}={Home.under(home).id}"})
    return {container["Labels"][labels.RUN] for container in found}


async def test_tools_share_one_copy_while_each_run_gets_a_fresh_box(connect, level, project, service, pending):
    (project / "data.txt").write_text("one\n")
    agent = await connect({"level": level})
    await agent.text("write_file", path="lib/greeting.py", content="WORD = 'hello'\n")
    first = await agent.run("from lib.greeting import WORD\nopen('data.txt', 'a').write(WORD)\nprint(WORD)")
    await agent.shell('touch "$TMPDIR/scratch"')
    await agent.text("edit_file", path="data.txt", old="one", new="two")
    last = await agent.shell('cat data.txt; ls "$TMPDIR" | grep scratch || true')

    assert (first["stdout"], last["stdout"]) == ("hello\n", "two\nhello")
    assert changed(last) == {"data.txt": "modified", "lib/greeting.py": "added"}
    assert (project / "data.txt").read_text() == "one\n" and not (project / "lib").exists()
    assert (await pending()).id == last["id"]
    await service.reviews.apply(last["id"])
    assert (project / "data.txt").read_text() == "two\nhello"
    assert (project / "lib/greeting.py").read_text() == "WORD = 'hello'\n"


async def test_the_text_of_a_run_has_its_stderr_and_the_servers_folder_and_variables_hold(connect, jail, project):
    (project / "sub").mkdir()
    agent = await connect({"level": jail, "cwd": "sub", "env": ["MODE=test"]})
    text = await agent.text("run_command", command='echo x >&2; echo "${PWD##*/} $MODE"')
    assert text == "sub test\n[stderr]\nx\n"


async def test_a_run_comes_back_as_its_json_and_its_text_and_history_has_its_origin(launch, jail, helse, service):
    agent = await launch("--yes", "--level", jail)
    good = await agent.call("run_code", code="console.log(6 * 7)", language="js")
    bad = await agent.call("run_command", command="echo out; echo err >&2; exit 3")

    assert [block.text for block in good.content] == ["42\n"] and not good.is_error
    stored = helse.json("show", bad.structured_content["id"])
    assert bad.structured_content == stored | {"notices": []}
    assert (stored["status"], stored["exit_code"], stored["origin"], stored["agent"]) == (
        "failed",
        3,
        "agent",
        "Test agent",
    )
    assert bad.content[0].text == f"{stored['message']}\nerr\nOutput:\nout\n" and not bad.is_error
    assert [run.origin for run in await service.history.list()] == [Origin.AGENT] * 2


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_output_streams_as_progress_and_cancelling_ends_the_run_but_keeps_its_files(launch, jail, service, mode):
    agent, sleep, heard = await launch("--yes", "--level", jail, mode=mode), unique_sleep(), []

    async def on_progress(progress, _total, message):
        heard.append((progress, message))

    call = asyncio.create_task(agent.call("run_command", on_progress, command=f"echo a > a.txt; echo halfway; {sleep}"))
    await eventually(lambda: any("halfway" in message for _, message in heard) and running(sleep))
    call.cancel()
    await asyncio.wait([call])

    assert await agent.text("read_file", path="a.txt") == "a\n"
    assert not running(sleep)
    assert [number for number, _ in heard] == sorted({number for number, _ in heard})
    (run,) = await service.history.list()
    assert (run.status, run.change_count) == (Status.STOPPED, 1)


async def test_figures_come_back_as_images_once_and_the_next_box_is_started_ahead_and_cleared_away(
    connect, docker, helse_home
):
    agent = await connect({"level": docker})
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 3])\nplt.show()\nplt.plot([2])\nplt.savefig('b.png')\nplt.close()"
    drawn = await agent.call("run_code", code=code)
    ahead = await eventually(lambda: helse_containers(helse_home) - {drawn.structured_content["id"]})
    later = await agent.call("run_code", code="print(1)")
    await agent.close()

    images = [base64.b64decode(block.data) for block in drawn.content if block.type == "image"]
    assert len(images) == 2 and all(image.startswith(b"\x89PNG") for image in images)
    assert [block.type for block in later.content] == ["text"]
    assert changed(later.structured_content) == {"b.png": "added"} and later.structured_content["unforeseen"] == []
    assert ahead == {later.structured_content["id"]}
    await eventually(lambda: not helse_containers(helse_home))


async def test_too_many_images_and_false_ones_are_left_out_and_that_is_said(agent):
    reply = await agent.call(
        "run_command", command=f"echo text > a.png; for n in $(seq 20); do echo {PNG} | base64 -d > p$n.png; done"
    )
    images = [block for block in reply.content if block.type == "image"]
    assert [image.data for image in images] == [PNG] * (MAX_IMAGES - 1)
    assert f"Of 21 images, {MAX_IMAGES - 1} are shown" in reply.content[1].text


async def test_long_output_and_long_lists_are_cut_and_that_is_said(agent, service):
    reply = await agent.call("run_command", command="seq 100000; touch $(seq 300)")
    text, result = reply.content[0].text, reply.structured_content
    assert text.startswith("1\n2\n") and text.endswith("\n100000\n") and "[helse: output was cut here" in text
    assert len(text) < MAX_CHARACTERS + 200 and result["stdout"] == text and result["truncated"]
    assert len(result["changes"]) == MAX_LISTED and f"`changes` lists {MAX_LISTED} of 300." in result["notices"]
    assert "\n50000\n" in (await service.history.get(result["id"])).stdout


async def test_a_run_gets_no_input_and_can_shorten_its_time_limit(agent):
    assert (await agent.shell("cat; echo end"))["stdout"] == "end\n"
    late = await agent.call("run_command", command="sleep 100", timeout=0.1)
    assert late.structured_content["status"] == "timed_out"
    assert late.content[0].text == "Timed out: the limit is 100 ms.\n"


async def test_calls_that_come_together_take_turns(agent):
    await asyncio.gather(*(agent.shell(f"n=$(cat log 2>/dev/null); sleep 0.02; echo ${{n}}{n} > log") for n in "abcd"))
    assert sorted((await agent.text("read_file", path="log")).strip()) == list("abcd")


async def test_the_audit_reads_the_files_that_the_agent_wrote(agent):
    await agent.text("write_file", path="helper.py", content="import shutil\nshutil.rmtree('data')\n")
    audit = (await agent.call("audit_code", code="import helper")).structured_content
    assert [finding["source"] for finding in audit["findings"]] == ["helper.py:2"]
    assert [finding["source"] for finding in (await agent.run("import helper"))["findings"]] == ["helper.py:2"]


async def test_a_script_that_ran_among_the_files_is_not_left_there(agent):
    assert (await agent.run("import os\nprint(os.path.exists(__file__), os.listdir())"))[
        "stdout"
    ] == "True ['script.py']\n"
    assert await agent.text("list_files") == "No entries."


@pytest.mark.parametrize("level", ["bwrap", "docker", "e2b"], indirect=True)
async def test_in_a_workspace_the_box_is_kept_and_edits_are_saved(connect, level, service):
    await service.workspaces.create("lab")
    agent = await connect({"level": level}, workspace="lab")
    await agent.text("write_file", path="~/workspace/in.txt", content="seven\n")
    first = await agent.shell("tr a-z A-Z < in.txt > out.txt; echo kept > ~/elsewhere")
    await agent.text("edit_file", path="out.txt", old="SEVEN", new="EIGHT")

    assert first["status"] == "ok" and changed(first) == {"out.txt": "added"}
    assert (await agent.shell("cat out.txt ~/elsewhere"))["stdout"] == "EIGHT\nkept\n"
    assert "Keep files in `~/workspace`" in await agent.guide()
    assert await service.workspaces.read("lab", "out.txt") == b"EIGHT\n"
