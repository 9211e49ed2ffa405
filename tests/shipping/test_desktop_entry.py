import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helse_desktop.cli.desktop_entry import exec_argument


@pytest.mark.skipif(not shutil.which("desktop-file-validate"), reason="desktop-file-utils is not installed.")
def test_the_entry_is_valid_starts_this_installation_and_can_be_removed(helse, tmp_path):
    data = tmp_path / "data"
    entry = data / "applications/helse-desktop.desktop"
    assert helse("desktop-entry", env={"XDG_DATA_HOME": str(data)}).returncode == 0
    assert subprocess.check_output(["desktop-file-validate", entry]) == b""
    assert "<svg" in (data / "icons/hicolor/scalable/apps/helse-desktop.svg").read_text()
    program = re.search(r'^Exec="(.*)" %f$', entry.read_text(), re.MULTILINE)[1]
    version = helse("--version").stdout.split()[-1]
    assert subprocess.check_output([program, "--version"], env={}, text=True) == f"Helse Desktop {version}\n"

    assert helse("desktop-entry", "--remove", env={"XDG_DATA_HOME": str(data)}).returncode == 0
    assert [path for path in data.rglob("*") if path.is_file()] == []


def test_an_awkward_path_stays_one_argument():
    assert exec_argument(Path('/100% "mine"/$x\nIcon=y')) == r'"/100%% \\"mine\\"/\\$x\nIcon=y"'
