import os
import socket
import subprocess
import sys
import threading
import time

import pytest

from helse_desktop.base.errors import InputError, LimitError
from helse_desktop.base.home import Home
from helse_desktop.base.threads import AbandonedError
from helse_desktop.files.copy_cache import CopyCache
from helse_desktop.files.survey import ProjectLimits
from tests.files.bench import act
from tests.support.folders import NUMBERED, snapshot, write

ODD_NAMES = ["new\nline", os.fsdecode(b"caf\xe9"), " spaces ", "-rf", "back\\slash", '"quoted"', "blå", "x" * 255]


def nest(root, levels):
    descriptor = os.open(root, os.O_RDONLY)
    for _ in range(levels):
        os.mkdir("deep", dir_fd=descriptor)
        outer, descriptor = descriptor, os.open("deep", os.O_RDONLY, dir_fd=descriptor)
        os.close(outer)
    os.close(descriptor)


def test_the_copy_equals_the_project_and_the_project_stays_untouched(bench):
    bench.write({"a.txt": "a", "src/b.py": "b", **dict.fromkeys(ODD_NAMES, "odd")})
    act(bench.project, "mkdir empty; chmod 750 src/b.py; ln -s a.txt link")
    before = snapshot(bench.project)
    assert bench.staged() == before
    assert bench.run("echo x >> a.txt; rm -r src") == {"a.txt": "modified", "src/b.py": "deleted"}
    assert snapshot(bench.project) == before == bench.staged()


def test_a_second_run_copies_only_what_changed(bench):
    bench.write({"same": "1", "edited": "2", "gone": "3"})
    time.sleep(0.05)  # A file written this instant is copied again, in case it is still being written.
    stats = []
    bench.run(lambda root: stats.append((root / "same").stat()))
    act(bench.project, "echo 22 > edited; rm gone; echo 4 > new")
    bench.run(lambda root: stats.append((root / "same").stat()))
    assert stats[0].st_ctime_ns == stats[1].st_ctime_ns
    assert bench.staged() == snapshot(bench.project)


def test_an_edit_that_keeps_size_and_time_is_seen_on_both_sides(bench):
    sly_edit = "cp -p a ref; printf {} > a; touch -r ref a; rm ref"
    bench.write({"a": "1"})
    assert bench.run(sly_edit.format(2)) == {"a": "modified"}
    act(bench.project, sly_edit.format(3))
    assert bench.staged()["a"][1] == b"3"


def test_making_a_folder_anew_as_it_was_is_no_change(bench):
    bench.write({"a": "1", "d/b": "2"})
    assert bench.run("cp -r d e; rm -r d; mv e d") == {}
    assert bench.collected.review == "none"


@pytest.mark.parametrize(
    "mischief",
    [
        "rm -r d; ln -s {outside} d",
        "rm a; ln -s {outside}/precious a",
        "rm a; ln {outside}/precious a",
        "rm a; mkfifo a; mkfifo d/pipe",
        "rm a; mkdir -p a/b; rm -r d; touch d",
        "mkdir d/__pycache__; echo poison > d/__pycache__/b.pyc; echo x > .env; mkdir node_modules",
        "cd ..; rm -r copy; ln -s {outside} copy",
        "echo junk > ../manifest; echo junk > ../originals",
    ],
)
def test_whatever_a_run_left_never_leads_outside_or_reaches_the_next_run(bench, mischief):
    bench.write({"a": "1", "d/precious": "2"})
    outside = snapshot(bench.outside)
    bench.run(mischief.format(outside=bench.outside))
    bench.write({"a": "newer", "d/precious": "newer", "d/new": "3"})
    assert bench.staged() == snapshot(bench.project)
    assert snapshot(bench.outside) == outside


@pytest.mark.parametrize("meddling", ["rm d/a", "echo x > d/new", "echo x > t; mv t d/a", "chmod 700 d", "rm -r d"])
def test_a_copy_that_was_disturbed_between_runs_is_mended(bench, meddling):
    bench.write({"d/a": "1"})
    time.sleep(0.05)
    bench.run("true")
    time.sleep(0.02)
    act(next(bench.home.cache.glob("stages/*/copy")), meddling)
    assert bench.staged() == snapshot(bench.project)


def test_an_edit_in_place_between_runs_is_reported_and_is_not_the_runs_change(bench):
    bench.write({"a": "1"})
    time.sleep(0.05)
    bench.run("true")
    act(next(bench.home.cache.glob("stages/*/copy")), "echo 2 >> a; sleep 0.02")
    assert (bench.run("true"), "edited between runs" in bench.notices) == ({}, True)
    assert bench.staged() == snapshot(bench.project)


