"""Choosing how a run is isolated."""

from __future__ import annotations

from collections.abc import Mapping

from helse_desktop.model.levels import AUTO_LEVELS
from helse_desktop.model.policy import Level
from helse_desktop.service.exports.runs import Probe
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Segmented
from helse_desktop.ui.widgets.plain import set_tooltip
from helse_desktop.ui.widgets.wording import for_window


def level_in_force(level: Level, probes: Mapping[Level, Probe]) -> Level:
    """What `auto` comes to. It is never Host."""
    working = (choice for choice in AUTO_LEVELS if choice in probes and probes[choice].available)
    return next(working, level) if level is Level.AUTO else level


class LevelSelector(Segmented):
    """A level that does not work can still be chosen, which is how a person finds out why."""

    def __init__(self) -> None:
        super().__init__("Level")
        self._checking = self.add(Level.AUTO, "Checking the levels…", Level.AUTO.traits.icon)
        self._checking.setEnabled(False)

    def show_levels(self, probes: Mapping[Level, Probe], chosen: Level) -> None:
        self._checking.setVisible(not probes)
        for level in (level for level in Level if level in probes):
            probe = probes[level]
            button = self.buttons.get(level) or self.add(level, level.label)
            if not probe.available:
                button.set_icon("blocked", Role.FAINT)
                words = f"Not available. {probe.summary} {for_window(probe.fix)}"
            elif not level.traits.isolates:
                button.set_icon(level.traits.icon, Role.DANGER if level is chosen else Role.MUTED)
                words = "No isolation: the code can do anything that you can."
            else:
                button.set_icon(level.traits.icon, Role.ACCENT if level is chosen else Role.MUTED)
                words = f"{level.traits.about}\n{probe.summary}"
            set_tooltip(button, words)
            button.setAccessibleDescription(words)
        self.set_value("" if chosen is Level.AUTO else chosen)
