"""What the service does around every run, whichever face starts it."""

import pytest

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import APPROVED_AHEAD, Approval, ApprovalNeededError, Unasked
from helse_desktop.runs.plan import Request
from helse_desktop.service.agent_folders import folder_for
from helse_desktop.service.core import Service
from tests.support.running import eventually, result_of

PLAIN, EVERYDAY, DANGER = "echo 1", "mv a b", "rm -rf ~"


@pytest.mark.parametrize(
    ("unasked", "mode", "covered"),
    [
        (Unasked.NONE, "auto", []),
        (Unasked.BY_SETTINGS, "standard", []),
        (Unasked.BY_SETTINGS, "auto", [PLAIN]),
        (Unasked.ON_SCREEN, "standard", [PLAIN]),
        (Unasked.TYPED, "standard", [PLAIN, EVERYDAY]),
        (Unasked.ALL, "standard", [PLAIN, EVERYDAY, DANGER]),
    ],
)
async def test_which_plans_go_unasked(service, project, jail, unasked, mode, covered):
    (project / "a").touch()
    options = {"level": jail, "language": "bash", "mode": mode}
    plans = [
        await service.prepare(Request(code, project=project, options=options)) for code in (PLAIN, EVERYDAY, DANGER)
    ]
    assert [plan.script.code for plan in plans if Approval(unasked).covers(plan)] == covered
    opened = await service.prepare(Request(PLAIN, project=project, options=options | {"network": True}))
    assert Approval(unasked).covers(opened) == (unasked is Unasked.ALL)


async def test_nothing_starts_or_is_recorded_until_the_person_has_answered(service, project, jail):
    request = Request("print(1)", project=project, options={"level": jail})
    with pytest.raises(ApprovalNeededError) as needed:
        await service.start(request, Approval())
    assert (needed.value.plan.script.code, await service.history.list()) == ("print(1)", [])


async def test_a_module_that_is_edited_while_the_run_waits_for_its_turn_does_not_run(service, project, jail):
    (project / "helper.py").write_text("print('read')")
    request = Request("import helper", project=project, options={"level": jail})

    async def meddle(_plan):
        (project / "helper.py").write_text("print('unread')")

    run = await service.start(request, Approval().of(await service.prepare(request)), before=meddle)
    result = await run.wait()
    assert (result.status, result.stdout, "helper.py has changed" in result.message) == (Status.REFUSED, "", True)


@pytest.mark.parametrize("kind", ["one run", "batch", "session", "workflow", "agent's run", "agent's edit"])
async def test_retention_follows_every_kind_of_run(project, jail, monkeypatch, kind):
    monkeypatch.setenv("HELSE_HISTORY_RUNS", "1")
    (project / "input.txt").touch()
    options, heard = {"level": jail, "language": "bash"}, []
    request = Request("true", project=project, options=options)
    async with Service(on_notice=heard.append) as service:
        async with service.workflows.drafting("nightly", request) as draft:
            await service.workflows.save("nightly", draft, APPROVED_AHEAD)
        shared = Request("true", project=project, options=options, shares_copy=True)
        for _ in range(3):
            if kind == "batch":
                each = Request("true", project=project, options=options, each="*.txt")
                await (await service.start_batch(each, APPROVED_AHEAD)).wait()
            elif kind == "workflow":
                await (await service.workflows.start("nightly")).wait()
            elif kind == "agent's edit":
                await (folder := folder_for(service, shared)).open("An agent", Redactor(dict))
                await folder.write("input.txt", b"", "Wrote", None)
            else:
                await result_of(service, shared if kind == "agent's run" else request, keeps_box=kind == "session")
        await eventually(lambda: heard)
    async with Service() as service:
        assert (len(await service.history.list()), "History has reached its limit" in heard[0]) == (1, True)


@pytest.mark.parametrize("where", [{"keeps_box": True}, {"shares_copy": True}])
async def test_changes_add_up_alike_in_a_session_and_for_an_agent(service, project, jail, where):
    def request(code):
        return Request(code, project=project, options={"level": jail, "language": "bash"}, **where)

    first = await result_of(service, request("echo 1 > a.csv"))
    second = await result_of(service, request("cat a.csv > b.csv"))
    assert [change.path for change in second.changes] == ["a.csv", "b.csv"]
    assert [artifact.name for artifact in second.artifacts] == ["b.csv"]
    assert (await service.history.get(first.id)).review == "carried"
