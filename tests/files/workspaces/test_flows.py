"""Workflows."""

import os
from dataclasses import replace

import pytest

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import Approval
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.running import result_of

COUNTER = "log = open('log.txt', 'a'); n = log.tell(); log.write('x'); open(f'out-{n}.csv', 'w').write('a'); print(n)"


async def save(service, name, code=COUNTER, *, approves=True, workspace=None, **options):
    request = Request(code, options={"level": "host", "language": "python", **options}, workspace=workspace)
    async with service.workflows.drafting(name, request) as draft:
        approval = Approval().of(await service.prepare(draft))
        return await service.workflows.save(name, draft, approval if approves else approval.denied("No."))


async def run(service, name):
    return await (await service.workflows.start(name)).wait()


async def test_each_run_has_a_fresh_box_and_the_files_of_the_last(service, level):
    fresh = "import os; mark = os.path.expanduser('~/.mark'); assert not os.path.exists(mark); open(mark, 'w')\n"
    assert (await save(service, "count", fresh + COUNTER, level=level)).policy.timeout_s == 30 * 60
    assert [(await run(service, "count")).stdout for _ in range(2)] == ["0\n", "1\n"]
    listed = await service.workflows.runs("count")
    assert [sorted(output.name for output in each.artifacts) for each in listed] == [
        ["log.txt", "out-1.csv"],
        ["log.txt", "out-0.csv"],
    ]


async def test_nothing_is_saved_or_edited_without_approval(service):
    with pytest.raises(RefusedError, match="not approved"):
        await save(service, "count", approves=False)
    assert (await service.workflows.list(), await service.workspaces.names()) == ([], [])
    await save(service, "count", "print('approved')")
    with pytest.raises(RefusedError, match="not approved"):
        await save(service, "count", "print('edited')", approves=False)
    assert (await run(service, "count")).stdout == "approved\n"


async def test_later_settings_cannot_widen_a_workflow(service, jail):
    saved = await save(service, "count", level=jail)
    looser = {"HELSE_SANDBOX_TYPE": "host", "HELSE_NETWORK": "on", "HELSE_ALLOWED_HOSTS": "*", "HELSE_TIMEOUT": "9999"}
    async with Service({**os.environ, **looser}) as later:
        assert (await run(later, "count")).policy == saved.policy
    service.parts.workspaces.workflows.put(replace(saved, policy=replace(saved.policy, key_project="/elsewhere")))
    with pytest.raises(RefusedError, match="another policy"):
        await service.workflows.start("count")


async def test_the_time_limit_can_be_lowered_and_not_raised(service):
    with pytest.raises(InputError, match="at most 30 minutes"):
        await save(service, "slow", timeout=1801)
    await save(service, "slow", "import time; time.sleep(600)", timeout=0.2)
    assert (await run(service, "slow")).status is Status.TIMED_OUT


async def test_the_limit_also_ends_a_run_that_never_gets_to_its_code(service):
    await save(service, "stuck")
    plan = await service.prepare(service.workflows.request_of(await service.workflows.get("stuck")))
    assert plan.request.deadline_s == 30 * 60
    with plan.workspace.open():  # The run waits for this.
        result = await result_of(service, plan.request, deadline_s=0.1)
    assert (result.status, result.stdout) == (Status.TIMED_OUT, "")


async def test_a_workflow_takes_an_existing_workspace_only_when_told_and_deletes_it_with_itself(sales, service):
    await sales.write("a", "1")
    with pytest.raises(InputError, match="already a workspace sales"):
        await save(service, "sales")
    await save(service, "report", workspace="sales")
    with pytest.raises(InputError, match="belongs to the workflow report"):
        await save(service, "other", workspace="SALES")
    with pytest.raises(InputError, match="belongs to the workflow report"):
        await service.workspaces.delete("sales")
    await service.workflows.delete("Report")
    assert (await service.workflows.list(), sales.root.exists()) == ([], False)
