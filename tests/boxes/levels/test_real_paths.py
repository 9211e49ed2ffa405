"""The copy is at the project's real path, in an empty home at the real home's path."""

import os
import venv
from pathlib import Path, PureWindowsPath

import pytest

from helse_desktop.boxes.base import BoxSpec, Folder
from helse_desktop.boxes.places import can_be_made, named_by, real_paths, say_if_moved
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Policy
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.processes import UNDER_GVISOR
from tests.support.running import Runner


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


async def test_a_write_under_the_projects_absolute_path_is_a_change(run, project, isolated_level):
    code = f"mkdir -p {project}/out && echo saved >{project}/out/a.txt; pwd -P; echo ~"
    result = await run(code, level=isolated_level, language="bash")
    assert result.stdout.splitlines() == [str(project), os.environ["HOME"]], result.stderr
    assert "out/a.txt" in {change.path for change in result.changes}
    assert not list(project.iterdir())


async def test_the_home_holds_only_the_way_to_the_project(service, home, isolated_level):
    (project := home / "code/app").mkdir(parents=True)
    for private in (home / "notes.txt", home / "code/other.txt"):
        private.write_text("private")
    code = "ls -A ~ ..; echo lost >~/notes.txt && echo kept >~/code/app/a.txt"
    result = await Runner(service, project)(code, level=isolated_level, language="bash")
    assert result.stdout.split() == ["..:", "app", f"{home}:", "code"], result.stderr
    assert [change.path for change in result.changes] == ["a.txt"]
    assert (home / "notes.txt").read_text() == "private"


@pytest.mark.parametrize("name", ["my app", 'a,b="c":d', "caf\udce9 "])
async def test_an_odd_name_keeps_its_path_and_its_dependency_folders(service, tmp_path, name, local_isolated_level):
    (project := tmp_path / name / "app").joinpath("node_modules").mkdir(parents=True)
    (project / "node_modules/a").write_text("a")
    code = "import os; print(os.getcwdb().hex(), *(open(f'{top}/node_modules/a').read() for top in ('.', os.sep + 'project')))"
    result = await Runner(service, project)(code, level=local_isolated_level)
    if UNDER_GVISOR and not name.isascii():
        assert (result.status, "whose name is not UTF-8" in result.message) == (Status.ERROR, True)
    else:
        assert result.stdout.split() == [bytes(project).hex(), "a", "a"], result.message


async def test_a_live_project_hides_its_keys_under_both_names(run, project, local_isolated_level):
    (project / ".env").write_text("KEY")
    code = f"cat {project}/.env /project/.env; echo a >{project}/a.txt"
    result = await run(code, level=local_isolated_level, language="bash", mount="read-write")
    assert (result.stdout, (project / "a.txt").read_text()) == ("", "a\n")


async def test_a_read_only_project_is_so_under_both_names(run, project, local_isolated_level):
    code = f"touch {project}/a || touch /project/a || echo refused"
    assert (await run(code, level=local_isolated_level, language="bash", mount="read-only")).stdout == "refused\n"


async def test_a_script_that_names_project_can_move_a_file_there(run, isolated_level):
    code = "import os; open('draft', 'w').close(); os.replace('draft', '/project/done')"
    result = await run(code, level=isolated_level)
    assert [change.path for change in result.changes] == ["done"], result.stderr


@pytest.mark.parametrize("level", ["bwrap"], indirect=True)
async def test_an_environment_under_tmp_is_not_counted_as_written(project, tmp_path, level):
    venv.create(environment := tmp_path / "tools", symlinks=True)
    (environment / "lib/large").write_bytes(bytes(3 << 20))
    async with Service({**os.environ, "PATH": f"{environment}/bin:{os.environ['PATH']}"}) as service:
        run = Runner(service, project)
        result = await run(f"wc -c <{environment}/lib/large; sleep 0.3", level=level, language="bash", disk=1)
        assert (result.status, result.stdout) == (Status.OK, f"{3 << 20}\n"), result.message
        # Its path is no hiding place once the mount has been moved away.
        code = (
            f"cd /; mv {environment} /tmp/moved; mkdir -p {environment}/lib; head -c 3M /dev/zero >{environment}/lib/a"
        )
        assert "disk" in (await run(code, level=level, language="bash", disk=1)).message.lower()


@pytest.mark.parametrize(
    ("project", "is_real"),
    [
        *((path, True) for path in ("/tmp/app", "/usr/src/app", "/opt/app", "/srv", "/run/media/me/app", "/projects")),
        *(
            (path, False)
            for path in ("/tmp", "/usr", "/usr/local", "/usr/lib/app", "/project/app", "/helse", "/opt/conda")
        ),
    ],
)
def test_a_path_that_the_box_needs_gets_a_notice_instead(project, is_real):
    spec = BoxSpec("run", Policy(), Folder(Path("/copy")), Path(project), user_home=Path("/home/me"))
    paths, said = real_paths(spec, named_by({"PATH": "/opt/conda/bin:/usr/bin"})), []
    say_if_moved(paths, spec, said.append)
    assert (paths.project, paths.home, len(said)) == (project if is_real else "/project", "/home/me", not is_real)


def test_a_windows_path_cannot_be_made():
    assert not can_be_made(PureWindowsPath("C:/Users/me/app"))


async def test_the_audit_knows_the_real_path(service, home):
    (project := home / "code/app").mkdir(parents=True)

    async def rules(code, level):
        plan = await service.prepare(Request(code, project=project, options={"level": level, "language": "bash"}))
        return {finding.rule for finding in plan.audit.findings}

    for path in (project, "~/code/app", "../app"):
        assert await rules(f"mkdir -p {path}/out; echo a >{path}/out/a.txt", "bwrap") == {"write-file"}
    assert "delete-project" in await rules("rm -rf ~/c*", "bwrap")
    assert "delete-project" not in await rules("rm -rf ~/cache", "bwrap")
    assert await rules("echo a >../app/a.txt", "host") == {"write-outside"}


async def test_a_file_that_is_left_beside_the_project_is_never_lost_in_silence(run, tmp_path, isolated_level):
    result = await run("import os; open(os.pardir + '/report.txt', 'w')", level=isolated_level)
    is_told = any(f"{tmp_path}/report.txt outside the project" in notice for notice in result.notices)
    assert is_told if result.status is Status.OK else "PermissionError" in result.stderr
    assert not (tmp_path / "report.txt").exists()