def test_files_that_moved_with_their_folder_are_changes(bench):
    bench.write({"a/x": "1", "b/x": "2"})
    assert bench.run("mv a t; mv b a; mv t b") == dict.fromkeys(["a/", "a/x", "b/", "b/x"], "modified")


def test_locked_files_and_folders_are_collected_and_cleaned_without_root(ordinary_bench):
    bench = ordinary_bench
    bench.write({"d/a": "1"})
    changes = bench.run("mkdir -p o/p; echo 1 > o/p/a; echo 2 > d/a; chmod 000 o/p/a o/p o d/a d .")
    assert {"o/p/a", "d/a"} <= changes.keys()
    bench.apply()
    assert (bench.project / "o/p/a").stat().st_mode & 0o777 == 0
    bench.undo()
    assert bench.staged() == snapshot(bench.project) == {"d": ("drwxr-xr-x", None), "d/a": ("-rw-r--r--", b"1")}
    bench.run("mkdir o; echo 1 > o/a; chmod 500 o d")
    assert bench.stages.prune() > 0
    assert not list((bench.home.cache / "stages").glob("*/copy"))


def test_what_cannot_be_read_is_named_and_is_not_a_deletion(ordinary_bench):
    ordinary_bench.write({"a": "1", "closed/b": "2", "secret": "3"})
    act(ordinary_bench.project, "chmod 000 closed secret")
    assert ordinary_bench.staged().keys() == {"a"}
    assert "closed, secret" in ordinary_bench.notices


def test_a_very_deep_tree_is_past_the_limit_and_does_not_break_the_next_run(bench):
    with pytest.raises(LimitError, match="100 levels"):
        bench.run(lambda root: nest(root, 1200))
    assert bench.staged() == {}


def test_a_sparse_file_counts_at_its_full_size_and_is_never_read(bench):
    with pytest.raises(LimitError, match=r"1024 GB.*16 MB"):
        bench.run("truncate -s 1T hole")
    assert bench.staged() == {}


def test_the_budget_is_for_growth(bench):
    bench.write({"big": b"x" * 5000, "moved": b"y" * 5000})
    assert bench.run("echo >> big; mv moved there", max_bytes=100) == {"big": "modified", "there": "renamed"}
    with pytest.raises(LimitError):
        bench.run("for n in 1 2 3 4; do ln big link$n; done", max_bytes=100)


def test_special_files_are_named_and_left_out(bench):
    assert bench.run("mkfifo pipe") == {}
    assert "pipe" in bench.notices


