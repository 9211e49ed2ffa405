"""Runs that build on each other."""

import os
from dataclasses import replace

import pytest

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.files.selection import Resolution
from helse_desktop.runs.approval import Approval, ApprovalNeededError, Unasked
from helse_desktop.runs.plan import Request
from helse_desktop.runs.steps import Ticked
from helse_desktop.service.core import Service
from tests.support.git import make_repository, sh
from tests.support.levels import require_level
from tests.support.running import printed, result_of


@pytest.fixture
def step(service, project, jail):
    async def step(code, after=None, *, level=jail, options=None, **more):
        options = {"level": level, "language": "bash", **(options or {})}
        request = Request(code, project=project, options=options, after=getattr(after, "id", after), **more)
        return await result_of(service, request)

    return step


async def states(service, *results):
    return [(await service.history.get(result.id)).review for result in results]


def paths(result):
    return [change.path for change in result.changes]


async def test_a_step_sees_the_one_before_at_any_level_and_holds_both(step, service, project, level):
    sh(project, "echo one > a; echo old > gone; mkdir d; echo x > d/x")
    first = await step("echo two >> a; rm gone; mv d e; ln -s a link; mkdir empty")
    second = await step("cat link e/x; ls; echo new > b", first, level=level)
    assert second.stdout.split() == ["one", "two", "x", "a", "e", "empty", "link"]
    assert second.to_json()["after"] == first.id
    assert paths(second) == ["a", "b", "e/x", "empty/", "gone", "link"]
    assert await states(service, first, second) == ["carried", "pending"]
    assert [item.change.path for item in (await service.steps.own_changes(second.id)).items] == ["b"]
    assert sorted(os.listdir(project)) == ["a", "d", "gone"]
    await service.reviews.apply(second.id)
    assert sh(project, "cat a b e/x; ls").split() == ["one", "two", "new", "x", "a", "b", "e", "empty", "link"]


async def test_a_run_from_the_project_names_the_pending_one(step):
    first = await step("echo x > a")
    plain = await step("ls")
    assert plain.stdout == "" and plain.after is None
    assert f"--after {first.id}" in plain.notices[0]
    assert not (await step("ls", first)).notices


async def test_make_still_sees_a_source_that_was_edited_after_the_step(step, project):
    sh(project, "echo one > x.c; touch -d 2020-01-01 x.c")
    first = await step("cp x.c x.o")
    sh(project, "sleep 0.02; echo two > x.c")
    assert (await step("[ x.c -nt x.o ] && echo stale", first)).stdout == "stale\n"


async def test_an_edit_between_two_steps_is_still_a_conflict(step, service, project):
    sh(project, "seq 20 > a; echo b > b")
    first = await step("sed -i 1s/1/first/ a")
    sh(project, "sed -i 20s/20/mine/ a; echo later > b")
    second = await step("tail -qn1 a b; sed -i 2s/2/second/ a", first)
    assert second.stdout == "20\nlater\n" and "You have changed a" in second.notices[0]
    with pytest.raises(ConflictError):
        await service.reviews.apply(second.id)
    await service.reviews.apply(second.id, on_conflict=Resolution.MERGE)
    assert sh(project, "sed -n '1p;2p;20p' a").split() == ["first", "second", "mine"]


async def test_a_folder_in_the_way_is_named_and_the_step_stays(step, service, project):
    first = await step("echo x > a")
    sh(project, "mkdir a; touch a/mine")
    second = await step("true", first)
    assert second.status == "error" and "no longer fit your project: a " in second.message
    assert await states(service, first) == ["pending"]


async def test_only_the_hunks_that_are_left_stay_pending(step, service, project):
    sh(project, "seq 30 > a")
    first = await step("sed -i '1s/1/top/; 30s/30/end/' a; echo b > b")
    await service.reviews.apply(first.id, ["b"], hunks={"a": [1]})
    second = await step("sed -n '1p;30p' a; cat b", first)
    assert second.stdout == "top\nend\nb\n" and paths(second) == ["a"] and not second.notices
    assert b"top" not in await service.reviews.patch(second.id)


async def test_applying_a_step_while_the_next_runs_makes_no_conflict(step, service, project, jail):
    sh(project, "echo 0 > a")
    first = await step("echo 1 >> a; echo b > b")
    request = Request(
        "echo go; read; echo 2 >> a", project=project, options={"level": jail, "language": "bash"}, after=first.id
    )
    live = await service.start(request, Approval(Unasked.ALL))
    await printed(live, "go")
    await service.reviews.apply(first.id)
    live.close_stdin()
    second = await live.wait()
    assert paths(second) == ["a"]
    await service.reviews.apply(second.id)
    assert (project / "a").read_text() == "0\n1\n2\n"


