"""The commits that a run made, and the button that puts them on a branch."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.model.commit import Commit
from helse_desktop.service.core import Service
from helse_desktop.service.reviews import Review
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.dialogs import Dialog, show_dialog
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

_ROWS_IN_VIEW = 5


class CommitsBar(Panel):
    branched = Signal(object)  # a NewBranch

    def __init__(self, service: Service) -> None:
        super().__init__(edge="bottom")
        self._service, self._tasks = service, Tasks(self)
        self._review: Review | None = None
        self._title, self._detail = Label(bold=True), ElidedLabel(role=Role.MUTED)
        self.list = QListWidget()
        self.list.setAccessibleName("The run's commits, the newest first")
        self.list.setFont(mono_font(SMALL))
        self.list.setViewportMargins(28, 0, 0, 0)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._unfold = IconButton("chevron-down", "List the commits", checkable=True)
        self._unfold.toggled.connect(self.list.setVisible)
        tooltip = "Put these commits on a new branch. No file and no other branch changes"
        self._create = Button("Create branch…", self._start, small=True, tooltip=tooltip)
        widgets = IconLabel("branch"), self._title, self._detail, self._unfold, self._create
        self.setLayout(column(row(*widgets, margins=(12, 3, 8, 3), grow=self._detail), self.list, spacing=0))
        self.list.hide()
        self.hide()

    def show_review(self, review: Review | None) -> None:
        earlier, self._review = self._review, review
        self.setVisible(bool(review and review.commits))
        if review is None or not review.commits:
            return
        self._title.setText(count(len(review.commits), "commit"))
        self._detail.setText(_standing(review.commits, review.branches))
        self.list.clear()
        self.list.addItems([_line(commit, review.branches) for commit in reversed(review.commits)])
        self.list.setFixedHeight(self.list.sizeHintForRow(0) * min(len(review.commits), _ROWS_IN_VIEW) + 8)
        if earlier is None or earlier.run_id != review.run_id:
            self._unfold.setChecked(not review.items)

    def _start(self) -> None:
        if self._review is not None:
            self._tasks.start(self._ask_and_create(self._review), key="branch")

    async def _ask_and_create(self, review: Review) -> None:
        """The first branch ends where the run did. A further one is for what that left out."""
        left = [commit for commit in review.commits if commit.id not in review.branches]
        tip = left[-1] if left and review.branches else None
        commit = tip.id if tip else None
        name, complaint = _suggestion(tip or review.commits[-1]), ""
        while name := await _ask_name(self, name, complaint):
            self._create.setEnabled(False)
            try:
                self.branched.emit(await self._service.branches.create(review.run_id, name, commit))
                return
            except InputError as error:
                complaint = for_window(str(error))
            finally:
                self._create.setEnabled(True)


async def _ask_name(parent: QWidget, name: str, complaint: str) -> str:
    dialog = Dialog(parent, "Create a branch", "It gets the run's commits. No file and no other branch changes.")
    field = QLineEdit(name)
    field.setAccessibleName("Name of the branch")
    dialog.add(field)
    if complaint:
        dialog.add(Label(complaint, Role.DANGER, wrap=True))
    dialog.add_button("Cancel")
    create = dialog.add_button("Create", "yes", kind="primary")
    field.textChanged.connect(lambda text: create.setEnabled(bool(text.strip())))
    field.selectAll()
    field.setFocus()
    return field.text() if await show_dialog(dialog) else ""


def _suggestion(commit: Commit) -> str:
    return "-".join(re.findall(r"\w+", commit.subject.lower())[:5])[:50] or commit.id[:8]


def _line(commit: Commit, branches: Mapping[str, str]) -> str:
    return printable(commit.line + (f"  (on {branches[commit.id]})" if commit.id in branches else ""))


def _standing(commits: Sequence[Commit], branches: Mapping[str, str]) -> str:
    if not branches:
        return commits[-1].subject
    left = sum(commit.id not in branches for commit in commits)
    return f"On the branch {', '.join(dict.fromkeys(branches.values()))}" + (
        f"  ·  {left:,} on no branch yet" if left else ""
    )
