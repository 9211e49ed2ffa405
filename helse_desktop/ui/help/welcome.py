"""The page of a first start: what Helse is for, the example, and the levels."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QWidget

from helse_desktop.model.levels import AUTO_LEVELS, LEVELS
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, Heading, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, scrolling
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.wording import for_window

EXAMPLE_FOLDER = "Helse example"
_STAGES = (
    ("search", "Read", "Paste code or a whole chat answer. Helse lists what it will read, change and contact."),
    ("shield-check", "Run", "The code runs in a sandbox, on a copy of your folder, with no network and no keys."),
    ("diff", "Review", "See each changed file as a diff. Your own files change only when you apply."),
)


class WelcomePage(Panel):
    def __init__(self, controller: Controller, actions: Mapping[str, QAction]) -> None:
        super().__init__(kind="surface")
        self._controller = controller
        example = Button("Try the example", actions["example"].trigger, kind="primary", icon="play")
        others = {"open_project": "Open your own folder…", "paste_new": "Paste code", "manual": "Read the manual"}
        buttons = row(example, *(Button(label, actions[name].trigger) for name, label in others.items()), STRETCH)
        where = f"The example puts three small files in “{EXAMPLE_FOLDER}” in your home folder."
        self._badges = {level: Badge() for level in LEVELS}
        levels = QGridLayout()
        levels.setSpacing(9)
        for line, level in enumerate(dict.fromkeys((*AUTO_LEVELS, *reversed(LEVELS)))):
            cells = IconLabel(level.traits.icon), Label(level.label, bold=True), Label(level.traits.about, wrap=True)
            for position, cell in enumerate((*cells, self._badges[level])):
                levels.addWidget(cell, line, position)
        levels.setColumnStretch(2, 1)
        body = column(
            Heading("Run code that an AI wrote, without risking your files", scale=1.6),
            4,
            row(*(_card(*stage) for stage in _STAGES), spacing=12),
            4,
            buttons,
            Label(where, Role.MUTED, wrap=True, scale=SMALL),
            14,
            SectionLabel("Where the code runs: choose a level in the top bar"),
            levels,
            spacing=10,
        )
        (content := Panel(body)).setMaximumWidth(820)
        centred = row(STRETCH, content, STRETCH, margins=24)
        centred.setStretchFactor(content, 100)
        self.setLayout(column(scrolling(Panel(column(STRETCH, centred, STRETCH, STRETCH)), "Welcome")))
        self.setFocusProxy(example)
        controller.changed.connect(self._show_levels)
        self._show_levels()

    def _show_levels(self) -> None:
        for level, badge in self._badges.items():
            probe = self._controller.probes.get(level)
            badge.setText("Checking" if probe is None else "Ready" if probe.available else "Not set up")
            set_tooltip(badge, f"{probe.summary} {for_window(probe.fix)}".strip() if probe else "")
            badge.set_tone(Tone.SUCCESS if probe and probe.available and level.traits.isolates else Tone.NEUTRAL)


def _card(icon: str, title: str, words: str) -> QWidget:
    detail = Label(words, Role.MUTED, wrap=True)
    detail.setAlignment(Qt.AlignmentFlag.AlignTop)
    heading = row(IconLabel(icon, Role.ACCENT, 18), Heading(title), STRETCH)
    return Panel(column(heading, detail, margins=14, grow=detail), "card")
