"""An approval covers what was shown and nothing else, whichever face asks. It is here because one face is the window.

Each face is asked about `job.py`. The person says yes, but just before that `meddle` changes something. The face must
then ask again, and run only after the second yes. It returns what the run printed.
"""

import asyncio

import mcp
import pytest

import helse_desktop
from tests.support.agents import Agent, answering, over_stdio
from tests.support.terminal import converse

JOB = "import helper, shutil\nshutil.rmtree('old', True)\nprint('job' + str(1), helper.WORD)\n"
CHANGES = {
    "code": ("job.py", JOB.replace("str(1)", "str(2)"), "job2 one"),
    "module": ("helper.py", "WORD = 'two'\n", "job1 two"),
    "policy": (".env", "HELSE_TIMEOUT=30\n", "job1 one"),
}


def command_line(request, project, meddle):
    def meddle_and_agree():
        meddle()
        return "y\n"

    answers = [("Run it?", meddle_and_agree), ("Run it?", "y\n")]
    code, shown = converse(request.getfixturevalue("helse"), ["run", "job.py"], answers)
    _, between, after = shown.split("Run it?")
    assert (code, "has changed since it was shown" in between) == (0, True)
    return after


def window(request, project, meddle):
    desk = request.getfixturevalue("at_jail")
    controller = desk.window.controller
    desk.paste(JOB)
    desk.ui.button(desk.window, "Approve and run")
    meddle()
    if (code := (project / "job.py").read_text()) != JOB:
        desk.edit.selectAll()
        desk.edit.insert_code(code)
    controller.approve()  # before the audit has caught up
    desk.sees("has changed since it was shown")
    desk.finish()
    assert controller.run is None
    return desk.approve_and_run().stdout


def mcp_server(request, project, meddle):
    yes = {"approval": mcp.types.ElicitResult(action="accept", content={"approve": True})}

    async def talk():
        agent = await Agent(over_stdio(project, elicitation_callback=answering())).opened()

        async def call(token):
            code = {"code": (project / "job.py").read_text()}
            return await agent.client.session.call_tool(
                "run_code", code, input_responses=yes, request_state=token, allow_input_required=True
            )

        try:
            first = await call(None)
            meddle()
            second = await call(first.request_state)
            assert isinstance(second, mcp.types.InputRequiredResult)
            return (await call(second.request_state)).structured_content["stdout"]
        finally:
            await agent.close()

    return asyncio.run(talk())


def python_api(request, project, meddle):
    asked = []

    def ask(question):
        asked.append(question.digest)
        if len(asked) == 1:
            meddle()
        return True

    result = helse_desktop.run(JOB, project=project, ask=ask)
    if (code := (project / "job.py").read_text()) != JOB:  # Other code is another call.
        result = helse_desktop.run(code, project=project, ask=ask)
    assert len(asked) == len(set(asked)) == 2
    return result.stdout


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("face", [command_line, window, mcp_server, python_api])
def test_a_change_after_approval_asks_again(request, monkeypatch, project, jail, face, change):
    monkeypatch.setenv("HELSE_SANDBOX_TYPE", jail)
    (project / "job.py").write_text(JOB)
    (project / "helper.py").write_text("WORD = 'one'\n")
    name, text, printed = CHANGES[change]
    assert printed in face(request, project, lambda: (project / name).write_text(text))
