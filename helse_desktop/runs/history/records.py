"""How a run and its events are written down.

Everything is stored by field name. A field that a record lacks takes its default, and a field or a kind of event that
this version does not know is skipped, so adding either needs no migration.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, TypeVar

from helse_desktop.model import events
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.changes import Change, ChangeKind, ReviewState
from helse_desktop.model.events import (
    CallStatus,
    Connection,
    Event,
    HostDecision,
    Output,
    Stage,
    Status,
    Stream,
    ToolCall,
)
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import Origin, Remedy, RunResult
from helse_desktop.store.encoding import pack_json, unpack_json

T = TypeVar("T")

# These names are stored, so they outlive any renaming of the classes.
EVENT_KINDS: dict[str, type[Event]] = {
    "stage_started": events.StageStarted,
    "stage_finished": events.StageFinished,
    "output": events.Output,
    "notice": events.Notice,
    "setup_output": events.SetupOutput,
    "progress": events.Progress,
    "usage": events.Usage,
    "connection": events.Connection,
    "host_asked": events.HostAsked,
    "host_answered": events.HostAnswered,
    "tool_call": events.ToolCall,
}
_EVENT_NAMES = {kind: name for name, kind in EVENT_KINDS.items()}
_EVENT_ENUMS = {"stage": Stage, "stream": Stream, "decision": HostDecision, "status": events.CallStatus}
_FASTEST = 1


def pack_result(result: RunResult) -> bytes:
    return zlib.compress(pack_json(asdict(result)), _FASTEST)


def unpack_result(data: bytes, **current: object) -> RunResult:
    """`current` holds the fields that have changed since the record was written."""
    stored = unpack_json(zlib.decompress(data)) | current
    return _build(
        RunResult,
        stored,
        status=Status(stored["status"]),
        language=Language(stored["language"]) if stored["language"] else None,
        review=ReviewState(stored["review"]),
        origin=Origin(stored["origin"]),
        policy=Policy.from_json(stored["policy"]),
        findings=tuple(_build(Finding, each, severity=Severity(each["severity"])) for each in stored["findings"]),
        changes=tuple(_build(Change, each, kind=ChangeKind(each["kind"])) for each in stored["changes"]),
        artifacts=tuple(_build(Artifact, each) for each in stored["artifacts"]),
        connections=tuple(_build(Connection, each) for each in stored["connections"]),
        tool_calls=tuple(
            _build(ToolCall, each, status=CallStatus(each["status"])) for each in stored.get("tool_calls", ())
        ),
        remedies=tuple(_build(Remedy, each) for each in stored["remedies"]),
    )


def pack_events(log: Sequence[Event]) -> bytes:
    """A line of JSON, and after it the bytes of all output, which JSON would only slow down and swell."""
    described, output = [], []
    for event in log:
        if isinstance(event, Output):
            values = {"stream": event.stream, "size": len(event.untrusted_data)}
            output.append(event.untrusted_data)
        else:
            values = asdict(event)
        described.append([_EVENT_NAMES[type(event)], values])
    return zlib.compress(b"".join([pack_json(described), b"\n", *output]), _FASTEST)


def unpack_events(data: bytes) -> list[Event]:
    described, _, output = zlib.decompress(data).partition(b"\n")
    log: list[Event] = []
    position = 0
    for name, values in unpack_json(described):
        if name not in EVENT_KINDS:
            continue
        typed: dict[str, object] = {key: enum(values[key]) for key, enum in _EVENT_ENUMS.items() if key in values}
        if name == "output":
            typed["untrusted_data"] = output[position : position + values["size"]]
            position += values["size"]
        log.append(_build(EVENT_KINDS[name], values, **typed))
    return log


def _build(kind: type[T], stored: Mapping[str, Any], /, **typed: object) -> T:
    names = [field.name for field in fields(kind) if field.name in stored]  # type: ignore[arg-type]
    values = {name: tuple(stored[name]) if isinstance(stored[name], list) else stored[name] for name in names}
    return kind(**(values | typed))
