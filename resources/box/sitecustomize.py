"""Python imports this before the script. It starts Helse's hooks, so that the script itself can run unwrapped."""

import _imp
import os
import sys
from _frozen_importlib_external import FileFinder, PathFinder, SourceFileLoader

_HERE = os.path.dirname(__file__)


class _HookLoader(SourceFileLoader):
    """Names a hook's code as Python does that of its own import system, so that coverage leaves it out of its total."""

    def get_code(self, fullname):
        code = super().get_code(fullname)
        _imp._fix_co_filename(code, f"<frozen {fullname}>")
        return code


def _add_project():
    """Make the project's modules importable, as they would be for a script that was saved at its top."""
    if root := os.environ.pop("HELSE_IMPORT_ROOT", ""):
        sys.path.insert(0, root)


def _install_hooks():
    _imp._fix_co_filename(_HookLoader.get_code.__code__, "<frozen sitecustomize>")  # Some hooks are loaded late.
    sys.path_importer_cache[_HERE] = FileFinder(_HERE, (_HookLoader, [".py"]))
    for name in os.environ.get("HELSE_HOOKS", "").split():
        __import__(name).install()


def _run_the_one_that_this_hides():
    spec = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _HERE])
    if spec and spec.loader:
        hidden = type(sys)("sitecustomize")
        hidden.__file__ = spec.origin
        spec.loader.exec_module(hidden)


_install_hooks()
_run_the_one_that_this_hides()
if "HELSE_HELD" in os.environ:
    __import__("helse_held").wait_for_the_run()
_add_project()  # Last, so that no file of the project can stand in for a hook.
