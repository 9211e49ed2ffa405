"""`helse apply --branch`: a run's commits reach a new branch of the real repository, and nothing else changes."""

import pytest

import helse_desktop
from helse_desktop.base.errors import HelseError, InputError
from tests.support.git import make_repository, sh, state_of

TWO_COMMITS = "echo new > new.txt; git add .; git commit -qm Add; git mv src/b.py src/c.py; git commit -qm Move"
EVERY_HOOK = """
printf '#!/bin/sh\\ntouch {0}\\n' > .git/spy; chmod +x .git/spy; mkdir -p .git/hooks
for hook in reference-transaction post-checkout pre-auto-gc post-index-change; do cp .git/spy .git/hooks/$hook; done
for key in core.fsmonitor core.alternateRefsCommand hook.spy.command; do git config $key "$PWD/.git/spy"; done
git config hook.spy.event reference-transaction
"""


@pytest.mark.parametrize("init", ["", "--object-format=sha256"])
async def test_a_branch_only_adds_and_runs_no_hook(bash, service, project, tmp_path, init):
    make_repository(project, "git pack-refs --all", init)
    result = await bash(f"{TWO_COMMITS}; echo loose > loose.txt")
    sh(project, "echo mine >> a.txt; git commit -qam Later;" + EVERY_HOOK.format(spied := tmp_path / "spied"))
    before = state_of(project)
    branch = await service.branches.create(result.id, "fix/it")
    after = state_of(project)
    assert not spied.exists() and before.items() <= after.items()
    assert sorted(path.suffix or path.name for path in after.keys() - before.keys()) == [".idx", ".pack", "it"]
    assert sh(project, "git fsck --strict --no-dangling; git rev-parse fix/it") == f"{result.commits[-1].id}\n"
    assert sh(project, "git log --format=%s fix/it").split() == ["Move", "Add", "Third", "Second", "First"]
    assert (branch.commits, branch.left, (await service.history.get(result.id)).review) == (2, (), "pending")


async def test_a_name_that_is_taken_or_bad_adds_nothing(bash, service, project):
    make_repository(project, "git branch old/packed; git pack-refs --all; git branch loose")
    result, before = await bash(TWO_COMMITS), state_of(project)
    refusals = {
        "already has a branch": ["main", "topic", "loose", "old/packed"],
        "beside your": ["old", "topic/more"],
        "cannot be the name": ["", "a b", "-f", "../config", "a..b", "x.lock", "HEAD", "@{-1}", "a\0b", "a/"],
    }
    for words, names in refusals.items():
        for name in names:
            with pytest.raises(InputError, match=words):
                await service.branches.create(result.id, name)
    with pytest.raises(InputError, match="has made no commits"):
        await service.branches.create((await bash("echo 1 > one")).id, "fine")
    assert state_of(project) == before


@pytest.mark.parametrize("folder", ["", "src"])
async def test_commits_on_a_baseline_are_moved_to_the_real_history(bash, run, service, project, folder):
    make_repository(
        project, "mkdir src/deep; echo key | tee src/.env src/deep/a.key > src/deep/x; git add .; git commit -qm Keys"
    )
    run.project = project / folder
    script = """
        cd "$(dirname "$(git ls-files '*b.py')")"; export GIT_AUTHOR_DATE='2020-01-01T00:00Z'
        git checkout -qb side; echo side > side.txt; git add .; git commit -qm Side; git checkout -q main
        git rm -q b.py; git commit -qm 'Remove

With a body'; git merge -q --no-edit side; git rm -q deep/x; git commit -qm Last
    """
    branch = await service.branches.create((await bash(script)).id, "moved")
    assert branch.was_moved and branch.commits == 4
    sh(project, f"git fsck --strict; {script}")
    same = "git log --topo-order --format='%T %an %ad %B' {0}; git merge-base {0} HEAD~3"
    assert sh(project, same.format("moved")) == sh(project, same.format("main"))


