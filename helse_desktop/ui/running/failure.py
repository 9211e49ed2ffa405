"""The error that ended a run, and its line, read from what the run printed last."""

from __future__ import annotations

import re
from typing import NamedTuple

from helse_desktop.base.text import shorten
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.history import plain_output
from helse_desktop.ui.console.locations import Location, find_location

_TAIL, _LONGEST = 20_000, 200  # characters
_ERROR = re.compile(r"(?:Uncaught )?(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception|Interrupt)(?: \[\w+\])?(?::.*)?)")
_TESTS = re.compile(r"=* ?((?:\d+ \w+, )*\d+ (?:failed|errors?)(?:, \d+ \w+)*) in [\d.]+s.*")
_SHELL = re.compile(r"[^:]+: line \d+: (.+)")
_TRACEBACK = "Traceback (most recent call last)"


class Failure(NamedTuple):
    untrusted_error: str
    place: Location | None = None


def failure_of(result: RunResult) -> Failure | None:
    """On a terminal, errors arrive as stdout. Only stderr is trusted to end with one, if none is recognised."""
    errors, output = (plain_output(text[-_TAIL:]).rstrip().split("\n") for text in (result.stderr, result.stdout))
    if tests := _TESTS.fullmatch(output[-1][:_LONGEST]):
        return Failure(f"Tests: {tests[1]}")
    last = Failure(errors[-1].strip()) if errors[-1] else None
    failure = _recognised(errors) or (last if last else _recognised(output))
    return failure and Failure(shorten(failure.untrusted_error, _LONGEST), failure.place)


def _recognised(lines: list[str]) -> Failure | None:
    if shell := _SHELL.fullmatch(lines[-1]):
        return Failure(shell[1], find_location(lines[-1]))
    if starts := [at for at, line in enumerate(lines) if line.endswith(f"{_TRACEBACK}:")]:
        # Python's error is the first line after its frames, whatever it is called. The innermost frame comes last.
        frames = lines[starts[-1] + 1 :]
        if (end := next((at for at, line in enumerate(frames) if line[:1].strip()), None)) is not None:
            named = _ERROR.fullmatch(frames[end])
            return Failure(named[1] if named else frames[end], _first_place(frames[:end][::-1]))
    for at in reversed(range(len(lines))):
        if named := _ERROR.fullmatch(lines[at]):  # Node's frames follow the error, and a syntax error's precede it.
            return Failure(named[1], _first_place(lines[at + 1 :]) or _first_place(lines[:at][::-1][:12]))
    return None


def _first_place(lines: list[str]) -> Location | None:
    return next((place for line in lines if (place := find_location(line))), None)
