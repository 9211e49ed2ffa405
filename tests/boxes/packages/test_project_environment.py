"""The project's own Python environment, made by the real venv and pip, at every level."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.answers.reading import read_answer
from helse_desktop.auditing.own_code import without_own
from helse_desktop.boxes.packages.requirements import python_requirement
from helse_desktop.boxes.python.contents import own_files, read_contents
from helse_desktop.boxes.python.environment import Environment, find_environment
from helse_desktop.boxes.python.mounts import mounts_for
from helse_desktop.boxes.python.need import Way
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import Approval, ApprovalNeededError, Unasked
from helse_desktop.runs.plan import Request
from tests.support.folders import snapshot
from tests.support.package_servers import wheel
from tests.support.running import result_of

SIX = wheel("six", "0.5", command=True)  # The default image has a later one.
FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "mine" else None
sys.meta_path.append(Finder)
"""
EVERYDAY = """
echo 'VERSION = "edited"; main = lambda: print("mine", VERSION)' > src/mine/__init__.py
six; .venv/bin/six; mine
python -c 'import mine, six, importlib.metadata as m; print(mine.VERSION, six.VERSION, m.version("mine"))'
source .venv/bin/activate; cd src; python -c 'import sys; print(sys.prefix != sys.base_prefix)'; mine
"""
EVERYDAY_OUTPUT = "six 0.5\nsix 0.5\nmine edited\nedited 0.5 3.0\nTrue\nmine edited\n"


def make_environment(prefix, project, *, python=sys.executable, by_finder=False):
    """It has six 0.5, and the project `mine` as an editable install. Returns its site-packages."""
    (project / "src/mine").mkdir(parents=True, exist_ok=True)
    (project / "src/mine/__init__.py").write_text("VERSION = 'own'\ndef main():\n    print('mine', VERSION)\n")
    (project / "pyproject.toml").write_text('[project]\nname = "Mine"\nversion = "3.0"\n')
    subprocess.run([python, "-m", "venv", "--without-pip", prefix], check=True)
    pointers = {"mine.pth": f"{project / 'src'}\n"}
    if by_finder:
        finder = FINDER.format(str(project / "src/mine/__init__.py"))
        pointers = {"mine.pth": "import __editable___mine_finder\n", "__editable___mine_finder.py": finder}
    wheels = dict([SIX, wheel("mine", "3.0", command=True, files=pointers)])
    for name, data in wheels.items():
        (prefix / name).write_bytes(data)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "-q", "--no-compile"]
    subprocess.run([*pip, "--no-index", "--find-links", prefix, "six", "mine"], check=True)
    library = next(prefix.glob("lib/*/site-packages"))
    shutil.rmtree(library / "mine")
    record(library, "mine-3.0", project, editable=True)
    return library


def record(library, name, source=None, *, editable=False):
    (folder := library / f"{name}.dist-info").mkdir(parents=True, exist_ok=True)
    if source:
        (folder / "direct_url.json").write_text(
            json.dumps({"url": source.as_uri(), "dir_info": {"editable": editable}})
        )


def bare_environment(prefix):
    (library := prefix / "lib/python3.12/site-packages").mkdir(parents=True)
    (prefix / "pyvenv.cfg").write_text("version = 3.12.1\n")
    return library


def lose_interpreter(prefix):
    for link in prefix.glob("bin/python*"):
        link.unlink()
        link.symlink_to("/Library/Frameworks/Python.framework/python3")


def make_foreign(prefix, library):
    """As one from another system looks from here: another version, whose interpreter cannot start."""
    lose_interpreter(prefix)
    return library.parent.rename(library.parent.with_name("python3.99")) / "site-packages"


def shell(project, code, level, **options):
    return Request(code, project=project, options={"level": level, "language": "bash", **options})


@pytest.mark.parametrize("level", ["host", "bwrap", "docker", "e2b"], indirect=True)
async def test_tools_pins_and_the_editable_install_work_on_the_copy(run, project, index, level):
    make_environment(project / ".venv", project)
    index.add(SIX)

    result = await run(EVERYDAY, language="bash", level=level)

    assert (result.stdout, result.stderr) == (EVERYDAY_OUTPUT, ""), result.message
    assert [change.path for change in result.changes] == ["src/mine/__init__.py"]
    assert bool(index.seen) == (level == "e2b")


