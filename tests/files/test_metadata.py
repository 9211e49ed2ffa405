"""Dates, attributes, hard links and owners: what a run sees, what an apply keeps, and what an undo gives back."""

import json
import marshal
import os
import shutil
import struct
import subprocess

import pytest

from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.tree import Tree
from tests.files.bench import act, age, identities, in_full
from tests.files.conftest import NOBODY
from tests.support.folders import snapshot
from tests.support.programs import needs

ACCESS_LIST = "system.posix_acl_access"
# The owner, one named user, the group, the mask and everyone else.
READER = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, NOBODY, 4, 4, -1, 16, 4, -1, 32, 4, -1)


def dated(bench, files, then="true"):
    bench.write(files)
    act(bench.project, then)
    age(bench.project)
    return in_full(bench.project)


@pytest.mark.parametrize("live", [False, True])
def test_a_move_is_a_move(bench, live):
    bench.write({"a.jpg": "photo"})
    photo = bench.project / "a.jpg"
    os.link(photo, bench.outside / "backup.jpg")
    os.setxattr(photo, "user.rating", b"5")
    os.setxattr(photo, ACCESS_LIST, READER)
    if os.geteuid() == 0:
        os.chown(photo, NOBODY, NOBODY)
    before = dated(bench, {})
    assert bench.run("mkdir 2011; mv a.jpg 2011", live=live) == {"2011/a.jpg": "renamed"}
    for _ in range(2):
        bench.apply()
        assert in_full(bench.project)["2011/a.jpg"]._replace(names=()) == before["a.jpg"]._replace(names=())
        assert (bench.project / "2011/a.jpg").samefile(bench.outside / "backup.jpg")
        bench.undo()
        assert in_full(bench.project) == before
        assert photo.samefile(bench.outside / "backup.jpg")


@pytest.mark.parametrize("content", ["", "same"])
def test_equal_files_with_equal_dates_each_stay_themselves(bench, content):
    bench.write({str(number): content for number in range(30)})
    act(bench.project, "touch -d 2011-01-01 *")
    before = identities(bench.project)
    changes = bench.run("mkdir d; for n in $(seq 0 27); do mv $n d/$((27 - n)); done; mv 28 t; mv 29 28; mv t 29")
    bench.apply()
    moved = {f"d/{27 - number}": before[str(number)] for number in range(28)}
    assert identities(bench.project) == {**moved, "28": before["29"], "29": before["28"]}
    assert [changes[path] for path in moved] == ["renamed"] * 28
    bench.undo()
    assert identities(bench.project) == before


def test_a_file_that_is_moved_and_edited_keeps_its_attributes_and_its_other_name(bench):
    bench.write({"a": "1"})
    os.setxattr(bench.project / "a", ACCESS_LIST, READER)
    before = dated(bench, {}, "ln a twin")
    assert bench.run("mv a b; echo unlike > b") == {"b": "renamed", "twin": "modified"}
    bench.apply()
    after = in_full(bench.project)["b"]
    assert (after.attributes, after.names, bench.text("twin")) == (before["a"].attributes, ("b", "twin"), "unlike\n")
    bench.undo()
    assert in_full(bench.project) == before


def test_undo_gives_a_deleted_file_back_its_special_bits_and_access_list(bench):
    bench.write({"d/tool": "1"})
    os.setxattr(bench.project / "d/tool", ACCESS_LIST, READER)
    before = dated(bench, {}, "chmod 2755 d d/tool; ln d/tool other; ln -s tool d/link")
    bench.run("rm -r d")
    bench.apply()
    bench.undo()
    assert in_full(bench.project) == before


def test_setgid_folders_stay_so_and_pass_it_on(bench):
    dated(bench, {"shared/a": "1", "moves/b": "2"}, "chmod 2775 shared moves")
    bench.run("chmod 770 shared; mkdir -p shared/new/deep; mv moves moved")
    bench.apply()
    modes = [(bench.project / path).stat().st_mode & 0o7777 for path in ("shared", "shared/new/deep", "moved")]
    assert modes == [0o2770, 0o2755, 0o2775]


