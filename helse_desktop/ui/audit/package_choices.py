"""The packages that a chat answer suggests, each to be ticked by the person."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout

from helse_desktop.base.text import printable
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import SMALL, Label, SectionLabel
from helse_desktop.ui.widgets.layout import Panel, column
from helse_desktop.ui.widgets.plain import plain_caption

_MAX_PACKAGES = 40
_ADVICE = "Only those that you tick are installed. Models invent package names, so check each one."


class PackageChoices(Panel):
    changed = Signal()

    def __init__(self) -> None:
        self._grid = QGridLayout()
        super().__init__(
            column(SectionLabel("Suggested packages"), self._grid, Label(_ADVICE, Role.MUTED, scale=SMALL), spacing=6)
        )
        self.boxes: dict[str, QCheckBox] = {}
        self._grid.setHorizontalSpacing(18)
        self._grid.setColumnStretch(5, 1)
        self.hide()

    @property
    def ticked(self) -> tuple[str, ...]:
        return tuple(name for name, box in self.boxes.items() if box.isEnabled() and box.isChecked())

    def offer(self, names: Sequence[str]) -> None:
        """One that was offered before stays in its place, switched off."""
        for name in names:
            if name not in self.boxes and len(self.boxes) < _MAX_PACKAGES:
                box = QCheckBox(plain_caption(name))
                box.setAccessibleName(f"Install {printable(name)}")
                box.toggled.connect(self.changed)
                self._grid.addWidget(box, *divmod(len(self.boxes), 5))
                self.boxes[name] = box
        for name, box in self.boxes.items():
            box.setEnabled(name in names)
        self.setVisible(bool(self.boxes))
