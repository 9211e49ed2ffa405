"""Runs the tests that start a web engine, in a network of their own that leads nowhere."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import needs

HERE = Path(__file__).parent
pytestmark = [
    needs("bwrap", "ip"),
    pytest.mark.skipif(not importlib.util.find_spec("PySide6.QtWebEngineCore"), reason='The "pages" extra is missing.'),
]


def passes_when_sealed(name, tmp_path, *more):
    sealed = ("bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", *more)
    tests = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/in", HERE / name)
    env = {"HELSE_TEST_SEALED": "1", "QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "DISPLAY": ""}
    done = subprocess.run([*sealed, *tests], env=os.environ | env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]


def test_a_page_has_no_way_out(tmp_path):
    """As an ordinary user, who may set up that network and watch it."""
    (tmp_path / "resolv.conf").write_text("nameserver 192.0.2.1\n")
    user = ("--unshare-user", "--uid", "1000", "--gid", "1000")
    watching = [word for name in ("ADMIN", "RAW", "BIND_SERVICE") for word in ("--cap-add", f"CAP_NET_{name}")]
    names = ("--ro-bind", tmp_path / "resolv.conf", os.path.realpath("/etc/resolv.conf"))
    passes_when_sealed("sealed_ways_out.py", tmp_path, *user, *watching, *names)


def test_the_window_shows_apps_and_pages(tmp_path, jail):
    passes_when_sealed("sealed_stories.py", tmp_path)