async def test_a_server_that_ends_late_does_not_hide_a_newer_edit(step, service, project, jail):
    first = await step("echo 1 > a")
    request = Request("echo go; read", project=project, options={"level": jail, "language": "bash"}, after=first.id)
    live = await service.start(request, Approval(Unasked.ALL))
    await printed(live, "go")
    edit = await step("echo 2 > a", first)
    live.close_stdin()
    await live.wait()
    assert (await service.steps.pending(project)).id == edit.id


async def test_rewinding_discards_the_later_steps_and_can_be_undone(step, service, project):
    first = await step("echo 1 > a")
    second = await step("echo 2 >> a", first)
    third = await step("echo 3 >> a", "last")
    await service.steps.rewind(first.id)
    assert await states(service, first, second, third) == ["pending", "discarded", "discarded"]
    assert (await service.steps.pending(project)).id == first.id
    with pytest.raises(InputError, match=f"helse rewind {second.id}"):
        await step("true", second)
    await service.reviews.undo(third.id)
    assert await states(service, first, second, third) == ["carried", "carried", "pending"]
    await service.steps.rewind(first.id)
    other = await step("cat a; echo other >> a", "last")
    assert (other.after, other.stdout) == (first.id, "1\n")
    assert [one.id for one in await service.steps.timeline(second.id)] == [first.id, second.id, third.id, other.id]
    (item,) = (await service.steps.compare(third.id, other.id)).items
    assert [service.parts.changes.blobs.read(side.content) for side in (item.change.before, item.change.after)] == [
        b"1\n2\n3\n",
        b"1\nother\n",
    ]


async def test_an_applied_attempt_ends_the_others(step, service, project):
    first = await step("echo 1 > a")
    one, other = await step("echo 2 >> a", first), await step("echo 3 >> a", first)
    await service.reviews.apply(one.id)
    assert await states(service, other) == ["pending"] and await service.steps.pending(project) is None
    for attempt in (step("true", first), service.steps.rewind(first.id)):
        with pytest.raises(InputError, match=f"helse undo {one.id}"):
            await attempt
    assert (await step("cat a", one)).stdout == "1\n2\n"


async def test_a_step_that_takes_everything_back_leaves_nothing_pending(step, service, project):
    first = await step("echo 1 > a")
    second = await step("rm a", first)
    assert not second.changes and await service.steps.pending(project) is None
    assert (await step("ls", second)).stdout == ""
    assert (await service.steps.rewind(first.id)).review == "pending"


async def test_a_run_that_kept_nothing_stands_for_its_step(step, service, project):
    first = await step("echo 1 > a")
    looked = await step("cat a", first, options={"mount": "read-only"})
    assert looked.stdout == "1\n" and await states(service, first) == ["pending"]
    assert (await step("cat a", "last")).stdout == "1\n"


async def test_a_trial_has_only_what_is_ticked_and_keeps_nothing(step, service, project):
    sh(project, "seq 30 > a")
    first = await step("sed -i '1s/1/top/; 30s/30/end/' a; touch b c")
    trial = await step("sed -n '1p;30p' a; ls; touch d", first, ticked=Ticked(["c"], {"a": [2]}))
    assert trial.stdout.split() == ["1", "end", "a", "c"] and not trial.changes
    assert await states(service, first) == ["pending"]
    assert [one.id for one in await service.steps.timeline(first.id)] == [first.id]


async def test_what_cannot_be_built_on_is_named(step, service, project, tmp_path):
    first = await step("echo 1 > a")
    (elsewhere := tmp_path / "other").mkdir()
    for request, words in (
        (Request("true", project=elsewhere, after=first.id), f"was made in {project}"),
        (Request("true", project=project, after=first.id, options={"mount": "read-write"}), "no copy of the project"),
        (Request("true", project=project, after="0123"), "There is no run"),
    ):
        with pytest.raises(InputError, match=words):
            await service.prepare(replace(request, options={"language": "bash", **request.options}))


async def test_the_audit_reads_the_steps_module_and_the_approval_names_the_step(step, service, project, jail):
    (project / "helper.py").write_text("x = 1\n")
    first = await step(
        "echo 'import shutil; shutil.rmtree(\"data\")' > helper.py; mkdir pkg; ln -s ../helper.py pkg/mod.py"
    )
    for code in ("import helper", "import pkg.mod"):
        request = Request(code, project=project, options={"level": jail, "language": "python"})
        plain, later = await service.prepare(request), await service.prepare(replace(request, after=first.id))
        assert not [f for f in plain.audit.findings if f.source] and "data" in later.audit.findings[0].message
    assert first.id in later.question.terms
    with pytest.raises(ApprovalNeededError):
        await service.start(replace(request, after=first.id), Approval().of(plain))