def test_private_paths_are_left_out(bench):
    private = [".git/config", ".env", ".env.local", "sub/.ENV", "prod.env", "id_rsa", "tls/site.key", ".ssh/config"]
    bench.write({**dict.fromkeys([*private, "config/local"], "secret"), "id_rsa.pub": "1", "data/big.csv": "2"})
    bench.write({".gitignore": "data/\n"})
    (bench.project / ".env.dev").symlink_to("config/local")
    files = {path for path, (_, content) in bench.staged().items() if content}
    assert files == {"id_rsa.pub", "data/big.csv", ".gitignore"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_helseignore_is_read_however_it_was_saved(bench, encoding):
    bench.write({".helseignore": " Data/ \r\n# note\r\n*.log\r\n!keep.log\r\n!.env\r\n".encode(encoding)})
    bench.write(dict.fromkeys(["data/a", "sub/b.log", "keep.log", ".env"], "x"))
    assert bench.staged().keys() == {".helseignore", "keep.log", "sub"}


def test_a_pattern_that_could_take_for_ever_is_refused(bench):
    bench.write({".helseignore": "ok\n" + "*a" * 20 + "b\n"})
    with pytest.raises(InputError, match="Line 2"):
        bench.run("true")


def test_helses_home_inside_the_project_is_left_out(bench):
    bench.stages = CopyCache(Home.under(bench.project / "home"))
    assert bench.staged().keys() == {"home"}
    bench.run("mkdir home/config; echo x > home/config/settings.toml")
    assert bench.held_back == {"home/config/settings.toml"}


def test_dependency_folders_are_copied_but_not_compared(bench):
    bench.write(dict.fromkeys([".env/pyvenv.cfg", "tools/conda/conda-meta/history", "web/node_modules/x/i.js"], ""))
    copy = bench.stages.acquire(bench.project)
    assert sorted(copy.dependencies) == [".env", "tools/conda", "web/node_modules"]
    assert (copy.root / "web/node_modules/x/i.js").exists()
    assert copy.collect(bench.store, "copied", max_bytes=1).changes == ()
    copy.release()
    assert bench.run("touch web/node_modules/y; mkdir v __pycache__; touch v/pyvenv.cfg __pycache__/a.pyc") == {}
    assert bench.collected.notices[0] == "New dependency folders are not part of the changes: v."
    assert (bench.project / "web/node_modules/x/i.js").exists()


def test_a_run_cannot_hide_its_edits_by_making_a_folder_look_like_an_environment(bench):
    bench.write({"src/a": "1"})
    assert bench.run({"src/pyvenv.cfg": "", "src/a": "2"}) == {"src/a": "modified", "src/pyvenv.cfg": "added"}


def test_an_absolute_link_into_the_project_leads_into_the_copy(bench):
    bench.write({"real": "1"})
    (bench.project / "link").symlink_to(bench.project / "real")
    assert bench.run("echo 2 > link; touch -h link") == {"real": "modified"}
    assert bench.text("real") == "1"


@pytest.mark.parametrize(("limits", "words"), [(ProjectLimits(5), "5 files"), (ProjectLimits(99, 2048), "2 kB")])
def test_a_project_past_a_limit_is_refused_before_anything_is_copied(bench, limits, words):
    bench.write({f"data/{number}": "x" * 500 for number in range(9)})
    with pytest.raises(InputError, match=rf"{words}.*\.helseignore \(such as data\)"):
        CopyCache(bench.home, limits).acquire(bench.project)
    assert not list(bench.home.cache.glob("stages/*/copy"))


def test_runs_at_the_same_time_get_copies_of_their_own(bench):
    first, second = bench.stages.acquire(bench.project), bench.stages.acquire(bench.project)
    assert first.root != second.root
    second.release()
    bench.stages.prune()
    assert (first.root.exists(), second.root.exists()) == (True, False)
    first.release()


@pytest.mark.parametrize("live", [False, True])
def test_a_copy_in_use_is_refreshed_around_its_mount_points(bench, live):
    bench.write({"a": "1", "web/node_modules/x": "2"})
    copy = bench.stages.acquire(bench.project, live=live)
    with os.scandir(copy.root / "web/node_modules"):  # Held open, so that a new folder could not get its inode.
        inode = (copy.root / "web/node_modules").stat().st_ino
        copy.place("new/script.py", b"1")
        write(copy.root, {"litter": "x"})
        bench.write({"a": "newer"})
        assert copy.refresh()
        assert (copy.root / "web/node_modules").stat().st_ino == inode
    assert (copy.read("a"), (copy.root / "new").exists(), (copy.root / "litter").exists()) == (b"newer", False, live)
    for name, total in (("b", 1), ("c", 2)):
        write(copy.root, {name: name})
        assert len(copy.collect(bench.store, name, max_bytes=9, final=False).changes) == total
    bench.write({".env": "to be masked"} if live else {"venv/pyvenv.cfg": ""})
    assert not copy.refresh()
    copy.release()


def test_cancelled_staging_frees_the_copy_for_the_next_run(bench):
    bench.write({f"{number}": "x" for number in range(600)})
    cancel = threading.Event()
    with pytest.raises(AbandonedError):
        bench.stages.acquire(bench.project, cancel=cancel, progress=lambda files: 0 < files < 600 and cancel.set())
    assert bench.staged() == snapshot(bench.project)
    assert len(list(bench.home.cache.glob("stages/*/copy"))) == 1


def test_copies_that_have_not_been_used_for_weeks_are_swept(bench):
    bench.run("true")
    bench.stages.sweep()
    [copy] = bench.home.cache.glob("stages/*/copy")
    os.utime(copy.parent, (0, 0))
    bench.stages.sweep()
    assert not copy.exists()


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("path", ["main.py", "new/folder/s.py", "away/s.py", "folder", "link.py"])
def test_the_placed_script_is_no_change_and_leaves_no_trace(bench, path, live):
    bench.write({"main.py": "saved", "folder/a": "1"})
    act(bench.project, f"ln -s {bench.outside} away; ln -s {bench.outside}/precious link.py")
    before, outside = snapshot(bench.project), snapshot(bench.outside)
    copy = bench.stages.acquire(bench.project, live=live)
    assert copy.read(copy.place(path, b"unsaved")) == b"unsaved"
    assert bench.text("main.py") == "saved"
    assert copy.collect(bench.store, "placed", max_bytes=1).changes == ()
    copy.release()
    assert snapshot(bench.project) == before == bench.staged()
    assert snapshot(bench.outside) == outside


def test_a_live_script_is_cleaned_up_after_a_crash(bench):
    code = """if True:
        import os, sys, pathlib
        from helse_desktop.base.home import Home
        from helse_desktop.files.copy_cache import CopyCache
        home, project = map(pathlib.Path, sys.argv[1:])
        CopyCache(Home.under(home)).acquire(project, live=True).place("d/s.py", b"1")
        os.kill(os.getpid(), 9)
    """
    subprocess.run([sys.executable, "-c", code, bench.home.state.parent, bench.project], check=False)
    assert (bench.project / "d/s.py").exists()
    bench.stages.sweep()
    assert snapshot(bench.project) == {}


def test_a_live_run_counts_as_applied_and_can_be_undone(bench):
    bench.write({"a": "1", "d/b": b"\0\1", ".env": "secret"})
    before = snapshot(bench.project)
    assert bench.run("echo 2 > a; rm -r d; echo 3 > c", live=True) == {"a": "modified", "c": "added", "d/b": "deleted"}
    after = snapshot(bench.project)
    assert bench.collected.review == "applied"
    assert b"-1\n" in bench.patch()
    assert (bench.undo(), snapshot(bench.project)) == ("pending", before)
    assert (bench.apply(), snapshot(bench.project)) == ("applied", after)


def test_a_live_run_past_the_budget_can_still_be_undone(bench):
    bench.write({"a": "1"})
    before = snapshot(bench.project)
    bench.run("truncate -s 1T hole a", live=True)
    assert "can be undone" in bench.notices
    bench.undo()
    assert snapshot(bench.project) == before
    with pytest.raises(InputError, match="too large to keep"):
        bench.apply()


def test_a_live_run_that_locks_folders_can_be_undone_without_root(ordinary_bench):
    ordinary_bench.write({"d/a": "1"})
    before = snapshot(ordinary_bench.project)
    ordinary_bench.run("echo 2 > d/a; mkdir o p; echo 3 > o/b; echo 4 > p/c; chmod 500 d o; chmod 000 p/c p", live=True)
    ordinary_bench.undo()
    assert snapshot(ordinary_bench.project) == before


def test_live_mode_names_what_a_box_must_hide(bench, monkeypatch):
    bench.write({".env": "1", ".git/config": "2", "a": "3"})
    monkeypatch.chdir(bench.project)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("app.sock")
        copy = bench.stages.acquire(bench.project, live=True)
    assert (copy.root, set(copy.masked)) == (bench.project, {(".env", False), (".git", True), ("app.sock", False)})
    copy.release()


def test_undoing_a_live_run_never_deletes_a_left_out_file_that_it_moved(bench):
    bench.write({"d/.env": "secret", "d/a": "1", "d/node_modules/x": "2"})
    bench.run("mv d e", live=True)
    bench.undo()
    assert (bench.text("e/.env"), bench.text("d/a"), bench.text("e/node_modules/x")) == ("secret", "1", "2")
    assert "e/.env" in bench.notices


def test_an_edit_during_the_run_leaves_the_before_side_as_the_run_saw_it(bench):
    bench.write({"a": "staged\n", "b": "1", "blob": b"\0one"})
    mine = {"a": "mine\n", "b": "2", "blob": b"\0mine"}
    changes = bench.run(lambda root: (write(root, {"a": "the run's\n", "blob": b"\0two"}), bench.write(mine)))
    assert changes == {"a": "modified", "blob": "modified"}
    assert b"-staged\n+the run's\n" in bench.patch()
    assert b"# modified blob: one of its versions was not kept" in bench.patch()
    assert "while it ran" in bench.notices


def test_the_kept_originals_do_not_grow_without_end(bench):
    for number in range(30):
        bench.write({"text": f"{number % 10}" * 1_000_000, "small": "staged\n"} if number else {"small": "staged\n"})
        bench.run("true")
    [originals] = bench.home.cache.glob("stages/*/originals")
    assert originals.stat().st_size < 20_000_000
    bench.run(lambda root: (write(root, {"small": "run\n"}), bench.write({"small": "mine\n"})))
    assert b"-staged\n" in bench.patch()


def test_renames_are_found_even_with_edits(bench):
    bench.write({"a/x": "same", "a/y": "same", "old.py": NUMBERED, "empty": "", "other": "1\n"})
    bench.run("mv a b; mv old.py new.py; echo more >> new.py; mv empty void; rm other; echo 2 > unlike")
    renames = {change.path: change.old_path for change in bench.collected.changes if change.kind == "renamed"}
    assert renames == {"b/x": "a/x", "b/y": "a/y", "new.py": "old.py", "void": "empty"}


def test_a_secret_is_found_across_a_chunk_boundary(bench):
    bench.run({"dump": b"x" * (2**20 - 3) + b"hunter2", "clean": "1"}, scan=lambda data: ["API"] * (b"hunter2" in data))
    assert {change.path: change.secrets for change in bench.store.load(bench.id)[0].changes} == {
        "clean": (),
        "dump": ("API",),
    }
    assert bench.notices == "dump holds the secret API."


def test_left_out_paths_that_a_moved_folder_leaves_behind_are_named(bench):
    bench.write({"app/a": "1", "app/.env": "2", "app/.git/HEAD": "3", "other/.env": "4", "other/b": "5"})
    bench.run("mv app renamed; rm other/b")
    assert bench.notices.endswith("apply leaves them where they are: app/.env, app/.git.")
