"""The copy is at the project's real path, in an empty home at the real home's path."""

import os

import pytest

from tests.support.running import Runner


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


async def test_a_write_under_the_projects_absolute_path_is_a_change(run, project, local_isolated_level):
    code = f"mkdir -p {project}/out && echo saved >{project}/out/a.txt && echo too >/project/b.txt; pwd -P; echo ~"
    result = await run(code, level=local_isolated_level, language="bash")
    assert result.stdout.splitlines() == [str(project), os.environ["HOME"]], result.stderr
    assert {"b.txt", "out/a.txt"} <= {change.path for change in result.changes}
    assert not list(project.iterdir())


async def test_the_home_holds_only_the_way_to_the_project(service, home, local_isolated_level):
    (project := home / "code/app").mkdir(parents=True)
    for private in (home / "notes.txt", home / "code/other.txt"):
        private.write_text("private")
    code = "ls -A ~ ..; echo lost >~/notes.txt && echo kept >~/code/app/a.txt"
    result = await Runner(service, project)(code, level=local_isolated_level, language="bash")
    assert result.stdout.split() == ["..:", "app", f"{home}:", "code"], result.stderr
    assert [change.path for change in result.changes] == ["a.txt"]
    assert (home / "notes.txt").read_text() == "private"