async def test_running_the_projects_script_keeps_the_steps_version_of_it(step, service, project):
    (script := project / "go.sh").write_text("echo old\n")
    first = await step("echo 'echo new' > go.sh")
    for code in ("echo old\n", "echo new\n"):
        second = await step(code, first, path=script)
        assert paths(second) == ["go.sh"]
        assert await service.steps.read(second.id, "go.sh") == b"echo new\n"


async def test_written_files_are_a_step(step, service, project, jail):
    sh(project, "echo old > a; chmod 755 a; touch gone")
    request = Request("", project=project, options={"level": jail})
    written = await service.steps.write(request, {"a": b"new\n", "d/b": b"b\n", "gone": None}, "Write files")
    assert (await step("cat a d/b; stat -c %a a; ls", written)).stdout.split() == ["new", "b", "755", "a", "d"]
    assert await service.steps.changed_files(written.id) == {"a": True, "d/b": True, "gone": False}


async def test_a_secret_in_a_file_is_still_named_by_later_steps(passphrase, step, service, helse):
    helse("secret", "set", "TOKEN", stdin="a-long-secret-value\n")
    first = await step('echo "$TOKEN" > out', options={"env_secret": ["TOKEN"]})
    second = await step("mv out moved", first)
    assert (await service.reviews.review(second.id)).items[0].change.secrets == ("TOKEN",)


@pytest.mark.parametrize("other_level", ["bwrap", "docker"])
async def test_installs_and_commits_go_on_to_the_next_step_only(step, service, project, other_level):
    make_repository(
        project,
        "mkdir -p node_modules/{old,kept}; echo 1 | tee node_modules/{old,kept}/i.js; echo node_modules > .gitignore",
    )
    install = "mkdir node_modules/new; echo 2 > node_modules/new/i.js; rm -r node_modules/old; echo 3 >> node_modules/kept/i.js"
    commit = "git -c user.name=a -c user.email=a@b commit -qam"
    first = await step(
        f"{install}; mkdir -p web/node_modules/x; echo 4 > web/node_modules/x/i.js; echo more >> a.txt; {commit} Fourth; touch staged; git add staged"
    )
    look = "ls node_modules; cat node_modules/*/i.js web/node_modules/x/i.js; git log -1 --format=%s; git status -s"
    expected = "kept\nnew\n1\n3\n2\n4\nFourth\nA  staged\n?? .gitignore\n"
    assert (await step(look)).stdout.startswith("kept\nold\n1\n1\nThird\n")
    second = await step(
        f"{look}; mv node_modules/new node_modules/newer; {commit} Fifth", first, level=require_level(other_level)
    )
    assert second.stdout == expected and [commit.subject for commit in second.commits] == ["Fourth", "Fifth"]
    third = await step("ls node_modules", second)
    assert third.stdout == (await step("ls node_modules", third)).stdout == "kept\nnewer\n"
    assert (await step(look, first)).stdout == expected
    assert sorted(os.listdir(project / "node_modules")) == ["kept", "old"]


async def test_packages_are_named_as_the_step_has_them(step, service, project, jail):
    sh(project, "echo six > requirements.txt; mkdir -p node_modules/old")
    first = await step("echo '-r more.txt' >> requirements.txt; echo idna > more.txt; mkdir node_modules/left-pad")
    request = Request("pass", project=project, options={"level": jail, "language": "python"}, after=first.id)
    assert (await service.prepare(replace(request, requirements=True))).policy.packages == ("six", "idna")
    script = replace(
        request, code="require('left-pad'); require('chalk')", options={"level": jail, "language": "javascript"}
    )
    assert (await service.packages.suggestions(await service.prepare(script))).missing == ("chalk",)
    assert "installed in node_modules" in first.notices[0] and not (await step("true", first)).notices


async def test_commits_that_cannot_go_on_are_named_and_hooks_never_do(step, project):
    make_repository(project)
    first = await step(
        "git -c user.name=a -c user.email=a@b commit -qm Fourth --allow-empty; touch .git/hooks/pre-commit; git config alias.x '!id'"
    )
    assert (await step("ls .git/hooks; git config alias.x; git log -1 --format=%s", first)).stdout == "Fourth\n"
    sh(project, "git commit -qm Mine --allow-empty")
    later = await step("git log -1 --format=%s", first)
    assert later.stdout == "Mine\n" and "commits of the earlier step" in later.notices[0]


