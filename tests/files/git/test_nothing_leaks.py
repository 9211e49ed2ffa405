"""No left-out file or credential reaches a box through git, and no program that git's settings name runs here."""

import os
import random

import pytest

from helse_desktop.files.git.index import IndexEntry, index_bytes, read_index
from helse_desktop.files.git.program import GitProgram
from helse_desktop.files.git.settings import config_text, without_credentials
from helse_desktop.files.git.view import View
from helse_desktop.model.policy import Git, Policy
from tests.support.git import make_repository, sh, state_of

EVERYTHING = (
    "git cat-file --batch-all-objects --batch | tr -d '\\0'; grep -rah '' .git --exclude-dir=pack | tr -d '\\0'"
)
ADD = "git add -f .; git commit -qm More"
IN_HISTORY = {
    "tracked": f"echo hunter2 > .env; {ADD}",
    "deleted": f"echo hunter2 > src/site.key; {ADD}; git rm -q src/site.key; git commit -qm Less",
    "renamed": f"echo hunter2 > .env; {ADD}; git mv .env z; git commit -qm Z; git rm -q z; git commit -qm Less",
    "on a branch": f"git checkout -q topic; echo hunter2 > .env; {ADD}; git checkout -q main",
    "only in a merge": "git checkout -q topic; git merge -q --no-ff --no-commit main; echo hunter2 > .env; "
    f"{ADD}; git checkout -q main",
    "named later": f"mkdir pay; echo hunter2 > pay/may.csv; {ADD}; echo pay/ | tee .helseignore > .git/info/exclude",
}
BESIDE_HISTORY = """
echo hunter2 > .env; git stash -qu
echo hunter2 1 > .env; git add .; git commit -qm Oops; git update-ref refs/original/x HEAD; git reset -q --hard HEAD^
git tag blob $(echo hunter2 2 | git hash-object -w --stdin); echo hunter2 3 > .env; git add .env
git remote add origin https://me:hunter2@example.org/a.git; git config http.extraHeader 'Authorization: hunter2'
git config credential.helper '!echo hunter2'; git config url.https://hunter2@example.org.insteadOf x
git config core.excludesFile $PWD/.env; echo hunter2 > .git/hooks/pre-commit; git config alias.x '!hunter2'
"""


@pytest.mark.parametrize("how", IN_HISTORY)
async def test_a_history_with_a_left_out_file_becomes_one_commit(bash, project, how):
    make_repository(project)
    await bash("true")
    sh(project, IN_HISTORY[how])
    result = await bash(f"git log --all --format=%s; git status --porcelain -uno; echo end; {EVERYTHING}")
    assert result.stdout.startswith("Baseline\nend\n")
    assert "hunter2" not in result.stdout
    assert any("--git history" in notice for notice in result.notices)
    assert [remedy.options for remedy in result.remedies] == [{"git": "history"}]


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_history_can_be_granted_and_is_gone_again_afterwards(bash, project, mount):
    make_repository(project, IN_HISTORY["tracked"])
    script = "git status --porcelain; echo 4 >> a.txt; git commit -qam Mine; git show HEAD:.env"
    assert (await bash(script, git="history", mount=mount)).stdout == "hunter2\n"
    assert "hunter2" not in (await bash(EVERYTHING, mount=mount)).stdout
    assert "HEAD" not in (await bash("ls .git || true", git="none", mount=mount)).stdout


def test_only_history_widens_access():
    assert [git for git in Git if Policy(git=git).widened_access()] == [Git.HISTORY]


@pytest.mark.parametrize("git", ["auto", "history", "baseline"])
async def test_the_stash_the_index_unreachable_objects_and_credentials_stay_out(bash, project, git):
    make_repository(project, BESIDE_HISTORY)
    result = await bash(f"git status --porcelain; git remote get-url origin; {EVERYTHING}", git=git)
    assert result.stdout.startswith("https://example.org/a.git\n")
    assert "hunter2" not in result.stdout
    assert ("Second" in result.stdout) == (git != "baseline")


async def test_a_commit_that_is_taken_back_leaves_the_cache(bash, project):
    make_repository(project, f"echo hunter2 > notes; {ADD}")
    assert "hunter2" in (await bash(EVERYTHING)).stdout
    sh(project, "git reset -q --hard HEAD^")
    assert "hunter2" not in (await bash(EVERYTHING)).stdout


async def test_a_submodule_is_checked_by_its_path_in_the_project(bash, project):
    make_repository(project.parent / "lib", f"echo hunter2 > pay.csv; {ADD}")
    make_repository(project, f"git submodule -q add ../lib lib; echo /lib/pay.csv > .helseignore; {ADD}")
    result = await bash(f"git status --porcelain; git log -1 --format=%s; cd lib; {EVERYTHING}")
    assert result.stdout.startswith("More\n")
    assert "hunter2" not in result.stdout
    assert any("the submodule lib" in notice for notice in result.notices)
    sh(project, f"echo lib/ > .helseignore; {ADD}")
    assert (await bash("git status --porcelain; ls")).stdout.split() == ["a.txt", "c.txt", "src"]


