"""Keeps the methods that `dataclasses` writes, compiled. Compiling them anew was a fifth of a short command's time.

They lie among Helse's own bytecode, where only those who could change Helse itself can write.
"""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import importlib.util
import marshal
import os
import sys
from pathlib import Path
from typing import Any

_MAX_ENTRIES = 5000  # Those of classes that have changed since are never asked for again.


def cache_dataclass_methods(path: Path | None = None) -> None:
    """An entry is found by its whole source, so none can be stale."""
    file = path or Path(importlib.util.cache_from_source(str(Path(__file__).with_name("dataclass_methods.py"))))
    compiled: dict[str, bytes] = {}
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
        magic, stored = marshal.loads(file.read_bytes())
        compiled = stored if magic == importlib.util.MAGIC_NUMBER and len(stored) < _MAX_ENTRIES else {}
    known = len(compiled)

    def run(source: str, *namespaces: Any) -> None:
        if source not in compiled:
            compiled[source] = marshal.dumps(compile(source, "<string>", "exec", dont_inherit=True))
        exec(marshal.loads(compiled[source]), *namespaces)

    def save() -> None:
        if len(compiled) > known and not sys.dont_write_bytecode:
            draft = file.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):  # An installation may be read-only.
                try:
                    draft.write_bytes(marshal.dumps((importlib.util.MAGIC_NUMBER, compiled)))
                    draft.replace(file)
                finally:
                    draft.unlink(missing_ok=True)

    vars(dataclasses)["exec"] = run
    atexit.register(save)
