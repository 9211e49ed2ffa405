"""A live run can be undone even when its Helse was killed."""

import subprocess

from helse_desktop.files.staging import Stages
from tests.support.folders import contents
from tests.support.processes import running, unique_sleep
from tests.support.running import wait_until


async def test_the_snapshot_of_a_killed_live_run_is_kept_and_undo_restores_it(helse, service, project, jail):
    for name in ("edited", "deleted", ".env"):
        (project / name).write_text(f"only copy of {name}")
    before, sleep = contents(project), unique_sleep()
    code = f'echo "$0" > edited; rm deleted; echo new > added; {sleep}'
    argv = helse.argv("run", "--yes", "--level", jail, "--mount", "read-write", "--language", "bash", "-c", code)
    with subprocess.Popen(argv, cwd=project, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: running(sleep))
        process.kill()
    wait_until(lambda: not running(sleep))
    stages = Stages(service.parts.home)  # A Helse that was open all along goes on working.
    stages.acquire(project).release()
    stages.prune()

    [run] = await service.history.list()
    assert (run.status, run.applied, run.change_count) == ("interrupted", True, 3)
    assert "edits that you made in between" in run.message
    await service.reviews.undo(run.id)
    assert contents(project) == before
    stages.prune()
    assert not any(path.is_dir() for path in (service.parts.home.cache / "stages").iterdir())
