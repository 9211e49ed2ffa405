"""The review of one run, from reading its changes to applying and undoing them."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from helse_desktop.base.errors import ConflictError, HelseError
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.results import RunResult
from helse_desktop.service.branches import NewBranch
from helse_desktop.service.core import Service
from helse_desktop.service.exports.reviews import MergePage, Outcome, Resolution
from helse_desktop.service.exports.steps import Ticked
from helse_desktop.service.reviews import LineCounts, Review, ReviewItem
from helse_desktop.ui.review.choices import Choices
from helse_desktop.ui.review.commits_bar import CommitsBar
from helse_desktop.ui.review.file_tree import FileTree
from helse_desktop.ui.review.image_view import decode_picture
from helse_desktop.ui.review.nodes import Node, arrange
from helse_desktop.ui.review.page_view import PageView
from helse_desktop.ui.review.status import Standing, standing_of
from helse_desktop.ui.review.trial import TrialButtons
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import ElidedLabel, IconLabel
from helse_desktop.ui.widgets.layout import Panel, column, row, splitter, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.plain import restyle
from helse_desktop.ui.widgets.tasks import Tasks

_COUNTED_AT_ONCE = 200
_LOADING_DELAY_S = 0.15
_MAX_COPIED_BYTES = 16 << 20
_UNDOABLE = (ReviewState.APPLIED, ReviewState.PARTLY_APPLIED, ReviewState.DISCARDED)
_panels: weakref.WeakSet[ReviewPanel] = weakref.WeakSet()


class ReviewPanel(QWidget):
    run_changed = Signal(object)  # the RunResult after an apply, an undo or a discard
    file_requested = Signal(str)
    state_changed = Signal()  # `can_apply` or `can_undo` may have changed

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self.run_id: str | None = None
        self.review: Review | None = None
        self._choices = Choices()
        self._counts: dict[str, LineCounts] = {}
        self._item: ReviewItem | None = None
        self._arriving: bool | None = None  # whether the next page is entered backwards, when by "next hunk"
        self._busy = False
        self._page_task: asyncio.Task[None] | None = None
        self._problem = Banner(closable=True)
        self._tasks = Tasks(self, self._problem.show_error)
        self.tree, self.pages = FileTree(), PageView()
        self._empty = EmptyState("diff", "")
        self.tree.setMinimumSize(140, 40)
        panes = splitter({self.tree: 250, self.pages: 450}, grow=self.pages)
        self.trial = TrialButtons(service)
        body = splitter({panes: 300, self.trial.pane: 200}, grow=panes, vertical=True)
        self._body = Panel(column(self._make_bar(), body, spacing=0, grow=body))
        self._stack = stack(self._empty, self._body)
        self.commits = CommitsBar(service)
        self.commits.branched.connect(self._note_branch)
        parts = column(self._problem, self.commits, self._stack, spacing=0, grow=self._stack)
        self.setLayout(column(Panel(parts, "surface")))
        self.setFocusProxy(self.tree)
        self.tree.item_chosen.connect(self._choose)
        self.tree.ticked.connect(self._show_choices)
        self.pages.diff.hunk_toggled.connect(self._toggle_hunk)
        self.pages.next_requested.connect(self.next_hunk)
        self.pages.resolved.connect(self._resolve)
        self.pages.open_requested.connect(self._open_file)
        self.pages.view_requested.connect(self._view_file)
        self.tree.renames_chosen.connect(self._choose_renames)
        self.pages.renames.ticked.connect(self._show_choices)
        self.pages.comparison_changed.connect(lambda: self._item and self._choose(self._item))
        _panels.add(self)
        self.show_run(None)

    def _make_bar(self) -> QWidget:
        self._icon, self._title, self._detail = IconLabel("diff"), ElidedLabel(bold=True), ElidedLabel(role=Role.MUTED)
        self._copy = IconButton("copy", "Copy as a patch", lambda: self._tasks.start(self._copy_patch(), key="copy"))
        self._discard = Button("Discard", self.discard, kind="ghost", tooltip="Give up the pending changes")
        self._undo = Button("Undo", self.undo, icon="undo")
        self._apply = Button("Apply selected", self.apply_selected, kind="primary", icon="check")
        buttons = row(self._copy, self._discard, self._undo, self.trial, self._apply, spacing=6)
        line = row(self._icon, self._title, self._detail, buttons, margins=(12, 0, 8, 0), grow=self._detail)
        self._bar = Panel(line, edge="bottom")
        self._bar.setFixedHeight(42)
        return self._bar

    @property
    def can_apply(self) -> bool:
        return bool(self._choices) and not self._busy

    @property
    def can_undo(self) -> bool:
        return self.review is not None and self.review.state in _UNDOABLE

    def show_run(self, run_id: str | None) -> None:
        if run_id is None or run_id != self.run_id:
            for key in ("review", "page", "counts"):
                self._tasks.cancel(key)
            self.run_id, self.review, self._item = run_id, None, None
            self._choices, self._counts = Choices(), {}
            self._problem.hide()
            self.commits.show_review(None)
            self.trial.show_ticks(None, None)
            if run_id is None:
                self._show_empty(
                    "No changes to review", "What a run changes appears here before it reaches your project."
                )
            else:
                self._show_empty("", "Reading the changes…")
            self.state_changed.emit()
        self.refresh()

    def refresh(self) -> None:
        """Look at the project again, keeping what is ticked."""
        if self.run_id is not None:
            self._tasks.start(self._load(self.run_id), key="review")

    def showEvent(self, event: QShowEvent) -> None:
        if self.review is not None:
            self.refresh()

    def next_hunk(self, backwards: bool = False) -> None:
        """Go to the next hunk, in the next file when this one has no more."""
        if self._item is None and self.review is not None:
            self.tree.leave_renames(backwards)
            return
        if self._item is None or self.review is None or self.pages.next_hunk(backwards):
            return
        self._arriving = backwards
        if len(self.review.items) == 1:
            self._choose(self._item)
        else:
            self.tree.step(self._item.change.name, -1 if backwards else 1)

    def apply_selected(self) -> None:
        if self.can_apply:
            paths, hunks = list(self._choices.whole), dict(self._choices.hunks)
            self._act(lambda run_id: self._service.reviews.apply(run_id, paths, hunks=hunks, exact=True))

    def undo(self, *, keep_edited: bool = False) -> None:
        if self.can_undo:
            self._act(partial(self._service.reviews.undo, keep_edited=keep_edited), is_undo=True)

    def discard(self) -> None:
        self._act(self._service.reviews.discard)

    def _resolve(self, how: Resolution) -> None:
        if self._item is not None and self.pages.page is not None:
            name = self.pages.page.change.name
            picks = {name: picked} if (picked := self.pages.overlaps.picks) and picked.each else None
            apply = self._service.reviews.apply
            self._act(lambda run_id: apply(run_id, [name], resolutions={name: how}, exact=True, picks=picks))

    def _note_branch(self, branch: NewBranch) -> None:
        self._problem.show_message(Tone.SUCCESS, branch.summary, branch.detail)
        self.refresh()

    def _act(self, action: Callable[[str], Awaitable[RunResult]], *, is_undo: bool = False) -> None:
        if self.run_id is not None and not self._busy:
            self._busy = True
            self._problem.hide()
            self._show_choices()
            self._tasks.start(self._carry_out(self.run_id, action, is_undo))

    async def _carry_out(self, run_id: str, action: Callable[[str], Awaitable[RunResult]], is_undo: bool) -> None:
        go_to = None
        try:
            self.run_changed.emit(result := await action(run_id))
            if is_undo and (left := await self._service.reviews.left_by_undo(result)):
                self._problem.show_message(Tone.INFO, left)
            elif advice := await self._service.reviews.left_to_install(result):
                self._problem.show_message(Tone.INFO, advice)
        except ConflictError as error:
            self._problem.show_message(Tone.WARNING, error.problem)
            if is_undo:
                self._problem.add_button("Undo the other files", lambda: self.undo(keep_edited=True))
            else:
                go_to = error.paths[0]
        except HelseError as error:
            self._problem.show_error(error)
        finally:
            self._busy = False
        for panel in list(_panels):
            if panel is not self and isValid(panel) and panel.run_id == run_id:
                panel.refresh()
        if self.run_id == run_id:
            self._tasks.start(self._load(run_id, go_to), key="review")
        else:
            self._problem.hide()
            self._show_choices()

    async def _load(self, run_id: str, go_to: str | None = None) -> None:
        try:
            review = await self._service.reviews.review(run_id)
        except HelseError as error:
            self.review, self._choices = None, Choices()
            self._show_empty(error.problem, error.fix)
            self._show_choices()
            return
        if go_to is None and self.review is not None and await asyncio.to_thread(review.__eq__, self.review):
            self._show_choices()
            if self._item is not None and self._item.conflict is not None:  # Its page shows the project's file.
                self._choose(self._item)
            return
        # After an undo, everything is on offer again. After an apply, what was left out stays unticked.
        is_reopened = self.can_undo and review.state is ReviewState.PENDING
        choices, root, leaves, standing = await asyncio.to_thread(
            _prepare, review, None if is_reopened else self._choices
        )
        if self.review is not None and review.items != self.review.items:
            self.trial.forget()
        self.review, self._choices = review, choices
        self.commits.show_review(review)
        if not review.items:
            detail = "Its commits can be put on a branch." if review.commits else "There is nothing to apply."
            self._show_empty("This run changed no files", detail)
            self._show_choices()
            return
        if review.problem is not None:
            self._problem.show_error(review.problem)
        first_conflict = next((item.change.name for item in review.items if item.conflict), None)
        self._stack.setCurrentWidget(self._body)
        self._show_standing(review, standing)
        self.tree.show_nodes(root, leaves, choices)
        self.tree.set_counts(self._counts)
        self.tree.select(go_to or (self._item.change.name if self._item else first_conflict))
        self._show_choices()
        if not self._counts:
            self._tasks.start(self._count_lines(review), key="counts")

    async def _count_lines(self, review: Review) -> None:
        for start in range(0, len(review.items), _COUNTED_AT_ONCE):
            if self._page_task is not None:  # The page comes first, and two busy threads would starve the window.
                await asyncio.wait([self._page_task])
            changes = [item.change for item in review.items[start : start + _COUNTED_AT_ONCE]]
            self._counts.update(await self._service.reviews.line_counts(changes))
            if start == 0 or start + _COUNTED_AT_ONCE >= len(review.items):
                self.tree.set_counts(self._counts)

    def _choose(self, item: ReviewItem) -> None:
        is_same = self._item is not None and self._item.change == item.change
        self._item, arriving, self._arriving = item, self._arriving, None
        if self.review is not None:
            loading = self._load_page(self.review, item, is_same and arriving is None, arriving)
            self._page_task = self._tasks.start(loading, key="page")

    def _choose_renames(self, group: Node) -> None:
        self._tasks.cancel("page")
        self._item = None
        self.pages.show_renames(group, self._choices)

    async def _load_page(self, review: Review, item: ReviewItem, keep_place: bool, arriving: bool | None) -> None:
        # A page that comes quickly replaces the last one without a flash of "Comparing".
        loading = asyncio.get_running_loop().call_later(_LOADING_DELAY_S, self.pages.show_loading, item)
        try:
            against_project = item.conflict is not None and self.pages.compares_with_project
            page = await self._service.reviews.page(review, item, against_project=against_project)
            may_merge = item.conflict is not None and item.conflict.may_merge
            merge = await self._service.reviews.merge_page(review, item) if may_merge else MergePage()
            pictures = [
                await asyncio.to_thread(decode_picture, data) if data is not None else None for data in page.images
            ]
        except HelseError as error:
            self.pages.show_loading(item)
            self.pages.show_error(error)
            return
        finally:
            loading.cancel()
        self.pages.show_page(item, page, pictures, merge, keep_place=keep_place)
        self._show_choices()
        if arriving is not None:
            self.pages.next_hunk(arriving)

    def _hunk_count(self) -> int:
        """Of the page on screen, once it is the chosen item's and its hunks can be chosen."""
        page = self.pages.page
        if page is None or page.text is None or self._item is None or page.change != self._item.change:
            return 0
        return len(page.text.diff.hunks) if page.has_hunks else 0

    def _toggle_hunk(self, number: int) -> None:
        if self._item is not None:
            self._choices.toggle_hunk(self._item, number, self._hunk_count())
            self._show_choices()

    def _show_choices(self) -> None:
        self._apply.setEnabled(self.can_apply)
        chosen = Ticked(frozenset(self._choices.whole), dict(self._choices.hunks)) if self._choices else None
        self.trial.show_ticks(self.run_id if self.review and self.review.pending else None, chosen)
        self._undo.setEnabled(not self._busy)
        self._discard.setEnabled(not self._busy)
        self.tree.viewport().update()
        self.pages.renames.table.viewport().update()
        if (item := self._item) is not None and (total := self._hunk_count()):
            ticked = self._choices.ticked_hunks(item, total) if item.change.name in self._choices.open else None
            self.pages.diff.set_hunks(ticked, set(item.applied_hunks))
        self.state_changed.emit()

    def _show_standing(self, review: Review, standing: Standing) -> None:
        self._icon.set_icon(standing.icon, standing.tone.role)
        self._title.setText(standing.title)
        self._detail.setText(standing.detail)
        is_applied = review.state is ReviewState.APPLIED
        restyle(self._bar, banner="square" if is_applied else "", tone=standing.tone.value if is_applied else "")
        is_open = review.state in (ReviewState.PENDING, ReviewState.PARTLY_APPLIED)
        self._apply.setVisible(is_open)
        self._discard.setVisible(is_open)
        self.trial.setVisible(is_open)
        self._undo.setVisible(self.can_undo)
        self._undo.setText("Bring back" if review.state is ReviewState.DISCARDED else "Undo")

    def _show_empty(self, title: str, detail: str) -> None:
        self._empty.show_message("diff", title, detail)
        self._stack.setCurrentWidget(self._empty)

    def _view_file(self) -> None:
        from helse_desktop.ui.outputs.file_view import show_runs_version

        if self._item is not None and self.review is not None:
            self._tasks.start(show_runs_version(self, self._service, self._item.change, self.review.project))

    def _open_file(self) -> None:
        if self._item is not None and self.review is not None and self.review.project is not None:
            change = self._item.change
            path = change.path if self._item.outcome is Outcome.APPLIED or self._item.applied_hunks else change.source
            self.file_requested.emit(str(Path(self.review.project, path)))

    async def _copy_patch(self) -> None:
        if self.review is None:
            return
        sides = (entry for item in self.review.items for entry in (item.change.before, item.change.after) if entry)
        if sum(entry.size for entry in sides) > _MAX_COPIED_BYTES:
            advice = f"To get them, run `helse diff {self.run_id}` in a terminal."
            self._problem.show_message(Tone.WARNING, "These changes are too large for the clipboard.", advice)
            return
        patch = await self._service.reviews.patch(self.review.run_id)
        QGuiApplication.clipboard().setText(patch.decode("utf-8", "replace"))


def _prepare(review: Review, earlier: Choices | None) -> tuple[Choices, Node, list[Node], Standing]:
    choices = Choices(review, earlier)
    root = arrange(review.items, choices.open)
    return choices, root, list(root.leaves()), standing_of(review)
