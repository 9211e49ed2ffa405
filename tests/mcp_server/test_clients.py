"""Real clients differ from the specification. The official one plays each of them here, under its name."""

import asyncio
import base64
import json
import uuid

import mcp

from helse_desktop.mcp_server.clients import MAX_REPLY_BYTES, fitted
from helse_desktop.model.events import Status
from tests.support.images import engine, workshop  # noqa: F401
from tests.support.running import eventually

DRAW = r"for size in 100 900000; do (printf '\x89PNG\r\n\x1a\n'; head -c $size /dev/zero) > $size.png; done"


def named(name):
    return {"client_info": mcp.types.Implementation(name=name, version="1")}


def sizes_of_images(reply):
    return [len(base64.b64decode(block.data)) for block in reply.content if block.type == "image"]


async def test_a_client_that_prefers_structured_content_gets_figures_with_the_json_as_text(connect):
    agent = await connect(**named("codex-mcp-client"))
    drawn = await agent.call("run_command", command=DRAW)
    assert (drawn.structured_content, sizes_of_images(drawn)) == (None, [108, 900008])
    assert json.loads(drawn.content[0].text)["status"] == "ok"
    assert (await agent.shell("echo 1"))["stdout"] == "1\n"


async def test_claude_desktop_gets_the_figures_that_fit_in_a_megabyte_and_hears_of_the_rest(connect):
    drawn = await (await connect(**named("claude-ai"))).call("run_command", command=DRAW)
    assert (drawn.structured_content["status"], sizes_of_images(drawn)) == ("ok", [108])
    assert "1 of 2 images" in drawn.content[-1].text


def test_text_too_is_cut_to_what_claude_desktop_takes():
    text = "\U0001f600" * 500_000
    reply = {"content": [{"type": "text", "text": text}], "structuredContent": {"text": text}, "isError": False}
    assert len(json.dumps(fitted(reply, "claude-ai"))) < MAX_REPLY_BYTES + 1000
    assert fitted(reply, "another") == reply


async def test_a_build_outlives_a_cancelled_call_whose_code_then_never_runs(connect, docker, service, workshop):  # noqa: F811
    workshop.dockerfile(f"RUN echo {uuid.uuid4()} && echo bu''ilding && sleep 2")
    await service.images.trust(await service.images.need(workshop.project))
    agent, heard = await connect({"level": docker}), []

    async def on_progress(_progress, _total, message):
        heard.append(message)

    call = asyncio.create_task(agent.call("run_command", on_progress, command="touch cancelled"))
    await eventually(lambda: "building" in "".join(heard))
    call.cancel()
    assert "cancelled" not in await agent.text("list_files")
    assert workshop.image_id()
    assert [run.status for run in await service.history.list()] == [Status.STOPPED]
