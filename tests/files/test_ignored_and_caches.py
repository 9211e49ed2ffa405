"""What git ignores comes last, tools' caches are no changes, and templates are copied. Git itself is the reference."""

import json
import os
import random
import subprocess

import pytest

from helse_desktop.files.git_index import paths_in_index
from helse_desktop.files.own_paths import Pending
from helse_desktop.files.tool_caches import cache_notices
from tests.files.bench import act

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def git(folder, *arguments):
    environ = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test", *arguments]
    return subprocess.run(command, cwd=folder, env=environ, capture_output=True, check=True).stdout


def ignored(bench):
    return {change.path for change in bench.collected.changes if change.ignored}


def test_what_git_ignores_is_listed_last_stored_and_applied(bench):
    bench.write({".gitignore": "*.log\nbuild/\n", "kept.log": "1", "z.py": "1"})
    git(bench.project, "init")
    git(bench.project, "add", "-f", ".")
    bench.write({".git/info/exclude": "mine\n"})
    changes = bench.run({"a.log": "a", "build/x": "x", "kept.log": "2", "mine": "m", "z.py": "2"})
    assert list(changes) == ["kept.log", "z.py", "a.log", "build/x", "mine"]
    assert {c.path for c in bench.store.load(bench.id)[0].changes if c.ignored} == {"a.log", "build/x", "mine"}
    bench.apply()
    assert bench.text("build/x") == "x"


def test_a_change_set_stored_without_the_field_still_opens(bench):
    bench.write({".gitignore": "a\n"})
    bench.run({"a": "1"})
    file = next(bench.home.state.rglob("changes.json"))
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "ignored"}))
    assert [(c.path, c.ignored) for c in bench.store.load(bench.id)[0].changes] == [("a", False)]


@pytest.mark.parametrize("seed", range(25))
def test_random_rules_ignore_what_they_do_for_git(bench, seed):
    pick = random.Random(seed)
    folders, names = ["a", "b", "c d"], ["x.py", "y.log", "é", "b.txt"]

    def rules():
        def line():
            parts = pick.choices([*folders, *names, "*", "**", "*.log", "?", "[ab]"], k=pick.choice([1, 1, 2, 3]))
            return (
                pick.choice(["", "", "!"]) + pick.choice(["", "", "/"]) + "/".join(parts) + pick.choice(["", "", "/"])
            )

        return pick.choice(["", "\ufeff"]) + pick.choice(["\n", "\r\n", " \n"]).join(line() for _ in range(6))

    bench.write({".gitignore": rules(), "a/.gitignore": rules()})
    git(bench.project, "init")
    files = {"/".join([*pick.choices(folders, k=pick.randrange(4)), pick.choice(names)]): "x" for _ in range(60)}
    bench.run(files)
    bench.apply()
    by_git = os.fsdecode(git(bench.project, "ls-files", "-zoi", "--exclude-standard")).split("\0")
    assert ignored(bench) == files.keys() & by_git


@pytest.mark.parametrize("form", ["2", "3", "4", "sha256"])
def test_every_form_of_index_is_read_and_a_cut_one_is_refused(bench, form):
    bench.write({"a/b/c.py": "1", "a/b/d.py": "2", "l" * 200: "3", "é f": "4"})
    git(bench.project, "init", *["--object-format=sha256"] * (form == "sha256"))
    git(bench.project, "add", *["-N"] * (form == "3"), ".")
    git(bench.project, "update-index", "--index-version", form.replace("sha256", "2"))
    data = (bench.project / ".git/index").read_bytes()
    assert paths_in_index(data) == set(git(bench.project, "ls-files", "-z").split(b"\0")[:-1])
    for length in range(0, len(data), 7):
        with pytest.raises(ValueError, match="not a git index"):
            paths_in_index(data[:length])


@pytest.mark.parametrize("shape", ["worktree", "folder", "nested", "split", "damaged"])
def test_tracked_files_are_known_in_every_shape_of_repository(bench, shape):
    top = bench.project
    bench.write({".gitignore": "*.log\n", "sub/kept.log": "1", "sub/.coverage": "1"})
    git(repository := top / "sub" if shape == "nested" else top, "init")
    git(repository, "add", "-f", ".")
    git(repository, "commit", "-m", "First")
    (repository / ".git/info/exclude").write_text("*.log\n")
    if shape == "worktree":
        git(top, "worktree", "add", top.parent / "other")
        bench.project = top.parent / "other"
    elif shape == "split":
        git(top, "update-index", "--split-index")
    elif shape == "damaged":
        (top / ".git/index").write_bytes(b"DIRC")
    bench.project, prefix = (top / "sub", "") if shape == "folder" else (bench.project, "sub/")
    changes = bench.run({f"{prefix}{name}": "2" for name in ("kept.log", "new.log", ".coverage")})
    assert (len(changes), ignored(bench)) == (3, {f"{prefix}new.log"})


@pytest.mark.parametrize("live", [False, True])
def test_a_run_cannot_move_its_edits_out_of_sight(bench, live):
    bench.write({".gitignore": "*.log\n", "src/a.py": "1", ".config/a": "1", "notes.txt": "notes"})
    hiding = {".gitignore": "*\n", "src/.gitignore": "*\n", ".config/CACHEDIR.TAG": TAG}
    edits = {"src/a.py": "2", ".config/a": "2", "htmlcov/.gitignore": "# Made by a tool\n*\n", "htmlcov/i.html": "i"}
    changes = bench.run(lambda root: (act(root, hiding | edits), act(root, "mv notes.txt a.log")), live=live)
    assert changes.keys() == {*hiding, *edits, "a.log"}
    assert ignored(bench) == {"htmlcov/.gitignore", "htmlcov/i.html"}


