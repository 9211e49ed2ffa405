"""Choosing a jail, and the interpreters that Jail and Host use."""

import os
import shutil
import subprocess
import sys

import pytest

from helse_desktop.boxes.base import BoxSpec, Folder
from helse_desktop.boxes.jail.layout import JailMount, MountKind, jail_layout
from helse_desktop.boxes.toolchain import Toolchain, find_toolchain
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level, Policy
from helse_desktop.service.core import Service
from tests.support.running import Runner

SITE_PACKAGES = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def fake_program(folder, name, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def fake_python(prefix):
    fake_program(prefix / "bin", "python3", "")
    (prefix / "lib/python3.12").mkdir(parents=True)
    (prefix / "lib/python3.12/os.py").touch()
    return prefix / "bin/python3"


async def run_with(project, code, environ, **options):
    async with Service({**os.environ, **environ}) as service:
        return await Runner(service, project)(code, **options)


async def test_auto_is_docker_when_an_engine_answers(run, docker):
    assert (await run("print(1)")).level is Level.DOCKER


async def test_with_no_docker_auto_is_the_jail(project, jail, tmp_path):
    result = await run_with(project, "print(1)", {"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert (result.level, result.stdout) == (Level.JAIL, "1\n")


@pytest.mark.parametrize("asked", ["auto", "jail"])
async def test_a_jail_that_the_system_forbids_is_explained_and_never_becomes_host(project, tmp_path, asked):
    fake_program(tmp_path / "bin", "bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    environ = {"PATH": str(tmp_path / "bin"), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    result = await run_with(project, "print('ran')", environ, level=asked)
    assert (result.status, result.stdout) == (Status.ERROR, "")
    assert "Permission denied" in result.message
    assert "AppArmor" in result.message
    assert ("--level host" in result.message) == (asked == "auto")


async def test_a_bubblewrap_too_old_to_size_a_tmpfs_still_works(project, jail, tmp_path):
    refuse = 'for a in "$@"; do [ "$a" = --size ] && { echo "bwrap: Unknown option --size" >&2; exit 1; }; done'
    fake_program(tmp_path / "bin", "bwrap", f'{refuse}\nexec {shutil.which("bwrap")} "$@"')
    result = await run_with(project, "print(1)", {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}, level="bwrap")
    assert result.stdout == "1\n"


async def test_typescript_with_no_tool_for_it_gets_the_fix(project, tmp_path, monkeypatch):
    monkeypatch.setattr("helse_desktop.boxes.host.SYSTEM_PATH", ())
    fake_program(tmp_path / "bin", "node", "echo 'Usage: an old node'")
    result = await run_with(project, "let a: number", {"PATH": f"{tmp_path}/bin"}, level="host", language="typescript")
    assert result.status is Status.ERROR
    assert "npm install -g esbuild" in result.message


@pytest.mark.parametrize("flags", [[], ["--copies"]], ids=["links", "copies"])
async def test_the_projects_own_environment_is_used_with_its_editable_installs(run, local_level, project, flags):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", *flags, project / ".venv"], check=True)
    (project / ".venv" / SITE_PACKAGES / "only_here.py").write_text("NAME = 'venv'")
    code = "import only_here\nprint(only_here.NAME)"
    if local_level != "docker":
        (project / ".venv" / SITE_PACKAGES / "editable.pth").write_text(str(project / "src"))
        (project / "src").mkdir()
        (project / "src/in_src.py").touch()
        code += "\nimport in_src, sys\nassert sys.prefix.endswith('.venv')"
    result = await run(code, level=local_level)
    assert (result.stdout, result.stderr, result.changes) == ("venv\n", "", ())


async def test_a_node_from_a_version_manager_works_without_its_neighbours(project, jail, tmp_path):
    fake_program(
        tmp_path / "home/.nvm/v22/bin", "node", "echo managed node; ls -A ${0%/*}; ls " + str(tmp_path / "home")
    )
    (tmp_path / "home/private.txt").touch()
    environ = {"PATH": f"{tmp_path}/home/.nvm/v22/bin:{os.environ['PATH']}"}
    result = await run_with(project, "console.log(1)", environ, level=jail)
    assert result.stdout.startswith("managed node\n")
    assert "private.txt" not in result.stdout


@pytest.mark.parametrize("place", [".pyenv/versions/3.12.4", ".local/share/uv/python/cpython-3.12.4-linux-x86_64-gnu"])
def test_python_version_picks_an_installed_python(project, tmp_path, place):
    python = fake_python(tmp_path / "home" / place)
    (project / ".python-version").write_text("3.12\r\n", encoding="utf-16")
    toolchain = find_toolchain(project, (), {"HOME": str(tmp_path / "home"), "PATH": ""})
    assert toolchain.path == [python.parent]
    assert python.parent.parent / "lib" in toolchain.readable


def test_a_conda_python_on_path_is_exposed_without_its_other_environments(tmp_path):
    python = fake_python(tmp_path / "conda")
    for name in ("conda-meta", "envs", "share"):
        (tmp_path / "conda" / name).mkdir()
    readable = find_toolchain(None, (), {"HOME": str(tmp_path / "home"), "PATH": str(python.parent)}).readable
    assert {path.name for path in readable if path.is_relative_to(tmp_path)} == {"bin", "lib", "share"}


def test_a_projects_environment_cannot_point_the_jail_at_private_folders(project, tmp_path):
    home = tmp_path / "home"
    fake_program(home / "bin", "private-tool", "")
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(home / "bin/private-tool")
    (project / ".venv/lib").symlink_to(home)
    (project / ".venv/pyvenv.cfg").write_text(f"home = {home}/bin\n")
    toolchain = find_toolchain(project, [".venv"], {"HOME": str(home), "PATH": ""})
    assert [path for path in toolchain.readable if path.resolve().is_relative_to(home)] == []


def test_a_project_inside_a_folder_that_the_jail_shows_is_covered(tmp_path):
    project = tmp_path / "tools/project"
    project.mkdir(parents=True)
    spec = BoxSpec("run", Policy(), Folder(tmp_path / "copy"), project)
    layout = jail_layout(spec, Toolchain(readable=[tmp_path / "tools"]), tmp_path / "scratch", [project])
    assert JailMount(MountKind.READ, str(tmp_path / "scratch/empty"), str(project)) in layout
