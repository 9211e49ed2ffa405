"""How Helse starts its own programs. packaging/release tries the same in a real bundle."""

import subprocess
import sys

from helse_desktop.base.frozen import restore_environment
from helse_desktop.base.launching import helse_command
from helse_desktop.base.version import __version__


def test_helse_starts_with_no_path_and_ignores_the_current_folders_modules(project):
    (project / "click.py").write_text("raise SystemExit('the project was imported')")
    printed = subprocess.check_output([*helse_command(), "--version"], cwd=project, env={}, text=True)
    assert printed == f"helse, version {__version__}\n"


def test_the_frozen_window_starts_the_helse_beside_it(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", "/opt/helse-desktop/helse-desktop")
    assert helse_command() == ["/opt/helse-desktop/helse"]


def test_children_get_the_persons_search_paths_and_none_of_the_bundles():
    own = {"PATH": "/app/_internal-tools:/usr/bin:", "DYLD_LIBRARY_PATH": "", "OTHER": "/app/_internal"}
    environ = own | {
        "LD_LIBRARY_PATH": "/app/_internal:/opt/cuda/lib",
        "LD_LIBRARY_PATH_ORIG": "/opt/cuda/lib",
        "QT_PLUGIN_PATH": "/app/_internal/PySide6/Qt/plugins",
        "_PYI_PARENT_PROCESS_LEVEL": "1",
    }
    restore_environment(environ, "/app/_internal")
    assert environ == own | {"LD_LIBRARY_PATH": "/opt/cuda/lib"}
