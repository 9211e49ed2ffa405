"""`helse diff`, `apply`, `undo` and `discard`, after real runs."""

import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from tests.files.bench import act, age, git_apply, identities, in_full
from tests.support.folders import NUMBERED, THREE_HUNKS, snapshot, write
from tests.support.levels import LEVELS, LOCAL_LEVELS


@pytest.fixture
def ran(helse):
    def run(script):
        result = helse.json("run", "--yes", "--level", "host", "--language", "bash", "-c", script)
        assert result["status"] == "ok", result
        return result

    return run


def test_diff_apply_and_undo(helse, ran, project, tmp_path):
    write(project, {"a": b"1\r\n", "gone": "x"})
    before, twin = snapshot(project), shutil.copytree(project, tmp_path / "twin")
    run = ran(r"printf '2\377\r\n' >> a; rm gone; echo 3 > $'caf\351'")
    git_apply(twin, helse("diff", "last", stdin=b"").stdout)
    assert helse.json("apply", "last", "--project", project, cwd=tmp_path)["applied"] is True
    assert snapshot(project) == snapshot(twin) != before
    assert helse.json("undo", run["id"], cwd=tmp_path)["review"] == "pending"
    assert (snapshot(project), helse.json("show", "last")["applied"]) == (before, False)


def test_a_conflict_exits_1_until_it_is_settled(helse, ran, project):
    ran("echo run > a.txt; echo 2 > b; echo 3 > .env")
    write(project, {"a.txt": "mine"})
    refused = helse("apply", "last")
    assert (refused.returncode, os.listdir(project)) == (1, ["a.txt"])
    assert "conflict in a.txt" in refused.stderr
    report = helse("apply", "last", "--on-conflict", "save-copy").stderr
    assert all(words in report for words in ("Applied 1 change", "as a.from-run.txt", ".env: held back"))
    assert helse.json("discard", "last")["review"] == "applied"


def test_merge_joins_edits_and_exits_1_while_they_overlap(helse, ran, project):
    write(project, {"a": "1\n2\n3\n"})
    ran("sed -i s/3/run/ a")
    write(project, {"a": "1\n2\nmine\n"})
    refused = helse("apply", "last", "--on-conflict", "merge")
    assert (refused.returncode, "overlap in 1 place" in refused.stderr) == (1, True)
    write(project, {"a": "mine\n2\n3\n"})
    assert "Merged with your own edits: a." in helse("apply", "last", "--on-conflict", "merge").stderr
    assert (project / "a").read_text() == "mine\n2\nrun\n"
    assert [(c["outcome"], c["merged"]) for c in helse.json("diff", "last")["changes"]] == [("applied", True)]


def test_hunks_are_numbered_and_chosen(helse, ran, project, tmp_path):
    write(project, {"a:b": NUMBERED})
    write(tmp_path, {"new": THREE_HUNKS})
    ran(f"cp {tmp_path}/new a:b")
    assert "@@ hunk 3\n" in helse("diff", "last", "--hunks").stdout
    assert helse("apply", "last", "--hunk", "a:b:one").returncode == 2
    assert "(1 in part)" in helse("apply", "last", "--hunk", "a:b:1-2").stderr
    assert (project / "a:b").read_text() == THREE_HUNKS.replace("line 40", "line 39\nline 40")
    [change] = helse.json("diff", "last")["changes"]
    assert (change["lines_added"], change["lines_removed"], change["hunks"], change["applied_hunks"]) == (
        2,
        3,
        3,
        [1, 2],
    )
    assert "+2 -3  a:b  hunks applied: 1, 2" in helse("diff", "last", "--stat").stdout


def test_a_patch_cannot_act_on_the_terminal(helse, ran, project):
    ran(r"printf '\033[2Jhidden\n' > a; head -c 99 /dev/zero > b")
    ours, theirs = pty.openpty()
    subprocess.run(helse.argv("diff", "last"), stdout=theirs, cwd=project, check=True)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert rb"+\x1b[2Jhidden" in shown
    assert b"Binary content differs" in shown


def test_without_a_run_there_is_an_error_in_json(helse):
    assert helse.json("undo", "last")["status"] == "error"


