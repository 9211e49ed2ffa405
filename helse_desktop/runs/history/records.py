"""How a run and its events are written down.

Everything is stored by field name. A field that a record lacks takes its default, and a field or a kind of event that
this version does not know is skipped, so adding either needs no migration.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from helse_desktop.model import events
from helse_desktop.model.events import Event, Output
from helse_desktop.model.results import RunResult
from helse_desktop.store.decoding import restore
from helse_desktop.store.encoding import pack_json, unpack_json

# These names are stored, so they outlive any renaming of the classes.
EVENT_KINDS: dict[str, type[Event]] = {
    "stage_started": events.StageStarted,
    "stage_finished": events.StageFinished,
    "output": events.Output,
    "notice": events.Notice,
    "setup_output": events.SetupOutput,
    "install_started": events.InstallStarted,
    "install_finished": events.InstallFinished,
    "progress": events.Progress,
    "usage": events.Usage,
    "screen_size": events.ScreenSize,
    "connection": events.Connection,
    "activity": events.Activity,
    "host_asked": events.HostAsked,
    "host_answered": events.HostAnswered,
    "tool_call": events.ToolCall,
    "step_recorded": events.StepRecorded,
    "files_rewound": events.FilesRewound,
}
_EVENT_NAMES = {kind: name for name, kind in EVENT_KINDS.items()}
_FASTEST = 1


def pack_result(result: RunResult) -> bytes:
    return zlib.compress(pack_json(result), _FASTEST)


def unpack_result(data: bytes, **current: object) -> RunResult:
    """`current` holds the fields that have changed since the record was written."""
    return restore(RunResult, unpack_json(zlib.decompress(data)) | current)


def pack_events(log: Sequence[Event]) -> bytes:
    """A line of JSON, and after it the bytes of all output, which JSON would only slow down and swell."""
    described, output = [], []
    for event in log:
        values: object = event
        if isinstance(event, Output):
            values = {"stream": event.stream, "size": len(event.untrusted_data)}
            output.append(event.untrusted_data)
        described.append([_EVENT_NAMES[type(event)], values])
    return zlib.compress(b"".join([pack_json(described), b"\n", *output]), _FASTEST)


def unpack_events(data: bytes) -> list[Event]:
    described, _, output = zlib.decompress(data).partition(b"\n")
    log: list[Event] = []
    position = 0
    for name, values in unpack_json(described):
        if name not in EVENT_KINDS:
            continue
        if name == "output":
            values["untrusted_data"] = output[position : position + values["size"]]
            position += values["size"]
        log.append(restore(EVENT_KINDS[name], values))
    return log
