"""Git in a box answers as it does outside, or a notice says why not."""

import json
import os
import shutil
from functools import partial

import pytest

from helse_desktop.base.home import Home
from helse_desktop.files.git.locating import locate
from helse_desktop.files.git.program import GitProgram
from helse_desktop.files.git.settings import Settings
from tests.support.git import make_repository, sh, state_of
from tests.support.images import BASE

LOOK = """
git status --porcelain --branch; git diff; git diff --cached; git ls-files --stage; git config user.name
git log --all --format='%H %an %ae %s%d'; git describe --tags --dirty --always; git submodule status; git fsck --no-dangling
"""
UNFINISHED = """
echo staged >> a.txt; git add a.txt; echo unstaged >> a.txt; echo new > 'new é.txt'; git rm -q c.txt
echo later > later.txt; git add -N later.txt; echo mine > .git/info/exclude; touch mine
"""
COMMIT = "git mv src/b.py src/d.py; git commit -qm 'Move b'; git log -1 --format='%H %an <%ae>'"


def about_git(result):
    return " ".join(notice for notice in result.notices if "git" in notice.lower())


async def test_git_answers_as_outside_at_every_level(bash, project, level):
    outside = sh(make_repository(project, UNFINISHED), LOOK)
    result = await bash(LOOK, level, git="history" if level == "e2b" else "auto")
    assert (result.stdout, result.changes, result.commits, about_git(result)) == (outside, (), (), "")


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_a_commit_is_kept_with_its_run_and_the_real_repository_never_changes(
    bash, service, project, local_level, mount
):
    before = state_of(make_repository(project) / ".git")
    result = await bash(f"git diff-index --quiet HEAD; echo $?; {COMMIT}", local_level, mount=mount)
    is_dirty, made, author = result.stdout.split(maxsplit=2)
    assert (is_dirty, author) == ("0", "Ada Lovelace <ada@example.org>\n")
    assert result.to_json()["commits"] == [{"id": made, "subject": "Move b"}]
    assert [change.path for change in result.changes] == ["src/d.py"]
    assert state_of(project / ".git") == before
    (pack,) = Home.locate(os.environ).state.glob(f"changes/runs/{result.id}/commits/0/*.pack")
    assert sh(project, f"git unpack-objects -q < {pack}; git show --format=%s --name-only {made}").split() == [
        *("Move", "b", "src/d.py")
    ]


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_a_file_that_was_committed_just_before_the_run_is_not_taken_for_modified(
    bash, project, mount, monkeypatch
):
    make_repository(project)
    written_ns = (project / "c.txt").stat().st_ctime_ns
    monkeypatch.setattr("time.time_ns", lambda: written_ns)
    assert (await bash("git diff-index --name-only HEAD; echo end", "host", mount=mount)).stdout == "end\n"


@pytest.mark.parametrize("level", ["e2b"], indirect=True)
async def test_a_remote_level_gets_one_commit_and_gives_its_own_back(bash, project, level):
    outside = sh(make_repository(project, UNFINISHED), "git status --porcelain --branch; git diff")
    result = await bash("git status --porcelain --branch; git diff; git log --format=%s; git commit -qm Mine", level)
    assert result.stdout == f"{outside}Baseline\n"
    assert [commit.subject for commit in result.commits] == ["Mine"]
    assert "would be uploaded" in about_git(result)


SHAPES = {
    "worktree": "git -C ../main worktree add -q ../project topic; echo edit >> a.txt",
    "shallow": "git clone -q --depth 1 file://$PWD/../main .",
    "borrowed objects": "git clone -q --shared ../main .",
    "submodules": "git clone -q ../main .; git submodule -q add ../main lib/x; git commit -qm Sub; echo 1 >> lib/x/a.txt",
    "detached": "git clone -q ../main .; git checkout -q --detach v1.0; git gc -q",
    "conflict": "git clone -q ../main .; git checkout -q topic; echo x > c.txt; git add .; git commit -qm X; ! git merge main",
    "split index": "git clone -q ../main .; git update-index --split-index --index-version 4; git rm -q a.txt",
    "sparse": "git clone -q ../main .; git sparse-checkout set --sparse-index other",
    "empty": "git init -q -b trunk; echo 1 > a; git add a",
    "sha256": "git init -q --object-format=sha256; echo 1 > a; git add a; git commit -qm One",
}


@pytest.mark.parametrize("shape", SHAPES)
async def test_each_shape_of_repository_answers_as_outside(bash, project, shape):
    make_repository(project.parent / "main")
    sh(project, SHAPES[shape])
    look = LOOK.replace("--always", "--always || true")
    result = await bash(look)
    assert (result.stdout, result.changes, about_git(result)) == (sh(project, look), (), "")


async def test_a_worktree_with_a_submodule_works_live(bash, project, local_level):
    main = make_repository(project.parent / "main", "git submodule -q add $PWD lib; git commit -qm Sub")
    sh(project, "git -C ../main worktree add -q -b work ../project; git submodule -q update --init")
    before = state_of(main / ".git")
    script = "git status --porcelain; git commit -q --allow-empty -m Top; git -C lib commit -q --allow-empty -m Inner"
    result = await bash(script, local_level, mount="read-write")
    assert (result.stdout, [commit.subject for commit in result.commits]) == ("", ["Top", "Inner"])
    assert (result.changes, state_of(main / ".git")) == ((), before)


