"""The Settings page that shows what Helse's folders hold, by project, and frees it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QProgressBar, QSizePolicy, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, format_size, printable
from helse_desktop.service.exports.history import SHARED_LABELS, ProjectUsage, PrunePlan, StorageUsage, StorageUse
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Heading, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import (
    STRETCH,
    Panel,
    column,
    divided,
    divider,
    refill,
    row,
    scrolling,
)
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.pages import LivePage

if TYPE_CHECKING:
    from helse_desktop.service.core import Service

_MAX_LISTED = 100
_COLOURS = {
    StorageUse.PINNED: Role.SYNTAX_KEYWORD,
    StorageUse.PENDING: Role.WARNING,
    StorageUse.UNDO: Role.ACCENT,
    StorageUse.HISTORY: Role.SUCCESS,
    StorageUse.COPIES: Role.FAINT,
}
_CHOICES = {
    StorageUse.HISTORY: "Delete {runs} with nothing to apply or undo ({size})",
    StorageUse.PENDING: "Give up the pending changes of {runs} ({size})",
    StorageUse.UNDO: "Give up undo for {runs} ({size})",
}


class UsagePage(LivePage):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._history = service.history
        self._is_freeing = False

        self._total = Label(bold=True, scale=1.5)
        self._free = Label(role=Role.MUTED, scale=SMALL)
        self._shared = Label(role=Role.MUTED, wrap=True, scale=SMALL)
        self._tidy = Button("Free up space", lambda: self._start_freeing(None), kind="primary")
        figures = column(self._total, self._free, spacing=0)
        summary = column(row(figures, self._tidy, grow=figures), divider(), self._shared, margins=(14, 12))
        self._lines = column(spacing=0)
        self._list = Panel(self._lines, "card")
        self._empty = EmptyState("folder", "Nothing is kept for any project", "Runs will be listed here by project.")
        projects = column(Panel(summary, "card"), 6, SectionLabel("By project"), self._list, self._empty, STRETCH)
        self._content = scrolling(Panel(projects), "Disk usage by project")
        self._waiting = EmptyState("clock", "Measuring Helse's folders…")
        self._busy = QProgressBar(textVisible=False, maximum=0)
        self._busy.setAccessibleName("Working")

        about = "Helse keeps pending changes, and what it needs for undo, until you give them up."
        title = row(Heading("Disk usage"), STRETCH, IconButton("refresh", "Measure again", self.refresh))
        heading = column(title, Label(about, Role.MUTED, wrap=True), spacing=2)
        body = column(self._content, self._waiting)
        self._arrange(heading, self.banner, self._busy, body, grow=body)
        self._content.hide()

    def refresh(self) -> None:
        if not self._is_freeing:
            super().refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.banner.hide()
        self.refresh()

    async def _load(self) -> None:
        self._busy.show()
        self._show_usage(await self._history.usage())
        self._busy.hide()

    def _show_usage(self, usage: StorageUsage) -> None:
        self._total.setText(format_size(usage.total_bytes))
        self._free.setText(f"is used by Helse, and its disk has {format_size(usage.free_bytes)} free")
        shared = (f"{SHARED_LABELS[name].lower()} {format_size(size)}" for name, size in usage.shared.items() if size)
        self._shared.setText(f"Shared by all projects: {', '.join(shared)}.")
        lines = (self._line(project, usage.projects[0].total_bytes) for project in usage.projects[:_MAX_LISTED])
        refill(self._lines, divided(lines))
        if unlisted := usage.projects[_MAX_LISTED:]:
            more = f"For the {count(len(unlisted), 'smaller project')}, run `helse usage` in a terminal."
            self._lines.addWidget(Panel(row(Label(more, Role.MUTED, scale=SMALL), margins=(14, 10))))
        self._list.setVisible(bool(usage.projects))
        self._empty.setVisible(not usage.projects)
        self._waiting.hide()
        self._content.show()

    def _show_error(self, error: HelseError) -> None:
        self._busy.hide()
        self._waiting.hide()
        self.banner.show_error(error)
        self.banner.add_button("Try again", self._start_afresh)

    def _line(self, usage: ProjectUsage, largest_bytes: int) -> Panel:
        place = ElidedLabel(usage.project or "", role=Role.MUTED, mode=Qt.TextElideMode.ElideMiddle, scale=SMALL)
        words = column(ElidedLabel(_name_of(usage)), *([place] if usage.project else []), spacing=1)
        free = Button("Free…", lambda: self._start_freeing(usage))
        free.setAccessibleName(printable(_action_for(usage)))
        size = Label(format_size(usage.total_bytes), bold=True)
        legend = QGridLayout()
        legend.setSpacing(2)
        for number, use in enumerate(use for use in StorageUse if usage.sizes[use]):
            text = ElidedLabel(f"{use.label}  {format_size(usage.sizes[use])}", role=Role.MUTED, scale=SMALL)
            text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # for columns of one width
            legend.addLayout(row(IconLabel("dot", _COLOURS[use], 14), text, spacing=3, grow=text), *divmod(number, 3))
        for number in range(3):
            legend.setColumnStretch(number, 1)
        top = row(IconLabel("folder"), words, size, free, spacing=12, grow=words)
        return Panel(column(top, _Bar(usage.sizes, largest_bytes), legend, margins=(14, 12)))

    def _start_freeing(self, project: ProjectUsage | None) -> None:
        if not self._is_freeing:
            self._tasks.start(self._free_space(project))

    async def _free_space(self, project: ProjectUsage | None) -> None:
        self._is_freeing = True
        try:
            plan = await self._history.plan_prune() if project is None else await _ask_what_to_free(self, project)
            if plan is None:
                return
            self._tasks.cancel("load")
            self.banner.show_message(Tone.NEUTRAL, "Freeing space…", icon="clock")
            self._busy.show()
            pruned = await self._history.prune(plan)
            self._tidy.setFocus()  # The button that had it is about to be replaced.
            await self._load()
            self.banner.show_message(Tone.SUCCESS, pruned.summary(), plan.kept())
        finally:
            self._is_freeing = False


class _Bar(QWidget):
    """A project's share of the largest one's room. The legend under it says the same in words."""

    def __init__(self, sizes: Mapping[StorageUse, int], full_bytes: int) -> None:
        super().__init__()
        self._shares = {use: sizes[use] / full_bytes for use in StorageUse if sizes[use]}
        self.setFixedHeight(6)

    def paintEvent(self, event: QPaintEvent) -> None:
        outline, left = QPainterPath(), 0.0
        outline.addRoundedRect(QRectF(self.rect()), 3, 3)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, color(Role.BORDER))
            painter.setClipPath(outline)
            for use, share in self._shares.items():
                width = share * self.width()
                painter.fillRect(QRectF(left, 0, width, self.height()), color(_COLOURS[use]))
                left += width


async def _ask_what_to_free(parent: QWidget, usage: ProjectUsage) -> PrunePlan | None:
    size = format_size(usage.sizes[StorageUse.COPIES])
    copies = f"Helse deletes its idle copies of the project ({size}), and the next run makes a new one."
    detail = (
        f"{copies if usage.sizes[StorageUse.COPIES] else ''} Pinned runs stay, and the project's files are not touched."
    )
    dialog, boxes = Dialog(parent, _action_for(usage), detail.strip(), width=500), {}
    for use, words in _CHOICES.items():
        if runs := usage.runs_for(use):
            boxes[use] = QCheckBox(words.format(runs=count(len(runs), "run"), size=format_size(usage.sizes[use])))
            dialog.add(boxes[use])
    dialog.add(loss := Label(role=Role.WARNING, wrap=True))
    dialog.add_button("Cancel")
    confirm = dialog.add_button("Free space", "yes", kind="primary")

    def chosen() -> PrunePlan:
        return usage.plan({use for use, box in boxes.items() if box.isChecked()})

    def show_loss() -> None:
        plan = chosen()
        loss.show_text(plan.loss())
        confirm.set_kind("danger" if plan.loss() else "primary")
        confirm.setDefault(not plan.loss())
        confirm.setEnabled(bool(plan.dropped or usage.sizes[StorageUse.COPIES]))
        dialog.adjustSize()

    for box in boxes.values():
        box.toggled.connect(show_loss)
    show_loss()
    return chosen() if await show_dialog(dialog) else None


def _action_for(usage: ProjectUsage) -> str:
    return f"Free the space kept for “{_name_of(usage)}”"


def _name_of(usage: ProjectUsage) -> str:
    return (PurePath(usage.project).name or usage.project) if usage.project else "Runs without a project"
