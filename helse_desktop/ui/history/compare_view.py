"""Two runs side by side: how each was set up and ended, and the differences in their code, output and changes."""

from __future__ import annotations

from PySide6.QtWidgets import QTabBar, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.history import ComparedText, Comparison
from helse_desktop.service.exports.listing import title_of
from helse_desktop.ui.history.rows import full_time
from helse_desktop.ui.review.diff_view import DiffView
from helse_desktop.ui.theme.icons import status_icon_name
from helse_desktop.ui.theme.roles import Role, status_tone
from helse_desktop.ui.widgets.buttons import Segmented
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row, stack
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

_FACT_LABEL_WIDTH = 110
_ALWAYS_SHOWN = ("Level", "Time")


class CompareView(Panel):
    def __init__(self, service: Service) -> None:
        super().__init__(kind="surface")
        self._service = service
        self._sections: tuple[ComparedText, ...] = ()
        self._tasks = Tasks(self, on_error=self._show_failure)
        self._sides = column(spacing=5), column(spacing=5)
        self._tabs = QTabBar()
        self._tabs.setAccessibleName("What to compare")
        self._tabs.setExpanding(False)
        self._tabs.currentChanged.connect(self._show_section)
        self.diff = DiffView()
        self.diff.set_side_by_side(True)
        style = Segmented("Layout", (("sides", "Side by side"), ("unified", "Unified")))
        style.chosen.connect(lambda value: self.diff.set_side_by_side(value == "sides"))
        self._message = EmptyState("compare", "Nothing to compare", "Select two runs in the list.")
        self._pages = stack(self._message, self.diff)

        heads = row(spacing=0)
        heads.addWidget(Panel(column(self._sides[0], margins=(16, 14)), edge="right"), 1)
        heads.addWidget(Panel(column(self._sides[1], margins=(16, 14))), 1)
        bar = Panel(row(self._tabs, style, margins=(4, 2, 10, 2), grow=self._tabs), edge="bottom")
        self._top = Panel(column(Panel(heads, edge="bottom"), bar, spacing=0))
        self._top.hide()
        self.setLayout(column(self._top, self._pages, spacing=0, grow=self._pages))

    def show_runs(self, older: RunResult, newer: RunResult) -> None:
        async def work() -> None:
            self._show_comparison(await self._service.history.compare(older, newer))

        self._top.hide()
        self._say("compare", "Comparing…")
        self._tasks.start(work(), key="compare")

    def next_hunk(self, backwards: bool = False) -> None:
        """Go to the next difference, in the next tab that has one if need be."""
        if not any(section.differs for section in self._sections):
            return
        while not self.diff.next_hunk(backwards):
            self._tabs.setCurrentIndex((self._tabs.currentIndex() + (-1 if backwards else 1)) % len(self._sections))

    def _show_comparison(self, comparison: Comparison) -> None:
        telling = (fact for fact in comparison.facts if fact.differs or fact.label in _ALWAYS_SHOWN)
        facts = [fact for fact in telling if fact.label != "Status"]  # The heading has it.
        for side, result in zip(self._sides, (comparison.old, comparison.new), strict=True):
            clear_layout(side)
            side.addWidget(_heading(result))
            for fact in facts:
                label = ElidedLabel(fact.label, Role.MUTED, scale=SMALL)
                label.setFixedWidth(_FACT_LABEL_WIDTH)
                words = fact.old if side is self._sides[0] else fact.new
                value = ElidedLabel(words or "None", Role.TEXT if fact.differs else Role.MUTED, scale=SMALL)
                side.addLayout(row(label, value, margins=(24, 0, 0, 0), grow=value))

        self._sections = comparison.sections
        for position, section in enumerate(self._sections):
            if position == self._tabs.count():
                self._tabs.addTab("")
            counts = "  +{:,} \N{MINUS SIGN}{:,}".format(*section.diff.counts) if section.differs else ""
            self._tabs.setTabText(position, section.title + counts)
        first = next((position for position, section in enumerate(self._sections) if section.differs), 0)
        self._tabs.setCurrentIndex(first)
        self._show_section(first)
        self._top.show()

    def _show_section(self, position: int) -> None:
        section = self._sections[position]
        self.diff.show_page(section.page if section.differs else None)
        if section.differs:
            self._pages.setCurrentWidget(self.diff)
        else:
            self._say("check", "The same in both runs" if section.diff.old else "Neither run has any")

    def _show_failure(self, error: HelseError) -> None:
        self._say("danger", error.problem, error.fix)

    def _say(self, icon: str, title: str, detail: str = "") -> None:
        self._message.show_message(icon, title, detail)
        self._pages.setCurrentWidget(self._message)


def _heading(result: RunResult) -> QWidget:
    tone = status_tone(result.status)
    title = row(
        IconLabel(status_icon_name(result.status), tone.role),
        ElidedLabel(title_of(result), bold=True),
        Badge(result.status.label, tone),
        STRETCH,
    )
    when = ElidedLabel(f"Run {result.id} · {full_time(result.started_at)}", Role.MUTED, scale=SMALL)
    return Panel(column(title, row(when, margins=(24, 0, 0, 6)), spacing=2))
