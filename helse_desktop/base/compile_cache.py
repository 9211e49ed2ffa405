"""Keeps what imports compile besides files: regular expressions, the methods of dataclasses, and PySide's helpers.

Compiling them anew was a third of a short command's time. They lie among Helse's own bytecode, where only those who
could change Helse itself can write. An entry is found by its whole source, so none can be stale.
"""

from __future__ import annotations

import atexit
import builtins
import contextlib
import dataclasses
import importlib.util
import inspect
import marshal
import os
import re
import sys
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

_MAX_ENTRIES = 5000  # Those of code that has changed since are never asked for again.

_Entries = dict[object, Any]


def keep_what_imports_compile(command: str, path: Path | None = None) -> _Entries:
    """Each kind of command has a file of its own, so that a run never loads what the window or a server needs."""
    file = path or Path(importlib.util.cache_from_source(str(Path(__file__).with_name(f"compiled_for_{command}.py"))))
    entries: _Entries = {}
    with contextlib.suppress(OSError, ValueError, EOFError, TypeError):
        version, stored = marshal.loads(file.read_bytes())
        entries = stored if version == sys.version and len(stored) < _MAX_ENTRIES else {}
    known = len(entries)

    def save() -> None:
        if len(entries) > known and not sys.dont_write_bytecode:
            draft = file.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):  # An installation may be read-only.
                try:
                    draft.write_bytes(marshal.dumps((sys.version, entries)))
                    draft.replace(file)
                finally:
                    draft.unlink(missing_ok=True)

    _keep_methods(entries)
    with contextlib.suppress(KeyError):  # A Python whose `re` is built otherwise compiles them as usual.
        _keep_patterns(entries)
    atexit.register(save)
    return entries


def import_keeping_sources(name: str, entries: _Entries) -> None:
    """For a library that carries modules as text and compiles them at every start. No other thread may run yet."""
    usual = builtins.compile

    def compile_once(*arguments: Any, **options: Any) -> Any:
        if options or len(arguments) != 3 or type(arguments[0]) not in (str, bytes):
            return usual(*arguments, **options)
        if arguments not in entries:
            entries[arguments] = marshal.dumps(usual(*arguments))
        return marshal.loads(entries[arguments])

    vars(builtins)["compile"] = compile_once
    try:
        importlib.import_module(name)
    finally:
        vars(builtins)["compile"] = usual


def _keep_methods(entries: _Entries) -> None:
    def run(source: str, *namespaces: Any) -> None:
        if source not in entries:
            entries[source] = marshal.dumps(compile(source, "<string>", "exec", dont_inherit=True))
        exec(marshal.loads(entries[source]), *namespaces)

    # A class with no docstring would get its signature as one, which takes as long as writing a method.
    without_signatures = SimpleNamespace(**{**vars(inspect), "signature": lambda *_, **__: ""})
    vars(dataclasses).update(exec=run, inspect=without_signatures)


def _keep_patterns(entries: _Entries) -> None:
    """`re` translates a pattern in Python, which is slow, and then has its engine build it, which is not."""
    compiler = vars(vars(re)["_compiler"])
    translate, engine = compiler["compile"], compiler["_sre"]
    translations: _Entries = {}

    def build(pattern: object, flags: int, code: list[int], *groups: Any) -> Any:
        if _is_importing():
            translations[pattern, flags] = marshal.dumps((flags, list(map(int, code)), *groups))
        return engine.compile(pattern, flags, code, *groups)

    def compile_pattern(pattern: object, flags: int = 0) -> Any:
        if known := entries.get((pattern, flags)):
            return engine.compile(pattern, *marshal.loads(known))
        made = translate(pattern, flags)
        if (translation := translations.pop((pattern, made.flags), None)) and type(pattern) in (str, bytes):
            entries[pattern, int(flags)] = translation
        return made

    compiler.update(compile=compile_pattern, _sre=SimpleNamespace(**{**vars(engine), "compile": build}))


def _is_importing() -> bool:
    """A pattern that is made later can hold a person's text, or a secret, and so must never reach the disk."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None
