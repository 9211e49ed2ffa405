"""Starting a command in the folder where the last one ended.

The `cd` is part of the command's text. So the audit knows what a relative path means, history holds what really ran,
and a fresh box starts in the same place.
"""

from __future__ import annotations

import shlex

TOP = "~/workspace"


def in_folder(untrusted_folder: str, command: str) -> str:
    """The code in the box chose `untrusted_folder`, which has ~ for the home."""
    if untrusted_folder == TOP:
        return command
    if untrusted_folder.startswith(f"{TOP}/"):
        target = shlex.quote(f".{untrusted_folder.removeprefix(TOP)}")
    elif untrusted_folder == "~" or untrusted_folder.startswith("~/"):
        target = f"~/{shlex.quote(untrusted_folder[2:] or '.')}"
    else:
        target = shlex.quote(f"/{untrusted_folder.lstrip('/')}")
    return f"cd {target} || exit; {command}"


def is_plain(untrusted_folder: str) -> bool:
    """Whether it can be shown, and written into a command, as it is."""
    return untrusted_folder.startswith(("~", "/")) and untrusted_folder.isprintable()
