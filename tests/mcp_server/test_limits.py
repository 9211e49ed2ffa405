"""What a client cannot do, and who approves its runs."""

import asyncio

import mcp
import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.base.errors import InputError
from helse_desktop.mcp_server import approval
from helse_desktop.mcp_server.limits import ServerLimits
from helse_desktop.model.agent_steps import Answer
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.agents import answering
from tests.support.programs import needs
from tests.support.web import Web

VALUE = "value-of-the-secret-5512"


@pytest.fixture
async def window():
    """Another Helse, which says that a person is there."""
    async with Service() as other:
        await other.agents.attend()
        yield other.agents


async def question_in(window):
    while not (waiting := [step for step in (await window.steps_since())[0] if step.is_waiting]):
        await asyncio.sleep(0.02)
    return waiting[0]


async def test_no_argument_chooses_the_level_widens_the_policy_approves_or_applies(connect, service):
    agent = await connect({"timeout": "5"})
    for name, value in {
        "level": "host",
        "network": True,
        "allow_host": ["*"],
        "mount": "read-write",
        "yes": True,
        "apply": True,
    }.items():
        assert f"'{name}' was unexpected" in await agent.error("run_code", code="print(1)", **{name: value})
    for arguments, reason in (
        ({"timeout": 6}, "at most 5 seconds"),
        ({"secrets": ["OTHER"]}, "not given the secret OTHER"),
    ):
        reply = await agent.call("run_code", code="print(1)", **arguments)
        assert reply.is_error and reply.structured_content["status"] == "refused" and reason in reply.content[0].text
    assert await service.history.list() == []


async def test_an_env_file_that_the_agent_writes_changes_no_setting(agent):
    await agent.text(
        "write_file", path=".env", content="HELSE_SANDBOX_TYPE=host\nHELSE_NETWORK=on\nHELSE_TIMEOUT=999\n"
    )
    assert (await agent.run("print(1)"))["level"] == "jail"
    assert (await agent.run("print(1)", timeout=61))["status"] == "refused"
    assert "The network is off" in await agent.guide()


async def test_an_agent_never_writes_the_project_live(connect, service, project):
    with pytest.raises(InputError, match="works on a copy"):
        await ServerLimits(project, None, {"mount": "read-write"}).checked(service)
    await service.settings.save({"mount": "read-write"})
    assert (await (await connect()).shell("touch a"))["review"] == "pending"
    assert list(project.iterdir()) == []


async def test_yes_does_not_cover_packages_that_the_client_or_its_script_adds(agent):
    declared = '# /// script\n# dependencies = ["helse-test-absent"]\n# ///\nprint(1)'
    for result in (await agent.run("print(1)", packages=["helse-test-absent"]), await agent.run(declared)):
        assert result["status"] == "refused" and "installs helse-test-absent" in result["message"]


async def test_a_python_package_of_the_options_is_never_taken_for_an_npm_one(service, project):
    limits = ServerLimits(project, None, {"with": ("rich[jupyter]", "npm:lodash")}, yes=True)

    async def plan_of(code, *packages):
        request, _ = await limits.granting(service, limits.request(code), None, packages, ())
        return await service.prepare(request)

    python, javascript = await plan_of("import rich"), await plan_of("console.log(require('rich'))", "rich")
    assert (python.policy.packages, limits.approval(python.script.language).other_packages(python)) == (
        ("rich[jupyter]", "npm:lodash"),
        [],
    )
    assert (javascript.policy.packages, limits.approval(javascript.script.language).other_packages(javascript)) == (
        ("npm:lodash", "rich"),
        ["rich"],
    )


@needs("curl")
async def test_a_run_has_only_the_secrets_that_it_names_and_no_tool_shows_a_value(
    connect, service, pending, monkeypatch
):
    web = Web()
    try:
        place = web.entry
        await service.secrets.save(Secret("API", (place,)), VALUE, launch_only=True)
        await service.secrets.save(Secret("READABLE"), VALUE[::-1], launch_only=True)
        agent = await connect({"secret": ("API",), "env_secret": ("READABLE",)})
        command = f'curl -s http://{place}/; echo "[$API][$READABLE]" | tee note'
        without = await agent.call("run_command", command=command)
        named = await agent.shell(command, secrets=["API", "READABLE"])
    finally:
        web.stop()

    assert without.content[0].text.endswith("[][]\n") and "Blocked: host.helse.internal" in without.content[1].text
    assert named["stdout"] == "hello[helse-placeholder-for-API][[redacted READABLE]]\n"
    assert [request.headers["Authorization"] for request in web.seen] == [f"Bearer {VALUE}"]
    assert await agent.text("read_file", path="note") == named["stdout"].removeprefix("hello")
    assert (await agent.shell("cat note"))["stdout"] == named["stdout"].removeprefix("hello")
    assert await agent.text("search_files", pattern=VALUE[::-1][:8]) == "No matches."
    assert "holds a secret" in await agent.error("edit_file", path="note", old=VALUE[-1], new="x")
    guide = await agent.guide()
    assert "Secret API" in guide and VALUE not in guide and VALUE[::-1] not in guide
    await agent.text("write_file", path="other", content="x")
    assert [item.change.secrets for item in (await service.reviews.review((await pending()).id)).items] == [
        ("READABLE",),
        (),
    ]


