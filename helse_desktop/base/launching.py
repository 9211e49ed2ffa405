"""Starting Helse's own programs, whether it is a Python package or a frozen app, which has no interpreter to start."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

# These make a frozen `helse` call the `main` of the keyring's helper, or of the module that is named next.
KEYRING_ARGUMENT = "--keyring-helper"
MODULE_ARGUMENT = "--run-module"

# The `creationflags` of a child that talks only through pipes. On Windows it would otherwise flash a console window.
if sys.platform == "win32":
    NO_CONSOLE = subprocess.CREATE_NO_WINDOW
else:
    NO_CONSOLE = 0


def is_frozen() -> bool:
    return bool(getattr(sys, "frozen", False))


def bundle_folder() -> Path:
    """Where a frozen app has its libraries and licences."""
    return Path(vars(sys)["_MEIPASS"])


def beside_interpreter(name: str) -> Path:
    """The program of that name in this environment or bundle. It may not exist."""
    return Path(sys.executable).with_name(f"{name}.exe" if sys.platform == "win32" else name)


def helse_command() -> list[str]:
    """What starts this installation's `helse`, from any folder and with any PATH."""
    if is_frozen():
        return [str(beside_interpreter("helse"))]
    return [*_python(), "-m", "helse_desktop"]


def module_command(module: str) -> list[str]:
    """What calls the `main` of one of Helse's modules, in a process of its own."""
    if is_frozen():
        return [*helse_command(), MODULE_ARGUMENT, module]
    return [*_python(), "-c", f"from {module} import main; main()"]


def _python() -> list[str]:
    # The window runs in pythonw.exe, which may have no standard streams.
    python = beside_interpreter("python") if Path(sys.executable).name.lower() == "pythonw.exe" else sys.executable
    return [str(python), "-P"]  # -P keeps the current folder's modules from standing in for ours.
