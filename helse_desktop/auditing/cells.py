"""Cells as one text, in which a line such as `# %%` or `# %% [markdown]` starts each. Editors know this form.

That text is what a person reads, what the audit's line numbers count, and what history keeps.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

MARK = "# %%"
CODE = "code"

_MARKED = re.compile(r"# %%(?: .*)?")  # With a space at its end, such a line is part of a cell.
_PROSE = ("markdown", "raw")
_MAY_FAIL = "[may fail]"


@dataclass(frozen=True)
class Cell:
    source: str
    kind: str = CODE  # as a notebook names it
    may_fail: bool = False  # an error in it does not stop the cells after it
    line: int = 1  # where its source starts in the text


def is_mark(line: str) -> bool:
    return bool(_MARKED.fullmatch(line)) and not line.endswith(" ")


def has_cells(text: str) -> bool:
    return is_mark(text.lstrip("\n").partition("\n")[0])


def split_cells(text: str) -> list[Cell]:
    """A text that does not start with a mark is one cell."""
    if not has_cells(text):
        return [Cell(text)]
    lines = text.split("\n")
    marks = [number for number, line in enumerate(lines) if is_mark(line)]
    cells = []
    for start, end in zip(marks, [*marks[1:], len(lines)], strict=True):
        body = [line[:-1] if _MARKED.fullmatch(line) else line for line in lines[start + 1 : end]]
        body = body[:-1] if body and not body[-1] else body
        kind = next((kind for kind in _PROSE if f"[{kind}]" in lines[start]), CODE)
        if kind != CODE:
            body = [re.sub("^# ?", "", line) for line in body]
        cells.append(Cell("\n".join(body), kind, _MAY_FAIL in lines[start], start + 2))
    return cells


def without_prose(text: str) -> str:
    """The code of its cells, each line where it was."""
    return with_each_cell(text, lambda source: source.split("\n"))


def with_each_cell(text: str, lines_of: Callable[[str], list[str]]) -> str:
    """The same number of lines, blank but for what `lines_of` makes of each cell of code."""
    lines = [""] * (text.count("\n") + 1)
    for cell in split_cells(text):
        if cell.kind == CODE and cell.source:
            own = lines_of(cell.source)[: cell.source.count("\n") + 1]
            lines[cell.line - 1 : cell.line - 1 + len(own)] = own
    return "\n".join(lines)


def join_cells(cells: Iterable[Cell]) -> str:
    lines = []
    for cell in cells:
        lines.append(MARK + (f" [{cell.kind}]" if cell.kind != CODE else f" {_MAY_FAIL}" if cell.may_fail else ""))
        for line in cell.source.split("\n"):
            line = line if cell.kind == CODE else f"# {line}" if line else "#"
            lines.append(f"{line} " if _MARKED.fullmatch(line) else line)
        lines.append("")
    return "\n".join(lines)
