import os
import subprocess
import sys

import pytest

from helse_desktop.base.bundled import bundled


@pytest.fixture
def guarded(project, tmp_path):
    """Runs a script in a real Python that installs the guard at start-up, as a box does."""
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    (hooks / "sitecustomize.py").write_text("import helse_import_guard\nhelse_import_guard.install()")

    def run(code, allowed):
        (project / "script.py").write_text(code)
        environ = {
            "PYTHONPATH": os.pathsep.join(map(str, [hooks, bundled("resources/box"), project / ".venv/site-packages"])),
            "PYTHONDONTWRITEBYTECODE": "1",
            "HELSE_ALLOWED_IMPORTS": allowed,
            "HELSE_USER_CODE": str(project),
        }
        return subprocess.run([sys.executable, "script.py"], cwd=project, env=environ, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "code",
    [
        "__import__('o' + 's')",
        "__import__('os', globals(), locals(), [], 0)",
        "import importlib\nimportlib.import_module('os')",
        "from importlib import __import__ as load\nload('os')",
        "exec('import ' + 'os')",
        "eval(\"__import__('os')\", {})",
        "import mine",
    ],
)
def test_a_dynamic_import_by_the_users_code_is_refused(guarded, project, code):
    (project / "mine.py").write_text("__import__('os')")
    (project / "os").mkdir()
    result = guarded(code, "json, importlib")
    assert result.stderr.endswith("ImportError: os is not among the allowed imports (json, importlib)\n")
    assert "helse_import_guard" not in result.stderr


def test_an_allowed_librarys_own_imports_work(guarded, project):
    (project / ".venv/site-packages").mkdir(parents=True)
    (project / ".venv/site-packages/library.py").write_text("def go():\n    exec('import socket')\n    import csv")
    (project / "package").mkdir()
    (project / "package/part.py").write_text("from . import other")
    (project / "package/other.py").write_text("import time")
    code = """from __future__ import annotations
import time, library, package.part, dataclasses
from os import path
library.go()
dataclasses.make_dataclass("A", ["a"])
print(time.strptime("2020", "%Y").tm_year, "é".encode("idna"))
"""
    result = guarded(code, "time,library,dataclasses,os.path")
    assert (result.stdout, result.stderr) == ("2020 b'xn--9ca'\n", "")


def test_an_empty_list_allows_everything(guarded):
    assert guarded("import socket", "").returncode == 0


async def test_the_list_holds_before_and_during_a_run_at_every_level(run, level):
    options = {"level": level, "allow_imports": "json", "validation": False}
    before = await run("print(1)\nimport socket", **options)
    assert (before.status, before.stdout) == ("refused", "")
    assert "socket (line 2)" in before.message
    during = await run("import json\nprint(json.dumps(1))\n__import__(input())", stdin=b"socket\n", **options)
    assert (during.status, during.stdout) == ("failed", "1\n")
    assert "socket is not among the allowed imports" in during.stderr
