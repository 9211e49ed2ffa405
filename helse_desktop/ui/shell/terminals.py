"""Joins terminals to the window."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from helse_desktop.service.exports.terminals import Interaction, interaction_of

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow


class Terminals(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._controller = window, window.controller

    @property
    def fills_screen(self) -> bool:
        """Whether the tab in front runs a full-screen program."""
        runner, run = self._controller.runner, self._controller.live_run
        return bool(runner and runner.terminal and run and interaction_of(run.plan.request) is Interaction.FULL_SCREEN)
