"""`helse desktop-entry`."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

import click

from helse_desktop.base.bundled import bundled
from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.launching import beside_interpreter
from helse_desktop.cli.common import say


@click.command("desktop-entry")
@click.option("--remove", is_flag=True, help="Take it out of the menu again.")
def desktop_entry(remove: bool) -> None:
    """Add the window to your application menu, on Linux."""
    if sys.platform in ("darwin", "win32"):
        raise UnavailableError("Desktop entries are for Linux.", "Start the window with `helse-desktop`.")
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    entry = data / "applications/helse-desktop.desktop"
    icon = data / "icons/hicolor/scalable/apps/helse-desktop.svg"
    if remove:
        say(f"Removed {entry}." if entry.exists() else f"There is no {entry}.")
        entry.unlink(missing_ok=True)
        icon.unlink(missing_ok=True)
        return
    template = bundled("resources/helse-desktop.desktop").read_bytes()
    text = template.replace(b"Exec=helse-desktop", b"Exec=" + os.fsencode(exec_argument(_window_program())))
    for path, content in ((icon, bundled("resources/icons/app.svg").read_bytes()), (entry, text)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    say(f"Wrote {entry}.")


def exec_argument(path: Path) -> str:
    """`path` as one argument of an Exec line, whose backslashes are read twice."""
    escaped = re.sub(r'(["`$\\])', r"\\\1", str(path))
    return '"' + escaped.replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n") + '"'


def _window_program() -> Path:
    """By its full name, because a menu does not have the shell's PATH."""
    if (own := beside_interpreter("helse-desktop")).is_file():
        return own
    if found := shutil.which("helse-desktop"):  # as after `pip install --user`
        return Path(found).absolute()
    raise UnavailableError("The program helse-desktop cannot be found.", "Put its folder on PATH, and try again.")
