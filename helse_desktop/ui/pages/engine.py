"""Loads Qt WebEngine, set so that its only way out is Helse's proxy. Chromium reads its switches only once."""

from __future__ import annotations

import functools
import importlib
import os
import sys

from helse_desktop.base.errors import UnavailableError

_FLAGS = "QTWEBENGINE_CHROMIUM_FLAGS"
_OF_THE_PERSON = ("--disable-gpu", "--ignore-gpu-blocklist")  # Any other might undo ours.
_WEAKENING = ("QTWEBENGINE_DISABLE_SANDBOX", "QTWEBENGINE_REMOTE_DEBUGGING")


def switches(proxy_port: int, given: str, *, is_root: bool) -> list[str]:
    return [
        *(switch for switch in given.split() if switch in _OF_THE_PERSON),
        f"--proxy-server=http://127.0.0.1:{proxy_port}",
        "--proxy-bypass-list=<-loopback>",  # By default, localhost and link-local addresses skip a proxy.
        '--host-resolver-rules="MAP * ^NOTFOUND, EXCLUDE 127.0.0.1"',  # A look-up would carry a page's words out.
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--disable-quic",
        "--log-level=3",  # A page's faults are not the window's.
        *(["--no-sandbox"] if is_root else []),  # Chromium refuses to start its sandbox as root, and ends the process.
    ]


def require() -> None:
    """Raises UnavailableError without the extra, or without a library that it needs."""
    try:
        importlib.import_module("PySide6.QtWebEngineWidgets")
    except ModuleNotFoundError as error:
        fix = 'Install Helse with its "pages" extra, or open the page in your browser.'
        raise UnavailableError("Showing a page here needs Qt WebEngine", fix) from error
    except ImportError as error:
        raise UnavailableError("Qt WebEngine cannot be loaded", f"A library is missing: {error}.") from error


@functools.cache
def start(proxy_port: int) -> None:
    from PySide6.QtGui import QOpenGLContext
    from PySide6.QtWebEngineCore import QWebEngineProfile

    is_root = sys.platform == "linux" and os.geteuid() == 0
    for name in _WEAKENING:
        os.environ.pop(name, None)
    os.environ[_FLAGS] = " ".join(switches(proxy_port, os.environ.get(_FLAGS, ""), is_root=is_root))
    if sys.platform == "linux" and not QOpenGLContext().create():
        os.environ["QT_QUICK_BACKEND"] = "software"  # Qt would draw nothing where the page is.
    QWebEngineProfile.defaultProfile()
