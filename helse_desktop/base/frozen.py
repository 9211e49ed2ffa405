"""Where the two programs of the frozen app start."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import MutableMapping

from helse_desktop.base.launching import KEYRING_ARGUMENT, MODULE_ARGUMENT, bundle_folder

# PyInstaller points these into the bundle. A system program that inherited them would load our libraries.
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH", "PATH")


def command_line() -> None:
    restore_environment(os.environ, str(bundle_folder()))
    if sys.argv[1:] == [KEYRING_ARGUMENT]:
        module = "helse_desktop.access.credentials.keyring_helper"
    elif len(sys.argv) > 2 and sys.argv[1] == MODULE_ARGUMENT and sys.argv[2].startswith("helse_desktop."):
        module = sys.argv[2]
        del sys.argv[1:3]
    else:
        module = "helse_desktop.cli.entry"
    importlib.import_module(module).main()


def window() -> None:
    restore_environment(os.environ, str(bundle_folder()))
    sys.exit(importlib.import_module("helse_desktop.ui.app").main())


def restore_environment(environ: MutableMapping[str, str], bundle: str) -> None:
    """Undo what the bundle's launcher set. The system's loader has read it already, so only children are affected."""
    for name in _SEARCH_PATHS:
        entries = environ.get(name, "").split(os.pathsep)
        kept = [entry for entry in entries if not (entry + os.sep).startswith(bundle + os.sep)]
        if not kept:
            del environ[name]
        elif kept != entries:
            environ[name] = os.pathsep.join(kept)
    # With these, a `helse` that we start would take the variables above as set.
    for name in [name for name in environ if name.startswith("_PYI_") or name == "LD_LIBRARY_PATH_ORIG"]:
        del environ[name]