async def test_later_runs_see_the_repository_as_it_is_now_whatever_the_last_one_did(bash, project):
    make_repository(project)
    await bash("chmod u+w .git/objects/pack/*; for p in .git/objects/pack/*; do echo > $p; done; chmod 0 .git/refs")
    for step, vandal in (
        ("git commit -q --allow-empty -m Fourth", "rm -rf .git; ln -s /tmp .git"),
        ("git commit -q --amend --allow-empty -m Amended; git tag -d v1.0", "git tag mine; git config user.name X"),
        ("git checkout -q topic; echo 1 > a.txt; git add .", "mv .git moved; mkdir sub; mv moved sub/.git"),
    ):
        sh(project, step)
        result = await bash(f"{LOOK}{vandal}")
        assert result.stdout == sh(project, LOOK)
        assert not [change for change in result.changes if ".git" in change.path]
    shutil.rmtree(project / ".git")
    assert ".git" not in (await bash("ls -a")).stdout


async def test_git_is_asked_only_for_its_settings_while_the_repository_stands_still(bash, project, monkeypatch):
    commands, real = [], GitProgram.run
    monkeypatch.setattr(GitProgram, "run", lambda *words, **more: commands.append(words[2]) or real(*words, **more))
    await bash("true")
    assert commands == []
    make_repository(project)
    await bash("git status")
    commands.clear()
    await bash("git status")
    assert commands == ["config"]


def test_settings_are_read_again_only_when_a_file_that_may_hold_them_has_changed(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "person"))
    for name in ("GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    (home / ".config/git").mkdir(parents=True)
    sh(project, "git init -q")
    read = partial(Settings.read, GitProgram.find(project, lambda: None), locate(project, project))
    settings = read()
    assert read(settings) is settings
    for name, file in enumerate(
        (home / ".config/git/config", home / ".gitconfig", project / ".git/config", home / "more")
    ):
        with file.open("a") as text:
            text.write(f"[a]\nb = {name}\n" + f"[include]\npath = {home}/more\n" * (file.parent.name == ".git"))
        assert (settings := read(settings)).get("a.b") == str(name)


async def test_a_file_swapped_for_one_of_the_same_size_and_date_is_seen(bash, project):
    make_repository(project, "echo 1 > x; echo 2 > y; touch -d 2020-01-01 x y; git add .; git commit -qm Pair")
    assert (await bash("mv x y; git status --porcelain")).stdout == " D x\n M y\n"


async def test_a_subfolder_gets_one_commit_of_its_own_files(bash, project):
    make_repository(project.parent, "echo 1 > project/p; echo '*.log' > .gitignore; git add .; git commit -qm P")
    sh(project, "echo 2 >> p; touch x.log")
    result = await bash("git status --porcelain; git log --format=%s --name-only", git="history")
    assert result.stdout.split() == ["M", "p", "Baseline", "p"]
    assert f"Choose {project.parent} as the project" in about_git(result)


async def test_a_folder_that_merely_lies_in_a_repository_gets_none(bash, project):
    make_repository(project.parent)
    result = await bash("ls -A")
    assert (result.stdout, about_git(result)) == ("", "")


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("rm .git/HEAD", "has no HEAD"),
        ("echo nonsense > .git/index", "no git repository"),
        ("echo '[broken' > .git/config", "bad config"),
        ("rm -rf .git/objects/??", "no git repository"),
        ("rm -rf .git; echo 'gitdir: /nowhere' > .git", "has no HEAD"),
        ("rm -f .git/objects/$(git rev-parse v0.9:a.txt | sed 's,..,&/,')", "the history cannot be read"),
    ],
)
async def test_a_broken_repository_gets_a_notice_and_the_run_goes_on(bash, project, damage, said):
    make_repository(project, damage)
    result = await bash("cat c.txt")
    assert result.stdout == "three\n"
    assert said in about_git(result)


async def test_a_history_that_was_mended_comes_back(bash, project):
    lost = ".git/objects/$(git rev-parse v0.9:a.txt | sed 's,..,&/,')"
    make_repository(project, f"mv {lost} ../lost")
    assert (await bash("git rev-list --count HEAD")).stdout == "1\n"
    sh(project, f"mv ../lost {lost}")
    assert (await bash("git rev-list --count HEAD")).stdout == "3\n"


async def test_a_partial_clone_has_its_log_and_a_notice(bash, project):
    make_repository(project.parent / "main", "git config uploadpack.allowFilter true")
    sh(project, "git clone -q --filter=blob:none file://$PWD/../main .")
    result = await bash("git log --oneline; git status -s")
    assert (result.stdout, "partial clone" in about_git(result)) == (sh(project, "git log --oneline"), True)


async def test_a_repository_that_git_calls_dubious_works(bash, project):
    outside = sh(make_repository(project), "git log")
    if os.geteuid() == 0:
        sh(project, "chown -R 4321 .; ! git log")
    assert (await bash("git log")).stdout == outside


async def test_a_machine_without_git_gets_a_notice(bash, project, tmp_path, monkeypatch):
    make_repository(project)
    await bash("true")
    monkeypatch.setattr(os, "get_exec_path", lambda env=None, real=os.get_exec_path: real(env) if env else [tmp_path])
    result = await bash("ls -A")
    assert ".git" not in result.stdout
    assert "Git is not installed" in about_git(result)


def test_the_command_line_lists_commits(helse, project):
    make_repository(project)
    done = helse("exec", "--level", "jail", "--", "git", "commit", "-q", "--allow-empty", "-m", "Say \x1b[2Jhello")
    assert "1 commit" in done.stderr
    assert "hello" in done.stderr
    assert "\x1b[2J" not in done.stderr
    assert json.loads(helse("show", "last", "--json").stdout)["commits"][0]["subject"] == "Say \x1b[2Jhello"
    assert "hello" in helse("show", "last").stdout


async def test_an_image_without_git_is_named(bash, project):
    make_repository(project)
    assert f"The image {BASE} has no git" in about_git(await bash("true", "docker", image=BASE))
