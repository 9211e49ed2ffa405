"""Says when a run's Python is not the version that the project's `.python-version` names."""

from __future__ import annotations

import re

from helse_desktop.boxes.base import Box
from helse_desktop.boxes.python.installation import pin_of
from helse_desktop.boxes.python.need import Way
from helse_desktop.model.events import Emit, Notice
from helse_desktop.runs.plan import Plan

_STARTS_PYTHON = frozenset(("python", "python3", "pytest", "pip", "pip3"))
_PINNED = re.compile(r"(?:cpython[-@])?(\d\.\d{1,3})(?!\d)")
_PROGRAM = re.compile(r"/python(\d\.\d{1,3})t?$")  # Every usual installation has `python3` as a link to such a name.


async def compare_python(plan: Plan, box: Box, emit: Emit) -> None:
    """The project's own environment is what runs outside too, and a kept box would say it for every command."""
    if plan.request.keeps_box or (plan.python and plan.python.way is Way.AS_IT_IS) or "python3" not in box.tools:
        return
    if _STARTS_PYTHON.isdisjoint((*plan.script.language.traits.tools, *plan.audit.needs.programs)):
        return
    if not (pinned := _PINNED.match(pin_of(plan.staged_project))):
        return
    in_box = _PROGRAM.search(await box.real_path(box.tools["python3"]))
    if in_box and in_box[1] != pinned[1]:
        advice = f"Helse finds one that pyenv or uv has installed, as with `uv python install {pinned[1]}`."
        if plan.policy.level.traits.has_image:
            advice = f"The project's sandbox.Dockerfile can start from python:{pinned[1]}."
        differs = f"The project's .python-version names Python {pinned[1]} and this run has {in_box[1]}"
        emit(Notice(f"{differs}, so results can differ. {advice}"))
