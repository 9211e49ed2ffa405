"""Keeps a run panel's Activity tab up to date, and marks it when there is a surprise to look at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtGui import QIcon, QShowEvent

from helse_desktop.model.events import Activity, Connection, Event
from helse_desktop.model.findings import Severity
from helse_desktop.model.observed import Observed
from helse_desktop.model.results import RunResult
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.deferred import Deferred

if TYPE_CHECKING:
    from helse_desktop.ui.activity.view import ActivityView
    from helse_desktop.ui.running.run_panel import RunPanel

TITLE = "Activity"


class ActivityTab(Deferred["ActivityView"]):
    def __init__(self, panel: RunPanel) -> None:
        super().__init__(_make_view)
        self._panel = panel
        self._place = panel.tabs.count()
        self._observed: Observed | None = None
        self._connections: dict[int, Connection] = {}
        self._is_live = False
        panel.add_page(TITLE, self)
        panel.cleared.connect(self._clear)
        panel.began.connect(self._begin)
        panel.events_added.connect(self._add)
        panel.result_shown.connect(self._show_result)

    def showEvent(self, event: QShowEvent) -> None:
        self.get().show_run(self._observed, self._connections.values(), is_live=self._is_live)

    def _clear(self) -> None:
        self._connections, self._is_live = {}, False
        if self.made:
            self.made.reset()
        self._show(None)

    def _begin(self) -> None:
        self._is_live = True
        self._show(Observed())

    def _add(self, events: Sequence[Event]) -> None:
        news = [event for event in events if isinstance(event, Activity | Connection)]
        if news and self._is_live and (observed := self._observed):
            for event in news:
                if isinstance(event, Activity):
                    observed = observed.plus(event.news)
                else:
                    self._connections[event.number] = event
            self._show(observed)

    def _show_result(self, result: RunResult) -> None:
        self._connections, self._is_live = dict(enumerate(result.connections)), False
        self._show(result.observed)

    def _show(self, observed: Observed | None) -> None:
        self._observed = observed
        marked = [each.severity for each in (observed.surprises if observed else ()) if each.severity.rank]
        tabs = self._panel.tabs
        tabs.setTabText(self._place, f"{TITLE}  {len(marked):,}" if marked else TITLE)
        tabs.setTabIcon(self._place, icon("danger", Role.DANGER) if Severity.DANGER in marked else QIcon())
        if self.isVisible():
            self.get().show_run(observed, self._connections.values(), is_live=self._is_live)


def _make_view() -> ActivityView:
    from helse_desktop.ui.activity.view import ActivityView

    return ActivityView()