@pytest.mark.parametrize(
    "pointer",
    [
        "echo gitdir: ../other/.git > .git",
        "ln -s ../other/.git .git",
        "git init -q -b main; echo ../../other/.git > .git/commondir; echo $PWD/.git > .git/gitdir",
    ],
)
async def test_a_project_cannot_point_at_the_history_of_another(bash, project, pointer):
    make_repository(project.parent / "other")
    sh(project, pointer)
    result = await bash("git log || true")
    assert result.stdout == ""
    assert any("does not name it" in notice for notice in result.notices)


def _traps(marker):
    """A script that has every setting and hook which names a program write `marker`."""
    keys = (
        "core.fsmonitor core.pager pager.log pager.config core.editor core.sshCommand core.askPass core.gitProxy "
        "core.alternateRefsCommand diff.external diff.x.textconv diff.x.command filter.x.clean filter.x.smudge "
        "filter.x.process gpg.program credential.helper uploadpack.packObjectsHook remote.origin.uploadpack"
    )
    return f"""
    printf '#!/bin/sh\\ntouch {marker}\\n' > trap; chmod +x trap; echo '* diff=x filter=x' > .git/info/attributes
    for hook in post-index-change reference-transaction pre-auto-gc; do cp trap .git/hooks/$hook; done
    for key in {keys}; do git config -f .git/more $key '{marker.parent}/trap'; done
    git config log.showSignature true; git config protocol.ext.allow always; git config remote.origin.promisor true
    git config remote.origin.url 'ext::{marker.parent}/trap'; git config include.path more
    echo {"1" * 40} > .git/refs/tags/missing
    """


async def test_no_program_that_the_project_names_runs_here(bash, project, monkeypatch):
    marker = project / "ran"
    make_repository(project, f"{_traps(marker)} mkdir bin; cp trap bin/git")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
        await bash("true")
        (project / ".git/refs/tags/missing").unlink()
        for git in ("auto", "baseline"):
            assert (await bash("echo 4 >> a.txt; git commit -qam Mine", git=git)).commits
    assert not marker.exists()
    sh(project, "git status || true")
    assert marker.exists()


async def test_no_program_that_a_box_names_runs_here_and_its_links_are_not_followed(bash, project):
    marker, other = project / "ran", make_repository(project.parent / "other", f"echo hunter2 > x; {ADD}")
    make_repository(project, f"printf '#!/bin/sh\\ntouch {marker}\\n' > trap; chmod +x trap")
    result = await bash(f"git commit -q --allow-empty -m Mine; {_traps(marker)} rm .git/refs/tags/missing")
    assert [commit.subject for commit in result.commits] == ["Mine"]
    theirs, before = sh(other, "git rev-parse HEAD").strip(), state_of(other)
    for lure in (
        f"echo {other}/.git/objects > .git/objects/info/alternates",
        f"rm -rf .git/objects; ln -s {other}/.git/objects .git/objects",
        f"echo {other}/.git > .git/commondir; mkfifo .git/refs/heads/pipe",
    ):
        result = await bash(f"echo {theirs} > .git/refs/heads/main; {lure}")
        assert result.commits == ()
        assert any("were lost" in notice for notice in result.notices)
    await bash("true")
    assert (marker.exists(), state_of(other)) == (False, before)


@pytest.mark.parametrize(
    ("address", "left"),
    [
        ("https://token@example.org/a.git?key=1", "https://example.org/a.git"),
        ("https://me:p@ss/word@example.org/a", "https://example.org/a"),
        ("ssh://git:password@example.org/a", "ssh://git@example.org/a"),
        ("git@example.org:me/a.git", "git@example.org:me/a.git"),
        ("me:password@example.org:a", "me@example.org:a"),
    ],
)
def test_an_address_loses_its_credentials(address, left):
    assert without_credentials(address) == left


def test_git_reads_back_whatever_names_and_values_are_written(tmp_path):
    chance, alphabet = random.Random(13), 'ab "\\\n\t#;[]=é\udcff'
    view = View(GitProgram.find(tmp_path, lambda: None), tmp_path / "view", "sha1", [])
    (view.folder / "HEAD").write_text("ref: refs/heads/main\n")
    texts = sorted(
        {"x" + "".join(chance.choices(alphabet, k=chance.randrange(20))) for _ in range(300)}, key=os.fsencode
    )
    entries = [IndexEntry(text, 0o100644, "1" * 40, chance.choice([0, 1 << 30, 1 << 29, 0x2000])) for text in texts]
    (view.folder / "index").write_bytes(index_bytes(entries, "sha1"))
    assert read_index(view, "") == entries
    (view.folder / "values").write_bytes(config_text(("user.name", text) for text in texts))
    listed = os.fsdecode(view.run("config", "-f", "values", "--list", "-z"))
    assert listed == "".join(f"user.name\n{text}\0" for text in texts)
