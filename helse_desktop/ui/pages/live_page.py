"""A run's page or server, live, with its questions about hosts. Without the web engine, it offers the browser."""

from __future__ import annotations

import contextlib
import time
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from helse_desktop.base.errors import InputError, UnavailableError
from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.model.events import Connection, Event
from helse_desktop.model.results import RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.hosts import Target
from helse_desktop.service.exports.runs import Run
from helse_desktop.ui.audit.finding_row import breakable
from helse_desktop.ui.network.question import HostQuestion
from helse_desktop.ui.pages import engine
from helse_desktop.ui.pages.question import PageQuestion
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import confirm
from helse_desktop.ui.widgets.layout import Panel, column, row, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.plain import plain_caption
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from PySide6.QtWebEngineCore import QWebEngineLoadingInfo

    from helse_desktop.service.pages import Source
    from helse_desktop.ui.pages.web_view import WebView

BROWSER_WARNING = "Your browser runs the page's scripts with its own network, so Helse cannot stop what they send."
_LEAST_MEMORY_MB = 1024  # An empty page takes a tenth of this, whatever the run needed.
_MAX_HOSTS = 30


class LivePage(QWidget):
    """It loads nothing until it is on screen. Its owner places `tools`."""

    address_changed = Signal(QUrl)

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self._source: Source | None = None
        self._page: str | int = ""
        self._is_due = False
        self._hosts: dict[Target, Connection] = {}
        self._missing = 0
        self.view: WebView | None = None
        self.banner = Banner(closable=True)
        self._tasks = Tasks(self, on_error=self.banner.show_error)
        self.host_question, self.page_question = HostQuestion(), PageQuestion()
        self._message, self._frame = EmptyState("globe", ""), Panel(column())
        self._views = stack(self._message, self._frame)
        self._back = IconButton("chevron-left", "Back", lambda: self.view.back() if self.view else None)
        self._reload = IconButton("refresh", "Reload", self.reload)
        self._reach = Button("Hosts", self._list_hosts, kind="ghost", small=True)
        self.menu = QMenu(self)
        browser = IconButton("globe", "Open in browser", lambda: self._tasks.start(self._open_in_browser()))
        self.tools = Panel(row(self._reach, self._back, self._reload, browser, spacing=2))
        strips = self.host_question, self.page_question, self.banner
        self.setLayout(column(*strips, self._views, spacing=0, grow=self._views))
        self._watching = QTimer(self, interval=500)
        self._watching.timeout.connect(self._watch)
        self.clear()

    def show_page(self, source: Source, page: str | int) -> None:
        """A result's file by its name, or a server's port. The pages of one run share their cookies and answers."""
        if self._source is None or (source.id, type(source)) != (self._source.id, type(self._source)):
            self.clear()
        self._source, self._page, self._is_due = source, page, True
        QTimer.singleShot(0, self, self._load)

    def go_to(self, path: str) -> None:
        if self.view:
            self.view.load(self.view.url().resolved(QUrl("/" + path.strip().lstrip("/"))))

    def reload(self) -> None:
        """The hosts that were denied are asked about again."""
        self.banner.hide()
        if self.view and self._views.currentWidget() is self._frame and all(c.allowed for c in self._hosts.values()):
            self.view.reload()
        elif source := self._source:
            self.clear()
            self.show_page(source, self._page)

    def clear(self) -> None:
        self._source, self._is_due = None, False
        self._close_view()
        self._message.show_message("clock", "Opening")

    def showEvent(self, _event: object) -> None:
        if self.view:
            self.view.used_at = time.monotonic()
        QTimer.singleShot(0, self, self._load)

    def _load(self) -> None:
        if not (self._is_due and self._source and self.isVisible()):
            return
        self._is_due = False
        self.banner.hide()
        try:
            view = self.view = self.view or self._open_view(self._source)
        except UnavailableError as error:
            self._message.show_message("globe", error.problem, f"{error.fix} {BROWSER_WARNING}")
            self._message.add_button(
                "Open in browser", lambda: self._tasks.start(self._open_in_browser(is_warned=True)), icon="globe"
            )
            return
        self._views.setCurrentWidget(self._frame)
        view.load(QUrl(view.site.address_of(self._page)))

    def _open_view(self, source: Source) -> WebView:
        engine.require()
        pages = self._service.pages
        engine.start(pages.proxy_port)
        from helse_desktop.ui.pages.web_view import WebView

        # Without a native window for the page, Qt would close the whole window and open it again, to draw with the GPU.
        self._frame.setAttribute(Qt.WidgetAttribute.WA_DontCreateNativeAncestors)
        self._frame.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)
        view = WebView(site := pages.open_site(source), self.page_question)
        site.on_event = self._heard
        self.host_question.begin(site.answer, has_project=site.project is not None, name="The page")
        view.destroyed.connect(partial(pages.close_site, site))
        view.refused.connect(lambda words: self.banner.show_message(Tone.WARNING, words, icon="blocked"))
        view.leaving.connect(self._offer_link)
        view.urlChanged.connect(self.address_changed)
        view.renderProcessTerminated.connect(lambda: self._give_up("The page has crashed"))
        view.page().loadingChanged.connect(self._loading_changed)
        if (layout := self._frame.layout()) is not None:
            layout.addWidget(view)
        self.setFocusProxy(view)
        self._reload.show()
        self._back.setVisible(not isinstance(source, RunResult))
        self._watching.start()
        _make_room(self)
        return view

    def _close_view(self) -> None:
        self._watching.stop()
        self._hosts, self._missing = {}, 0
        self.host_question.clear()
        for part in (self.page_question, self.banner, self._reach, self._back, self._reload):
            part.hide()
        self._views.setCurrentWidget(self._message)
        if view := self.view:
            self.view = None
            self._service.pages.close_site(view.site)
            view.blockSignals(True)
            view.page().loadingChanged.disconnect(self._loading_changed)
            view.hide()
            view.deleteLater()

    def _give_up(self, title: str, detail: str = "") -> None:
        self._close_view()
        self._message.show_message("warning", title, detail, role=Role.WARNING)
        self._message.add_button("Reload", self.reload, icon="refresh")

    def _loading_changed(self, loading: QWebEngineLoadingInfo) -> None:
        """A server's own error page is shown as it is, and a load that was called off is no fault."""
        is_connection = loading.errorDomain() is type(loading).ErrorDomain.ConnectionErrorDomain
        if loading.status() is type(loading).LoadStatus.LoadFailedStatus and is_connection:
            self._give_up("The page could not be loaded", f"It may not be a web server. {loading.errorString()}")

    def _watch(self) -> None:
        import psutil

        if not (view := self.view):
            return
        self._back.setEnabled(view.history().canGoBack())
        run, idle_s = self._source, time.monotonic() - view.used_at
        if isinstance(run, Run) and self.isVisible() and idle_s < run.plan.settings.idle_timeout_s:
            run.servers.use()
        if len(view.site.missing) > self._missing:
            self._missing = len(view.site.missing)
            asked = f"The page asked for {some_paths(view.site.missing)}, which this run did not make or change."
            self.banner.show_message(Tone.WARNING, asked, "To show more of the project, run a server in it.")
        limit_mb = max(view.site.policy.memory_mb, _LEAST_MEMORY_MB)
        with contextlib.suppress(psutil.Error):
            if (pid := view.page().renderProcessPid()) and psutil.Process(pid).memory_info().rss > limit_mb << 20:
                self._give_up("The page was closed", f"It passed the memory limit of {limit_mb:,} MB.")

    def _heard(self, event: Event) -> None:
        self.host_question.add_events([event])
        if isinstance(event, Connection):
            self._hosts[Target(event.host, event.port)] = event
            refused = sum(not connection.allowed for connection in self._hosts.values())
            self._reach.setText(count(len(self._hosts), "host") + (f", {refused} refused" if refused else ""))
            self._reach.set_icon("network", Role.WARNING if refused else Role.MUTED)
            self._reach.show()

    def _list_hosts(self) -> None:
        self.menu.clear()
        for target, connection in list(self._hosts.items())[:_MAX_HOSTS]:
            words = f"{target}: {connection.reason or 'Allowed'}"
            self.menu.addAction(icon("check" if connection.allowed else "blocked"), plain_caption(words))
        self.menu.popup(self._reach.mapToGlobal(self._reach.rect().bottomLeft()))

    def _offer_link(self, untrusted_url: QUrl) -> None:
        address = untrusted_url.toString(QUrl.ComponentFormattingOption.FullyEncoded)
        shown = breakable(printable(address[:200]), 44) + "…" * (len(address) > 200)
        self.banner.show_message(Tone.NEUTRAL, "Only this run's pages are shown here.", shown, icon="link")
        if untrusted_url.scheme() in ("http", "https"):
            self.banner.add_button("Open the link…", lambda: self._tasks.start(self._open_link(address, shown)))

    async def _open_link(self, untrusted_address: str, shown: str) -> None:
        detail = f"The page chose this address, and that site will receive all of it.\n\n{shown}"
        if await confirm(self, "Open this link in your browser?", detail, "Open"):
            open_in_browser(untrusted_address)

    async def _open_in_browser(self, *, is_warned: bool = False) -> None:
        source, page = self._source, self._page
        if source and (is_warned or await confirm(self, "Open this page in your browser?", BROWSER_WARNING, "Open")):
            open_in_browser(await self._service.pages.address_for_browser(source, page))


def open_in_browser(address: str) -> None:
    if not QDesktopServices.openUrl(QUrl(address)):
        raise InputError("No browser could be opened.", f"The address is {address[:500]}")


def _make_room(widget: QWidget) -> None:
    """Move the divider above `widget` up, if it has less than most of the height."""
    while (parent := widget.parentWidget()) is not None:
        if (
            isinstance(parent, QSplitter)
            and parent.orientation() is Qt.Orientation.Vertical
            and parent.widget(1) is widget
        ):
            above, below, *rest = parent.sizes()
            parent.setSizes([least := min(above, (above + below) * 3 // 10), above + below - least, *rest])
            return
        widget = parent
