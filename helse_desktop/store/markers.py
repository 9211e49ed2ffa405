"""A file that is written after each change to something, so that another process can watch it instead of polling."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


def touch(marker: Path) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(marker, os.O_CREAT | os.O_WRONLY, 0o600)
        try:
            os.write(descriptor, b"\n")
        finally:
            os.close(descriptor)
