import json
import subprocess

import pytest

from helse_desktop.service.core import Service
from tests.files.workspaces.dying import AFTER, BEFORE, RUN_ID
from tests.files.workspaces.verbs import homes_after_deaths
from tests.support.folders import held_in
from tests.support.small_disk import small_disk


@pytest.mark.parametrize(
    ("act", "outcomes"),
    [("save", [AFTER]), ("trim", [AFTER]), ("rollback", [BEFORE, AFTER]), ("edit", [AFTER, AFTER | {"edited": "6"}])],
)
def test_sigkill_at_any_step_leaves_a_whole_state_that_can_still_be_rolled_back(tmp_path, act, outcomes):
    seen = []
    for parts in homes_after_deaths(act, tmp_path / "homes"):
        workspace = parts.workspaces.get("w")
        with workspace.open() as opened:
            opened.save()
            seen.append(held_in(workspace.root))
            opened.roll_back(RUN_ID)
        assert held_in(workspace.root) == BEFORE
    assert all(held in outcomes for held in seen) and all(outcome in seen for outcome in outcomes)


async def test_sigkill_at_any_step_of_a_deletion_leaves_all_of_the_workspace_or_none(tmp_path):
    for parts in homes_after_deaths("delete", tmp_path / "homes"):
        async with Service(parts.environ):
            catalog = parts.workspaces
        if workspace := catalog.find("w"):
            assert held_in(workspace.root) == AFTER
        else:
            assert catalog.all() == []
            assert list((parts.home.state / "workspaces").glob(".gone-*")) == []


async def test_what_a_killed_helse_had_not_saved_is_saved_as_its_run(sales, helse, jail):
    argv = helse.argv(
        "run", "-y", "--level", jail, "-w", "sales", "--language", "bash", "-c", "echo 1 > a; echo ready; sleep 600"
    )
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=helse.folder) as process:
        process.stdout.readline()
        process.kill()
    (killed,) = await sales.service.history.list()
    assert (killed.status, (await sales.run("cat a", jail)).stdout) == ("interrupted", "1\n")
    await sales.roll_back(killed.id)
    assert sales.held == {}


def test_a_full_disk_is_explained_and_the_files_are_saved_once_there_is_room(helse, helse_home, project, jail):
    with small_disk(helse_home, 12) as disk:

        def command(*arguments):
            done = disk.run(*helse.argv(*arguments, "--json"), cwd=project)
            assert "Traceback" not in done.stderr
            return json.loads(done.stdout)

        command("workspace", "create", "w")
        (project / "large").write_bytes(b"1" * (2 << 20))
        disk.fill(leave_bytes=3 << 20)
        assert "disk is too full" in command("workspace", "upload", "w", "large")["message"]
        run = command("run", "-y", "--level", jail, "-w", "w", "-c", "open('big', 'wb').write(b'1' * (2 << 20))")
        assert run["status"] == "error" and "disk is full. Nothing is lost" in run["message"]
        disk.free()
        files = disk.files / "state/workspaces/w/files"
        assert (files / "big").stat().st_size == 2 << 20
        assert command("workspace", "rollback", "w", run["id"])["save"]["change_count"] == 1
        assert held_in(files) == {}