def test_a_script_that_only_sets_dates_gives_changes(bench):
    before = dated(bench, {"set": "1", "touched": "2", "d/same": "3"})
    changes = bench.run("touch -d @1000000000 set d; touch touched")
    assert changes == dict.fromkeys(["set", "touched", "d/"], "modified")
    bench.apply()
    after = in_full(bench.project)
    assert (after["set"].date, after["d"].date, after["d/same"]) == (10**18, 10**18, before["d/same"])
    assert after["touched"].date > 1_700_000_000 * 10**9
    bench.undo()
    assert in_full(bench.project) == before


@pytest.mark.parametrize("live", [False, True])
def test_writing_the_same_bytes_again_is_no_change(bench, live):
    dated(bench, dict.fromkeys(["read_first", "replaced", "remade", "written"], "1"))

    def rewrite(root):
        (root / "read_first").write_text((root / "read_first").read_text())
        act(root, "rm remade; printf 1 > remade; sed -i s/x/y/ replaced; printf 1 > written")

    assert bench.run(rewrite, live=live) == {}


@needs("make")
@pytest.mark.parametrize("applies", [[()], [("x.c",), ("a.o", "z.o")]])
def test_written_files_are_dated_in_the_order_in_which_the_run_wrote_them(bench, applies):
    dated(bench, {"x.c": "a\n", "Makefile": "a.o z.o: x.c\n\tcp x.c $@\n"})
    bench.run("make -s a.o; sleep 0.02; sed -i s/a/b/ x.c; sleep 0.02; make -s z.o")
    (bench.outside / "since").write_text("")
    for paths in applies:
        bench.apply(*paths)
    (bench.outside / "later").write_text("")
    files = [
        bench.outside / "since",
        *(bench.project / name for name in ("a.o", "x.c", "z.o")),
        bench.outside / "later",
    ]
    dates = [file.stat().st_mtime_ns for file in files]
    assert dates == sorted(set(dates))
    assert [subprocess.run(["make", "-q", o], cwd=bench.project).returncode for o in ("a.o", "z.o")] == [1, 0]


def test_dates_that_a_run_kept_are_kept(bench):
    before = dated(bench, {"d/a": "1"})
    bench.run(lambda root: (shutil.copy2(root / "d/a", root / "b"), act(root, "mkdir x; tar c --posix d | tar xC x")))
    bench.apply()
    after = in_full(bench.project)
    assert [after[path].date for path in ("b", "x/d/a", "x/d")] == [before[p].date for p in ("d/a", "d/a", "d")]


def test_what_the_person_did_to_a_files_metadata_meanwhile_stays(bench):
    dated(bench, {"a": "1"})
    bench.run("mv a b")
    os.utime(bench.project / "a", ns=(5, 5))
    os.setxattr(bench.project / "a", "user.before", b"apply")
    bench.apply()
    os.setxattr(bench.project / "b", "user.after", b"apply")
    bench.undo()
    restored = in_full(bench.project)["a"]
    assert (restored.date, sorted(restored.attributes)) == (5, ["user.after", "user.age", "user.before"])


def test_a_held_back_file_is_not_altered_through_another_name(bench):
    before = dated(bench, {".husky/pre-commit": "1"})
    bench.run("ln .husky/pre-commit plain; chmod +x plain")
    bench.apply()
    assert in_full(bench.project)[".husky/pre-commit"] == before[".husky/pre-commit"]


def test_a_run_cannot_set_an_access_list(bench):
    dated(bench, {"a": "1"})
    bench.run(
        lambda root: (act(root, "echo 2 | tee a > b"), [os.setxattr(root / n, ACCESS_LIST, READER) for n in "ab"])
    )
    bench.apply()
    assert [os.listxattr(bench.project / name) for name in "ab"] == [["user.age"], []]


