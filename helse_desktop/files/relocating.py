"""Making a dependency folder work where its copy lies, for a level that cannot show it at its real path.

An environment's scripts name its Python by its full path. Left so, the copy's `pip` would install into the real one.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

_MAX_BYTES = 1 << 20
_MAX_SHEBANG_BYTES = 127
_NAMES_PLACES = re.compile(r"(?:^|/)(?:\.?bin/[^/]+|[^/]+\.(?:pth|egg-link)|_+editable_[^/]*\.py)$")


def may_name_project(path: str, size: int) -> bool:
    """Whether this is a command, or a file that an editable install left."""
    return size <= _MAX_BYTES and bool(_NAMES_PLACES.search(path))


def relocated(data: bytes, project: Path, folder: str, root: Path) -> bytes:
    """A file of the project's dependency `folder`, naming `root` wherever it named the project."""
    if b"\0" in data:
        return data
    place = os.fsencode(root)
    # The environment may have been made by way of a link to the project.
    spelled = set(re.findall(rb"""(?<![^\s'"=:!(])(/[^\s'"=:]+)/""" + re.escape(os.fsencode(folder)) + rb"\b", data))
    names = {os.fsencode(project), *(name for name in spelled if Path(os.fsdecode(os.path.realpath(name))) == project)}
    any_name = b"|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    moved = re.sub(rb"(?<![\w./-])(?:" + any_name + rb""")(?![^/\s'":;)])""", lambda _: place, data)
    shebang = re.match(rb"#!(" + re.escape(place) + rb"/\S*python[\d.]*)(| .*)\n", moved)
    if shebang and (b" " in place or len(shebang[0]) > _MAX_SHEBANG_BYTES):
        # The kernel cannot read such a line. This one is a command to the shell, and a string to Python.
        python = os.fsencode(shlex.quote(os.fsdecode(shebang[1])))
        return b"#!/bin/sh\n'''exec' " + python + shebang[2] + b""" "$0" "$@"\n' '''\n""" + moved[shebang.end() :]
    return moved


def relocated_link(project: Path, path: str, target: str) -> str:
    """A relative link that leaves the project, as `npm link` makes, would lead elsewhere from the copy."""
    reached = os.path.normpath((project / path).parent / target)
    return target if Path(reached).is_relative_to(project) else reached
