"""A run's output on its way to the readers, and the part of it that history keeps."""

from __future__ import annotations

import codecs
import itertools
from collections import deque
from dataclasses import dataclass, field

from helse_desktop.base.text import format_size
from helse_desktop.model.events import Activity, Event, Notice, Output, Progress, SetupOutput, Stream, ToolCall, Usage

KEPT_BYTES = 512 * 1024  # of the head, and as much again of the tail, for each stream
_SETUP_KEPT_BYTES = 32 * 1024
_MAX_OTHER_EVENTS = 5000
_NOT_REPLAYED = (Progress, Usage, ToolCall, Activity)


def split_at_character(data: bytes) -> tuple[bytes, bytes]:
    """Cut off the start of a UTF-8 character that `data` ends in."""
    for length in range(1, min(3, len(data)) + 1):
        if data[-length] >= 0xC0:
            whole = codecs.utf_8_decode(data[-length:], "replace", False)[1]
            return (data, b"") if whole else (data[:-length], data[-length:])
    return data, b""


@dataclass
class _HeadAndTail:
    """Chunks with their places in the run's order."""

    limit_bytes: int
    head: list[tuple[int, bytes]] = field(default_factory=list)
    tail: deque[tuple[int, bytes]] = field(default_factory=deque)
    head_bytes: int = 0
    tail_bytes: int = 0
    cut_bytes: int = 0

    def add(self, place: int, data: bytes) -> None:
        if not self.tail and self.head_bytes < self.limit_bytes:
            self.head.append((place, data))
            self.head_bytes += len(data)
            return
        self.tail.append((place, data))
        self.tail_bytes += len(data)
        while self.tail_bytes - len(self.tail[0][1]) >= self.limit_bytes:
            dropped = len(self.tail.popleft()[1])
            self.tail_bytes -= dropped
            self.cut_bytes += dropped


class Transcript:
    def __init__(self) -> None:
        self._places = itertools.count()
        self._streams = {stream: _HeadAndTail(KEPT_BYTES) for stream in Stream}
        self._setup = _HeadAndTail(_SETUP_KEPT_BYTES)
        self._others: list[tuple[int, Event]] = []

    def add(self, event: Event) -> None:
        place = 2 * next(self._places)  # The odd places are for the notices about cuts.
        if isinstance(event, Output):
            self._streams[event.stream].add(place, event.untrusted_data)
        elif isinstance(event, SetupOutput):
            self._setup.add(place, event.untrusted_text.encode(errors="replace"))
        elif not isinstance(event, _NOT_REPLAYED) and len(self._others) < _MAX_OTHER_EVENTS:
            self._others.append((place, event))

    @property
    def truncated(self) -> bool:
        return any(kept.cut_bytes for kept in self._streams.values())

    def text(self, stream: Stream) -> str:
        kept = self._streams[stream]
        head, tail = (b"".join(data for _, data in part).decode(errors="replace") for part in (kept.head, kept.tail))
        cut = f"\n[helse: {format_size(kept.cut_bytes)} of output was cut here]\n" if kept.cut_bytes else ""
        return head + cut + tail

    def events(self) -> list[Event]:
        """What to replay, with neighbouring chunks of one stream joined."""
        placed = list(self._others)
        for stream, kept in (*self._streams.items(), (None, self._setup)):
            for place, data in (*kept.head, *kept.tail):
                placed.append((place, Output(stream, data) if stream else SetupOutput(data.decode(errors="replace"))))
            if kept.cut_bytes:
                cut = f"{format_size(kept.cut_bytes)} of {stream or 'the log'} was cut here."
                placed.append((kept.tail[0][0] - 1, Notice(cut)))
        ordered = (event for _, event in sorted(placed, key=lambda item: item[0]))
        events: list[Event] = []
        for stream, group in itertools.groupby(ordered, lambda event: getattr(event, "stream", None)):
            if stream:
                events.append(Output(stream, b"".join(e.untrusted_data for e in group if isinstance(e, Output))))
            else:
                events += group
        return events
