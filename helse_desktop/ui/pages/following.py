"""Offers a run panel's Preview tab while there is something to show, and brings it forward for a web app or a page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from helse_desktop.model.changes import ChangeKind
from helse_desktop.model.events import Stage
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Run
from helse_desktop.ui.widgets.deferred import Deferred

if TYPE_CHECKING:
    from helse_desktop.ui.pages.preview import Preview
    from helse_desktop.ui.running.run_panel import RunPanel

TITLE = "Preview"
_MAX_PAGES = 50
_FIRST_PASSING_PORT = 32768  # The system hands out these, as to a test's server, where a visit might change the result.


def pages_of(result: RunResult) -> list[str]:
    """The pages among its changes that stand by themselves, the front page first. Its outputs have their own tab."""
    outputs = {artifact.name for artifact in result.artifacts} if Stage.EXECUTE in result.timings_ms else set()
    paths = [
        change.path
        for change in result.changes
        if change.path.lower().endswith((".html", ".htm")) and change.kind in (ChangeKind.ADDED, ChangeKind.MODIFIED)
        if not (change.held_back or change.path in outputs or "/templates/" in f"/{change.path}")
    ]
    return sorted(paths, key=lambda path: (path.count("/"), not path.endswith("index.html")))[:_MAX_PAGES]


class PreviewFollower(QObject):
    def __init__(self, panel: RunPanel, service: Service) -> None:
        super().__init__(panel)
        self._panel = panel
        self._service = service
        self._source: Run | RunResult | None = None
        self._pages: Sequence[str | int] = ()
        self._came_forward = self._had_server = False
        self.tab = Deferred(self._make)
        self._looking = QTimer(self, interval=200)
        self._looking.timeout.connect(self._look)
        panel.add_page(TITLE, self.tab)
        panel.cleared.connect(self._clear)
        panel.began.connect(lambda: self._looking.start())
        panel.result_shown.connect(self._ended)

    def _make(self) -> Preview:
        from helse_desktop.ui.pages.preview import Preview

        preview = Preview(self._service)
        preview.offer(self._source, self._pages)
        return preview

    def _clear(self) -> None:
        self._looking.stop()
        self._had_server = False
        self._offer(None, ())

    def _look(self) -> None:
        if (run := self._panel.run) is None:
            return
        servers = run.servers
        web = [port for port in servers.ports if servers.announced_path(port) and port < _FIRST_PASSING_PORT]
        ports = [*web, *(port for port in servers.ports if port not in web)]
        self._had_server |= bool(ports)
        is_typed_in = run.plan.request.keeps_box and self._panel.console.takes_input  # a shell, or a coding agent
        if ports or isinstance(self._source, Run):
            self._offer(run, ports, comes_forward=bool(web) and not is_typed_in)
        if run.ended and not servers.can_change:
            self._looking.stop()

    def _ended(self, result: RunResult) -> None:
        self._look()
        if not self._had_server:  # An app's pages need their server.
            self._offer(result, pages_of(result), comes_forward=Stage.EXECUTE not in result.timings_ms)

    def _offer(self, source: Run | RunResult | None, pages: Sequence[str | int], comes_forward: bool = False) -> None:
        panel = self._panel
        if not pages and self.tab.isVisibleTo(panel):
            panel.show_page("Console")  # It says how the server ended.
        if not pages or list(pages) != list(self._pages):
            self._source, self._pages = source if pages else None, pages
            self._came_forward &= bool(pages)
            panel.offer_page(TITLE, bool(pages))
            panel.tabs.updateGeometry()  # In its old width, the bar would scroll its first tab out of sight.
            panel.tabs.adjustSize()
            if self.tab.made:
                self.tab.made.offer(self._source, pages)
        if pages and comes_forward and not self._came_forward:
            self._came_forward = True
            if panel.console.isVisibleTo(panel):
                panel.show_page(TITLE)
