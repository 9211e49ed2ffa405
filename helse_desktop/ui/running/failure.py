"""The error that ended a run, and its line, read from what the run printed last."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from helse_desktop.base.text import shorten
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.cells import split_cells
from helse_desktop.service.exports.history import plain_output
from helse_desktop.ui.console.locations import Location, find_location

_TAIL, _LONGEST = 20_000, 200  # characters
_ERROR = re.compile(r"(?:Uncaught )?(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception|Interrupt)(?: \[\w+\])?(?::.*)?)")
_TESTS = re.compile(r"=* ?((?:\d+ \w+, )*\d+ (?:failed|errors?)(?:, \d+ \w+)*) in [\d.]+s.*")
_SHELL = re.compile(r"[^:]+: line \d+: (.+)")
_CELL = re.compile(r"\s*Cell In ?\[\d*\], line (\d{1,9})")
_TRACEBACK = "Traceback (most recent call last)"


class Failure(NamedTuple):
    untrusted_error: str
    place: Location | None = None
    subject: str = "Failed"

    def title(self, result: RunResult) -> str:
        if self.place is None:
            return f"{self.subject}: {self.untrusted_error}"
        name = PurePosixPath(self.place.untrusted_path).name
        of_file = f" of {name}" if name != result.name or result.path else ""
        return f"Failed at line {self.place.line}{of_file}: {self.untrusted_error}"


def failure_of(result: RunResult) -> Failure | None:
    """On a terminal, errors arrive as stdout. Only stderr is trusted to end with one, if none is recognised."""
    errors, output = (plain_output(text[-_TAIL:]).rstrip().split("\n") for text in (result.stderr, result.stdout))
    if tests := _TESTS.fullmatch(output[-1][:_LONGEST]):
        return Failure(tests[1], subject="The tests failed")
    last = Failure(errors[-1].strip()) if errors[-1] else None
    failure = _recognised(errors, result) or last or _recognised(output, result)
    return failure and Failure(shorten(failure.untrusted_error, _LONGEST), failure.place)


def _recognised(lines: list[str], result: RunResult) -> Failure | None:
    if shell := _SHELL.fullmatch(lines[-1]):
        return Failure(shell[1], find_location(lines[-1]))
    if starts := [at for at, line in enumerate(lines) if line.endswith(f"{_TRACEBACK}:")]:
        # Python's error is the first line after its frames, whatever it is called. The innermost frame comes last.
        frames = lines[starts[-1] + 1 :]
        if (end := next((at for at, line in enumerate(frames) if line[:1].strip()), None)) is not None:
            named = _ERROR.fullmatch(frames[end])
            places = (find_location(frames[at]) or _in_cell(frames[at], frames[at + 1], result) for at in range(end))
            return Failure(named[1] if named else frames[end], [None, *filter(None, places)][-1])
    for at in reversed(range(len(lines))):
        if named := _ERROR.fullmatch(lines[at]):  # Node's frames follow the error, and a syntax error's precede it.
            return Failure(named[1], _first_place(lines[at + 1 :]) or _first_place(lines[:at][::-1][:12]))
    return None


def _in_cell(frame: str, quoted: str, result: RunResult) -> Location | None:
    """IPython counts from the top of a cell, and does not say which. The line that it quotes tells."""
    if (found := _CELL.match(frame)) is None:
        return None
    same = [number for number, line in enumerate(result.code.split("\n"), 1) if line.strip() == quoted.strip()]
    in_cells = {cell.line + int(found[1]) - 1 for cell in split_cells(result.code)}
    fitting = [number for number in same if number in in_cells] or same
    return Location(result.name, fitting[0], 0, 0) if len(fitting) == 1 else None


def _first_place(lines: list[str]) -> Location | None:
    return next((place for line in lines if (place := find_location(line))), None)
