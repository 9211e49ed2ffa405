"""Helse Desktop: run code that an AI wrote.

The names in `__all__` are the public API, and everything else is private. They are loaded on first use, so that
the command line, which needs few of them, starts fast.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from helse_desktop.api import apply, audit, diff, history, rewind, run, run_command, undo
    from helse_desktop.base.errors import ConflictError, HelseError
    from helse_desktop.model.findings import Audit
    from helse_desktop.model.results import RunResult

__all__ = [
    "Audit",
    "ConflictError",
    "HelseError",
    "RunResult",
    "apply",
    "audit",
    "diff",
    "history",
    "rewind",
    "run",
    "run_command",
    "undo",
]

_MODULES = {
    "Audit": "model.findings",
    "ConflictError": "base.errors",
    "HelseError": "base.errors",
    "RunResult": "model.results",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)
