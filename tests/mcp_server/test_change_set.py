"""A connection's changes add up to one set, while the person goes on editing, applying and discarding."""

import os
import random
import shutil

import pytest

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.files import collecting
from helse_desktop.model.changes import ReviewState
from tests.support.agents import changed


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


async def test_an_earlier_run_never_applies_changes_that_came_after_it(agent, service, project, helse):
    seen = await agent.shell("echo a > a")
    await agent.text("write_file", path="b", content="unseen")
    newest = (await service.history.list())[0]

    assert (await service.history.get(seen["id"])).review is ReviewState.CARRIED
    assert (newest.title, newest.change_count) == ("Wrote b", 2)
    for act in (service.reviews.apply, service.reviews.discard, service.reviews.undo):
        with pytest.raises(InputError, match=f"now those of run {newest.id}"):
            await act(seen["id"])
    assert files_in(project) == {}
    assert f"`helse diff {newest.id}`" in helse("diff", seen["id"]).stderr


async def test_a_run_that_changes_nothing_does_not_spoil_a_review(agent, service, project):
    seen = await agent.shell("echo a > a")
    await agent.shell("cat a")
    await service.reviews.apply(seen["id"])
    assert files_in(project) == {"a": "a\n"}
    assert changed(await agent.shell("true")) == {}
    await service.reviews.undo(seen["id"])
    assert files_in(project) == {} and await agent.text("list_files") == "No entries."


async def test_after_an_apply_the_next_changes_start_from_the_project(agent, service, project, pending):
    (project / "a").write_text("1\n")
    await service.reviews.apply(
        (await agent.shell("echo 2 >> a; mkdir out; echo b > out/b; echo c > out/c"))["id"], ["a", "out/b"]
    )
    result = await agent.shell("echo 3 >> a; cat out/*")

    assert result["stdout"] == "b\nc\n" and changed(result) == {"a": "modified", "out/c": "added"}
    await service.reviews.apply((await pending()).id)
    assert files_in(project) == {"a": "1\n2\n3\n", "out/b": "b\n", "out/c": "c\n"}


async def test_hunks_that_were_not_applied_stay_pending_without_a_conflict(agent, service, project):
    (project / "a").write_text("".join(f"{number}\n" for number in range(40)))
    first = await agent.shell("sed -i 's/^0$/first/; s/^39$/last/' a")
    await service.reviews.apply(first["id"], [], hunks={"a": [1]})
    second = await agent.shell("true")

    patch = await service.reviews.patch(second["id"])
    assert b"+last" in patch and b"first" not in patch
    await service.reviews.apply(second["id"])
    assert (project / "a").read_text().split()[::39] == ["first", "last"]


@pytest.mark.parametrize("how", ["discard", "delete"])
async def test_changes_that_the_person_gives_up_leave_the_copy(agent, service, project, how):
    (project / "kept").write_text("mine")
    (project / "gone").write_text("mine too")
    result = await agent.shell("echo agent > kept; rm gone; mkdir new; touch new/file")
    if how == "discard":
        await service.reviews.discard(result["id"])
    else:
        await service.history.delete(await service.history.list())
    after = await agent.shell("ls; cat kept")
    assert (after["stdout"], after["changes"]) == ("gone\nkept\nmine", [])


async def test_the_persons_edits_reach_the_agent_and_one_to_the_same_file_is_a_conflict(agent, service, project):
    for name in ("shared", "theirs", "removed"):
        (project / name).write_text("old")
    await agent.shell("printf agent >> shared")
    (project / "shared").write_text("person")
    (project / "theirs").write_text("new")
    (project / "removed").unlink()
    await agent.text("write_file", path="shared", content="oldagent")  # Its reply has no notices.
    result = await agent.shell("ls; cat shared theirs")

    assert result["stdout"] == "shared\ntheirs\noldagentnew" and changed(result) == {"shared": "modified"}
    with pytest.raises(ConflictError):
        await service.reviews.apply(result["id"])
    assert (project / "shared").read_text() == "person"
    assert [notice for notice in result["notices"] if "shared" in notice] == [
        "These have pending changes from an earlier run, and have since changed in the project too: shared."
    ]
    assert not any("shared" in notice for notice in (await agent.shell("true")).get("notices", ()))


async def test_a_failed_copy_spares_a_pending_file_that_answers_to_another_spelling(agent, project, monkeypatch):
    def ignoring_case(call):
        def folded(name, *more, dir_fd=None, **options):
            is_alias = name == "notes" and "Notes" in os.listdir(dir_fd)
            return call("Notes" if is_alias else name, *more, dir_fd=dir_fd, **options)

        return folded

    await agent.shell("printf precious > Notes")
    (project / "notes").write_text("the person's")
    with monkeypatch.context() as patch:
        for call in (os.open, os.unlink):
            patch.setattr(os, call.__name__, ignoring_case(call))
        assert "File exists" in await agent.error("run_command", command="true")
    assert (await agent.shell("cat Notes"))["stdout"] == "precious"


