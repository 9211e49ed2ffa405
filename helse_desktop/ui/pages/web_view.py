"""One site's pages in Qt WebEngine: nothing is kept, no file is opened, and what a page may not do is told."""

from __future__ import annotations

import time
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt, QUrl, Signal
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtNetwork import QAuthenticator
from PySide6.QtWebEngineCore import (
    QWebEngineDownloadRequest,
    QWebEngineNewWindowRequest,
    QWebEnginePage,
    QWebEngineProfile,
    QWebEngineSettings,
)
from PySide6.QtWebEngineWidgets import QWebEngineView
from PySide6.QtWidgets import QFileDialog, QMenu

from helse_desktop.service.exports.pages import PROXY_USER, Site
from helse_desktop.ui.pages.question import PageQuestion

_Attribute, _Action = QWebEngineSettings.WebAttribute, QWebEnginePage.WebAction
_OFF = (
    _Attribute.PdfViewerEnabled,
    _Attribute.NavigateOnDropEnabled,
    _Attribute.LocalContentCanAccessFileUrls,
    _Attribute.ErrorPageEnabled,
)
_INPUT = (QEvent.Type.MouseMove, QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress, QEvent.Type.Wheel)
_IN_A_FRAME = ("http", "https", "about", "blob", "data")


class WebView(QWebEngineView):
    refused = Signal(str)  # what the page may not do, in words
    leaving = Signal(QUrl)  # It wanted to show another site's page.

    def __init__(self, site: Site, question: PageQuestion) -> None:
        super().__init__()
        self.used_at = time.monotonic()
        self.site, self.question = site, question
        profile = QWebEngineProfile()  # One without a name keeps all in memory.
        page = _Page(profile, self)
        profile.setParent(self)  # Children go in this order, and a profile must outlast its page.
        self.setPage(page)
        self.setAccessibleName("Page")
        self.setAcceptDrops(False)
        for attribute in _OFF:
            page.settings().setAttribute(attribute, False)
        page.settings().setUnknownUrlSchemePolicy(QWebEngineSettings.UnknownUrlSchemePolicy.DisallowUnknownUrlSchemes)
        page.proxyAuthenticationRequired.connect(self._identify)
        page.newWindowRequested.connect(self._open_here)
        page.permissionRequested.connect(lambda permission: permission.deny())
        page.fileSystemAccessRequested.connect(lambda request: request.reject())
        profile.downloadRequested.connect(self._offer_download)
        self.loadFinished.connect(self._watch_input)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _INPUT:
            self.used_at = time.monotonic()
        return False

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions([self.pageAction(action) for action in (_Action.Cut, _Action.Copy, _Action.Paste)])
        menu.popup(event.globalPos())

    def _watch_input(self) -> None:
        if (surface := self.focusProxy()) is not None:
            surface.installEventFilter(self)

    def _identify(self, _url: QUrl, authenticator: QAuthenticator, _proxy: str) -> None:
        authenticator.setUser(PROXY_USER)
        authenticator.setPassword(self.site.key)

    def _open_here(self, request: QWebEngineNewWindowRequest) -> None:
        if not request.isUserInitiated():
            self.refused.emit("The page tried to open a window by itself.")
        elif self.may_show(request.requestedUrl()):
            self.load(request.requestedUrl())

    def may_show(self, url: QUrl) -> bool:
        if url.scheme() == "http" and self.site.owns(url.host()):
            return True
        self.leaving.emit(url)
        return False

    def _offer_download(self, download: QWebEngineDownloadRequest) -> None:
        """Qt drops a download that has not been accepted when this returns."""
        name = Path(download.suggestedFileName()).name
        if self.question.ask(f"The page offers the file {name[:200]}", "Save as…") is None:
            return
        suggestion = (self.site.project or Path.home()) / name
        if chosen := QFileDialog.getSaveFileName(self, "Save the page's file", str(suggestion))[0]:
            download.setDownloadDirectory(str(Path(chosen).parent))
            download.setDownloadFileName(Path(chosen).name)
            download.accept()


class _Page(QWebEnginePage):
    def __init__(self, profile: QWebEngineProfile, view: WebView) -> None:
        super().__init__(profile, view)
        self._view = view

    def acceptNavigationRequest(self, url: QUrl | str, _kind: QWebEnginePage.NavigationType, is_top: bool) -> bool:
        return self._view.may_show(QUrl(url)) if is_top else QUrl(url).scheme() in _IN_A_FRAME

    def chooseFiles(self, *_: object) -> list[str]:
        self._view.refused.emit("A page cannot open your files. Use Open in browser to give it one.")
        return []

    def javaScriptAlert(self, _origin: QUrl | str, message: str) -> None:
        self._view.question.ask(f"The page says: {message}", "OK", can_cancel=False)

    def javaScriptConfirm(self, _origin: QUrl | str, message: str) -> bool:
        return self._view.question.ask(f"The page asks: {message}", "OK") is not None

    def javaScriptPrompt(self, _origin: QUrl | str, message: str, text: str) -> tuple[bool, str]:
        answer = self._view.question.ask(f"The page asks: {message}", "OK", text=text)
        return answer is not None, answer or ""

    def javaScriptConsoleMessage(self, *_: object) -> None:
        """Qt would print it where Helse was started."""
