import json
import os
import subprocess
import sys

import pytest

from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.files.change_store import ChangeStore
from helse_desktop.files.selection import Resolution
from tests.files.bench import act, age, identities, in_full
from tests.support.folders import NUMBERED, THREE_HUNKS, snapshot


def test_a_recreated_folder_keeps_no_old_files(bench):
    bench.write({"out/v1": "1"})
    bench.run("rm -r out; mkdir out; echo 2 > out/v2")
    bench.apply()
    assert os.listdir(bench.project / "out") == ["v2"]
    bench.undo()
    assert os.listdir(bench.project / "out") == ["v1"]


def test_line_endings_are_kept(bench):
    bench.write({"t": b"a\r\nb\r\n"})
    bench.run(r"printf 'c\r\n' >> t")
    assert bench.patch().endswith(b"@@ -1,2 +1,3 @@\n a\r\n b\r\n+c\r\n")
    bench.apply()
    assert (bench.project / "t").read_bytes() == b"a\r\nb\r\nc\r\n"
    bench.undo()
    assert (bench.project / "t").read_bytes() == b"a\r\nb\r\n"


def test_changes_stay_pending_for_another_process_and_survive_pruning(bench):
    bench.run({"a": "1"})
    bench.stages.prune()
    bench.store = ChangeStore(bench.home)
    bench.store.collect_garbage()
    assert (bench.store.state(bench.id), bench.store.read(bench.id, "a")) == ("pending", b"1")
    assert (bench.apply(), bench.apply(), bench.text("a")) == ("applied", "applied", "1")


@pytest.mark.parametrize(
    "mine", ["echo mine > a", "rm a", "chmod +x a", "echo mine > new", "echo mine > gone", "mkdir new"]
)
def test_an_edit_since_the_run_is_a_conflict_and_nothing_is_written(bench, mine):
    bench.write({"a": "1", "b": "1", "gone": "x"})
    bench.run("echo 2 > a; echo 2 > b; echo 3 > new; rm gone")
    act(bench.project, mine)
    before = snapshot(bench.project)
    with pytest.raises(ConflictError) as raised:
        bench.apply()
    assert raised.value.paths == (mine.split()[-1],)
    assert (snapshot(bench.project), bench.store.state(bench.id)) == (before, "pending")


def test_making_the_same_edit_is_no_conflict_and_undo_leaves_it(bench):
    bench.write({"a": "1"})
    bench.run({"a": "2"})
    bench.write({"a": "2"})
    assert (bench.apply(), bench.undo(), bench.text("a")) == ("applied", "pending", "2")


@pytest.mark.parametrize(
    ("how", "files"),
    [
        (Resolution.KEEP_MINE, {"a.txt": b"mine"}),
        (Resolution.USE_RUN, {"a.txt": b"run"}),
        (Resolution.SAVE_COPY, {"a.txt": b"mine", "a.from-run-2.txt": b"run"}),
    ],
)
def test_each_resolution_can_be_undone(bench, how, files):
    bench.write({"a.txt": "1", "a.from-run.txt": "taken"})
    bench.run({"a.txt": "run", "b": "2"})
    bench.write({"a.txt": "mine"})
    before = snapshot(bench.project)
    assert bench.apply(resolutions={"a.txt": how}) == "applied"
    contents = {path: content for path, (_, content) in snapshot(bench.project).items()}
    assert contents == {**files, "b": b"2", "a.from-run.txt": b"taken"}
    bench.undo()
    assert snapshot(bench.project) == before


@pytest.mark.parametrize("how", [None, *Resolution])
def test_apply_never_writes_through_a_link(bench, how):
    bench.write({"d/precious": "1", "f": "1", "hard": "mine"})
    bench.run({"d/precious": "2", "d/new": "2", "f": "2", "hard": "2"})
    act(bench.project, f"rm -r d f hard; ln -s {bench.outside} d; ln -s d/precious f; ln d/precious hard")
    outside = snapshot(bench.outside)
    if refuses := how in (None, Resolution.USE_RUN, Resolution.MERGE):
        with pytest.raises(ConflictError, match="d is not a folder"):
            bench.apply(on_conflict=how)
    bench.apply(*(["f", "hard"] if refuses else []), on_conflict=Resolution.USE_RUN if refuses else how)
    assert (bench.text("hard"), snapshot(bench.outside)) == ("2", outside)


def test_a_record_that_names_a_path_outside_writes_nothing(bench):
    bench.run({"a": "1"})
    record = next(bench.home.state.rglob("changes.json"))
    record.write_text(record.read_text().replace('"a"', '"../outside/a"'))
    with pytest.raises(HelseError, match="not inside the project"):
        bench.apply()
    assert os.listdir(bench.outside) == ["precious"]