async def test_a_change_survives_the_person_deleting_its_folder(agent, project):
    (project / "src/deep").mkdir(parents=True)
    (project / "src/deep/a").write_text("a")
    await agent.text("write_file", path="src/deep/b", content="b")
    shutil.rmtree(project / "src")
    assert changed(await agent.shell("cat src/deep/b")) == {"src/deep/b": "added"}


@pytest.mark.parametrize("level", ["host", "bwrap", "docker"], indirect=True)
async def test_dependency_folders_follow_the_project_and_one_that_a_run_made_stays(connect, level, project):
    agent = await connect({"level": level})
    await agent.shell("mkdir -p web/node_modules; echo made > web/node_modules/m; touch web/page")
    (project / "node_modules").mkdir()
    (project / "node_modules/m").write_text("installed\n")
    result = await agent.shell("cat node_modules/m web/node_modules/m")
    assert (result["stdout"], changed(result)) == ("installed\nmade\n", {"web/page": "added"})

    await agent.shell("echo lasts > node_modules/n")
    (project / "node_modules/m").write_text("updated\n")
    assert (await agent.shell("cat node_modules/m node_modules/n"))["stdout"] == "updated\nlasts\n"
    assert "node_modules/n" not in await agent.text("list_files")
    assert "only a run sees" in await agent.error("write_file", path="node_modules/m", content="x")
    shutil.rmtree(project / "node_modules")
    assert (await agent.shell("ls"))["stdout"] == "web\n"


async def test_a_file_that_an_earlier_run_left_is_read_again_only_once_it_changes(agent, service, monkeypatch):
    monkeypatch.setattr(collecting, "_SETTLED_NS", 0)
    read, new_bytes = [], collecting.Collector._new_bytes
    monkeypatch.setattr(
        collecting.Collector, "_new_bytes", lambda self, path, size: read.append(path) or new_bytes(self, path, size)
    )
    await agent.shell("echo a > a; echo b > b")
    result = await agent.shell("echo B > b")
    assert sorted(read) == ["a", "b", "b"] and changed(result) == {"a": "added", "b": "added"}
    assert b"+B" in await service.reviews.patch(result["id"])


async def test_a_run_whose_changes_cannot_be_stored_is_taken_back(agent):
    await agent.text("write_file", path="kept", content="k")
    deep = await agent.run("import os\nfor _ in range(300):\n    os.mkdir('d'); os.chdir('d')")
    assert deep["status"] == "limit_exceeded"
    result = await agent.shell("ls")
    assert (result["stdout"], changed(result)) == ("kept\n", {"kept": "added"})


async def test_a_later_run_in_the_project_does_not_see_what_an_agent_left(agent, run, project, jail):
    (project / "a").write_text("mine")
    await agent.shell("echo agent >> a; touch b")
    (project / "c").touch()
    await agent.shell("true")
    await agent.close()
    result = await run("ls; cat a", level=jail, language="bash")
    assert (result.stdout, result.changes) == ("a\nc\nmine", ())


async def test_whatever_the_two_do_in_turn_applying_gives_what_the_agent_sees(agent, service, project):
    chooser, expected = random.Random(8), {}
    for turn in range(60):
        act = chooser.choice(["write", "write", "write", "person", "person", "remove", "apply", "apply one", "discard"])
        path = f"{chooser.choice(['', 'x/', 'x/y/'])}{chooser.choice('ab')}{'-person' if act == 'person' else ''}"
        waiting = [run for run in await service.history.list() if run.pending]
        assert len(waiting) <= 1
        if act == "write":
            await agent.text("write_file", path=path, content=str(turn))
            expected[path] = str(turn)
        elif act == "person":
            (project / path).parent.mkdir(parents=True, exist_ok=True)
            (project / path).write_text(str(turn))
            expected[path] = str(turn)
        elif act == "remove":
            await agent.shell(f"rm -f {path}")
            expected.pop(path, None)
        elif waiting and act == "discard":
            await service.reviews.discard(waiting[0].id)
            expected = files_in(project)
        elif waiting:
            names = [item.change.name for item in (await service.reviews.review(waiting[0].id)).pending]
            await service.reviews.apply(waiting[0].id, names[:1] if act == "apply one" else None)
            assert act == "apply one" or files_in(project) == expected
        found = await agent.text("search_files", pattern=".")
        assert dict(line.split(":1:") for line in found.split("\n") if ":1:" in line) == expected, (turn, act)