async def test_with_nobody_to_ask_a_run_is_refused_with_the_reason_and_history_says_so(connect, service):
    agent = await connect(yes=False)
    reply = await agent.call("run_command", command="touch a")
    assert reply.is_error and reply.structured_content["status"] == "refused"
    assert "ask before every run" in reply.content[0].text and "window is not open" in reply.content[0].text
    assert await agent.text("list_files") == "No entries."
    (run,) = await service.history.list()
    assert run.status is Status.REFUSED and "needs the person's approval" in run.message


async def test_in_auto_mode_only_a_run_with_something_to_weigh_needs_approval(connect, service):
    await service.settings.save({"mode": "auto"})
    agent = await connect(yes=False)
    assert (await agent.run("print(1)"))["status"] == "ok"
    await agent.text("write_file", path="tidy.py", content="import shutil\nshutil.rmtree('data')\n")
    assert "the audit found 1 warning" in (await agent.run("import tidy"))["message"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_client_asks_its_person_and_only_a_yes_runs(launch, jail, mode):
    elicit = answering("decline", "cancel", False, "accept", True)
    agent = await launch("--level", jail, mode=mode, elicitation_callback=elicit)
    code = "import shutil\nshutil.rmtree('data', True)\nprint('ran \x1b[2J')"
    results = [await agent.run(code) for _ in range(5)]

    assert [result["status"] for result in results] == ["refused"] * 4 + ["ok"]
    assert "did not approve" in results[0]["message"] and 'without "Run it" ticked' in results[3]["message"]
    assert "Jail level" in elicit.asked[0] and "Warning, line 2" in elicit.asked[0]
    assert "3 | print('ran \\x1b[2J')" in elicit.asked[0]


async def test_an_answer_counts_once_and_only_for_the_code_and_files_that_were_asked_about(connect):
    agent = await connect(yes=False, elicitation_callback=answering())
    yes = {"approval": mcp.types.ElicitResult(action="accept", content={"approve": True})}

    async def call(code, token=None):
        session = agent.client.session
        return await session.call_tool(
            "run_code", {"code": code}, input_responses=yes, request_state=token, allow_input_required=True
        )

    def asks(reply):
        return isinstance(reply, mcp.types.InputRequiredResult)

    assert asks(await call("print(1)")) and asks(await call("print(1)", "made up"))
    assert asks(await call("print(2)", (await call("print(1)")).request_state))
    token = (await call("print(1)")).request_state
    await agent.text("write_file", path="sitecustomize.py", content="print(3)")
    assert asks(await call("print(1)", token))
    token = (await call("print(1)")).request_state
    assert (await call("print(1)", token)).structured_content["status"] == "ok"
    assert asks(await call("print(1)", token))


async def test_the_client_is_not_asked_when_the_person_has_ruled_that_out(connect):
    elicit = answering(True)
    agent = await connect(yes=False, elicitation=False, elicitation_callback=elicit)
    assert (await agent.run("print(1)"))["status"] == "refused" and elicit.asked == []


async def test_an_open_window_is_asked_first_and_the_client_once_it_closes(connect, window):
    elicit = answering(True)
    agent = await connect(yes=False, elicitation_callback=elicit)
    call = asyncio.create_task(agent.run("print(1)"))
    step = await question_in(window)
    assert (step.code, step.agent, elicit.asked) == ("print(1)", "Test agent", [])
    await window.leave()
    assert (await call)["status"] == "ok" and len(elicit.asked) == 1


async def test_a_question_that_nobody_answers_ends_in_a_refusal(connect, window, monkeypatch):
    monkeypatch.setattr(approval, "PATIENCE_S", 0.2)
    assert "Nobody answered" in (await (await connect(yes=False)).run("print(1)"))["message"]


async def test_files_cannot_change_while_the_person_reads_and_what_they_discard_meanwhile_is_gone(
    connect, window, service, pending
):
    agent = await connect(yes=False)
    await agent.text("write_file", path="unwanted", content="")
    call = asyncio.create_task(agent.shell("ls"))
    step = await question_in(window)
    writing = asyncio.create_task(agent.text("write_file", path="late", content=""))
    assert (await service.reviews.discard((await pending()).id)).review is ReviewState.DISCARDED
    await window.answer(step, Answer.APPROVE)
    assert ((await call)["status"], (await call)["stdout"]) == ("ok", "")
    await writing
