"""Python imports this before the script. It starts Helse's hooks, so that the script itself can run unwrapped."""

import os
import sys


def _add_project():
    """Make the project's modules importable, as they would be for a script that was saved at its top."""
    if root := os.environ.pop("HELSE_IMPORT_ROOT", ""):
        sys.path.insert(0, root)


def _install_hooks():
    for name in os.environ.get("HELSE_HOOKS", "").split():
        __import__(name).install()


def _run_the_one_that_this_hides():
    from _frozen_importlib_external import PathFinder

    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
    if spec and spec.loader:
        hidden = type(sys)("sitecustomize")
        hidden.__file__ = spec.origin
        spec.loader.exec_module(hidden)


_install_hooks()
_run_the_one_that_this_hides()
if "HELSE_HELD" in os.environ:
    __import__("helse_held").wait_for_the_run()
_add_project()  # Last, so that no file of the project can stand in for a hook.
