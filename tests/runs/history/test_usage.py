"""What Helse's folders hold, the warning when that grows, and freeing it."""

import os
import shlex
import subprocess

import pytest

from helse_desktop.runs.history.usage import StorageUse
from helse_desktop.service.core import Service
from tests.support.running import Runner

MB = 1 << 20
REWRITE = "head -c 1048576 /dev/urandom > data"


async def rewrite(service, project, times=1):
    project.mkdir(exist_ok=True)
    if not (project / "data").exists():
        (project / "data").write_bytes(os.urandom(MB))
    return [await Runner(service, project)(REWRITE, language="bash", level="host") for _ in range(times)]


async def test_usage_counts_each_file_once_by_project_and_adds_up_to_what_is_on_disk(service, project, helse_home):
    other = project.with_name(os.fsdecode(b"<b>caf\xe9\n"))
    pinned, discarded, _, _ = await rewrite(service, project, 4)
    await service.history.set_pinned(pinned.id, True)
    await service.reviews.discard(discarded.id)
    await service.reviews.apply((await rewrite(service, other))[0].id)

    usage = await service.history.usage()
    megabytes = {each.project: {use: round(each.sizes[use] / MB) for use in StorageUse} for each in usage.projects}
    assert list(megabytes) == [str(project), str(other)]
    assert megabytes[str(project)] == {"pinned": 2, "pending": 2, "undo": 0, "history": 1, "copies": 1}
    assert megabytes[str(other)] == {"pinned": 0, "pending": 0, "undo": 2, "history": 0, "copies": 1}
    sizes = subprocess.check_output(["find", helse_home, "-type", "f", "-printf", "%s\n"]).split()
    assert usage.total_bytes == pytest.approx(sum(map(int, sizes)), abs=100_000)


async def test_growth_is_warned_of_once_with_a_step_that_frees_it(service, project, helse, monkeypatch):
    monkeypatch.setattr("helse_desktop.service.history.WARN_EVERY_BYTES", 12 * MB)
    notices = []
    for _ in range(14):
        async with Service(on_notice=notices.append) as face:
            await rewrite(face, project)
    [warning] = notices
    assert f"for pending changes in {project}" in warning
    step = shlex.split(warning.split("`")[1])[1:]
    kept = int(step[step.index("--keep") + 1])
    assert helse.json(*step)["status"] == "error"  # Nobody has said yes.
    assert len(await service.history.list()) == 14
    done = helse(*step, "--yes")
    assert f"The pending changes of {14 - kept} runs will be lost" in done.stderr
    assert round(helse.json("usage")["projects"][0]["pending"]["bytes"] / MB) == kept + 1 < 8


async def test_prune_pending_keeps_to_its_limit_and_project_and_spares_pins_and_undo(service, project, helse):
    [elsewhere] = await rewrite(service, project.with_name("other"))
    pinned, old, applied, newest = await rewrite(service, project, 4)
    await service.history.set_pinned(pinned.id, True)
    await service.reviews.apply(applied.id)
    assert "--keep or --older-than" in helse("prune", "--pending", "--yes", "--project", project).stderr
    pruned = helse.json("prune", "--pending", "--keep", 1, "--yes", "--project", project)
    assert (pruned["deleted"], pruned["kept"]) == ([old.id], {"pinned": 1, "pending": 0, "undo": 1})
    assert {run.id for run in await service.history.list()} == {elsewhere.id, pinned.id, applied.id, newest.id}
    copies = {each["project"]: each["copies"]["bytes"] >= MB for each in helse.json("usage")["projects"]}
    assert copies == {str(project): False, elsewhere.project: True}
    assert str(project) in helse("usage").stdout
    await service.reviews.undo(applied.id)
    await service.reviews.apply(newest.id)


async def test_a_partly_applied_run_goes_only_when_both_its_halves_are_given_up(service, run):
    result = await run("echo 1 > a; echo 2 > b", language="bash", level="host")
    await service.reviews.apply(result.id, ["a"])
    [usage] = (await service.history.usage()).projects
    for pending, undo in ((True, False), (False, True), (True, True)):
        plan = await service.history.plan_prune(keep=0, give_up_pending=pending, give_up_undo=undo)
        given_up = [StorageUse.PENDING] * pending + [StorageUse.UNDO] * undo
        assert len(plan.dropped) == len(usage.plan(given_up).dropped) == (pending and undo)