@pytest.mark.parametrize(
    "path",
    [
        *(".git/hooks/pre-commit", "sub/.GIT/config", ".git./hooks/x", ".g\u200cit/config", ".github/workflows/ci.yml"),
        *(".gitlab-ci.yml", ".vscode/tasks.json", ".env", ".envrc", "sandbox.Dockerfile", ".helseignore", "id_rsa"),
        *(".opencode/plugins/a.js", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".windsurf/hooks.json"),
        *(".roo/mcp.json", ".kiro/hooks/a", ".github/hooks/a.json", ".helix/languages.toml", "a.sublime-project"),
        "ignored/a",
    ],
)
def test_a_file_that_runs_or_grants_something_is_applied_only_by_name(bench, path):
    bench.write({".helseignore": "ignored/"})
    bench.run({path: "x", "plain": "1", ".github/README.md": "2"})
    before = snapshot(bench.project).get(path)
    assert bench.held_back == {path}
    assert bench.apply() == bench.apply(".") == bench.apply(".github") == "partly_applied"
    assert snapshot(bench.project).get(path) == before
    assert (bench.apply(path), bench.text(path)) == ("applied", "x")


@pytest.mark.parametrize("ending", ["rm d", ": > d", "ln -sf log d"])
def test_deletions_wait_for_new_files_in_a_left_out_folder(bench, ending):
    bench.write({".helseignore": "archive/", "d": "data"})
    bench.run(f"mkdir archive; gzip -c d > archive/d.gz; echo done > log; {ending}")
    assert (bench.held_back, "the deletions wait" in bench.notices) == ({"archive/d.gz", "d"}, True)
    assert (bench.apply(), bench.text("d"), bench.text("log")) == ("partly_applied", "data", "done\n")
    bench.apply("archive/d.gz")
    assert bench.apply() == "applied"
    bench.undo()
    assert (bench.apply(), bench.text("d")) == ("partly_applied", "data")


def test_links_that_leave_the_project_or_lead_to_private_paths_are_held_back(bench):
    bench.write({"d/a": "1"})
    bench.run("ln -s /etc abs; ln -s ../.. d/up; ln -s . self; ln -s self/.. sly; ln -s .env env; ln -s ../d/a d/fine")
    assert bench.held_back == {"abs", "d/up", "sly", "env"}


def test_a_runs_env_file_never_replaces_the_real_one_unnoticed(bench):
    bench.write({".env": "KEY=real"})
    bench.run({".env": "KEY=run"})
    assert (bench.apply(), b"real" in bench.patch()) == ("pending", False)
    with pytest.raises(ConflictError, match="never saw"):
        bench.apply(".env")
    bench.apply(".env", on_conflict=Resolution.USE_RUN)
    bench.undo()
    assert bench.text(".env") == "KEY=real"


def test_deleting_a_folder_spares_what_the_run_never_saw_but_not_bytecode(bench):
    bench.write(dict.fromkeys(["a/x", "a/.env", "b/m.py", "b/__pycache__/m.pyc"], "1"))
    before = snapshot(bench.project)
    bench.run("rm -r a b")
    bench.apply()
    assert snapshot(bench.project).keys() == {"a", "a/.env"}
    bench.undo()
    assert snapshot(bench.project) == before


def test_a_file_cannot_replace_a_folder_that_holds_unseen_files(bench):
    bench.write({"d/x": "1", "d/.env": "secret"})
    bench.run("rm -r d; echo 2 > d")
    with pytest.raises(ConflictError, match="folder with other files"):
        bench.apply(on_conflict=Resolution.USE_RUN)
    assert bench.text("d/.env") == "secret"


def test_the_halves_of_a_swap_must_be_chosen_together(bench):
    bench.write({"f": "1", "d/x": "2"})
    bench.run("rm -r f d; mkdir f; echo 3 > f/y; echo 4 > d")
    for path, needed in (("f/y", "f"), ("d", "d/x")):
        with pytest.raises(InputError, match=f"without {needed}"):
            bench.apply(path, exact=True)
    assert bench.apply("f", "d") == "applied"


def test_an_empty_folder_does_not_replace_a_file_that_was_kept(bench):
    bench.write({"a": "1"})
    bench.run("mv a b; mkdir a")
    with pytest.raises(InputError, match="without b"):
        bench.apply("a/", exact=True)
    bench.write({"b": "mine"})
    bench.apply(on_conflict=Resolution.KEEP_MINE)
    assert (bench.text("a"), bench.text("b")) == ("1", "mine")


