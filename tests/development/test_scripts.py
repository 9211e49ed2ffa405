"""`./dev` is tried on a tiny project of the same shape, which installs without an index."""

import os
import shutil
import subprocess
import sys

import pytest
import uv

from helse_desktop.base.bundled import bundled

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import zipfile

def build_editable(folder, *_, **__):
    files = {
        "tiny.py": "import os, sys\\ndef main(): print(os.getcwd(), sys.argv[1:], sys.stdin.read()); return 7",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "tiny-1.dist-info/entry_points.txt": "[console_scripts]\\nhelse = tiny:main\\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(f"{folder}/tiny-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "tiny-1-py3-none-any.whl"

build_wheel = build_editable
"""


@pytest.mark.skipif(not shutil.which("bwrap"), reason="./dev would install bubblewrap.")
def test_headless_keeps_the_folder_stdin_stdout_and_exit_code_and_sets_up_once(tmp_path, project):
    checkout = tmp_path / "a checkout"
    checkout.mkdir()
    shutil.copy(bundled("dev"), checkout)
    (checkout / "pyproject.toml").write_text(PYPROJECT)
    (checkout / "backend.py").write_text(BACKEND)

    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "bwrap").symlink_to(shutil.which("bwrap"))

    def headless():
        command = [sys.executable, checkout / "dev", "run", "--headless", "run", "a b"]
        environment = {**os.environ, "PATH": str(tools), "PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
        done = subprocess.run(command, cwd=project, input="typed", capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stdout) == (7, f"{project} ['run', 'a b'] typed\n"), done.stderr
        return done.stderr

    first = headless()
    assert "with pip" in first and "0 s  Working out" in first
    assert headless() == ""
    (tools / "uv").symlink_to(uv.find_uv_bin())
    (checkout / "pyproject.toml").write_text(PYPROJECT + "# changed\n")
    again = headless()
    assert "with uv" in again and "pip" not in again


def test_an_unknown_command_gets_the_usage():
    done = subprocess.run([sys.executable, bundled("dev"), "tset"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "./dev test" in done.stderr
