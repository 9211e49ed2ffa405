"""A live run can be undone however it ended."""

import os
import subprocess

import pytest

from helse_desktop.base.errors import HelseError
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.live_note import live_notes
from tests.support.folders import contents
from tests.support.processes import running, unique_sleep
from tests.support.running import wait_until


def kill_a_live_run(helse, level, code):
    sleep = unique_sleep()
    options = ("--yes", "--level", level, "--mount", "read-write", "--language", "bash")
    argv = helse.argv("run", *options, "-c", f"{code}; {sleep}")
    with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: running(sleep))
        process.kill()
    wait_until(lambda: not running(sleep))


async def test_the_snapshot_of_a_killed_live_run_is_kept_and_undo_restores_it(helse, service, project, jail):
    for name in ("edited", "deleted", ".env"):
        (project / name).write_text(f"only copy of {name}")
    before = contents(project)
    kill_a_live_run(helse, jail, 'echo "$0" > edited; rm deleted; echo new > added')
    stages = CopyCache(service.parts.home)  # A Helse that was open all along goes on working.
    stages.acquire(project).release()
    stages.prune()

    [run] = await service.history.list()
    assert (run.status, run.applied, run.change_count) == ("interrupted", True, 3)
    assert "edits that you made in between" in run.message
    await service.reviews.undo(run.id)
    assert contents(project) == before
    stages.prune()
    assert not any(path.is_dir() for path in (service.parts.home.cache / "stages").iterdir())


async def test_a_live_run_past_its_disk_limit_can_be_undone(run, service, project, local_isolated_level):
    (project / "only").write_text("the only copy")
    before, code = contents(project), "rm only; head -c 30000000 /dev/urandom > flood; sleep 30"
    result = await run(code, level=local_isolated_level, language="bash", mount="read-write", disk=10)
    assert (result.status, result.applied) == ("limit_exceeded", True)
    await service.reviews.undo(result.id)
    assert contents(project) == before


def test_a_live_run_that_is_released_uncollected_keeps_its_snapshot_however_old(service, project):
    (project / "only").write_text("the only copy")
    stages = service.parts.copies
    copy = stages.acquire(project, live=True)
    copy.guard("its-box-failed", 1 << 20)
    (project / "only").unlink()
    copy.release()
    [slot] = live_notes(service.parts.home)
    for path in (slot, *slot.iterdir()):
        os.utime(path, (0, 0))
    stages.acquire(project).release()
    stages.sweep()
    stages.prune()
    assert (slot / "copy/only").read_text() == "the only copy"
    assert service.parts.changes.state("its-box-failed") == "applied"


async def test_the_snapshot_of_a_project_that_is_away_goes_only_with_the_persons_word(helse, service, project, jail):
    (project / "only").write_text("the only copy")
    kill_a_live_run(helse, jail, "rm only")
    project.rename(project.with_name("away"))
    await service.history.prune(await service.history.plan_prune(keep=0))
    [run] = await service.history.list()
    with pytest.raises(HelseError, match=r"has changed the project.*is not there.*are kept in"):
        await service.reviews.undo(run.id)
    assert live_notes(service.parts.home)
    await service.history.prune(await service.history.plan_prune(keep=0, give_up_undo=True))
    assert not list(service.parts.home.cache.glob("stages/*/copy"))


def test_a_live_shell_past_its_disk_limit_can_be_undone(helse, project, jail):
    (project / "only").write_text("the only copy")
    before, typed = contents(project), "rm only; head -c 30000000 /dev/urandom > flood; sleep 30\n"
    done = helse("shell", "--yes", "--level", jail, "--mount", "read-write", "--disk", 10, stdin=typed)
    assert "disk limit" in done.stderr
    assert helse("undo", "last").returncode == 0
    assert contents(project) == before