def test_empty_folders_and_folder_modes_are_changes(bench):
    act(bench.project, "mkdir old mode")
    before = snapshot(bench.project)
    assert bench.run("rmdir old; mkdir -p a/b; chmod 700 mode") == {
        "a/b/": "added",
        "mode/": "modified",
        "old/": "deleted",
    }
    bench.apply()
    assert {path: mode for path, (mode, _) in snapshot(bench.project).items()} == {
        "a": "drwxr-xr-x",
        "a/b": "drwxr-xr-x",
        "mode": "drwx------",
    }
    bench.undo()
    assert snapshot(bench.project) == before


def test_setuid_is_never_applied(bench):
    bench.run("echo 1 > tool; chmod 6755 tool")
    bench.apply()
    assert snapshot(bench.project)["tool"][0] == "-rwxr-xr-x"


@pytest.mark.parametrize("path", ["a", "renamed"])
def test_hunks_add_up_and_one_undo_takes_them_all_back(bench, path):
    bench.write({"a": NUMBERED})
    bench.run(lambda root: ((root / "a").unlink(), (root / path).write_text(THREE_HUNKS)))
    assert bench.apply(hunks={path: [2]}) == "partly_applied"
    assert (os.listdir(bench.project), bench.text(path)) == ([path], NUMBERED.replace("line 20\n", "twenty\n"))
    assert (bench.apply(hunks={path: [3, 1]}), bench.text(path)) == ("applied", THREE_HUNKS)
    bench.undo()
    assert (os.listdir(bench.project), bench.text("a")) == (["a"], NUMBERED)


@pytest.mark.parametrize(
    ("paths", "hunks", "words"),
    [
        (["typo"], {}, "did not change"),
        ([""], {}, "did not change"),
        ([], {"a": [4]}, "3 hunks"),
        ([], {"b": [1]}, "no hunks"),
    ],
)
def test_a_wrong_choice_is_named_and_writes_nothing(bench, paths, hunks, words):
    bench.write({"a": NUMBERED})
    bench.run({"a": THREE_HUNKS, "b": b"\0", "c": "1"})
    with pytest.raises(InputError, match=words):
        bench.apply("c", *paths, hunks=hunks)
    assert os.listdir(bench.project) == ["a"]


def test_paths_may_be_absolute_or_untidy(bench):
    bench.run({"a": "1", "d/b": "2", "c": "3"})
    bench.apply(str(bench.project / "a"), "./d/")
    assert snapshot(bench.project).keys() == {"a", "d", "d/b"}


def test_undo_refuses_to_overwrite_later_edits_but_can_leave_them(bench):
    bench.write({"a": "1", "b": "1"})
    bench.run({"a": "2", "b": "2", "new/c": "3"})
    bench.apply()
    bench.write({"a": "mine", "new/mine": "4"})
    edited = snapshot(bench.project)
    with pytest.raises(ConflictError) as raised:
        bench.undo()
    assert (raised.value.paths, snapshot(bench.project)) == (("a",), edited)
    bench.undo(keep_edited=True)
    assert (bench.text("a"), bench.text("b"), os.listdir(bench.project / "new")) == ("mine", "1", ["mine"])


@pytest.mark.parametrize("later", ["echo 3 > a", "rm a", "printf 1 > a"])
def test_undoing_two_runs_in_the_wrong_order_names_the_later_and_loses_nothing(bench, later):
    bench.write({"a": "1", "b": "1"})
    before = snapshot(bench.project)
    for script in ("echo 2 | tee a > b", later):
        bench.run(script)
        bench.apply()
    with pytest.raises(ConflictError, match=r"run run-1 has since changed a\."):
        bench.store.undo("run-0")
    assert (bench.store.undo("run-0", keep_edited=True), bench.text("b")) == ("partly_applied", "1")
    bench.store.collect_garbage()
    assert (bench.store.undo("run-1"), bench.store.undo("run-0")) == ("pending", "pending")
    assert snapshot(bench.project) == before


def test_discard_writes_nothing_and_can_be_taken_back(bench):
    bench.run({"a": "1", "b": "2"})
    with pytest.raises(InputError, match="nothing to undo"):
        bench.undo()
    assert bench.store.discard(bench.id) == "discarded"
    with pytest.raises(InputError, match="discarded"):
        bench.apply()
    assert (bench.undo(), bench.apply("a"), bench.store.discard(bench.id)) == ("pending", "partly_applied", "applied")
    assert (bench.undo(), snapshot(bench.project)) == ("pending", {})


