"""The bar at the top: the project, the level, the policy and Run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QFont
from PySide6.QtWidgets import QMenu, QWidget

from helse_desktop.ui.running.controller import Controller, Phase
from helse_desktop.ui.running.level_selector import LevelSelector, level_in_force
from helse_desktop.ui.running.preview import RunPreview, policy_summary
from helse_desktop.ui.shell.actions import keys_of
from helse_desktop.ui.theme.fonts import ui_font
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, ElidedButton, IconButton
from helse_desktop.ui.widgets.labels import Badge
from helse_desktop.ui.widgets.layout import STRETCH, Panel, divider, row
from helse_desktop.ui.widgets.plain import plain_caption, set_tooltip


def short_path(path: Path) -> str:
    home = Path.home()
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)


class TopBar(Panel):
    project_requested = Signal(Path)

    def __init__(self, actions: Mapping[str, QAction], workspace: QWidget) -> None:
        super().__init__(kind="window", edge="bottom")
        self._actions = actions
        self.project = ElidedButton("folder", 250)
        self.project.setFont(ui_font(1, QFont.Weight.DemiBold))
        self.project.setProperty("opens", True)
        self.projects = QMenu(self)
        self.project.setMenu(self.projects)
        self.levels = LevelSelector()
        self._no_isolation = Badge("No isolation", Tone.DANGER)
        self.policy = ElidedButton("settings", 600, actions["policy"].trigger)
        set_tooltip(self.policy, f"Run options ({keys_of('policy')})")
        self.run = Button("Run", actions["run"].trigger, kind="primary", icon="play", tooltip=f"Run ({keys_of('run')})")
        self.stop = Button(
            "Stop", actions["stop"].trigger, kind="danger", icon="stop", tooltip=f"Stop ({keys_of('stop')})"
        )
        for button in (self.run, self.stop):
            button.setMinimumWidth(112)
        palette = IconButton("search", f"Command palette ({keys_of('palette')})", actions["palette"].trigger)
        choices = (self.project, workspace, divider(vertical=True), 2, self.levels, self._no_isolation, self.policy)
        self.beside_run = row(spacing=6)  # for other ways to run
        self.setLayout(row(*choices, STRETCH, palette, self.beside_run, self.run, self.stop, margins=(8, 8, 12, 8)))
        self.show_projects(None, ())

    def show_projects(self, project: Path | None, recent: Sequence[Path]) -> None:
        name = project.name if project else "No project"
        self.project.setText(name)
        self.project.setAccessibleName(f"Project: {name}")
        set_tooltip(self.project, str(project or ""))
        self.projects.clear()
        for path in recent:
            action = self.projects.addAction(icon("check" if path == project else "folder"), "")
            action.setText(f"{plain_caption(path.name)}\t{plain_caption(short_path(path.parent))}")
            action.triggered.connect(lambda _, path=path: self.project_requested.emit(path))
        self.projects.addSeparator()
        self.projects.addActions([self._actions["open_project"], self._actions["close_project"]])

    def show_state(self, controller: Controller) -> None:
        policy, phase = controller.preview.policy, controller.phase
        level = level_in_force(policy.level, controller.probes)
        self.levels.show_levels(controller.probes, level)
        self._no_isolation.setVisible(not level.traits.isolates)
        shown = controller.preview
        if controller.document is None and (run := controller.live_run):  # A shell or an agent has terms of its own.
            shown = RunPreview(plan=run.plan, open_hosts=run.plan.audit.allowed_hosts)
        self.policy.setText(policy_summary(shown.policy_with_open_hosts))
        self.policy.setAccessibleDescription(self.policy.text())
        self.policy.set_icon("settings", Role.WARNING if shown.policy.widened_access() else Role.MUTED)
        self.policy.setAccessibleName("Run options")
        self.run.setText("Run again" if controller.document and controller.document.past_run else "Run")
        self.run.setEnabled(self._actions["run"].isEnabled())
        self.stop.setText("Cancel" if phase is Phase.PREPARING else "Stop")
        (self.run if phase.is_busy else self.stop).hide()
        (self.stop if phase.is_busy else self.run).show()