def test_read_only_files_keep_their_attributes_for_an_ordinary_user(ordinary_bench):
    bench = ordinary_bench
    dated(bench, {"moved": "1", "gone": "2", "edited": "3"})
    act(bench.project, "chmod 444 *")
    before = in_full(bench.project)
    bench.run("mv moved b; rm -f gone; chmod 644 edited; echo 4 > edited; chmod 444 edited")
    bench.apply()
    assert os.listxattr(bench.project / "edited") == ["user.age"]
    bench.undo()
    assert in_full(bench.project) == before


def test_someone_elses_file_stays_theirs_when_it_moves_and_an_edit_is_announced(ordinary_bench):
    bench = ordinary_bench
    bench.write({"moved": "1", "edited": "2"})
    if os.getresuid()[2] != 0:
        pytest.skip("Only root can give a file to another user.")
    os.seteuid(0)
    for path in bench.project.iterdir():
        os.chown(path, 1234, 1234)
    os.seteuid(NOBODY)
    bench.run("mv moved there; echo 3 > edited")
    assert bench.notices == "These belong to another user, and will be yours after an apply or its undo: edited."
    bench.apply()
    assert (bench.project / "there").stat().st_uid == 1234
    bench.undo()
    assert (bench.project / "moved").stat().st_uid == 1234


def as_version_1(bench):
    """Strip the run's records and the copy's manifest down to what the first release stored."""

    def strip(entry):
        return entry and entry[:4]

    for path in bench.home.state.glob("changes/runs/*/*.json"):
        record = {**json.loads(path.read_text()), "version": 1}
        for key in ("hard_links", "folder_dates", "awaited", "databases"):
            record.pop(key, None)
        for key in record.keys() & {"originals", "written"}:
            record[key] = {name: strip(entry) for name, entry in record[key].items()}
        for key in record.keys() & {"folders_before", "folders_after"}:
            record[key] = {name: entry[1] for name, entry in record[key].items()}
        if "changes" in record:
            record["changes"] = [
                [c[0], strip(c[1]), strip(c[2]), c[3], c[4] * bool(c[2]), c[5]] for c in record["changes"]
            ]
        path.write_text(json.dumps(record))
    for path in bench.home.cache.glob("stages/*/manifest"):
        version, source, copied, contents, _ = marshal.loads(path.read_bytes())
        path.write_bytes(marshal.dumps(((1, *version[1:]), source, copied, {p: c[:2] for p, c in contents.items()})))
        path.with_name("folders").unlink()


def test_pending_changes_of_the_first_release_keep_what_the_project_has(bench):
    before = dated(bench, {"a.jpg": "photo", "d/edited": "1", "d/packed": "2", ".helseignore": "archive/"})
    bench.run("mkdir 2011 empty archive; mv a.jpg 2011; echo 3 > d/edited; gzip < d/packed > archive/p; rm d/packed")
    as_version_1(bench)
    bench.apply()
    after = in_full(bench.project)
    assert after["2011/a.jpg"]._replace(names=("a.jpg",)) == before["a.jpg"]
    assert (after["d/edited"].attributes, after["d/packed"]) == (before["d/edited"].attributes, before["d/packed"])
    bench.undo()
    assert in_full(bench.project) == before


def test_applied_changes_and_copies_of_the_first_release_still_serve(bench):
    dated(bench, {"a": "1", "d/b": "2"})
    before = snapshot(bench.project)
    bench.run("mv d e; echo 3 > a")
    bench.apply()
    bench.staged()
    as_version_1(bench)
    snapshot_of_live_run = KeptCopy(next(bench.home.cache.glob("stages/*-0")), None)
    assert snapshot_of_live_run.load()
    assert snapshot_of_live_run.entry("a") == Tree(bench.project).entry("a")
    bench.store.undo("run-0")
    assert snapshot(bench.project) == before == bench.staged()
