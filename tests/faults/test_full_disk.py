import json
import os
import re

import pytest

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
