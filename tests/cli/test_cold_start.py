"""What keeps a cold start quick, shown without a clock."""

import importlib
import subprocess
import sys

import pytest

from helse_desktop.base.bundled import bundled
from helse_desktop.runs.hook_bytecode import compiled_hook
from helse_desktop.service.loading import FOR_EVERY_END, FOR_NEW_FILES
from tests.support.processes import containers_of, docker_api
from tests.support.running import printed

# `helse`, which lists the modules that it has loaded by the time it starts the command.
TELLING = """
import sys
at_first = set(sys.modules)
def tell(frame, event, _):
    if frame.f_code.co_qualname == "SupervisedBox.spawn":
        sys.settrace(None)
        print(*set(sys.modules) - at_first)
sys.settrace(tell)
from helse_desktop.cli.entry import main
main()
"""
LIBRARIES = {"helse_desktop", "click", "tree_sitter", "tree_sitter_bash"}
SLOW_AND_NOT_NEEDED = {"email", "http", "importlib.metadata", "multiprocessing", "tarfile", "urllib.request", "zipfile"}


def test_a_plain_command_starts_with_little_loaded(project, jail):
    argv = [sys.executable, "-c", TELLING, "exec", "--yes", "--level", jail, "--", "true"]
    loaded = set(subprocess.check_output(argv, cwd=project, input="", text=True).split())
    assert {name.partition(".")[0] for name in loaded if name[0] != "_"} - sys.stdlib_module_names == LIBRARIES
    assert not loaded & {*SLOW_AND_NOT_NEEDED, *FOR_EVERY_END, *FOR_NEW_FILES}
    assert sum(name.startswith("helse_desktop.") for name in loaded) < 350


async def test_a_container_that_docker_gives_no_network_still_has_its_loopback_and_names(run, docker):
    script = "import socket as s; print(*s.if_nameindex(), *map(s.gethostbyname, ('localhost', s.gethostname())))"
    live = await run.start(f"{script}; print('up'); input()", level=docker)
    await printed(live, "up")
    with docker_api() as api:
        assert api.inspect_container(containers_of(live.id)[0]["Id"])["Config"]["NetworkDisabled"]
    await live.write(b"\n")
    result = await live.wait()
    assert "(1, 'lo')" in result.stdout and "127.0.0.1 127.0.0.1\n" in result.stdout
    assert "network" not in result.not_enforced


@pytest.mark.parametrize("name", [*FOR_EVERY_END, *FOR_NEW_FILES])
def test_what_is_loaded_meanwhile_exists(name):
    assert importlib.import_module(name).__name__ == name


def test_a_hooks_bytecode_is_used_only_for_its_source_and_does_not_say_where_helse_is(tmp_path):
    def loaded_from():
        argv = [sys.executable, "-EBSv", "-c", "import helse_figures as it; print(it.install.__code__.co_filename)"]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stdout == f"{source}\n"
        return "bytecode" if f"code object from '{tmp_path / name}'" in done.stderr else "source"

    name, bytecode = compiled_hook("helse_figures")
    assert bytes(bundled("resources")) not in bytecode
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_bytes(bytecode)
    (source := tmp_path / "helse_figures.py").write_bytes(bundled("resources/box/helse_figures.py").read_bytes())
    assert loaded_from() == "bytecode"
    source.write_text("def install(): pass")
    assert loaded_from() == "source"
