"""The look for live runs whose Helse died, which has to cost next to nothing when there are none."""

from __future__ import annotations

from helse_desktop.files.live_note import noted_slots
from helse_desktop.parts import Parts


def rescue_live_runs(parts: Parts) -> None:
    for slot in noted_slots(parts.home):
        from helse_desktop.runner.rescue import rescue

        rescue(parts, slot)