async def test_retention_keeps_the_steps_that_lead_to_a_pending_one(step, service, project, monkeypatch):
    await step("true")
    first = await step("echo 1 > a")
    second = await step("echo 2 > a", first)
    third = await step("echo 3 > a", second)
    monkeypatch.setenv("HELSE_HISTORY_RUNS", "1")
    async with Service() as strict:
        await strict.history.enforce_retention()
        plan = await strict.history.plan_prune(keep=0)
        assert not plan.dropped and plan.kept_pending == 3
        assert {run.id for run in await strict.history.list()} == {first.id, second.id, third.id}
        await strict.reviews.discard(third.id)
        await strict.history.enforce_retention()
        assert [run.id for run in await strict.history.list()] == [third.id]
        await strict.steps.rewind(third.id)
        await strict.reviews.apply(third.id)
    assert (project / "a").read_text() == "3\n"


async def test_a_late_step_stores_little_and_outlasts_the_earlier_ones(step, service, project):
    def stored():
        return sum(
            path.stat().st_size
            for path in service.parts.home.state.rglob("*")
            if path.is_file() and "sqlite" not in path.name
        )

    first = await step("for n in $(seq 300); do echo $n > f$n; done")
    second = await step("true", first)
    before, third = stored(), await step("echo x > f7", second)
    assert stored() - before < (service.parts.changes.folder_of(first.id) / "changes.json").stat().st_size / 4
    await service.history.delete([await service.history.summary(run.id, project) for run in (first, second)])
    await service.reviews.apply(third.id)
    assert sh(project, "cat f6 f7 f300").split() == ["6", "x", "300"]


async def test_last_never_skips_a_run_in_the_same_folder(step, service, project, jail):
    make_repository(project)
    (inner := project / "inner").mkdir()
    await step("echo old > old")
    script = Request("echo 1 > a", project=inner, options={"level": jail, "language": "bash"})
    edit = await result_of(service, script)
    with pytest.raises(InputError, match=f"Run {edit.id} was made in"):
        await step("true", "last", here=inner)
    command = await step("echo 2 > a", options={"cwd": "inner"})
    with pytest.raises(InputError, match=f"Run {command.id} was made in"):
        await result_of(service, replace(script, after="last"))


async def test_a_batch_has_the_files_of_its_step(step, service, project, jail):
    sh(project, "touch gone.txt kept.txt")
    first = await step("rm gone.txt; touch new.txt; ln -s new.txt link.txt; mkdir folder.txt")
    plan = await service.prepare(Request("1", project=project, options={"level": jail}, after=first.id, each="*.txt"))
    assert plan.batch.files == ("kept.txt", "link.txt", "new.txt")


async def test_a_log_that_the_project_gains_stays_out_of_the_steps_database(step, service, project):
    def sql(statements, end="c.close()"):
        code = f"c = sqlite3.connect('d.db'); c.executescript('{statements}'); print(*c.execute('select * from t'))"
        return f'python3 -u -c "import os, sqlite3; {code}; {end}"'

    sh(project, sql("pragma journal_mode = wal; create table t(x)"))
    first = await step(sql("insert into t values (1)"))
    sh(project, sql("insert into t values (99)", "os._exit(0)"))
    second = await step(sql(""), first)
    assert (second.stdout, paths(second)) == ("(1,)\n", ["d.db"]) and "You have changed" in second.notices[0]
    for _ in ("with the log", "with the log folded in"):
        with pytest.raises(ConflictError):
            await service.reviews.apply(second.id)
        assert sh(project, sql("")).strip() == "(99,)"


@pytest.mark.parametrize("action", ["apply", "discard"])
async def test_a_step_that_is_reviewed_while_the_next_takes_it_back(step, service, project, jail, action):
    sh(project, "echo 0 > a; echo 0 > gone")
    first = await step("echo 1 > a; rm gone; mkdir d; echo 1 > d/new; echo 1 > stays")
    code = "echo go; read; echo 0 > a; echo 0 > gone; rm -r d"
    request = Request(code, project=project, options={"level": jail, "language": "bash"}, after=first.id)
    live = await service.start(request, Approval(Unasked.ALL))
    await printed(live, "go")
    await getattr(service.reviews, action)(first.id)
    live.close_stdin()
    second = await live.wait()
    assert any("was discarded during" in notice for notice in second.notices) == (action == "discard")
    await service.reviews.apply(second.id)
    assert sh(project, "ls; cat a gone").split() == ["a", "gone", "stays", "0", "0"]
