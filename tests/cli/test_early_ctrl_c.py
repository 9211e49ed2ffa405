"""Ctrl+C while `helse` is still loading."""

import json
import subprocess
import sys

import pytest

INTERRUPTED = """
import sys
module = sys.argv.pop(1)
class Keyboard:
    def find_spec(self, name, path=None, target=None):
        if name == module:
            sys.meta_path.remove(self)
            raise KeyboardInterrupt
sys.meta_path.insert(0, Keyboard())
from helse_desktop.cli.entry import main
main()
"""


def interrupted(project, module, *options):
    argv = [sys.executable, "-c", INTERRUPTED, module, "run", *options, "-c", "print(1)"]
    done = subprocess.run(argv, cwd=project, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 130
    return done


@pytest.mark.parametrize("module", ["helse_desktop.base.compile_cache", "helse_desktop.boxes.head_start", "click.core"])
def test_it_ends_as_a_later_one_does(project, module):
    assert interrupted(project, module).stderr == "helse: Stopped.\n"


def test_json_is_still_one_value(project):
    done = interrupted(project, "click.core", "--json")
    assert (json.loads(done.stdout), done.stderr) == ({"status": "error", "message": "Stopped."}, "")
