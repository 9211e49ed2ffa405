from pathlib import Path

import pytest

import helse_desktop
from tests.support.folders import write


def test_a_program_can_audit_run_apply_undo_and_look_back(project, jail, monkeypatch):
    monkeypatch.chdir(project)
    (project / "a.txt").write_text("old")
    code = "import sys\nopen('a.txt', 'w').write(input())\nopen('b.txt', 'w').close()\nprint(sys.argv[1])"
    assert helse_desktop.audit(code, level=jail).needs.writes == ("a.txt", "b.txt")
    result = helse_desktop.run(code, level=jail, timeout=30, stdin="new", args="hello")
    assert (result.status, result.exit_code, result.stdout, result.applied) == ("ok", 0, "hello\n", False)
    assert helse_desktop.apply(result.id, ["a.txt"]).applied
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "new"}
    assert not helse_desktop.undo(result.id).applied
    assert (project / "a.txt").read_text() == "old"
    assert [past.id for past in helse_desktop.history(search="hello")] == [result.id]
    assert helse_desktop.history(search="absent") == []


def test_a_result_has_every_field_of_the_json(project, jail):
    result = helse_desktop.run("1/0", project=project, level=jail, args=[project, 2])
    assert (result.status, result.args) == ("failed", (str(project), "2"))
    assert [name for name in result.to_json() if not hasattr(result, name)] == []


def test_a_conflict_is_an_exception_that_names_the_file(project, jail):
    result = helse_desktop.run("open('a.txt', 'w').write('run')", project=project, level=jail)
    (project / "a.txt").write_text("mine")
    with pytest.raises(helse_desktop.ConflictError) as raised:
        helse_desktop.apply(result.id)
    assert raised.value.paths == ("a.txt",)


async def test_it_works_where_a_loop_is_already_running(project, jail):
    assert helse_desktop.run("print(1)", project=project, level=jail).stdout == "1\n"


def test_wrong_arguments_are_named(project):
    with pytest.raises(TypeError, match="time_out"):
        helse_desktop.run("print(1)", project=project, time_out=1)
    with pytest.raises(helse_desktop.HelseError, match="moon"):
        helse_desktop.run("print(1)", project=project, level="moon")
    with pytest.raises(TypeError, match="script's text"):
        helse_desktop.run(project / "script.py", project=project)
    (project / "taken").touch()
    with pytest.raises(helse_desktop.HelseError, match="not a folder"):
        helse_desktop.run("print(1)", project=project, artifacts=project / "taken")
    assert helse_desktop.history(project=project) == []


def test_options_go_by_their_flags_names_too(project):
    assert helse_desktop.audit("rm -rf ~", project=project).findings
    assert not helse_desktop.audit("rm -rf ~", project=project, no_validation=True, with_=[]).findings


def test_no_module_hides_a_public_name():
    import pkgutil

    assert {module.name for module in pkgutil.iter_modules(helse_desktop.__path__)}.isdisjoint(helse_desktop.__all__)


def test_a_command_runs_on_the_whole_repository_from_the_current_folder(project, jail, monkeypatch):
    write(project, {".git/HEAD": "ref: refs/heads/main\n", "a b.txt": "top", "app/c.txt": ""})
    monkeypatch.chdir(project / "app")

    words = helse_desktop.run_command(["cat", Path("../a b.txt"), "-", "$HOME"], level=jail, stdin="!")
    line = helse_desktop.run_command("ls | wc -l > count", level=jail, cwd=".", apply=True)

    assert (words.stdout, words.exit_code, "$HOME" in words.stderr, words.is_command) == ("top!", 1, True, True)
    assert (line.project, (project / "count").exists()) == (str(project), True)
    with pytest.raises(helse_desktop.HelseError, match="command is empty"):
        helse_desktop.run_command([])