async def test_docker_uses_the_environments_own_python_and_then_the_image(service, run, project, docker):
    make_environment(project / ".venv", project, python="/usr/bin/python3")
    code = "import sys; print(sys.version, sys.prefix)"
    outside = subprocess.run([project / ".venv/bin/python", "-c", code], capture_output=True, text=True, check=True)

    plan = await service.prepare(shell(project, "true", docker))
    listed = "print(sorted(each.name for each in m.distributions()), m.version('numpy') == numpy.__version__)"
    result = await run(
        f"{code}; import numpy, six, importlib.metadata as m; print(six.VERSION); {listed}", level=docker
    )

    assert (plan.python.way, plan.access) == (Way.AS_IT_IS, [])
    assert result.stdout == f"{outside.stdout}0.5\n['mine', 'six'] True\n", result.stderr
    command = Request("python -c 'import numpy'", project=project, options={"level": docker}, is_command=True)
    assert "No module named 'numpy'" in (await result_of(service, command)).stderr


async def test_the_images_python_takes_the_packages_when_the_own_one_cannot_start(service, run, project, docker):
    make_environment(project / ".venv", project, by_finder=True)
    lose_interpreter(project / ".venv")

    plan = await service.prepare(shell(project, EVERYDAY, docker))
    result = await run(f"{EVERYDAY}\n/project/.venv/bin/six", language="bash", level=docker)

    assert (plan.python.way, plan.access) == (Way.BORROWED, [])
    assert (result.stdout, result.stderr) == (f"{EVERYDAY_OUTPUT}six 0.5\n", ""), result.message


async def test_a_foreign_environment_is_rebuilt_after_one_approval(service, run, project, index, docker, tmp_path):
    library = make_foreign(project / ".venv", make_environment(project / ".venv", project))
    record(library, "mac_only-1.0")
    record(library, "private-1.0", tmp_path / "elsewhere")
    index.add(SIX, wheel("six", "0.6"), wheel("mine", "3.0"), wheel("private"))
    request = shell(project, "six", docker)

    with pytest.raises(ApprovalNeededError) as asked:
        await service.start(request, Approval(Unasked.ON_SCREEN))
    assert asked.value.plan.access == [
        "Rebuilds the Python environment .venv by installing 2 packages: mac-only==1.0, six==0.5"
    ]
    assert index.downloads() == []

    result = await run(EVERYDAY, language="bash", level=docker)
    assert (result.stdout, result.stderr) == (EVERYDAY_OUTPUT, ""), result.message
    assert all(word in " ".join(result.notices) for word in ("lacks mac-only==1.0", "lacks private", "Python 3.99"))
    assert not any(name in seen.path for seen in index.seen for name in ("mine", "private"))
    assert (await service.prepare(request)).access == []
    assert [each.title for each in await service.packages.list()] == [f"The rebuilt environment {project / '.venv'}"]

    record(library, "added-1.0")
    assert "added==1.0" in (await service.prepare(request)).access[0]
    (project / ".helseignore").write_text(".venv\n")
    assert (await service.prepare(request)).python is None


async def test_a_rebuild_that_cannot_reach_the_index_fails_and_is_not_kept(service, run, project, index, docker):
    record(bare_environment(project / ".venv"), "six-0.5")
    index.stop()

    result = await run("print('ran')", level=docker)

    assert (result.status, result.stdout, await service.packages.list()) == (Status.ERROR, "", ())


@pytest.mark.parametrize(("level", "by_finder"), [("bwrap", True), ("docker", False)], indirect=["level"])
async def test_an_asked_for_package_never_shadows_the_project(run, project, index, level, by_finder):
    make_environment(project / ".venv", project, by_finder=by_finder)
    index.add(wheel("framework", requires=["mine", "six>=0.6"]), wheel("mine", "1.0"), wheel("six", "0.6"))
    look = "import framework, mine, six, importlib.metadata as m; print(mine.VERSION, m.version('mine'), six.VERSION)"
    code = f'python -c "{look}"; PYTHONPATH=src python -c "{look}"; mine; PYTHONPATH=docs six'
    code += "; env PYTHONPATH=docs .venv/bin/six; . .venv/bin/activate; PYTHONPATH=docs six"
    before = snapshot(project / ".venv")

    result = await run(code, language="bash", level=level, **{"with": ["framework"]})

    assert result.stdout == "own 3.0 0.6\n" * 2 + "mine own\n" + "six 0.6\n" * 3, result.message + result.stderr
    others = [notice for notice in result.notices[1:] if not notice.startswith("The installer's connections")]
    assert (snapshot(project / ".venv"), others) == (before, [])


