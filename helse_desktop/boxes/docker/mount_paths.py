"""Keeping the names in a project out of an engine's mount options.

Podman joins the fields of a mount with commas and parses them again, with no way to quote one. JSON cannot carry a name
that is not UTF-8 to any engine. So such a path is given as a link with a plain name, which the runtime follows.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import printable

_TARGETS = "/run/helse/targets"
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
_OPTION_SYNTAX = re.compile(r"""[,="'\x00-\x1f\ud800-\udfff]|:(?!\\)|\s(/|$)""")  # but not the colon of C:\

Mounts = list[dict[str, Any]]


def is_plain(path: str, *, is_podman: bool = True) -> bool:
    return not (_OPTION_SYNTAX if is_podman else _NOT_UNICODE).search(path)


def check_unicode(mounts: Mounts) -> None:
    """gVisor follows a link and then spoils the name, which would leave a stray folder in a live project."""
    if odd := next((mount["Target"] for mount in mounts if _NOT_UNICODE.search(mount["Target"])), None):
        raise UnavailableError(
            f"gVisor cannot mount {printable(odd)}, whose name is not UTF-8.", "Rename it, or choose another runtime."
        )


def with_plain_paths(mounts: Mounts, covers: Path, *, is_podman: bool) -> tuple[Mounts, dict[Path, str]]:
    """The mounts to ask for, and the links to make in `covers` first, each with where it leads."""
    plain, links = [dict(mount) for mount in mounts], dict[Path, str]()
    for number, mount in enumerate(plain):
        if not is_plain(mount.get("Source", ""), is_podman=is_podman):
            link = covers / f"source-{number}"
            links[link], mount["Source"] = mount["Source"], str(link)
        if not is_plain(mount["Target"], is_podman=is_podman):
            # Engines mount the shallowest target first, so a link lies deeper than the place that it stands for.
            name = str(number) + "/in" * mount["Target"].count("/")
            links[covers / "targets" / name], mount["Target"] = mount["Target"], f"{_TARGETS}/{name}"
    if links and not is_plain(str(covers), is_podman=is_podman):
        raise UnavailableError(
            f"This engine cannot mount from {printable(str(covers.parent))}, because of a character in that path.",
            "Set HELSE_HOME to a folder with a plainer name.",
        )
    if any(link.parent != covers for link in links):
        plain.append({"Type": "bind", "Source": str(covers / "targets"), "Target": _TARGETS, "ReadOnly": True})
    return plain, links
