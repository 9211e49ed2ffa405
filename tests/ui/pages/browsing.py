"""Verbs for a page in the web engine."""

import json
import os
import socket

import pytest
from PySide6.QtCore import QPoint, Qt

assert os.environ.get("HELSE_TEST_SEALED") and len(socket.if_nameindex()) == 1, "Run test_sealed.py, which runs these."

# Off screen there is no GPU and no window manager, and Qt says so in many ways.
WITHOUT_A_GPU = pytest.mark.qt_log_ignore("(?i)rhi|vulkan|GBM|GPU|OpenGL|shader|window masks|lower", extend=True)


def value_of(ui, live, expression):
    answers = []
    live.view.page().runJavaScript(f"JSON.stringify({expression})", 0, answers.append)
    answer = ui.until(lambda: answers)[0]
    return json.loads(answer) if answer else None


def shows(ui, live, words):
    ui.until(lambda: live.view and words in (value_of(ui, live, "document.body?.innerText") or ""))


def click(ui, live, element):
    """As a person does, so that the page may do what needs a click."""
    box = value_of(ui, live, f"document.getElementById('{element}').getBoundingClientRect()")
    ui.qtbot.wait(100)  # Chromium drops input until it has drawn the page.
    middle = QPoint(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2))
    ui.qtbot.mouseClick(live.view.focusProxy(), Qt.MouseButton.LeftButton, pos=middle)
