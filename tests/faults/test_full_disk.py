import json
import os
import re
import shlex

import pytest

from tests.support.folders import contents
from tests.support.small_disk import small_disk

WRITER = "import os; print('worked'); open('kept.txt', 'w').write('new'); open('big', 'wb').write(os.urandom(1 << 20))"


def assert_says_the_disk_is_full(done):
    assert "Traceback" not in done.stderr
    assert re.search("disk .*(is full|free)|No space left", json.loads(done.stdout)["message"])


@pytest.fixture
def home_disk(helse_home, jail):
    with small_disk(helse_home, 16) as disk:
        yield disk


def test_whenever_helses_disk_fills_up_it_says_so_and_carries_on_once_there_is_room(helse, home_disk, project, jail):
    def command(*arguments):
        return home_disk.run(*helse.argv(*arguments, "--json"), cwd=project)

    (project / "kept.txt").write_text("old")
    earlier = json.loads(command("run", "--yes", "--level", jail, "-c", "open('kept.txt', 'a').write('er')").stdout)
    (project / "data").write_bytes(os.urandom(1 << 20))
    # No room for history, then none for the copy, and then none to keep the changes.
    for room_bytes in (0, 600 << 10, 2700 << 10):
        home_disk.fill(leave_bytes=room_bytes)
        done = command("run", "--yes", "--level", jail, "-c", WRITER)
        assert done.returncode == 125
        assert_says_the_disk_is_full(done)
        home_disk.free()
    assert json.loads(done.stdout)["stdout"] == "worked\n"
    assert sorted(os.listdir(project)) == ["data", "kept.txt"]
    assert command("apply", earlier["id"]).returncode == 0
    assert (project / "kept.txt").read_text() == "older"
    assert json.loads(command("run", "--yes", "--level", jail, "-c", WRITER).stdout)["status"] == "ok"


def test_an_apply_that_fills_the_projects_disk_changes_nothing_and_can_be_tried_again(helse, project, jail):
    with small_disk(project, 4) as disk:
        (disk.files / "kept.txt").write_text("old")
        assert disk.run(*helse.argv("run", "--yes", "--level", jail, "-c", WRITER), cwd=project).returncode == 0
        disk.fill(leave_bytes=100 << 10)
        done = disk.run(*helse.argv("apply", "last", "--json"), cwd=project)
        assert done.returncode == 1
        assert_says_the_disk_is_full(done)
        disk.free()
        assert {path.name: path.read_text() for path in disk.files.iterdir()} == {"kept.txt": "old"}
        assert disk.run(*helse.argv("apply", "last"), cwd=project).returncode == 0
        assert (disk.files / "big").stat().st_size == 1 << 20


@pytest.fixture(params=["one disk", "state apart"])
def crowded(request, helse, helse_home, project, jail):
    """Two files of 8 MB, and too little room to store what a live run does to them."""
    for name in ("deleted", "rewritten"):
        (project / name).write_bytes(os.urandom(8 << 20))
    with small_disk(helse_home if request.param == "one disk" else helse_home / "state", 40) as disk:
        disk.fill(leave_bytes=(20 if request.param == "one disk" else 4) << 20)
        disk.helse = lambda *arguments: disk.run(*helse.argv(*arguments), cwd=project)
        yield disk


DESTROY = "rm deleted; head -c 8388608 /dev/urandom > rewritten"
LIVE = ("--yes", "--level", "bwrap", "--mount", "read-write")


@pytest.mark.parametrize("how", ["run", "session"])
def test_a_live_run_on_a_full_disk_says_so_and_is_undone_once_there_is_room(helse, crowded, helse_home, project, how):
    os.utime(project / "deleted", (1_300_000_000, 1_300_000_000))
    before = contents(project)
    if how == "run":
        done = crowded.helse("run", *LIVE, "--language", "bash", "-c", DESTROY)
    else:
        typed = f"echo {shlex.quote(DESTROY)} | {shlex.join(helse.argv('shell', *LIVE))}"
        done = crowded.run("sh", "-c", typed, cwd=project)
    crowded.fill(leave_bytes=1 << 20)
    [run] = json.loads(crowded.helse("history", "--json").stdout)
    assert (run["applied"], run["change_count"]) == (True, 2)
    assert "has changed the project" in done.stderr or "2 changes" in done.stderr
    changed = contents(project)

    for note in helse_home.glob("cache/stages/*/live-1.json"):
        os.utime(note, (0, 0))
    crowded.helse("run", "--yes", "--level", "bwrap", "-c", "print(1)")
    assert crowded.helse("prune", "--keep", "0", "--yes").returncode == 0
    crowded.fill(leave_bytes=1 << 20)
    refused = crowded.helse("undo", run["id"])
    assert (refused.returncode, contents(project)) == (1, changed)
    assert "No space left" in refused.stderr

    crowded.free()
    (project / "later").write_text("made after the run")
    assert crowded.helse("undo", run["id"]).returncode == 0
    (project / "later").unlink()
    assert (contents(project), (project / "deleted").stat().st_mtime) == (before, 1_300_000_000)


def test_a_live_run_that_fills_the_disk_under_helse_can_be_undone(helse, tmp_path, jail):
    with small_disk(tmp_path / "disk", 16) as disk:
        (disk.files / "project").mkdir()
        (disk.files / "project/only").write_bytes(original := os.urandom(2 << 20))
        options = {"cwd": disk.folder / "project", "env": os.environ | {"HELSE_HOME": str(disk.folder / "home")}}
        code = "rm only; cat /dev/urandom > flood"
        done = disk.run(*helse.argv("run", *LIVE, "--language", "bash", "--json", "-c", code), **options)
        assert {change["path"] for change in json.loads(done.stdout)["changes"]} == {"only", "flood"}
        assert "has changed the project" in done.stderr
        (disk.files / "project/flood").unlink()
        assert disk.run(*helse.argv("undo", "last"), **options).returncode == 0
        assert {path.name: path.read_bytes() for path in (disk.files / "project").iterdir()} == {"only": original}
