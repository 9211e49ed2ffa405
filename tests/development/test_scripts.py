"""`./dev` is tried on a tiny project of the same shape, which installs without an index."""

import os
import shutil
import subprocess
import sys

import pytest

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

    def headless():
        command = [sys.executable, checkout / "dev", "run", "--headless", "run", "a b"]
        environment = {**os.environ, "PIP_NO_INDEX": "1"}
        done = subprocess.run(command, cwd=project, input="typed", capture_output=True, text=True, env=environment)
        assert (done.returncode, done.stdout) == (7, f"{project} ['run', 'a b'] typed\n"), done.stderr
        return done.stderr

    assert "Setting up" in headless()
    assert headless() == ""
    (checkout / "pyproject.toml").write_text(PYPROJECT + "# changed\n")
    assert "Setting up" in headless()


def test_an_unknown_command_gets_the_usage():
    done = subprocess.run([sys.executable, bundled("dev"), "tset"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "./dev test" in done.stderr
