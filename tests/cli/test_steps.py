"""Steps on the command line and in the Python API."""

import json

import pytest

import helse_desktop


@pytest.fixture
def sh(helse, jail):
    return lambda code, *more: json.loads(
        helse("exec", "--json", "-y", "--level", jail, *more, "--", "bash", "-c", code).stdout
    )


def test_edit_test_rewind_and_apply(helse, sh, project):
    edit = sh("echo 1 > a")
    blind = sh("test -f a")
    assert blind["exit_code"] == 1 and edit["id"] in blind["notices"][0]
    assert f"`helse apply {edit['id']}`" in helse("apply", "last").stderr and not (project / "a").exists()
    fix = sh("echo 2 >> a", "--after", edit["id"][:6])
    assert f"`helse undo {fix['id']}`" in helse("rewind", edit["id"]).stderr
    assert [(step["review"], step["own_changes"]) for step in helse.json("steps")] == [("pending", 1), ("discarded", 1)]
    assert "+2" not in helse("diff", "last").stdout
    assert helse("apply", "last").returncode == 0 and (project / "a").read_text() == "1\n"


def test_a_script_that_a_step_wrote_runs_and_runs_again(helse, sh, jail):
    wrote = sh("echo 'print(open(\"a\").read())' > show.py; printf one > a")
    shown = helse.json("run", "show.py", "-y", "--level", jail, "--after", "last")
    assert shown["stdout"] == "one\n" and shown["after"] == wrote["id"]
    assert helse.json("rerun", "last", "-y")["stdout"] == "one\n"
    helse("apply", "last")
    again = helse.json("rerun", shown["id"], "-y")
    assert again["stdout"] == "one\n"
    gone = sh("rm show.py")
    assert "has removed or moved show.py" in helse("run", "show.py", "--after", gone["id"]).stderr


def test_a_shell_resumes_a_step(helse, sh, jail):
    first = sh("echo 1 > a")
    assert helse("shell", "-y", "--level", jail, "--after", "last", stdin="cat a; echo 2 >> a\n").stdout == "1\n"
    assert helse.json("show", "last")["after"] == first["id"]


def test_the_python_api_has_steps(project, jail):
    options = {"project": project, "level": jail, "language": "bash"}
    first = helse_desktop.run("echo 1 > a", **options)
    second = helse_desktop.run("echo 2 >> a", after=first.id, **options)
    assert second.after == first.id and helse_desktop.diff(second.id, "a").endswith("+1\n+2\n")
    assert helse_desktop.rewind(first.id).review == "pending"
    helse_desktop.apply(first.id)
    assert (project / "a").read_text() == "1\n"
    with pytest.raises(TypeError, match="such as a result's id"):
        helse_desktop.run("true", after=first, **options)


def test_last_is_the_attempt_that_was_rewound_to(helse, sh, project):
    first = sh("echo 1 > a")
    one = sh("echo 2 >> a", "--after", first["id"])
    sh("echo 3 >> a", "--after", first["id"])
    helse("rewind", one["id"])
    assert helse.json("apply", "last")["id"] == one["id"] and (project / "a").read_text() == "1\n2\n"
    assert helse.json("undo", "last")["id"] == one["id"] and not (project / "a").exists()
    assert sh("cat a", "--after", "last")["stdout"] == "1\n2\n"
