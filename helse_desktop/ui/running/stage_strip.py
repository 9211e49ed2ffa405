"""The five stages of a run with their timings, and what the run is using."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import QSize
from PySide6.QtGui import QFont, QResizeEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.base.text import format_duration, format_size
from helse_desktop.model.events import Stage, Usage
from helse_desktop.model.policy import Policy
from helse_desktop.service.exports.runs import NO_TIME_LIMIT_S
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.labels import ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, row

_SCALE, _GAP = 0.88, 12
_LABELS = {Stage.PACKAGE: "Prepare"}  # It copies the project, and installs no package.


class Figure(QWidget):
    """An icon and a few words."""

    def __init__(self, icon: str, name: str) -> None:
        super().__init__()
        self.icon = IconLabel(icon, Role.FAINT, 13)
        self.label = ElidedLabel(role=Role.MUTED, scale=_SCALE)
        self.label.setAccessibleDescription(name)
        font = self.label.font()
        font.setFeature(QFont.Tag("tnum"), 1)  # Digits of one width, so that a running figure does not jitter.
        self.label.setFont(font)
        self.setLayout(row(self.icon, self.label, spacing=4))


class StageStrip(Panel):
    def __init__(self) -> None:
        self._stages = {stage: Figure("circle", f"The {stage} stage") for stage in Stage}
        super().__init__(row(*self._stages.values(), STRETCH, spacing=14, margins=(12, 5)), "window", edge="top")
        self.show_timings({})

    def show_timings(self, timings_ms: Mapping[str, int]) -> None:
        for stage in Stage:
            if stage in timings_ms:
                self.finish(stage, timings_ms[stage])
            else:
                self._show(stage, "circle", Role.FAINT, Role.FAINT)

    def begin(self, stage: Stage) -> None:
        self._show(stage, "play", Role.ACCENT, Role.TEXT)

    def finish(self, stage: Stage, duration_ms: int) -> None:
        self._show(stage, "check", Role.MUTED, Role.MUTED, format_duration(duration_ms / 1000))

    def _show(self, stage: Stage, icon: str, icon_role: Role, role: Role, timing: str = "") -> None:
        figure = self._stages[stage]
        figure.icon.set_icon(icon, icon_role)
        figure.label.set_role(role)
        figure.label.setText(f"{_LABELS.get(stage, stage.capitalize())} {timing}".strip())


class Meter(QWidget):
    """Time against its limit, processor time and memory."""

    def __init__(self) -> None:
        super().__init__()
        self._time, self._cpu, self._memory = Figure("clock", "Time"), Figure("cpu", "CPU"), Figure("memory", "Memory")
        self._figures = [self._time, self._cpu, self._memory]
        self.setLayout(row(STRETCH, *self._figures, spacing=_GAP))
        self.hide()

    def sizeHint(self) -> QSize:
        """For every figure, whether or not it has room just now."""
        return QSize(sum(figure.sizeHint().width() + _GAP for figure in self._figures), super().sizeHint().height())

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        """Half a figure says nothing, so the last ones give way whole."""
        room = self.width()
        for figure in (self._time, self._cpu, self._memory):
            room -= figure.sizeHint().width() + _GAP
            figure.setVisible(figure is self._time or (figure in self._figures and room >= 0))

    def show_usage(self, usage: Usage, policy: Policy, *, ended: bool = False, limit_s: float = 0) -> None:
        """`limit_s` is the time limit, if that is no longer the policy's."""
        limit_s = limit_s or policy.timeout_s
        elapsed = format_duration(usage.elapsed_s) if ended else f"{usage.elapsed_s:.1f} s"
        self._time.label.setText(
            elapsed if ended or limit_s >= NO_TIME_LIMIT_S else f"{elapsed} of {format_duration(limit_s)}"
        )
        self._time.label.set_role(Role.WARNING if usage.elapsed_s > 0.8 * limit_s else Role.MUTED)
        self._cpu.label.setText(f"CPU {format_duration(usage.cpu_s)}")
        memory_mb = usage.peak_memory_mb if ended else usage.memory_mb
        self._memory.label.setText(format_size(memory_mb << 20) + (" peak" if ended else ""))
        self._memory.label.set_role(Role.WARNING if memory_mb > 0.8 * policy.memory_mb else Role.MUTED)
        self._figures = [self._time, self._cpu, *[self._memory] * (memory_mb > 0)]
        self.updateGeometry()
        self._fit()
        self.show()
