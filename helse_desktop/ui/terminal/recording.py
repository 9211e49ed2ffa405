"""Makes the output of a past run on a terminal fit to be read afterwards."""

from __future__ import annotations

import re
from collections.abc import Sequence

from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.model.events import Event, Output

_TO_OTHER_SCREEN, _BACK = b"\x1b[?1049h", b"\x1b[?1049l"
_CLEAR = re.compile(rb"\x1b\[H\x1b\[2J(?:\x1b\[3J)?|\x1b\[2J\x1b\[(?:3J\x1b\[)?H|\x1b\[3J")
_SCROLL_AWAY = b"\x1b[22J\x1b[H"


def for_reading(events: Sequence[Event]) -> list[Event]:
    """What `clear` wiped stays in the scroll-back. A program that only ever drew a full screen keeps its last one."""
    whole = b"".join(event.untrusted_data for event in events if isinstance(event, Output))
    before, during, after = whole.partition(_TO_OTHER_SCREEN)[0], *whole.rpartition(_BACK)[::2]
    is_all_drawn = during and not without_escapes((before + after).decode(errors="replace")).strip()
    room, kept = len(during if is_all_drawn else whole), list[Event]()
    for event in events:
        if isinstance(event, Output):
            data = event.untrusted_data[:room]
            room -= len(data)
            event = Output(
                event.stream, data.replace(_TO_OTHER_SCREEN, b"") if is_all_drawn else _CLEAR.sub(_SCROLL_AWAY, data)
            )
        kept.append(event)
    return kept
