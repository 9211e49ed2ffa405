import asyncio
import os

import pytest

import helse_desktop
from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import Approval, ApprovalNeededError
from helse_desktop.runs.plan import Request
from tests.files.workspaces.verbs import Place
from tests.support.running import printed


async def test_files_outlive_the_box_however_the_run_ends_and_come_back_at_another_level(sales, level, jail, tmp_path):
    (tmp_path / "q1.csv").write_text("a,b\n1,2\n")
    await sales.workspaces.upload("sales", [tmp_path / "q1.csv"])
    first = await sales.run(
        '[ . -ef ~/workspace ] && cat ~/workspace/uploads/q1.csv; echo x > "$TMPDIR/scratch"; mkdir out; echo 1 > out/a',
        level,
    )
    assert (first.status, first.stdout, first.workspace) == (Status.OK, "a,b\n1,2\n", "sales")
    assert ([change.path for change in first.changes], first.review) == (["out/a"], ReviewState.SAVED)

    failed = await sales.run('ls "$TMPDIR" | grep scratch; echo 2 >> out/a; rm uploads/q1.csv; exit 3', level)
    assert (failed.exit_code, failed.stdout) == (3, "")
    assert b" 1\n+2\n" in await sales.service.reviews.patch(failed.id)

    live = await sales.start("echo 3 >> out/a; echo ready; sleep 600", level)
    await printed(live, "ready")
    live.stop()
    assert (await live.wait()).status is Status.STOPPED
    elsewhere = await sales.run("echo 4 >> out/a; cat out/a", jail if level == "host" else "host")
    assert elsewhere.stdout == "1\n2\n3\n4\n"

    await sales.roll_back(failed.id)
    again = await sales.run("echo 5 >> out/a; echo 6 >> uploads/q1.csv", level)
    assert again.status is Status.OK
    assert sales.held == {"out/a": "1\n5\n", "uploads/q1.csv": "a,b\n1,2\n6\n"}


async def test_a_box_sees_nothing_of_another_workspace_or_of_its_own_saves(sales, service, isolated_level):
    await service.workspaces.create("other")
    await (other := Place(service, "other")).write("private.txt", "private")
    result = await sales.run(f"ls -A . ..; cat {other.root}/private.txt; ls {sales.root.parent}/saves", isolated_level)
    assert result.status is Status.FAILED
    assert not {"private", "saves", "contents", "other"} & set(result.stdout.split())
    assert result.stderr.count("No such file") + result.stderr.count("Permission denied") == 2


async def test_a_run_that_times_out_is_saved(sales):
    result = await sales.run("echo part > a; sleep 600", timeout=1)
    assert (result.status, [change.path for change in result.changes]) == (Status.TIMED_OUT, ["a"])


async def test_a_lost_cloud_box_leaves_the_workspace_as_it_was_and_says_so(sales, e2b):
    await sales.write("a", "before")
    live = await sales.start("echo after > a; echo ready; sleep 600", "e2b")
    await printed(live, "ready")
    await asyncio.to_thread(e2b.kill, e2b.live[0])
    result = await live.wait()
    assert (result.status, sales.held) == (Status.ERROR, {"a": "before"})
    assert "The sandbox was lost, and with it the files" in await sales.notices(result)


async def test_a_rollback_restores_modes_links_and_odd_names_and_can_itself_be_rolled_back(sales):
    await sales.run(
        "mkdir -p d/e empty; echo 1 > d/e/f; echo s > run.sh; chmod 755 run.sh; ln -s d/e l; printf x > $'n\\n\\xff'"
    )
    before = sales.held
    run = await sales.run("rm -r d l empty n*; echo file > d; mkdir l; echo 2 > l/g; chmod 600 run.sh; chmod 0 l")
    assert run.status is Status.OK
    rollback = await sales.roll_back("last")
    assert sales.held == before
    assert (sales.root / "run.sh").stat().st_mode & 0o777 == 0o755
    await sales.roll_back(str(rollback.number))
    assert sales.held == {"d": "file\n", "l/g": "2\n", "run.sh": "s\n"}
    await sales.roll_back("1")
    assert sales.held == {}
    with pytest.raises(InputError, match="no single run or save"):
        await sales.roll_back("99")


async def test_a_workspace_in_use_refuses_what_would_disturb_it(sales, tmp_path):
    await sales.write("a", "1")
    live = await sales.start("echo ready; read line; cat uploads/new.txt")
    await printed(live, "ready")
    second = await sales.run("echo 2 > a")
    assert second.status is Status.ERROR and "sales is in use" in second.message
    for refused in (sales.roll_back("1"), sales.workspaces.delete("sales"), sales.write("a", "3")):
        with pytest.raises(ConflictError, match="in use"):
            await refused
    (tmp_path / "new.txt").write_text("new")
    await sales.workspaces.upload("sales", [tmp_path / "new.txt"])
    await live.write(b"\n")
    result = await live.wait()
    assert (result.stdout, result.changes, sales.held["a"]) == ("ready\nnew", (), "1")


async def test_a_script_that_asks_where_it_is_runs_among_the_files_and_leaves_no_trace(sales):
    await sales.write("script.py", "mine")
    await sales.write("helper.py", "NAME = 'helper'")
    code = "import os, helper; print(helper.NAME, os.path.samefile(os.path.dirname(os.path.abspath(__file__)), '.'))"
    result = await sales.run(code, language="python")
    assert (result.stdout, result.changes) == ("helper True\n", ())
    assert sales.held == {"script.py": "mine", "helper.py": "NAME = 'helper'"}


async def test_approval_is_for_one_workspace_and_the_audit_knows_where_it_is(sales, service, jail, project):
    await service.workspaces.create("other")
    (project / ".env").write_text("HELSE_MOUNT=read-only\n")
    code, options = "rm ~/workspace/a.txt", {"level": jail, "language": "bash"}
    plan, other = [
        await service.prepare(Request(code, project=project, options=options, workspace=name))
        for name in ("SALES", "other")
    ]
    assert (plan.project, plan.policy.mount) == (None, "review")
    assert "A rollback can restore it" in plan.audit.findings[0].message
    with pytest.raises(ApprovalNeededError):
        await service.start(other.request, Approval().of(plan))


async def test_deleting_leaves_none_of_its_files_in_helses_folders(sales, service, helse_home):
    marker = os.urandom(12).hex()
    await sales.write("seed", marker)
    result = await sales.run("cp seed out.txt; echo 1 >> seed")
    assert result.artifacts
    await service.workspaces.delete("sales")
    assert [path for path in helse_home.rglob("*") if path.is_file() and marker.encode() in path.read_bytes()] == []
    assert await service.history.list() == []
    await service.workspaces.create("sales")
    assert (sales.held, await service.workspaces.saves("sales")) == ({}, [])


async def test_there_is_no_apply_step_and_the_python_api_can_name_a_workspace(sales, project):
    result = helse_desktop.run("open('a', 'w').write('1')", level="host", workspace="sales")
    assert sales.held == {"a": "1"}
    with pytest.raises(InputError, match="workspace rollback sales"):
        await sales.service.reviews.undo(result.id)
    with pytest.raises(InputError, match="takes the place"):
        helse_desktop.run("print(1)", workspace="sales", project=project)
