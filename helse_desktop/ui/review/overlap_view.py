"""The places where the person's edits and a run's overlap, side by side, to choose from."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from helse_desktop.service.exports.reviews import CONTEXT, HEADER, MergePage, Pick, Picks, Row
from helse_desktop.ui.review.diff_painter import DiffPainter, header_with_box, veil
from helse_desktop.ui.review.diff_view import DiffView
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row

_WORDS = {Pick.MINE: "yours", Pick.RUN: "the run's", Pick.BOTH: "both"}
_BY_SIDES = {(True, False): Pick.MINE, (False, True): Pick.RUN, (True, True): Pick.BOTH}


class OverlapView(QWidget):
    picked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._page = MergePage()
        self.sides = _Sides()
        self._progress = ElidedLabel(role=Role.MUTED, scale=SMALL)
        buttons = [Button(f"Take {words}", partial(self._take, pick), small=True) for pick, words in _WORDS.items()]
        footer = Panel(row(self._progress, *buttons, spacing=6, margins=(12, 4, 8, 4), grow=self._progress), edge="top")
        self.setLayout(column(self.sides, footer, spacing=0, grow=self.sides))
        self.setFocusProxy(self.sides)
        self.sides.hunk_toggled.connect(self._show_progress)

    @property
    def total(self) -> int:
        return len(self._page.overlaps.diff.hunks) if self._page.overlaps else 0

    @property
    def picks(self) -> Picks | None:
        """None until every overlap has one."""
        each = [pick for _, pick in sorted(self.sides.picks.items())]
        return Picks(self._page.seen, each) if len(each) == self.total else None

    def show_page(self, page: MergePage) -> None:
        """What was chosen stays for as long as the overlaps are the same."""
        if page != self._page:
            self._page, self.sides.picks = page, {}
            self.sides.show_page(page.overlaps)
            self.sides.next_hunk()
        self._show_progress()

    def _take(self, pick: Pick) -> None:
        self.sides.picks[self.sides.current_hunk] = pick
        self.sides.next_hunk()
        self._show_progress()

    def _show_progress(self) -> None:
        self._progress.setText(f"{len(self.sides.picks):,} of {self.total:,} chosen")
        self.sides.set_hunks(None)
        self.picked.emit()


class _Sides(DiffView):
    """Each side of an overlap has a box to click. Space goes through yours, the run's and both."""

    def __init__(self) -> None:
        super().__init__()
        self.picks: dict[int, Pick] = {}
        self.setAccessibleName("Overlapping edits")
        self.set_side_by_side(True)

    def _is_taken(self, number: int, is_run: bool) -> bool:
        return self.picks.get(number) in (Pick.BOTH, Pick.RUN if is_run else Pick.MINE)

    def _toggle(self, *, by_click: bool = False) -> None:
        number = self.current_hunk
        mine, run = self._is_taken(number, False), self._is_taken(number, True)
        sides = (mine != self._on_old_side, run == self._on_old_side) if by_click else (run or not mine, mine != run)
        if pick := _BY_SIDES.get(sides):
            self.picks[number] = pick
        else:
            del self.picks[number]
        self.hunk_toggled.emit(number)

    def _paint_row(self, painter: QPainter, drawing: DiffPainter, area: QRect, row: Row) -> None:
        kind, number, half = row[0], row[1], area.width() // 2
        if kind != HEADER:
            super()._paint_row(painter, drawing, area, row)
        for is_run, cell in enumerate((area.adjusted(0, 0, half - area.width(), 0), area.adjusted(half, 0, 0, 0))):
            is_taken = self._is_taken(number, bool(is_run))
            if kind == HEADER:
                words = "The run's" if is_run else f"Yours  ·  overlap {number:,} of {self.rows[-1][1]:,}"
                header_with_box(painter, cell, words, is_taken)
            elif kind != CONTEXT and number in self.picks and not is_taken:
                veil(painter, cell)

    def _describe_hunk(self, drawing: DiffPainter, number: int) -> str:
        taken = f"taking {_WORDS[self.picks[number]]}" if number in self.picks else "nothing chosen"
        return f"Overlap {number:,} of {self.rows[-1][1]:,}, {taken}"
