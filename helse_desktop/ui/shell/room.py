"""Who gets the room: the code while it is read, and the results once there are some."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Phase
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.shell.files_tree import RUNNABLE
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.plain import set_tooltip

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow

# The results' share of the height, by what they show. Dragging the divider sets the share that is in use.
_SHARES = {"nothing": 0.2, "an earlier text": 0.35, "console": 0.58, "page": 0.72, "cells": 0.45}
_FEW_LINES = 130  # pixels, with the tabs
_ANY_HEIGHT = (1 << 24) - 1  # Qt's QWIDGETSIZE_MAX


class Room(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._controller = window, window.controller
        self.shares = dict(_SHARES)
        self.keeps_audit = False  # the person has opened it, so it no longer gives way
        self._shown = ""
        self._enlarged: object = None  # the text for whose results the person has asked for all the room
        self._ran: dict[QWidget, int] = {}  # the revision of each tab's text when it last ran
        self._audit_shown: object = None  # the moment at which the audit last had something to say
        self._audit_closed: object = None
        self.audit_button = Button("", self.toggle_audit, kind="ghost", small=True)
        self._controller.runner_added.connect(self._watch)
        window.documents.added.connect(lambda document: document.find_bar.toggled.connect(self.arrange))
        window.tabs.removed.connect(lambda tab: self._ran.pop(tab, None))

    def arrange(self) -> None:
        # A page, such as a review, gets the whole width. Run is then off, because the audit is out of sight.
        document = self._controller.document
        self._window.results.setVisible(document is not None)
        self.audit_button.setVisible(document is not None)
        if document is None:
            self._window.preflight.hide()
            self._window.upper.setMaximumHeight(_ANY_HEIGHT)
            self._shown = ""
        else:
            self._arrange_audit(document)
            self._arrange_rows(document)
        self._controller.is_plan_in_view = not self._window.preflight.isHidden()

    def note_drag(self) -> None:
        above, below = self._window.rows.sizes()
        if self._shown and below:
            self.shares[self._shown] = below / (above + below)

    def toggle_results(self) -> None:
        if (document := self._controller.document) is not None:
            self._enlarged = None if self._enlarged == _text_of(document) else _text_of(document)
            self._shown = ""
            self.arrange()

    def toggle_audit(self) -> None:
        if (document := self._controller.document) is not None:
            self.keeps_audit = self._window.preflight.isHidden()
            self._audit_closed = None if self.keeps_audit else _text_of(document)
            self._audit_shown = None
            self.arrange()

    def _watch(self, runner: Runner) -> None:
        def started() -> None:
            if isinstance(runner.tab, Document):
                self._ran[runner.tab] = runner.tab.edit.document().revision()
                if runner.tab is self._controller.tab and not (self.keeps_audit or self._window.preflight.has_warning):
                    self._window.preflight.hide()
                self.arrange()

        runner.run_started.connect(started)

    def has_run(self, document: Document) -> bool:
        return document.past_run is not None or self._ran.get(document) == document.edit.document().revision()

    def _arrange_rows(self, document: Document) -> None:
        window, panel = self._window, self._window.results.panel
        needs_reading = self._controller.phase is Phase.NEEDS_APPROVAL and not window.preflight.isHidden()
        is_enlarged = self._enlarged == _text_of(document) and not needs_reading
        # A command is a line or two, so its output gets the room. So does a script that draws a whole screen.
        is_short = is_enlarged or document.is_command or window.terminals.fills_screen
        window.upper.setMaximumHeight(_FEW_LINES if is_short and document.find_bar.isHidden() else _ANY_HEIGHT)
        if panel.run is None and panel.result is None:
            shown = "nothing"
        elif document.edit.document().firstBlock().text().startswith("# %%"):  # Editing and running take turns.
            shown = "cells"
        elif not self.has_run(document) and not panel.tabs.hasFocus() and not panel.underMouse():
            shown = "an earlier text"
        else:
            shown = "page" if panel.tabs.currentIndex() else "console"
        if shown != self._shown:
            self._shown, height = shown, window.rows.height()
            below = round(height * self.shares[shown])
            if shown == "console":  # A short script leaves the output what it does not need.
                lines = document.edit.blockCount() * document.edit.fontMetrics().lineSpacing()
                below = max(below, height - _FEW_LINES - lines)
            window.rows.setSizes([height - below, below])

    def _arrange_audit(self, document: Document) -> None:
        controller, preflight, audit = self._controller, self._window.preflight, self._controller.preview.audit
        if not controller.is_current:
            return
        # A text that has just run often needs approval again, since it would now start from its own changes.
        is_asking = controller.phase is Phase.NEEDS_APPROVAL and (not self.has_run(document) or bool(controller.prompt))
        is_needed = is_asking or controller.phase in (Phase.UNAVAILABLE, Phase.REFUSED) or preflight.has_warning
        # A README or a Dockerfile was opened to be read. If the person presses Run, the status bar says why not.
        is_needed &= not (audit is None and document.path and document.path.suffix.lower() not in RUNNABLE)
        moment = (document, controller.run, document.edit.document().isEmpty(), self.has_run(document))
        is_unread = not self.has_run(document) and self._audit_closed != _text_of(document)
        if is_needed or (is_unread and preflight.has_news):
            self._audit_shown = moment
        # Once open, it stays until the text runs. Otherwise it would come and go while the person types.
        preflight.setVisible(self.keeps_audit or self._audit_shown == moment)
        button, is_weighty = self.audit_button, audit is not None and audit.needs_attention
        button.setEnabled(not is_needed)
        button.set_icon("warning" if is_weighty else "shield-check", Role.WARNING if is_weighty else Role.MUTED)
        button.setText(f"Audit: {audit.summary.lower()}" if audit and preflight.isHidden() else "Audit")
        set_tooltip(button, f"{'Show' if preflight.isHidden() else 'Hide'} the audit, and what the code can reach")


def _text_of(document: Document) -> tuple[Document, int]:
    return document, document.edit.document().revision()