@pytest.mark.parametrize(
    ("level", "mount"),
    [*((level, "review") for level in LEVELS), *((level, "read-write") for level in LOCAL_LEVELS)],
    indirect=["level"],
)
async def test_a_real_runs_changes_apply_and_undo_at_every_level(run, service, project, level, mount):
    write(project, {"out/v1": "one", "t": b"a\r\nb\r\n"})
    before = snapshot(project)
    script = r"rm -r out; mkdir out; echo 2 > out/v2; printf 'c\r\n' >> t"
    result = await run(script, level=level, language="bash", mount=mount)
    assert (snapshot(project) == before) == (mount == "review")
    assert (await service.reviews.apply(result.id)).applied
    assert (os.listdir(project / "out"), (project / "t").read_bytes()) == (["v2"], b"a\r\nb\r\nc\r\n")
    assert {path.stat().st_uid for path in project.rglob("*")} == {os.getuid()}
    await service.reviews.undo(result.id)
    assert snapshot(project) == before


LOOKS_AND_SORTS = """
import os, pathlib, shutil
for name in ("a.jpg", "b.jpg", "album", "album/link", "twin"):
    status = os.lstat(name)
    print(name, status.st_mtime_ns, name == "twin" and status.st_nlink, os.listxattr(name, follow_symlinks=False))
os.mkdir("2011")
os.rename("a.jpg", "2011/b.jpg")
os.rename("b.jpg", "2011/a.jpg")
os.rename("album", "2011/album")
os.link("2011/a.jpg", "favourite")
shutil.copy2("dated", "copy")
os.utime("dated", (0, 1_000_000_000))
os.setxattr("tagged", "user.tag", b"red")
pathlib.Path("same").write_text(pathlib.Path("same").read_text())
pathlib.Path("touched").touch()
open("twin", "a").write("more")
"""


@pytest.mark.parametrize("level", LEVELS, indirect=True)
async def test_a_run_sees_and_keeps_metadata_as_it_would_outside(run, service, project, tmp_path, level):
    for root in (project, direct := tmp_path / "direct"):
        write(root, dict.fromkeys(["a.jpg", "b.jpg", "album/empty", "dated", "tagged", "same", "touched", "text"], ""))
        act(root, "ln text twin; ln -s empty album/link; echo 1 > same")
        age(root)
    outside = subprocess.run([sys.executable, "-c", LOOKS_AND_SORTS], cwd=direct, capture_output=True, text=True)
    before, inodes = in_full(project), identities(project)
    result = await run(LOOKS_AND_SORTS, level=level)
    assert (result.stdout, result.stderr) == (outside.stdout, "")
    await service.reviews.apply(result.id)
    applied, wanted = in_full(project), in_full(direct)
    for path in (".", "2011", "touched", "text", "twin"):
        assert applied[path].date > wanted[path].date
        wanted[path] = wanted[path]._replace(date=applied[path].date)
    assert applied == {**wanted, "same": before["same"]}
    assert identities(project)["2011/b.jpg"] == inodes["a.jpg"]
    await service.reviews.undo(result.id)
    assert in_full(project) == before


def test_a_change_of_dates_says_so(helse, ran, project):
    write(project, {"a": "1"})
    os.utime(project / "a", (0, 1_300_000_000))
    assert ran("touch -d @1000000000 a")["changes"][0]["kind"] == "modified"
    [change] = helse.json("diff", "last")["changes"]
    assert (change["same_content"], change["date_before"], change["date_after"]) == (
        True,
        "2011-03-13T07:06:40+00:00",
        "2001-09-09T01:46:40+00:00",
    )
    for options in ((), ("--stat",)):
        assert re.search(r"date 2011-03-1\d [\d:]+ to 2001-09-0", helse("diff", "last", *options).stdout)


def test_an_undo_that_leaves_a_later_runs_file_says_so(helse, ran, project):
    first, second = (helse.json("apply", ran(f"echo {number} > a")["id"])["id"] for number in (1, 2))
    report = helse("undo", first, "--keep-mine").stderr
    assert f"Not everything was undone, because run {second} has since changed a." in report
    assert ["Undone" in helse("undo", run).stderr for run in (second, first)] == [True, True]
    assert os.listdir(project) == []