async def test_the_images_pytest_does_not_stand_in_for_one_that_the_environment_lacks(service, project, docker):
    make_environment(project / ".venv", project)
    (project / "test_a.py").write_text("import mine, six\ndef test_a():\n    assert six.VERSION == '0.5'")
    request = Request("pytest -q", project=project, options={"level": docker, "language": "bash"})

    assert "No module named pytest" in (await result_of(service, request, is_command=True)).stderr
    assert "1 passed" in (await result_of(service, request)).stdout


async def test_the_image_does_not_stand_in_for_a_project_that_is_not_installed(run, project, docker):
    (project / "src").mkdir()
    (project / "src/six.py").write_text("print('own')")
    (project / "setup.cfg").write_text("[metadata]\nname = six\n")

    assert (await run("import six", level=docker)).stdout == "own\n"


@pytest.mark.parametrize("level", ["host", "bwrap", "docker"], indirect=True)
async def test_an_activated_environment_outside_the_project_is_used(run, project, environ, tmp_path, level):
    make_environment(tmp_path / "envs/work", project, by_finder=True)
    (tmp_path / "envs/work/token.txt").write_text("private")
    environ["VIRTUAL_ENV"] = str(tmp_path / "envs/work")

    code = "echo 'main = lambda: print(2)' > src/mine/__init__.py; six; mine; cat $VIRTUAL_ENV/token.txt"
    result = await run(code, language="bash", level=level)

    assert result.stdout == "six 0.5\n2\n" + ("private" if level == "host" else ""), result.message + result.stderr


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_a_run_that_starts_in_a_subproject_gets_its_environment(run, project, level):
    bare_environment(project / ".venv")
    make_environment(project / "api/.venv", project / "api")

    result = await run("mine; ../.venv/bin/six", language="bash", level=level, cwd="api/src")

    assert result.stdout == "mine own\nsix 0.5\n", result.message + result.stderr


async def test_an_environment_that_cannot_be_used_whole_gets_a_notice(service, project, jail, tmp_path):
    record(bare_environment(project / ".venv"), "sibling-1.0", tmp_path / "sibling", editable=True)
    request = shell(project, "true", jail)
    assert "is not on this machine" in (await service.prepare(request)).notices[-1]

    (project / ".venv/bin").mkdir()
    (project / ".venv/bin/python").symlink_to(sys.executable)
    assert f"--read {tmp_path / 'sibling'}" in (await service.prepare(request)).notices[-1]


