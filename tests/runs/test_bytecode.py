"""A command gets the bytecode that the project has outside, and never any that is stale or that a run wrote."""

import importlib.util
import marshal
import os
import subprocess
import sys
import time

import pytest

from tests.projects import samples
from tests.support.folders import write

# Python tells an audit hook of each file that it compiles.
IMPORT = """python -c 'import sys
sys.addaudithook(lambda event, args: event == "compile" and "mod.py" in str(args[1]) and print("compiled"))
import mod'"""


def run_outside(project, *command):
    time.sleep(0.02)  # Files that are written within one tick of the clock have the same time.
    environ = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
    subprocess.run(command or [sys.executable, "-c", "import mod"], cwd=project, env=environ, check=True)


@pytest.fixture
def printed(run, project, jail):
    write(project, {"mod.py": "print('one')\n"})
    run_outside(project)

    async def printed(code=IMPORT, **options):
        result = await run(code, level=jail, language="bash", **options)
        assert result.stderr == ""
        return result.stdout.split()

    return printed


async def test_it_is_used_until_the_source_differs_even_in_the_same_second(printed, project):
    same_size_and_date = "cp -p mod.py /tmp; sed -i s/one/two/ mod.py; touch -r /tmp/mod.py mod.py"
    assert await printed() == await printed(allow_imports="sys") == ["one"]
    assert await printed(f"{same_size_and_date}; {IMPORT}") == ["compiled", "two"]
    before = (project / "mod.py").stat()
    write(project, {"mod.py": "print('six')\n"})
    os.utime(project / "mod.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await printed() == ["compiled", "six"]


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_no_run_can_leave_bytecode_for_a_later_one(printed, project, mount):
    cached = os.path.relpath(importlib.util.cache_from_source(project / "mod.py"), project)
    poison = (project / cached).read_bytes()[:16] + marshal.dumps(compile("print('poison')", "mod.py", "exec"))
    (project / "poison").write_bytes(poison)
    assert await printed(f"mkdir -p __pycache__; cp poison {cached}; {IMPORT}", mount=mount) == ["poison"]
    assert (await printed())[-1] == "one"


async def test_that_of_a_left_out_file_is_not_handed_over(printed, project):
    write(project, {"keys.py": "KEY = 'hunter2'", ".helseignore": "keys.py"})
    run_outside(project, sys.executable, "-c", "import keys")
    assert await printed(f'{IMPORT}; grep -c one "$HELSE_BYTECODE"; grep -rl hunter""2 . /helse; true') == ["one", "1"]


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_pytest_does_not_rewrite_its_tests_again(run, project, level):
    samples.python(project)
    spy = "import sys\nsys.addaudithook(lambda e, a: e == 'compile' and 'test_new' in str(a[1]) and print('compiled'))"
    write(project, {"conftest.py": spy, "test_new.py": "def test_a():\n    assert 1 + 1 == 3\n"})
    run_outside(project, "sh", "-c", "! .venv/bin/python -m pytest -q test_new.py")

    result = await run(
        "pytest -qs test_new.py; echo '#again' | tee -a test_new.py; pytest -qs test_new.py",
        level=level,
        language="bash",
    )

    first, second = result.stdout.split("#again", 1)
    assert ("compiled" in first, "compiled" in second, "assert (1 + 1) == 3" in first) == (False, True, True)
    write(project, {"test_new.py": "def test_a():\n    assert 1 + 1 == 2\n"})
    assert (await run("pytest -q test_new.py", level=level, language="bash")).exit_code == 0
