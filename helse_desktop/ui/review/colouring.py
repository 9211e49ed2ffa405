"""Syntax colours for the two sides of a diff, worked out a few milliseconds at a time."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable, Iterator

from helse_desktop.service.exports.reviews import TextPage
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import Span, find_lexer, spans_by_line

_MAX_LINES = 50_000
_SLICE_S = 0.005
_ROLES = list(Role)
_ROLE_NUMBERS = {role: number for number, role in enumerate(_ROLES)}


class Colouring:
    def __init__(self, page: TextPage) -> None:
        self._page = page
        # For each side and line: start, length and role number, repeated. The garbage collector skips such tuples.
        self._lines: tuple[list[tuple[int, ...]], list[tuple[int, ...]]] = ([], [])

    def spans(self, is_new: bool, index: int) -> list[Span]:
        flat = self._lines[is_new][index] if index < len(self._lines[is_new]) else ()
        return [Span(flat[at], flat[at + 1], _ROLES[flat[at + 2]]) for at in range(0, len(flat), 3)]

    async def fill(self, on_progress: Callable[[range], object]) -> None:
        """`on_progress` gets the lines that have just been coloured."""
        sides = await asyncio.to_thread(self._start)
        done, deadline = 0, time.monotonic() + _SLICE_S
        for line, both in enumerate(itertools.zip_longest(*sides, fillvalue=[]), 1):
            for lines, spans in zip(self._lines, both, strict=True):
                lines.append(
                    tuple(part for start, length, role in spans for part in (start, length, _ROLE_NUMBERS[role]))
                )
            if time.monotonic() > deadline:
                on_progress(range(done, line))
                await asyncio.sleep(0.001)
                done, deadline = line, time.monotonic() + _SLICE_S
        on_progress(range(done, len(self._lines[0])))

    def _start(self) -> list[Iterator[list[Span]]]:
        page = self._page
        if not page.diff.hunks or (lexer := find_lexer(page.name)) is None:
            return []
        # From the top of the file, or a hunk inside a long string would be coloured as code.
        last = page.diff.hunks[-1].span

        def side(is_new: bool, length: int, end: int) -> Iterator[list[Span]]:
            text = "\n".join(page.line(is_new, index) for index in range(min(length, _MAX_LINES)))
            return itertools.islice(spans_by_line(text, lexer), end)

        return [side(False, len(page.diff.old), last.old_end), side(True, len(page.diff.new), last.new_end)]