async def test_planning_runs_nothing_of_the_projects(service, project, docker, tmp_path, monkeypatch):
    library = bare_environment(project / ".venv")
    (project / ".venv/bin").mkdir()
    (project / ".venv/bin/python").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (project / ".venv/bin/python").chmod(0o755)
    (library / "start.pth").write_text(f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n")

    for level in ("host", docker):
        need = (await service.prepare(shell(project, "true", level))).python
        assert (need.interpreter, dict(need.mounts)) == (None, {})

    assert not (tmp_path / "ran").exists()


def test_an_environment_cannot_point_a_container_or_a_rebuild_at_private_files(project, tmp_path):
    home, environment = tmp_path / "home", Environment(project / ".venv", ".venv")
    (home / "bin").mkdir(parents=True)
    (home / "bin/tool").write_text("private")
    library = bare_environment(project / ".venv")
    (project / ".venv/bin").mkdir()
    (project / ".venv/bin/python").symlink_to(home / "bin/tool")
    record(library, "mine-1.0", project, editable=True)
    (library / "mine-1.0.dist-info/RECORD").write_text("../../../../.env.py,,\nlinked.pth,,\n")
    (project / ".env.py").write_text("private")
    for link in ("linked.pth", "mine-1.0.dist-info/METADATA"):
        (library / link).symlink_to(home / "bin/tool")

    assert mounts_for(environment, project, home, [home]) == {}
    assert b"private" not in b"".join(own_files(environment, project, read_contents(environment, project)).values())
    shutil.rmtree(library)
    library.symlink_to(home)
    assert environment.library is None


def test_which_environment_is_the_projects(project, tmp_path):
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
    poetrys, conda = tmp_path / f"poetry/mine-{digest}-py3.12", tmp_path / "conda"
    for prefix in (poetrys, conda, project / "venv", project / "api/env"):
        bare_environment(prefix)
    (conda / "conda-meta").mkdir()
    (project / "poetry.lock").touch()

    def found(dependencies=(), **environ):
        environ = {"POETRY_VIRTUALENVS_PATH": poetrys.parent, **environ}
        return find_environment(project, dependencies, {name: str(path) for name, path in environ.items()}).prefix

    assert found() == poetrys
    assert found(CONDA_PREFIX=conda) == conda
    assert found(["venv", "api/env"], CONDA_PREFIX=conda) == project / "venv"
    assert found(["venv", "api/env"], VIRTUAL_ENV=project / "api/env") == project / "api/env"
    assert found(VIRTUAL_ENV=project / "api/env") == poetrys  # It is left out of runs.
    assert found(VIRTUAL_ENV=sys.prefix) == poetrys
    (conda / "condabin").mkdir()
    assert found(CONDA_PREFIX=conda) == poetrys


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/my_tool/__init__.py", ""),
        ("src/my_tool/part.py", ""),
        ("pyproject.toml", '\ufeff[project]\r\nname = "My.Tool"\r\n'),
        ("packages/a/pyproject.toml", '[tool.poetry]\nname = "my_tool"'),
        ("setup.py", "setup(\n    version='1',\n    name='my-tool',\n)"),
        ("setup.cfg", "[metadata]\r\nname = my-tool\r\n"),
        ("setup.cfg", "[metadata]\rName = my-tool\r"),
    ],
)
def test_the_projects_own_names_are_known(project, path, text):
    (project / path).parent.mkdir(parents=True, exist_ok=True)
    (project / path).write_bytes(text.encode())
    assert without_own(["my-tool>=1", "other"], project) == ("other",)


async def test_the_projects_own_name_is_never_offered(run, service, project, jail):
    (project / "pyproject.toml").write_text('[project]\nname = "mine"\n')

    plan = await service.prepare(Request("import mine, other", project=project))
    answer = read_answer("Run `pip install mine other` first.", project)
    results = [await run("import mine", level=jail), await run("python -c 'import mine'", level=jail, language="bash")]

    assert plan.audit.needs.packages == answer.python_packages == ("other",)
    assert [(result.status, result.remedies) for result in results] == [(Status.FAILED, ())] * 2


@given(name=st.text("aZ09._-+! @é\n", min_size=1, max_size=12), origin=st.binary(max_size=30))
def test_whatever_a_record_says_a_pin_is_only_a_name_and_a_version(tmp_path_factory, name, origin):
    prefix = tmp_path_factory.mktemp("environment")
    library = bare_environment(prefix)
    for folder in (f"{name}-1.0", f"a-1{name}", "sourced-1.0"):
        record(library, folder)
    (library / "sourced-1.0.dist-info/direct_url.json").write_bytes(origin + b"}")

    contents = read_contents(Environment(prefix), Path("/nowhere"))

    assert "sourced" in contents.from_elsewhere
    assert all("==" in python_requirement(pin) for pin in contents.pins)


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_uv_run_works_offline_on_the_synced_environment(run, project, environ, tmp_path, level):
    (tmp_path / "tools").mkdir()
    shutil.copy(uv.find_uv_bin(), tmp_path / "tools")
    environ["PATH"] = f"{tmp_path / 'tools'}{os.pathsep}{environ['PATH']}"
    make_environment(project / ".venv", project)
    with (project / "pyproject.toml").open("a") as file:
        file.write('dependencies = ["six"]\n')

    result = await run("uv run six && uv run mine", language="bash", level=level)

    assert (result.stdout, result.changes) == ("six 0.5\nmine own\n", ()), result.stderr
