"""Holds an interpreter that was started ahead of its run. Python has not yet opened the script."""

import os
import sys


class _Witness:
    """Notes every module that is looked for, found or not."""

    def __init__(self):
        self.names = set()

    def find_spec(self, name, path=None, target=None):
        self.names.add(name.partition(".")[0])


def wait_for_the_run():
    preloads = os.environ.pop("HELSE_HELD").split()
    environment, witness, failed = dict(os.environ), _Witness(), False
    sys.meta_path.insert(0, witness)
    try:
        for name in preloads:
            __import__(name)
    except Exception:
        failed = True
    sys.meta_path.remove(witness)
    if not os.read(0, 1):
        os._exit(0)
    if failed or (preloads and _project_has_a_say(witness.names)):
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)


def _project_has_a_say(looked_for):
    """Whether a file of the project would have been read in place of something that is now loaded."""
    folders = {".", os.path.dirname(sys.argv[0]) or "."}
    names = {name.partition(".")[0] for folder in folders for name in os.listdir(folder)}
    return "matplotlibrc" in names or not names.isdisjoint(looked_for)
