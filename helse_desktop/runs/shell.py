"""A shell, as the run that it is."""

from __future__ import annotations

from dataclasses import replace

from helse_desktop.model.languages import SHELL
from helse_desktop.runs.plan import Request

_CODE = "exec bash # helse shell\n"
_LONGEST_S = 30 * 86400


def shell_request(place: Request, *, is_interactive: bool = True) -> Request:
    """Bash, with the files and options of `place`. On a terminal it has no time limit, unless those set one."""
    patient = {"timeout": _LONGEST_S} if is_interactive else {}
    options = {**patient, **place.options, "language": SHELL, "validation": False}
    return replace(place, code=_CODE, name="shell", options=options, keeps_box=True)
