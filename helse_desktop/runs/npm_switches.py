"""A project's `.npmrc` can hold a token, so no run sees it. Its plain switches are given as variables in its place."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import decode
from helse_desktop.files.git.locating import read_small

# Only values from this list pass, so none can be a secret or an address.
_VALUES = "true|false|hoisted|isolated|pnp|nested|shallow|linked|highest|time-based|lowest-direct|dev|optional|peer"
_SWITCH = re.compile(rf"""^[ \t]*([a-z][a-z-]{{2,40}})[ \t]*=[ \t]*["']?({_VALUES})["']?[ \t]*(?:[#;].*)?$""", re.M)


def npm_switches(project: Path | None) -> dict[str, str]:
    """Blocks. Such as `legacy-peer-deps=true`, which decides whether an install works."""
    if project and (data := read_small(project, ".npmrc")):
        with contextlib.suppress(InputError):  # npm finds nothing in a binary file either.
            switches = _SWITCH.findall(decode(data, ".npmrc").text)
            return {f"npm_config_{name.replace('-', '_')}": value for name, value in switches}
    return {}
