"""What anyone may know about a live session."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from helse_desktop.boxes.previews import preview_url
from helse_desktop.model.policy import Level
from helse_desktop.model.results import Origin

_OPENERS = {Origin.COMMAND_LINE: "a shell", Origin.WINDOW: "a window", Origin.AGENT: "an agent"}


@dataclass(frozen=True)
class SessionInfo:
    id: str
    workspace: str | None
    project: str | None
    level: Level
    origin: Origin  # of its latest command
    started_at: float  # seconds since the epoch, as is `expires_at`
    expires_at: float | None  # None while a command runs
    processes: int = 0
    ports: tuple[int, ...] = ()  # those that something in the box listens on
    previews: Mapping[int, int] = field(default_factory=dict)  # a port of the box, and the port here that leads to it
    is_own: bool = False  # this process opened it

    @property
    def busy(self) -> bool:
        return self.expires_at is None

    @property
    def title(self) -> str:
        return self.workspace or (f"Copy of {Path(self.project).name}" if self.project else "Empty folder")

    @property
    def opener(self) -> str:
        return _OPENERS.get(self.origin, "a program")

    def time_left(self) -> str:
        """As a clock shows it; empty while a command runs."""
        if self.expires_at is None:
            return ""
        minutes, seconds = divmod(max(0, int(self.expires_at - time.time())), 60)
        return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"

    def to_json(self) -> dict[str, Any]:
        """The public form, as `helse session list --json` prints it."""
        return {
            "id": self.id,
            "workspace": self.workspace,
            "project": self.project,
            "level": self.level,
            "origin": self.origin,
            "busy": self.busy,
            "started_at": _iso(self.started_at),
            "expires_at": self.expires_at and _iso(self.expires_at),
            "processes": self.processes,
            "ports": list(self.ports),
            "previews": [{"port": port, "url": preview_url(local)} for port, local in self.previews.items()],
        }

    def to_record(self) -> dict[str, Any]:
        return {**asdict(self), "previews": list(self.previews.items())}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], *, is_own: bool) -> SessionInfo:
        kinds = {"level": Level, "origin": Origin, "ports": tuple, "previews": dict}
        known = {name: value for name, value in record.items() if name in cls.__dataclass_fields__}  # of any version
        return cls(**{**known, **{name: kind(record[name]) for name, kind in kinds.items()}, "is_own": is_own})


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
