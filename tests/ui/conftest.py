"""Real widgets on a real qasync loop. The tests are plain functions: the loop turns whenever the driver waits."""

import asyncio
import logging
import os
import sys

import pytest
import shiboken6
from PySide6.QtCore import QCoreApplication, Qt

from helse_desktop.ui.event_loop import EventLoop
from helse_desktop.ui.theme.current import Appearance, theme
from helse_desktop.ui.widgets.garbage import collecting_on_this_thread
from tests.ui.driving import Driver

# Without a window manager, test processes that share a display take the keyboard from each other.
if sys.platform == "linux" and (not os.environ.get("DISPLAY") or os.environ.get("PYTEST_XDIST_WORKER")):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# A web engine runs only where it has no way out, as tests/ui/pages/test_sealed.py arranges. Here it is not installed.
if not os.environ.get("HELSE_TEST_SEALED"):
    sys.modules["PySide6.QtWebEngineWidgets"] = None
QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)


def pytest_configure(config):
    """Off screen there is no window manager to ask for these. A marker would be hidden by a test's own."""
    asked = r"propagateSizeHints\(\)|raise\(\)|grabbing the keyboard"
    config.addinivalue_line("qt_log_ignore", f"^This plugin does not support ({asked})$")


@pytest.fixture
def collector(qapp):
    with collecting_on_this_thread():
        yield


@pytest.fixture
def ui(qapp, qtbot, caplog, collector):
    """The driver. A logged error, such as an exception that no task handled, fails the test."""
    qapp.setQuitOnLastWindowClosed(False)
    theme().install(qapp)
    theme().set_appearance(Appearance.LIGHT)
    loop = EventLoop(qapp, already_running=True)
    asyncio.set_event_loop(loop)
    driver = Driver(qtbot)
    try:
        yield driver
        driver.close()
        left = asyncio.all_tasks(loop)
        for task in left:
            task.cancel()
        driver.until(lambda: all(task.done() for task in left))
    finally:
        # `loop.stop()` would also tell Qt to quit, after which it refuses to start another event loop.
        loop._QEventLoop__is_running = False
        qapp.aboutToQuit.disconnect(loop._after_run_forever)
        loop.close()
        qapp.processEvents()  # Workers that ended during the close have posted to the loop.
        shiboken6.delete(loop._timer)  # Or a later test's worker thread might collect it, with timers still set.
        asyncio._set_running_loop(None)
        asyncio.set_event_loop(None)
    records = [record for when in ("setup", "call", "teardown") for record in caplog.get_records(when)]
    assert [record.getMessage() for record in records if record.levelno >= logging.ERROR] == []


@pytest.fixture
def ui_environ():
    """The environment of `ui_service`. Change it in a fixture that comes first."""
    return dict(os.environ)


@pytest.fixture
def ui_service(ui, ui_environ):
    """An open service on the window's loop."""
    from helse_desktop.service.core import Service

    service = Service(ui_environ)
    ui.wait(service.open())
    yield service
    ui.close()
    ui.wait(service.close())