def test_an_error_half_way_takes_everything_back(ordinary_bench):
    bench = ordinary_bench
    bench.write({"a": "1", "gone": "x", "locked/b": "1"})
    bench.run("echo 2 > a; echo 2 > locked/b; rm gone; mkdir d; echo 3 > d/new")
    (bench.project / "locked").chmod(0o555)
    before = snapshot(bench.project)
    with pytest.raises(HelseError, match=r"Permission denied \(locked/b\)"):
        bench.apply()
    assert (snapshot(bench.project), bench.store.state(bench.id)) == (before, "pending")


def test_a_damaged_blob_is_never_applied(bench):
    bench.run({"a": "1", "b": "2"})
    (bench.home.state / "blobs" / bench.store.load(bench.id)[0].after["b"].content).write_text("3")
    with pytest.raises(HelseError, match="damaged"):
        bench.apply()
    assert snapshot(bench.project) == {}


def test_a_moved_project_and_a_newer_format_get_clear_errors(bench):
    bench.run({"a": "1"})
    bench.project.rename(bench.project.with_name("moved"))
    with pytest.raises(InputError, match="no longer there"):
        bench.apply()
    next(bench.home.state.rglob("ledger.json")).write_text(json.dumps({"version": 99}))
    with pytest.raises(HelseError, match="newer version"):
        bench.apply()


def test_garbage_collection_keeps_what_undo_needs_until_the_run_is_deleted(bench):
    bench.write({"a": "1"})
    bench.run({"a": "2"})
    bench.write({"a": "mine"})
    bench.apply(on_conflict=Resolution.USE_RUN)
    bench.store.collect_garbage()
    bench.undo()
    assert bench.text("a") == "mine"
    bench.store.delete(bench.id)
    assert bench.store.collect_garbage() == len("12mine")
    assert bench.store.state(bench.id) == "none"


# Kills itself just before its nth change to the file system. The forks spare a start-up for each n.
KILLER = """
import os, pathlib, signal, sys
from helse_desktop.base.home import Home
from helse_desktop.files.change_store import ChangeStore

def count_down(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink", "os.chmod") and not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)

for line in sys.stdin:
    left = int(line)
    if not os.fork():
        sys.addaudithook(count_down)
        getattr(ChangeStore(Home.under(pathlib.Path(sys.argv[1]))), sys.argv[2])(sys.argv[3])
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def killer(bench, verb):
    argv = [sys.executable, "-c", KILLER, bench.home.state.parent, verb, bench.id]
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def was_killed(process, moment):
    process.stdin.write(f"{moment}\n")
    status = int(process.stdout.readline())
    assert status in (0, 9)
    return status == 9


@pytest.mark.parametrize("verb", ["apply", "undo"])
def test_a_kill_at_any_moment_leaves_all_or_nothing(bench, verb):
    bench.write({"edit": "1", "to_folder": "2", "to_file/x": "3", "old": "moves", "one": "swaps", "two": "places"})
    act(bench.project, "ln edit twin; ln to_folder stays")
    age(bench.project)
    files, inodes = (
        {path: full for path, full in in_full(bench.project).items() if full.content},
        identities(bench.project),
    )
    trees = {"pending": snapshot(bench.project)}
    bench.run(
        "echo 4 > edit; rm -r to_*; mkdir to_folder; echo 5 > to_folder/y; echo 6 > to_file; mv old new; ln -s new l"
        "; mv one t; mv two one; mv t two; chmod 600 two; touch -d @5 new"
    )
    bench.apply()
    trees["applied"] = snapshot(bench.project)
    start, back = ("pending", bench.undo) if verb == "apply" else ("applied", bench.apply)
    seen, torn = set(), 0
    with killer(bench, verb) as process:
        for moment in range(1, 200):
            if bench.store.state(bench.id) != start:
                back()
            if not was_killed(process, moment):
                break
            torn += snapshot(bench.project) not in trees.values()
            bench.store.recover()
            seen.add(state := bench.store.state(bench.id))
            assert snapshot(bench.project) == trees[state], moment
            if state == "pending":
                assert {path: full for path, full in in_full(bench.project).items() if full.content} == files, moment
                assert all(identities(bench.project)[path] == inodes[path] for path in ("old", "one", "two", "stays"))
    assert torn > 5
    assert seen == {"pending", "applied"}


def test_recovery_keeps_an_edit_made_after_the_crash(bench):
    bench.write(dict.fromkeys("abc", "1"))
    bench.run(dict.fromkeys("abc", "2"))
    with killer(bench, "apply") as process:
        for moment in range(1, 200):
            assert was_killed(process, moment)
            if bench.text("b") == "2":
                break
            bench.store.recover()
    bench.write({"a": "mine"})
    assert bench.store.recover() == [bench.id]
    assert [bench.text(name) for name in sorted(os.listdir(bench.project))] == ["mine", "1", "1"]