@pytest.mark.parametrize("live", [False, True])
def test_caches_are_no_changes_and_block_no_apply_or_undo(bench, live):
    bench.write({"a.py": "1", ".mypy_cache/old": "1", ".mypy_cache/gone": "gone", ".coverage": "1"})
    caches = [".mypy_cache/old", "t/.pytest_cache/v/x", ".ruff_cache/y", ".coverage", ".coverage.host.12.XabcDx"]
    edits = {"a.py": "2", "t/b.py": "b", ".coveragerc": "rc", ".coverage.json": "{}"}
    work = dict.fromkeys(caches, "new") | edits
    assert bench.run(lambda root: (act(root, work), act(root, "rm .mypy_cache/gone")), live=live).keys() == edits.keys()
    bench.write({".mypy_cache/old": "mine", ".coverage": "mine"})
    bench.apply()
    assert (bench.text("a.py"), bench.text(".coverage"), bench.notices) == ("2", "mine", "")
    bench.undo()
    assert bench.text("a.py") == "1"
    assert live or ".ruff_cache" not in bench.staged()


def test_a_tagged_folder_is_a_cache_unless_it_may_hold_results(bench):
    tags = {f"{folder}/CACHEDIR.TAG": TAG for folder in ("tool-cache", ".tool", "target")}
    changes = bench.run(tags | {"target/app": "1", ".tool/x": "2", "cache/CACHEDIR.TAG": "no signature"})
    assert changes.keys() == {"target/CACHEDIR.TAG", "target/app", "cache/CACHEDIR.TAG"}
    assert ".tool, tool-cache" in cache_notices(bench.collected.caches, "")[0]


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("mv data .mypy_cache/", ".mypy_cache/data"),
        ("cp data .mypy_cache/copy; rm data", ".mypy_cache/copy"),
        ("ln data .mypy_cache/link", ".mypy_cache/link"),
        ("mv .mypy_cache/x saved", "saved"),
        ("mv sub moved", "moved/.pytest_cache/y"),
        ("echo 1 > .coverage", ".coverage"),
        ("mkdir .eslintcache; echo 1 > .eslintcache/report", ".eslintcache/report"),
    ],
)
def test_what_is_the_persons_own_stays_a_change_under_a_caches_name(bench, command, path):
    bench.write({"data": "precious", ".mypy_cache/x": "x", "sub/.pytest_cache/y": "y", ".gitignore": "!.coverage\n"})
    assert path in bench.run(command)
    bench.apply()
    assert bench.text(path)
    assert (bench.project / "sub").exists() != ("sub" in command)


def test_a_copy_that_serves_many_runs_keeps_its_caches_between_them(bench):
    bench.write({".coverage": "old"})
    copy = bench.stages.acquire(bench.project, live=False)
    try:
        act(copy.root, {".coverage": "measured", ".pytest_cache/v/failed": "1"})
        assert not copy.collect(bench.store, "one", max_bytes=1 << 20, final=False).changes
        bench.write({"new.py": "1"})
        copy.follow(Pending(bench.store.load("one")[0]), tidy=False)
        assert [copy.read(p) for p in (".coverage", ".pytest_cache/v/failed", "new.py")] == [b"measured", b"1", b"1"]
    finally:
        copy.release()


async def test_a_cache_that_the_script_names_is_not_dropped_in_silence(run, project, level):
    (project / "tool.sh").write_text("mkdir .ruff_cache; echo 1 > .ruff_cache/x")
    result = await run("sh tool.sh; echo 1 > .coverage", language="bash", level=level)
    assert (result.exit_code, result.changes) == (0, ())
    assert any("caches are not part of the changes: .coverage. To keep one" in notice for notice in result.notices)


def test_templates_are_copied_and_their_edits_are_ordinary(bench):
    templates = {".env.example", ".env.sample", "a/.ENV.Template", ".env.dist", ".env.local.example", "example.env"}
    secrets = {".env", ".env.local", ".env.example.local", ".env.example.key", "prod.env", ".ssh/.env.example"}
    bench.write(dict.fromkeys(templates | secrets, "A=1"))
    assert bench.staged().keys() == templates | {"a"}
    bench.run("cp .env.example .env; echo B=2 >> .env.example")
    assert bench.held_back == {".env"}


def test_a_template_that_is_the_real_file_or_in_helseignore_stays_out(bench):
    bench.write({".env.dist": "A=1", ".env.sample": "A=1", ".helseignore": ".env.sample"})
    (bench.project / ".env").symlink_to(".env.dist")
    assert bench.staged().keys() == {".helseignore"}


def test_the_command_line_lists_the_edit_first(helse, project):
    (project / ".gitignore").write_text("build/\n")
    code = "mkdir build; for n in 1 2 3 4 5; do echo $n > build/$n; done; echo 1 > z.py"
    said = helse("run", "--yes", "--level", "host", "--language", "bash", "-c", code).stderr
    assert said.index("added    z.py") < said.index("Git ignores 5 of them:") < said.index("and 2 more")
    assert [change["ignored"] for change in helse.json("diff", "last")["changes"]] == [False] + [True] * 5
    assert helse("diff", "last").stdout.startswith("diff --git a/z.py")
    assert "build/1  ignored by git" in helse("diff", "last", "--stat").stdout
