"""What containers found open as they started. It is kept, so that it can be shown before the next run is approved."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path

from helse_desktop.base.disk import replace_users_file
from helse_desktop.boxes.confinement import GAPS, gaps_in
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.model.policy import Policy


class Findings:
    def __init__(self, cache: Path, engine: Engine, policy: Policy) -> None:
        identity = (engine.url, engine.version, policy.runtime, policy.image, policy.mount.value, policy.network)
        self._record = cache / "engine-trials" / hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]

    def read(self) -> dict[str, str]:
        try:
            return gaps_in(self._record.read_text("ascii", "replace").split())
        except OSError:
            return {}

    def note(self, found: Iterable[str]) -> None:
        if (names := GAPS.keys() & found) != self.read().keys():
            with contextlib.suppress(OSError):  # The run says the same.
                self._record.parent.mkdir(exist_ok=True)
                replace_users_file(self._record, " ".join(names).encode())