async def test_commits_on_other_branches_are_named_and_can_follow(bash, service, project):
    make_repository(project)
    commit = "git commit -q --allow-empty -m"
    result = await bash(f"git switch -qc one; {commit} One; git switch -qc two main; {commit} Two")
    first = await service.branches.create(result.id, "first")
    assert [each.subject for each in first.left] == ["One"]
    assert (await service.branches.create(result.id, "second", first.left[0].id[:8])).left == ()
    assert sh(project, "git log -1 --format=%s first; git log -1 --format=%s second").split() == ["Two", "One"]
    await service.branches.create((await bash(f"git switch -qc x; {commit} Away; git switch -q main")).id, "third")
    assert sh(project, "git log -1 --format=%s third") == "Away\n"


async def test_a_worktree_and_its_submodule_each_get_the_branch(bash, run, service, project, tmp_path):
    make_repository(tmp_path / "library")
    make_repository(project, f"git submodule -q add {tmp_path}/library lib; git commit -qm Library")
    sh(project, f"git worktree add -q {tmp_path}/tree; cd {tmp_path}/tree; git submodule -q update --init")
    run.project = tmp_path / "tree"
    result = await bash("(cd lib; echo more >> a.txt; git commit -qam Inner); git commit -qam Outer")
    assert (await service.branches.create(result.id, "both")).commits == 2
    assert sh(project, "git rev-parse both:lib") == sh(tmp_path / "tree/lib", "git rev-parse both")


async def test_commits_that_fail_the_checks_or_were_damaged_add_nothing(bash, service, project):
    make_repository(project)
    odd = await bash(
        """inner=$(printf '100644 blob %s\\tconfig' $(git rev-parse HEAD:a.txt) | git mktree)
        tree=$(printf '040000 tree %s\\t.git' $inner | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m Odd $tree)"""
    )
    damaged, before = await bash(TWO_COMMITS), state_of(project)
    pack = next(service.parts.changes.commits_folder(damaged.id).glob("*/*.pack"))
    pack.chmod(0o600)
    pack.write_bytes(pack.read_bytes()[:-40])
    for result in (odd, damaged):
        with pytest.raises(HelseError, match="did not pass git's checks"):
            await service.branches.create(result.id, "new")
    assert state_of(project) == before


async def test_retention_keeps_the_one_run_that_holds_a_commit_until_it_is_on_a_branch(bash, service, project):
    make_repository(project)
    commit = "export GIT_{AUTHOR,COMMITTER}_DATE=2020-01-01T00:00Z; git commit -q --allow-empty -m"
    first, same, other, _ = [await bash(code) for code in (f"{commit} A", f"{commit} A", f"{commit} B", "true")]

    async def kept(**options):
        await service.history.prune(await service.history.plan_prune(keep=1, **options))
        return {run.id for run in await service.history.list()} & {first.id, same.id, other.id}

    assert await kept() == {same.id, other.id}
    await service.branches.create(same.id, "a")
    assert await kept() == {other.id}
    assert await kept(give_up_pending=True) == set()
    assert not service.parts.changes.commits_folder(other.id).exists()


def test_the_command_line_and_the_api_make_branches(helse, project):
    make_repository(project)
    run = helse.json("run", "--yes", "--level", "host", "--language", "bash", "-c", TWO_COMMITS)
    expected = {"name": "one", "tip": run["commits"][-1]["id"], "commits": 2, "left": []}
    assert helse.json("apply", "last", "--branch", "one")["branch"] == expected
    assert "already has a branch" in helse("apply", "last", "--branch", "one").stderr
    assert helse("apply", "last", "a.txt", "--branch", "two").returncode == 2
    assert "two has the run's 2 commits" in helse_desktop.apply(run["id"], branch="two").notices[-1]
    sh(project, "echo mine > new.txt")
    with pytest.raises(helse_desktop.ConflictError, match="overlap"):
        helse_desktop.apply(run["id"], on_conflict="merge")
    assert sh(project, "git rev-parse two; git status --short") == f"{expected['tip']}\n?? new.txt\n"
